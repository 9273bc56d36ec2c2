//! A call's arguments, laid out for the person who must approve them.

mod action;

pub(crate) use self::action::ShownAction;
use crate::json;
use crate::json::tokens::{self, Kind};
use crate::printable::{one_line, printable};
use crate::toolbox::ApprovalRequest;

/// A text of several lines is set apart from this length on, and any other value from the next.
const MIN_TEXT_BYTES: usize = 80;
const MIN_VALUE_BYTES: usize = 600;
/// Indenting more than this would multiply its size, and nobody reads it by eye.
const MAX_INDENTED_BYTES: usize = 16 * 1024;

/// All of the arguments, safe to print.
pub(crate) struct ShownArguments {
    /// The object, with a label such as `<value 1>` for each long value, so that it fits on a screen.
    pub outline: String,
    /// The long values under their labels. A bar before each line keeps it from passing for ours.
    pub long_values: String,
}

impl ShownArguments {
    pub fn of(arguments: &str) -> Self {
        let mut long = LongValues::default();
        let mut outline = String::from("{");
        for (name, value) in json::fields(arguments).unwrap_or_default() {
            let mut value = long.take_texts(value.get());
            if value.len() >= MIN_VALUE_BYTES {
                value = long.add(&indented(&value));
            }
            outline.extend([&*json::quoted(&name), ":", &value, ","]);
        }
        json::close(&mut outline, '}');
        Self { outline: printable(&indented(&outline)), long_values: long.shown }
    }
}

#[derive(Default)]
struct LongValues {
    shown: String,
    count: usize,
}

impl LongValues {
    /// The JSON, with a label in place of each text that has several lines.
    fn take_texts(&mut self, json: &str) -> String {
        let labelled = tokens::replace(json, |token| {
            let is_long_text = token.kind == Kind::String
                && token.text.len() >= MIN_TEXT_BYTES
                && !token.is_key(json);
            let text = is_long_text.then(|| json::unquoted(token.text))??;
            text.contains('\n').then(|| self.add(&text))
        });
        labelled.into_owned()
    }

    /// Returns the label. It has no quotes, so no argument can look like one.
    fn add(&mut self, text: &str) -> String {
        self.count += 1;
        let label = format!("<value {}>", self.count);
        self.shown += &format!("{label} is:\n");
        for line in printable(text).split('\n') {
            self.shown.extend(["  │ ", line, "\n"]);
        }
        label
    }
}

fn indented(json: &str) -> String {
    if json.len() > MAX_INDENTED_BYTES { json.into() } else { json::pretty(json) }
}

/// A line that shows which tools led to a nested call, and nothing for any other.
pub(crate) fn chain_line(request: &ApprovalRequest) -> String {
    if request.chain.is_empty() {
        return String::new();
    }
    one_line(&format!("Called through: {} → {}", request.chain.join(" → "), request.tool)) + "\n"
}

/// The question as one text, and whether nothing is left out of it. Unless it `shows_all`, one about a
/// running call fits a screen.
pub(crate) fn question(request: &ApprovalRequest, shows_all: bool) -> (String, bool) {
    let Some(action) = &request.action else { return (call_question(request), true) };
    let shown = if shows_all { ShownAction::whole } else { ShownAction::brief };
    let ShownAction { text, is_whole, .. } = shown(request, action);
    let title = if request.is_leak() { "Possible leak: " } else { "" };
    (format!("{title}{text}"), is_whole)
}

/// The question about a call that has not started. A dialog shows the start of a text, so long values come last.
fn call_question(request: &ApprovalRequest) -> String {
    let grants: String =
        request.grants.iter().map(|grant| format!("\n- {}", one_line(grant))).collect();
    let ShownArguments { outline, long_values } = ShownArguments::of(request.arguments_text());
    let mut message = format!(
        "Run {} from the plugin {} (sha256 {:.12})?\n{}The plugin may:{}\nArguments:\n{outline}",
        request.tool,
        one_line(&request.plugin),
        request.plugin_sha256,
        chain_line(request),
        if grants.is_empty() { " use no files, network or settings" } else { &grants },
    );
    if !long_values.is_empty() {
        message.extend(["\n", &long_values]);
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_values_are_set_apart_with_their_own_lines_and_nothing_is_left_out() {
        let (line, numbers) = ("x".repeat(80), ["7"; 400]);
        let arguments = format!(
            r#"{{"edits":[{{"new":"{line}\n\u001b[2J"}}],"list":[{}],"id":89014103211118510720,"note":"a\nb"}}"#,
            numbers.join(",")
        );
        let ShownArguments { outline, long_values } = ShownArguments::of(&arguments);
        let expected = "{\n  \"edits\": [\n    {\n      \"new\": <value 1>\n    }\n  ],\n  \"list\": <value 2>,\n  \"id\": 89014103211118510720,\n  \"note\": \"a\\nb\"\n}";
        assert_eq!(outline, expected);
        assert!(long_values.starts_with(&format!(
            "<value 1> is:\n  │ {line}\n  │ \\u{{1b}}[2J\n<value 2> is:\n  │ [\n"
        )));
        assert_eq!(long_values.matches('7').count(), numbers.len());
    }
}
