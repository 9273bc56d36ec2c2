//! Writing plugins: the SDKs, `new`, `dev`, `build` and `check`.

mod check;
mod dev;
mod packages;
mod projects;
mod python;
mod replies;
pub mod sdks;
mod typescript;
mod values;
