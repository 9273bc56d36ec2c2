//! A message for the operator, with its advice kept apart so that a front can set it off.

/// What starts the advice, where a public type of the first release holds both in one string.
pub(crate) const HINT_SEPARATOR: &str = "\nhint: ";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Diagnostic {
    pub message: String,
    pub hint: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// The message and the hint as one text.
    pub fn to_text(&self) -> String {
        // The message may quote a plugin or a server, whose words must not pass for our advice.
        let message = self.message.replace(HINT_SEPARATOR, "\n hint: ");
        match &self.hint {
            Some(hint) => format!("{message}{HINT_SEPARATOR}{hint}"),
            None => message,
        }
    }

    /// Sends it to `tracing`, with the hint as a field.
    pub fn warn(&self) {
        let hint = self.hint.as_ref().map(tracing::field::display);
        tracing::warn!(hint, "{}", self.message);
    }
}
