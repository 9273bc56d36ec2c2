//! The commands that need no model.

mod call;
mod env_file;
mod loading;
mod manners;
mod parameters;
