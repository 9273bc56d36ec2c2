//! Makes a text give way to less: to its first page, or to a note with the id that it can be read by.

use std::sync::Arc;

use super::{CallResult, Message};
use crate::tool::Pager;

/// A text this short is worth more than the room that a note would save.
pub(super) const SHORT_BYTES: usize = Pager::MIN_LIMIT;

fn note(id: &str) -> String {
    format!(
        r#"[Left out to save room. To read it again, call {} with {{"id":"{id}","offset":0}}]"#,
        Pager::TOOL
    )
}

pub(super) fn turn_into_notes(messages: &mut [Message], pager: &Pager) {
    for message in messages {
        if let Message::Results(results) = message {
            results.iter_mut().for_each(|result| result.turn_into_note(pager));
        }
    }
}

impl CallResult {
    /// Cuts it to the pager's size, however it was cut before.
    pub(super) fn cut(&mut self, pager: &Pager) {
        let body = self.body();
        if body.len() <= pager.limit() {
            return;
        }
        let kept = self.whole(pager);
        let whole = kept.as_deref().unwrap_or(&body);
        let (text, id) = match pager.cut(whole) {
            Some((page, id)) => (page, Some(id)),
            None => (whole.into(), None),
        };
        self.set_body(text);
        self.kept_as = id;
    }

    pub(super) fn is_short(&self) -> bool {
        self.images.is_empty() && self.body().len() <= SHORT_BYTES
    }

    /// Its images go too. The text has a line for each.
    fn turn_into_note(&mut self, pager: &Pager) {
        self.images = Vec::new();
        if !self.is_short() {
            let kept = self.kept_as.clone().filter(|id| pager.kept(id).is_some());
            let id = kept.unwrap_or_else(|| pager.keep(&self.body()));
            self.set_body(note(&id));
            self.kept_as = Some(id);
        }
    }

    /// The output or the error's message, if it was shortened and is still kept.
    pub(super) fn whole(&self, pager: &Pager) -> Option<Arc<str>> {
        pager.kept(self.kept_as.as_ref()?)
    }
}
