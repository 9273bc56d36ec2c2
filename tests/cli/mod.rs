//! The commands that need no model.

mod call;
mod loading;
mod manners;
mod parameters;
