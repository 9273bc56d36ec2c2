//! Lays out what is said about a plugin.

use crate::cli::terminal::one_line;
use crate::{InspectedTool, Inspection};

/// A heading and its lines, any of which may be a plugin's text.
pub(super) fn section(heading: &str, lines: &[String]) -> String {
    let lines: String = lines.iter().map(|line| format!("  {}\n", one_line(line))).collect();
    format!("{heading}:\n{}", if lines.is_empty() { "  nothing\n" } else { &lines })
}

/// What the plugin itself brings, whatever its policy.
pub(super) fn offer(plugin: &Inspection) -> String {
    let line = |tool: &InspectedTool| {
        format!("{} ({}): {}", tool.name, tool.effect.as_str(), tool.description)
    };
    let tools: Vec<_> = plugin.tools.iter().map(line).chain(plugin.skipped.clone()).collect();
    let title = one_line(format!("{} {}", plugin.name, plugin.version).trim_end());
    let sections = [
        section("Tools", &tools),
        section("Imports the means to", &plugin.abilities),
        section("Asks to", &plugin.requested),
    ];
    format!("{title}\nsha256 {}\n{}", plugin.sha256, sections.concat())
}
