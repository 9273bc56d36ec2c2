//! Writing plugins: the SDKs, `new`, `build` and `check`.

mod check;
mod projects;
mod replies;
pub mod sdks;
mod values;
