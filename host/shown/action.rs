//! The question about a running call: what it would do, where to, and what has been read.

use crate::printable::{one_line, printable};
use crate::tool::text::{clip, size};
use crate::toolbox::{Action, ApprovalRequest};

/// With the bar before it, a row fits in 80 columns.
const ROW_COLUMNS: usize = 76;
const PLACES_SHOWN: usize = 3;
/// For the headers, the content and the arguments together, with their titles.
const DETAIL_ROWS: usize = 10;

/// Safe to print. All that a plugin or the model chose has a bar before it, so it cannot pass for ours.
pub(crate) struct ShownAction {
    pub text: String,
    /// Nothing has been left out.
    pub is_whole: bool,
    fits_a_screen: bool,
}

impl ShownAction {
    /// At most 23 rows of 80 columns.
    pub fn brief(request: &ApprovalRequest, action: &Action) -> Self {
        Self::new(request, action, true)
    }

    #[cfg(feature = "cli")]
    pub fn whole(request: &ApprovalRequest, action: &Action) -> Self {
        Self::new(request, action, false)
    }

    fn new(request: &ApprovalRequest, action: &Action, fits_a_screen: bool) -> Self {
        let mut shown = Self { text: String::new(), is_whole: true, fits_a_screen };
        shown.line(&format!("{} (plugin {}) wants to", request.tool, request.plugin));
        shown.quote(&one_line(&action.what), 3);
        // A long name could hide whose host it is.
        if let Some(host) = action.host.as_ref().filter(|_| !shown.is_whole) {
            let end = host.floor_char_boundary(host.len().saturating_sub(ROW_COLUMNS - 8));
            shown.line(&format!("Host: {}{}", if end > 0 { "…" } else { "" }, &host[end..]));
        }
        if !request.chain.is_empty() {
            shown.line(super::chain_line(request).trim_end());
        }
        shown.details(request, action);
        shown.reads(request);
        shown
    }

    fn details(&mut self, request: &ApprovalRequest, action: &Action) {
        let content = format!("Content ({}):", size(action.content_bytes));
        let mut parts =
            vec![("Headers:", action.headers.join("; "), 2), (&content, action.content.clone(), 5)];
        // They tell what a yes to a change covers, and what a new file is likely to hold.
        if request.reads.is_empty() || (action.host.is_none() && action.content.is_empty()) {
            parts.push(("Arguments of the call:", request.arguments_text().into(), 2));
        }
        parts.retain(|(_, text, _)| !text.is_empty());
        parts.dedup_by(|arguments, content| arguments.1 == content.1);
        let mut rows_left = DETAIL_ROWS + 2 * usize::from(request.reads.is_empty());
        for (position, (title, text, rows)) in parts.iter().enumerate() {
            let rows = if position + 1 == parts.len() { rows_left - 1 } else { *rows };
            self.line(title);
            rows_left -= 1 + self.quote(text, rows);
        }
    }

    fn reads(&mut self, request: &ApprovalRequest) {
        if request.reads.is_empty() {
            return self.line("A yes also allows this call's further changes.");
        }
        self.line("It could carry away what this conversation has read from:");
        let fits = !self.fits_a_screen || request.reads.len() <= PLACES_SHOWN + 1;
        let count = if fits { request.reads.len() } else { PLACES_SHOWN };
        for place in &request.reads[..count] {
            self.line(&format!("- {}: {}", place.plugin, place.name));
        }
        if !fits {
            self.is_whole = false;
            self.line(&format!("- and {} more places", request.reads.len() - count));
        }
    }

    /// One row. A long one loses its middle, since the end of a path tells the most.
    fn line(&mut self, text: &str) {
        let text = one_line(text);
        if self.fits_a_screen && text.chars().map(columns).sum::<usize>() > ROW_COLUMNS {
            self.is_whole = false;
            self.text.extend(within(text.chars(), ROW_COLUMNS / 2));
            self.text.push('…');
            self.text.extend(within(text.chars().rev(), ROW_COLUMNS / 2).into_iter().rev());
        } else {
            self.text += &text;
        }
        self.text.push('\n');
    }

    /// Adds at most `max_rows` rows, of which the last may say that there is more. Returns how many.
    fn quote(&mut self, text: &str, max_rows: usize) -> usize {
        let max_rows = if self.fits_a_screen { max_rows } else { usize::MAX };
        // A character takes at most 4 bytes, so more than this cannot fit.
        let start = clip(text, max_rows.saturating_mul(4 * (ROW_COLUMNS + 1)));
        let mut rows = Vec::new();
        for mut line in printable(start.trim_end_matches('\n')).replace('\t', "  ").split('\n') {
            loop {
                let row = String::from_iter(within(line.chars(), ROW_COLUMNS));
                line = &line[row.len()..];
                rows.push(format!("  │ {row}\n"));
                if line.is_empty() {
                    break;
                }
            }
        }
        if rows.len() > max_rows || start.len() != text.len() {
            self.is_whole = false;
            rows.truncate(max_rows - 1);
            rows.push("  (there is more, which is not shown)\n".into());
        }
        self.text += &rows.concat();
        rows.len()
    }
}

/// As many as fit in so many columns.
fn within(characters: impl Iterator<Item = char>, room: usize) -> Vec<char> {
    let mut used = 0;
    let fits = |character: &char| {
        used += columns(*character);
        used <= room
    };
    characters.take_while(fits).collect()
}

/// At the most: no script before Hangul has wide characters.
fn columns(character: char) -> usize {
    if character < '\u{1100}' { 1 } else { 2 }
}
