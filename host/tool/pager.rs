//! Shortens long results, and keeps them so that the model can read on.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::kept::{KeptResults, ResultStore};
use super::{Content, ErrorCode, Output, Tool, ToolError};

/// Cuts one conversation's results to a size that suits a model. It keeps the latest 64 MiB of those
/// that it has cut, and shares them with its clones. A [`Session`](crate::Session) has one built in.
#[derive(Clone)]
pub struct Pager {
    limit: usize,
    /// Hashed into each id, so that knowing a result does not tell its id.
    pub(crate) salt: Arc<str>,
    kept: Arc<KeptResults>,
}

#[derive(Deserialize)]
struct Read {
    id: String,
    #[serde(default)]
    offset: usize,
}

impl Default for Pager {
    fn default() -> Self {
        Self::new(Self::DEFAULT_LIMIT)
    }
}

impl Pager {
    /// The name of the tool that reads on.
    pub const TOOL: &str = "toolcell__read_result";
    /// 16 KiB.
    pub const DEFAULT_LIMIT: usize = 16 * 1024;
    /// The note on a page needs room, so a lower limit is raised to this.
    pub const MIN_LIMIT: usize = 256;

    /// No text that it returns is over `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { salt: "".into(), ..Self::sharing(Arc::default(), None) }.with_limit(limit)
    }

    /// A session's pager, with a salt and a part of `store` that are its own.
    pub(crate) fn sharing(store: Arc<ResultStore>, user: Option<String>) -> Self {
        let salt = hex::encode(rand::random::<[u8; 16]>()).into();
        Self { limit: Self::DEFAULT_LIMIT, salt, kept: Arc::new(KeptResults::new(store, user)) }
    }

    pub(crate) fn with_limit(self, limit: usize) -> Self {
        Self { limit: limit.max(Self::MIN_LIMIT), ..self }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// The tool to offer beside the others. Send its calls to [`Self::read`].
    pub fn tool() -> Tool {
        let parameters =
            json!({"id": {"type": "string"}, "offset": {"type": "integer", "minimum": 0}});
        Tool::built_in(
            Self::TOOL,
            "Reads on in a tool result that was cut short.",
            parameters,
            &["id", "offset"],
        )
    }

    /// `text` if it fits, else its first page.
    pub fn shorten(&self, text: String) -> String {
        self.cut(&text).map_or(text, |(page, _)| page)
    }

    /// The first page and the id under which the whole is kept, unless it fits.
    pub(crate) fn cut(&self, text: &str) -> Option<(String, String)> {
        (text.len() > self.limit).then(|| {
            let id = self.keep(text);
            (self.page(&id, text, 0), id)
        })
    }

    /// Keeps a text so that it can be read by the id that is returned.
    pub(crate) fn keep(&self, text: &str) -> String {
        // The id is a hash, so that it is the same when a run is resumed with the same salt.
        let hash = Sha256::new().chain_update(&*self.salt).chain_update(text).finalize();
        let id = hex::encode(&hash[..8]);
        self.kept.insert(id.clone(), text.into());
        id
    }

    #[cfg(feature = "agent")]
    pub(crate) fn kept(&self, id: &str) -> Option<Arc<str>> {
        self.kept.get(id)
    }

    /// The error with its message shortened, so that it stays a JSON object.
    pub fn shorten_error(&self, mut error: ToolError) -> ToolError {
        error.message = self.shorten(error.message);
        error
    }

    /// A result that fits, as it is. Of a longer one, the first page of its texts, and its blobs.
    pub(crate) fn shorten_result(
        &self,
        result: Result<Output, ToolError>,
    ) -> Result<Output, ToolError> {
        let output = result.map_err(|error| self.shorten_error(error))?;
        let is_text = |piece: &Content| !matches!(piece, Content::Blob { .. });
        // Texts are joined by line ends.
        let texts = output.content.iter().filter(|piece| is_text(piece));
        if texts.map(|piece| piece.size() + 1).sum::<usize>().saturating_sub(1) <= self.limit {
            return Ok(output);
        }
        let (texts, mut pieces): (Vec<_>, Vec<_>) = output.content.into_iter().partition(is_text);
        pieces.insert(0, Content::Text(self.shorten(Output::from(texts).text())));
        Ok(pieces.into())
    }

    /// Answers a call to [`Self::tool`].
    pub fn read(&self, arguments: &Value) -> Result<String, ToolError> {
        let invalid = |message: String| ToolError::retryable(ErrorCode::INVALID_ARGUMENTS, message);
        let Read { id, offset } =
            Read::deserialize(arguments).map_err(|error| invalid(error.to_string()))?;
        let Some(text) = self.kept.get(&id) else {
            return Err(invalid(
                "no result is kept under this `id`; check it, or make the first call again".into(),
            ));
        };
        if offset >= text.len() {
            return Err(invalid(format!(
                "`offset` must be below the result's size, {}",
                text.len()
            )));
        }
        Ok(self.page(&id, &text, text.floor_char_boundary(offset)))
    }

    fn page(&self, id: &str, text: &str, start: usize) -> String {
        let total = text.len();
        if total - start <= self.limit {
            return text[start..].into();
        }
        let note = |end: usize| {
            format!(
                "\n[Cut at byte {end} of {total}. To read on, call {} with {{\"id\":\"{id}\",\"offset\":{end}}}]",
                Self::TOOL
            )
        };
        let end = text.floor_char_boundary(start + self.limit - note(total).len());
        format!("{}{}", &text[start..end], note(end))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::util::seeded(128))]

        #[test]
        fn pages_fit_the_limit_and_add_up_to_the_result(text in "[aé中🦀\n]{0,2000}", limit in 256..900usize) {
            let pager = Pager::new(limit);
            let (mut page, mut whole) = (pager.shorten(text.clone()), String::new());
            while let Some((content, note)) = page.split_once("\n[Cut at") {
                prop_assert!(page.len() <= limit);
                prop_assert!(note.contains(&text.len().to_string()));
                whole += content;
                let arguments = note.split_once(" with ").unwrap().1.trim_end_matches(']');
                page = pager.read(&serde_json::from_str(arguments).unwrap()).unwrap();
            }
            prop_assert!(page.len() <= limit);
            prop_assert_eq!(whole + &page, text);
        }
    }
}
