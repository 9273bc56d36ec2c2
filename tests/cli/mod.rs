//! The commands that need no model.

mod approval;
mod call;
mod env_file;
mod limits;
mod loading;
mod manners;
mod parameters;
