//! Write a toolcell plugin as typed functions.
//!
//! ```
//! use toolcell_sdk::{Result, tool};
//!
//! /// Converts a number from one base to decimal.
//! #[tool(effect = "read-only", example = r#"{"digits": "ff", "base": 16}"#)]
//! fn to_decimal(
//!     /// The number, without a prefix.
//!     digits: String,
//!     /// Its base.
//!     #[schemars(range(min = 2, max = 36))]
//!     base: u32,
//! ) -> Result<u64> {
//!     Ok(u64::from_str_radix(&digits, base)?)
//! }
//!
//! assert_eq!(toolcell_sdk::call("to_decimal", r#"{"digits": "ff", "base": 16}"#)?.text(), "255");
//! # Ok::<(), toolcell_sdk::Error>(())
//! ```
//!
//! Build the crate as a `cdylib` for `wasm32-wasip2`. The `.wasm` file is the plugin.

mod error;
mod exact;
#[cfg(target_arch = "wasm32")]
mod export;
mod finite;
pub mod http;
mod output;
mod registry;
pub mod tools;

pub use error::{Error, Result};
pub use output::{Blob, Content, Output};
pub use registry::call;
/// Makes a function a tool. A crate may have any number of them.
///
/// The doc comment is the description, and the parameters give the input schema. A parameter may
/// have a doc comment and `#[serde]` or `#[schemars]` attributes; an `Option` may be left out.
///
/// The function returns a `String` for text, a [`Blob`] or an [`Output`], or any other
/// `Serialize + JsonSchema` type for JSON with an output schema. Any of these may be in a `Result`
/// whose error converts to [`Error`].
///
/// | option | meaning |
/// | --- | --- |
/// | `effect = "read-only"` | or `"writes"`, the default, or `"destructive"`, which needs approval |
/// | `example = r#"{…}"#` | sample arguments; may be repeated |
/// | `policy = include_str!("policy.toml")` | the policy that the plugin asks for; state it on one tool |
/// | `name = "…"` | the tool's name, if it is not the function's |
pub use toolcell_macros::tool;

/// A value from the policy's `[env]`.
pub fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

#[doc(hidden)]
pub mod __private {
    pub use crate::output::{AsContent, AsJson, AsPlain, AsResult, Returns};
    pub use crate::registry::{Effect, Tool, input_schema, parse};
    pub use {inventory, schemars, serde};
}
