//! Makes untrusted text safe to show to a person.

/// Characters that show as nothing, or reorder the text around them.
pub(crate) fn is_invisible(c: char) -> bool {
    // Joiners and direction marks are left out: Persian, Hebrew and emoji need them.
    matches!(
        c,
        '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{e0000}'..='\u{e0fff}'
    )
}

/// `text` with everything that could drive a terminal or hide in one written as an escape.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if (c.is_control() && c != '\n' && c != '\t') || is_invisible(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The same, with line ends as escapes too.
pub(crate) fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}
