//! The question about a running call: what it would do, where to, and what has been read.

use crate::printable::{one_line, printable};
use crate::tool::text::{clip, clip_start, size};
use crate::toolbox::{Action, ApprovalRequest};

/// With the bar before it, a row fits in 80 columns.
const ROW_COLUMNS: usize = 76;
const PLACES_SHOWN: usize = 3;
/// For the headers, the content and the arguments together, with their titles.
const ROWS_FOR_LEAK: usize = 9;
const ROWS_FOR_CHANGE: usize = 13;

/// Safe to print. All that a plugin or the model chose has a bar before it, so it cannot pass for ours.
pub(crate) struct ShownAction {
    pub text: String,
    /// Nothing has been left out.
    pub is_whole: bool,
    fits_a_screen: bool,
}

impl ShownAction {
    /// At most 22 rows of 80 columns, which leaves room for a title and a prompt.
    pub fn brief(request: &ApprovalRequest, action: &Action) -> Self {
        Self::new(request, action, true)
    }

    pub fn whole(request: &ApprovalRequest, action: &Action) -> Self {
        Self::new(request, action, false)
    }

    fn new(request: &ApprovalRequest, action: &Action, fits_a_screen: bool) -> Self {
        let mut shown = Self { text: String::new(), is_whole: true, fits_a_screen };
        shown.line(&format!("{} (plugin {}) wants to", request.tool, request.plugin));
        shown.quote(&one_line(&action.what), 4);
        // A long name could hide whose host it is.
        if let Some(host) = action.host.as_ref().filter(|_| !shown.is_whole) {
            shown.line(&format!("Host: {}", clip_start(host, ROW_COLUMNS - 8)));
        }
        if !request.chain.is_empty() {
            shown.line(super::chain_line(request).trim_end());
        }
        shown.details(request, action);
        shown.reads(request, action);
        shown
    }

    /// Each part but the last gets a few rows, and the last gets the rest.
    fn details(&mut self, request: &ApprovalRequest, action: &Action) {
        let mut content = format!("Content ({}):", size(action.content_bytes));
        if action.content_bytes > Action::MAX_CONTENT_BYTES as u64 {
            let shown = size(Action::MAX_CONTENT_BYTES as u64);
            content = format!("Content (the first {shown} of {}):", size(action.content_bytes));
        }
        let headers = action.headers.join("; ");
        let mut parts = vec![("Headers:", &*headers, 2), (&content, &action.content, 5)];
        // They tell what a yes to a change covers, and what a new file is likely to hold.
        let is_new_file = action.is_write && action.content.is_empty();
        if (!request.is_leak() || is_new_file) && action.content != request.arguments_text() {
            parts.push(("Arguments of the call:", request.arguments_text(), 2));
        }
        parts.retain(|(_, text, _)| !text.is_empty());
        let mut rows_left = if request.is_leak() { ROWS_FOR_LEAK } else { ROWS_FOR_CHANGE };
        rows_left -= usize::from(action.is_write);
        for (position, &(title, text, few)) in parts.iter().enumerate() {
            let rest = rows_left.saturating_sub(1).max(few);
            self.line(title);
            let used = self.quote(text, if position + 1 == parts.len() { rest } else { few });
            rows_left = rows_left.saturating_sub(1 + used);
        }
    }

    fn reads(&mut self, request: &ApprovalRequest, action: &Action) {
        if !request.is_leak() {
            return self.line("A yes also allows this call's further changes.");
        }
        if action.is_write {
            self.line(&format!("In: {}", action.to.name));
            self.line("A yes covers all that the call writes to this file.");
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

    /// Adds at most `max_rows` rows, and returns how many. A longer text loses its middle.
    fn quote(&mut self, text: &str, max_rows: usize) -> usize {
        let (text, max_rows) = (
            text.strip_suffix('\n').unwrap_or(text),
            if self.fits_a_screen { max_rows } else { usize::MAX },
        );
        // A character takes at most 4 bytes, so more than this cannot fit.
        let start = clip(text, max_rows.saturating_mul(4 * (ROW_COLUMNS + 1)));
        let mut shown = rows(&start);
        if shown.len() > max_rows || start.len() != text.len() {
            self.is_whole = false;
            let has_room_for_the_end = max_rows > 2;
            shown.truncate(max_rows - 1 - usize::from(has_room_for_the_end));
            shown.push("  (some is left out here)\n".into());
            if has_room_for_the_end {
                let end = visible(&one_line(&clip_start(text, 4 * ROW_COLUMNS)));
                let end = within(end.chars().rev(), ROW_COLUMNS);
                shown.extend(rows(&String::from_iter(end.into_iter().rev())));
            }
        }
        self.text += &shown.concat();
        shown.len()
    }
}

/// Also escapes what other text may keep, since emoji and some scripts need it. Here it could carry
/// data that nobody sees.
fn visible(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        match c {
            '\t'
            | '\u{61c}'
            | '\u{180b}'..='\u{180f}'
            | '\u{200c}'..='\u{200f}'
            | '\u{fe00}'..='\u{fe0f}' => {
                shown.extend(c.escape_default());
            }
            _ => shown.push(c),
        }
    }
    shown
}

fn rows(text: &str) -> Vec<String> {
    let mut rows = Vec::new();
    for mut line in visible(&printable(text)).split('\n') {
        loop {
            let row = String::from_iter(within(line.chars(), ROW_COLUMNS));
            line = &line[row.len()..];
            rows.push(format!("  │ {row}\n"));
            if line.is_empty() {
                break;
            }
        }
    }
    rows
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

#[cfg(test)]
mod tests {
    #[test]
    fn nothing_hides_in_a_row() {
        let rows = super::rows("hi\u{fe01}\u{200d}\u{200b}\t茶\n");
        assert_eq!(rows, ["  │ hi\\u{fe01}\\u{200d}\\u{200b}\\t茶\n", "  │ \n"]);
    }
}
