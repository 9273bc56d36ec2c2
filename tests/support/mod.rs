//! What the tests share: guests, a project folder, the real binary and loopback servers.

mod guests;
mod process;
mod project;
mod server;
mod tools;
mod usage;

pub use guests::guest;
pub use process::{Ran, Running, eventually};
pub use project::Project;
pub use server::{Received, Server};
pub use tools::{repository, tool};
pub use usage::Usage;
