//! What the tests share: guests, a project folder, the real binary and loopback servers.

mod alone;
mod component;
mod guests;
pub mod issuer;
mod package;
mod process;
mod project;
mod seeded;
mod served;
mod server;
mod tools;
mod usage;

pub use alone::{WORKERS, alone, is_alone};
pub use component::{ENDLESS, Wat};
pub use guests::guest;
pub use package::package;
pub use process::{Ran, Running, eventually};
pub use project::{BINARY, Project};
pub use seeded::seeded;
pub use served::Served;
pub use server::{Received, Server, http_client};
pub use tools::{commands_in, repository, tool};
pub use usage::Usage;

#[track_caller]
pub fn mentions(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
