//! Lays out what is said about a plugin.

use crate::cli::parameters;
use crate::cli::terminal::{self, one_line};
use crate::{InspectedTool, Inspection};

/// A heading and its lines, any of which may be a plugin's text.
pub(in crate::cli) fn section(heading: &str, lines: &[String]) -> String {
    let lines: String = lines.iter().map(|line| format!("  {}\n", one_line(line))).collect();
    format!("{heading}:\n{}", if lines.is_empty() { "  nothing\n" } else { &lines })
}

/// What the plugin itself brings, whatever its policy.
pub(super) fn offer(plugin: &Inspection) -> String {
    let mut tools: Vec<_> = plugin.tools.iter().flat_map(lines).collect();
    tools.extend(plugin.skipped.clone());
    let title = one_line(format!("{} {}", plugin.name, plugin.version).trim_end());
    let sections = [
        section("Tools", &tools),
        section("Imports the means to", &plugin.abilities),
        section("Asks to", &plugin.requested),
    ];
    format!("{title}\nsha256 {}\nkind {}\n{}", plugin.sha256, plugin.kind, sections.concat())
}

/// The tool, and below it each parameter.
fn lines(tool: &InspectedTool) -> Vec<String> {
    let about = format!("{} ({}): {}", tool.name, tool.effect.as_str(), tool.description);
    let mut lines = fitted(&about, "");
    for parameter in parameters::of(&tool.input_schema) {
        let description = parameter.schema["description"].as_str().unwrap_or_default();
        lines.extend(fitted(&format!("{}  {description}", parameter.signature()), "  "));
    }
    lines
}

/// On a screen it is wrapped, and so far indented that no part can pass for a tool or a parameter.
fn fitted(text: &str, indent: &str) -> Vec<String> {
    let text = one_line(text.trim_end());
    let Some(width) = terminal::width() else { return vec![format!("{indent}{text}")] };
    // `section` indents by two more.
    let wrapped = terminal::wrap(&text, width.saturating_sub(2), indent, "      ");
    wrapped.lines().map(Into::into).collect()
}
