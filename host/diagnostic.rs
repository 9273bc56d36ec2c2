//! A message for the operator, with its advice kept apart so that a front can set it off.

/// What starts the advice, where a public type of the first release holds both in one string.
pub(crate) const HINT_SEPARATOR: &str = "\nhint: ";

/// Something that the operator should know, and what they can do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Diagnostic {
    /// What is wrong. It may quote a plugin, so it is untrusted text.
    pub message: String,
    /// What would mend it.
    pub hint: Option<String>,
}

impl Diagnostic {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// The message and the hint as one text.
    pub(crate) fn to_text(&self) -> String {
        // The message may quote a plugin or a server, whose words must not pass for our advice.
        let message = self.message.replace(HINT_SEPARATOR, "\n hint: ");
        match &self.hint {
            Some(hint) => format!("{message}{HINT_SEPARATOR}{hint}"),
            None => message,
        }
    }

    /// Sends it to `tracing`, with the hint as a field.
    pub(crate) fn warn(&self) {
        let hint = self.hint.as_ref().map(tracing::field::display);
        tracing::warn!(hint, "{}", self.message);
    }
}

impl From<String> for Diagnostic {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Diagnostic {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}
