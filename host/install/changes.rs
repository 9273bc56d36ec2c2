//! What differs between two versions of a plugin, or of a text.

use crate::tool::manifest::{DeclaredTool, Manifest};

pub(super) fn between(old: &Manifest, new: &Manifest) -> Vec<String> {
    let find = |manifest: &Manifest, tool: &DeclaredTool| {
        manifest.tools.iter().position(|other| other.name == tool.name)
    };
    let gone = old.tools.iter().filter(|tool| find(new, tool).is_none());
    let mut lines: Vec<_> = gone.map(|tool| format!("removed the tool {}", tool.name)).collect();
    for tool in &new.tools {
        let Some(before) = find(old, tool) else {
            lines.push(format!("added the tool {}", tool.name));
            continue;
        };
        for ((part, before), (_, after)) in parts(&old.tools[before]).into_iter().zip(parts(tool)) {
            lines.extend(diff(&format!("the {part} of {}", tool.name), &before, &after));
        }
    }
    let [before, after] =
        [old, new].map(|manifest| manifest.requested_policy.as_deref().unwrap_or_default());
    lines.extend(diff("the requested policy", before, after));
    lines.extend(diff("the imports", &old.imports.join("\n"), &new.imports.join("\n")));
    lines
}

fn parts(tool: &DeclaredTool) -> [(&'static str, String); 5] {
    let pretty = |value: serde_json::Value| format!("{value:#}");
    [
        ("description", tool.description.clone()),
        ("effect", tool.effect.as_str().into()),
        ("input schema", pretty(serde_json::json!(tool.input))),
        ("output schema", pretty(serde_json::json!(tool.output))),
        ("examples", pretty(tool.examples.clone().into())),
    ]
}

fn diff(what: &str, before: &str, after: &str) -> Vec<String> {
    if before == after {
        return Vec::new();
    }
    let lines = changed_lines(before, after).into_iter().map(|line| format!("  {line}"));
    [format!("changed {what}:")].into_iter().chain(lines).collect()
}

/// The lines of a policy that differ, each below the unchanged lines that say which table it is in.
pub(super) fn policy_changes(before: &str, after: &str) -> Vec<String> {
    let [before, after] = [before, after].map(|text| text.replace("\r\n", "\n") + "\n");
    let (mut lines, mut context) = (Vec::new(), Vec::new());
    for change in similar::TextDiff::from_lines(&before, &after).iter_all_changes() {
        let line = change.value().trim();
        if line.starts_with('[') {
            context.clear();
        }
        if change.tag() != similar::ChangeTag::Equal && !line.is_empty() {
            lines.append(&mut context);
            lines.push(format!("{} {line}", change.tag()));
        } else if ["[", "url", "mount"].iter().any(|start| line.starts_with(start)) {
            context.push(format!("  {line}"));
        }
    }
    lines
}

/// The lines that differ, marked with `-` and `+`.
pub(crate) fn changed_lines(before: &str, after: &str) -> Vec<String> {
    let (before, after) = (format!("{before}\n"), format!("{after}\n"));
    let diff = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_millis(200))
        .diff_lines(&before, &after);
    let changes =
        diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    changes
        .map(|change| format!("{} {}", change.tag(), change.value().trim_end_matches('\n')))
        .collect()
}
