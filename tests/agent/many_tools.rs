//! Past a threshold, the model searches for its tools.

use serde_json::{Value, json};

use super::model::{Model, Wire, calls, text};
use crate::support::{Project, guest};

/// Copies of one plugin, with `echo` alone on offer.
fn with_tools(count: usize) -> Project {
    let project = Project::with(&[]);
    std::fs::copy(guest("fixture"), project.path("original")).unwrap();
    for number in 0..count {
        std::fs::hard_link(
            project.path("original"),
            project.path(&format!("plugins/p{number}.wasm")),
        )
        .unwrap();
        describe(
            &project,
            number,
            &format!("Returns record {number} of the archive. 返回档案中的记录。"),
            "",
        );
    }
    project
}

fn describe(project: &Project, number: usize, description: &str, more: &str) {
    let policy = format!(
        "tools.'*'.enabled = false\n[tools.echo]\nenabled = true\ndescription = '{description}'\n{more}"
    );
    project.write(&format!("policies/p{number}.toml"), policy);
}

#[test]
fn a_thousand_tools_cost_no_more_than_ten_and_are_found_in_english_and_chinese() {
    let few = Model::start(Wire::Chat, [text("Done.")]);
    few.run(&with_tools(10), &[]).exits(0);

    let project = with_tools(1000);
    describe(&project, 123, "Converts an amount between currencies.", "");
    describe(&project, 456, "查询城市未来几天的天气预报。", "approval = true");
    describe(&project, 789, "把一段文字翻译成另一种语言。", "");
    let search = |query: &str| json!({"query": query}).to_string();
    let queries =
        ["currency conversion", "北京明天的天气", "翻译", "p77__echo", "zebra"].map(search);
    let steps = [
        calls(&queries.each_ref().map(|query| ("toolcell__search_tools", &**query))),
        calls(&[
            ("toolcell__call_tool", r#"{"name": "p123__echo", "arguments": {"text": "found"}}"#),
            (
                "toolcell__call_tool",
                r#"{"name": "p789__echo", "arguments": "{\"text\": \"quoted\"}"}"#,
            ),
            ("toolcell__call_tool", r#"{"name": "p456__echo", "arguments": {"text": "x"}}"#),
            ("toolcell__call_tool", r#"{"name": "p123__echo", "arguments": {}}"#),
            ("toolcell__call_tool", r#"{"name": "p123__crash", "arguments": {}}"#),
        ]),
        text("Done."),
    ];
    let many = Model::start(Wire::Chat, steps);
    many.run(&project, &[]).exits(0);

    let size = |model: &Model| model.server.received()[0].body.len();
    assert!(size(&many) <= size(&few), "{} bytes against {}", size(&many), size(&few));
    let outcomes = many.outcomes();
    let best =
        |found: &String| serde_json::from_str::<Value>(found).unwrap()["tools"][0]["name"].clone();
    assert_eq!(
        outcomes[..4].iter().map(best).collect::<Vec<_>>(),
        ["p123__echo", "p456__echo", "p789__echo", "p77__echo"]
    );
    assert!(outcomes[4].starts_with("No tool matches"));
    assert_eq!(
        outcomes[5..],
        ["found", "quoted", "approval_denied", "invalid_arguments", "unknown_tool"]
    );
}
