//! How `list` and `inspect` show a tool, on a screen and in a pipe.

use serde_json::json;

use crate::support::{Project, Running, Wat, mentions};

const DESCRIPTION: &str = "Searches every well-known catalogue for publications whose titles \
                           resemble the question, newest first.";

fn searching(name: &str) -> Project {
    let input = json!({
        "type": "object",
        "required": ["query"],
        "properties": {
            "query": {"type": "string", "description": "What to find.\u{1b}[2J\nGranted:"},
            "limit": {"type": ["integer", "null"]},
            "order": {"$ref": "#/$defs/order"},
            "tags\u{7}": {"type": "array", "items": {"type": "string"}},
        },
        "$defs": {"order": {"enum": ["new", "old"]}},
    });
    let project = Project::with(&[]);
    Wat::declaring(json!({"tools": [{"name": name, "description": DESCRIPTION, "input": input}]}))
        .install(&project, "p");
    project
}

#[test]
fn a_pipe_gets_a_line_for_each_tool_with_its_parameters() {
    let project = searching("search");
    let listed = Running::start(project.command(&["list"]).env("COLUMNS", "40")).finish().stdout;
    assert_eq!(listed.lines().count(), 2);
    let parameters =
        r#"(query: string, limit?: integer, order?: "new" | "old", tags\u{7}?: [string])"#;
    mentions(&listed, &format!("{DESCRIPTION}  {parameters}\n"));
    mentions(
        &project.run(&["inspect", "p"]).exits(0).stdout,
        "    query: string  What to find.\\u{1b}[2J\\nGranted:\n    limit?: integer\n",
    );
}

#[test]
fn a_screen_of_80_columns_gets_whole_words() {
    for name in ["search", "search_every_catalogue_that_there_is"] {
        let project = searching(name);
        for args in [&["list"][..], &["inspect", "p"]] {
            let screen = Running::on_terminal(project.command(args)).finish().exits(0).stderr;
            assert!(screen.lines().all(|line| line.chars().count() <= 80), "{screen}");
            let words = screen.split_whitespace().collect::<Vec<_>>().join(" ");
            mentions(&words, DESCRIPTION);
            mentions(&words, "limit?: integer");
        }
    }
}
