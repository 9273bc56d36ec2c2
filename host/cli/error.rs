//! Takes any command's error apart into a message and a hint.

use std::error::Error;

use crate::agent::ModelError;
use crate::install::{FetchError, InstallError, SyncError};
use crate::log::LogError;
use crate::{Diagnostic, InspectError};

/// An error of the command line's own.
pub(super) fn with_hint(message: impl Into<String>, hint: impl Into<String>) -> Diagnostic {
    Diagnostic::new(message).with_hint(hint)
}

/// The error and its causes as one message, with the first hint that any of them has.
pub(super) fn describe(error: impl Into<anyhow::Error>) -> Diagnostic {
    let error = error.into();
    let messages: Vec<_> = error.chain().map(message_of).collect();
    Diagnostic { message: messages.join(": "), hint: error.chain().find_map(hint_of) }
}

fn message_of(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<ModelError>() {
        Some(error) => error.message().into(),
        None => error.to_string(),
    }
}

fn hint_of(error: &(dyn Error + 'static)) -> Option<String> {
    if let Some(error) = error.downcast_ref::<Diagnostic>() {
        error.hint.clone()
    } else if let Some(error) = error.downcast_ref::<InstallError>() {
        error.hint()
    } else if let Some(error) = error.downcast_ref::<SyncError>() {
        error.hint()
    } else if let Some(error) = error.downcast_ref::<FetchError>() {
        error.hint().map(Into::into)
    } else if let Some(error) = error.downcast_ref::<InspectError>() {
        error.hint().map(Into::into)
    } else if let Some(error) = error.downcast_ref::<LogError>() {
        error.hint().map(Into::into)
    } else {
        error.downcast_ref::<ModelError>()?.hint().map(Into::into)
    }
}
