//! Writing plugins: the SDKs, `new`, `build` and `check`.

mod check;
mod projects;
pub mod sdks;
mod values;
