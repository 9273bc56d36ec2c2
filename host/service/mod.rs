//! The backend for tools that have no code here: a REST API's operations, and an MCP server's tools.
//! It reaches a network only through egress.

mod error;
pub(crate) mod mcp;
pub(crate) mod openapi;
mod reply;

/// A file's text, whichever byte order mark an editor or a shell saved it with.
fn text_of(file: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(file).0
}
