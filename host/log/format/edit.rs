//! An edit of a conversation's history, as the log stores it.

use serde::{Deserialize, Serialize};

use crate::agent;

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(in crate::log) enum Edit {
    Window { tokens: u64 },
    Notes { keep: usize },
    Summary { keep: usize, text: String },
    Cut { bytes: usize, images: usize },
    Question { bytes: usize },
    Reasoning,
    Nudge,
    Clear,
    Undo { edits: usize },
}

impl From<&agent::Edit> for Edit {
    fn from(edit: &agent::Edit) -> Self {
        match edit.clone() {
            agent::Edit::Window { tokens } => Self::Window { tokens },
            agent::Edit::Notes { keep } => Self::Notes { keep },
            agent::Edit::Summary { keep, text } => Self::Summary { keep, text },
            agent::Edit::Cut { bytes, images } => Self::Cut { bytes, images },
            agent::Edit::Question { bytes } => Self::Question { bytes },
            agent::Edit::Reasoning => Self::Reasoning,
            agent::Edit::Nudge => Self::Nudge,
            agent::Edit::Clear => Self::Clear,
            agent::Edit::Undo { edits } => Self::Undo { edits },
        }
    }
}

impl From<Edit> for agent::Edit {
    fn from(edit: Edit) -> Self {
        match edit {
            Edit::Window { tokens } => Self::Window { tokens },
            Edit::Notes { keep } => Self::Notes { keep },
            Edit::Summary { keep, text } => Self::Summary { keep, text },
            Edit::Cut { bytes, images } => Self::Cut { bytes, images },
            Edit::Question { bytes } => Self::Question { bytes },
            Edit::Reasoning => Self::Reasoning,
            Edit::Nudge => Self::Nudge,
            Edit::Clear => Self::Clear,
            Edit::Undo { edits } => Self::Undo { edits },
        }
    }
}

impl From<Edit> for crate::log::Entry {
    fn from(edit: Edit) -> Self {
        let description = match &edit {
            Edit::Window { tokens } => {
                format!("a request was too long; the limit is now {tokens} tokens")
            }
            Edit::Notes { .. } => "old results gave way to notes".into(),
            Edit::Summary { .. } => "old rounds gave way to a summary".into(),
            Edit::Cut { bytes, .. } => format!("the latest results were cut to {bytes} bytes each"),
            Edit::Question { bytes } => {
                format!("earlier words of the user's were cut to {bytes} bytes")
            }
            Edit::Reasoning => "earlier reasoning was left out".into(),
            Edit::Nudge => "the model was told to go on".into(),
            Edit::Clear => "the conversation was cleared".into(),
            Edit::Undo { .. } => "the changes for a request that failed were taken back".into(),
        };
        let summary = if let Edit::Summary { text, .. } = edit { Some(text) } else { None };
        Self::Edit { description, summary }
    }
}
