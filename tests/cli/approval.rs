//! The question on a terminal.

use serde_json::json;

use crate::support::{Project, Running, mentions};

#[test]
fn a_long_text_has_its_own_lines_above_the_rest_and_a_no_can_carry_a_reason() {
    let project = Project::with(&["fixture"]).policy("fixture", "tools.append.approval = true");
    let file: String = (1..=240).map(|number| format!("line {number}\n")).collect();
    let arguments = json!({"path": "/out/notes.txt", "line": file}).to_string();
    let mut running = Running::on_terminal(project.command(&["call", "append", &arguments]));
    let screen = running.until("in this run: ");
    mentions(&screen, "  │ line 1\r\n  │ line 2\r\n");
    let last_lines: Vec<_> = screen.lines().rev().take(14).collect();
    assert!(last_lines.iter().any(|line| line.contains(r#""path": "/out/notes.txt""#)), "{screen}");
    running.send("yes, but not there\n").until("in this run: ");
    running.send("No, use /tmp\n").until("and said: use /tmp");
}
