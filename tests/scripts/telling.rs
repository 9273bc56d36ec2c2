//! What the model is told that a script can call.

use serde_json::{Value, json};

use super::{script, scripting};
use crate::agent::model::{Model, Wire, calls, text};
use crate::mcp::client::Stdio;
use crate::support::{Project, Wat, mentions};

const ADD: &str = r#"tools.add(a: int, b: int) -> {"sum": int}"#;

fn described(tools: &[Value]) -> &str {
    tools.iter().find(|tool| tool["name"] == "run_python").unwrap()["description"].as_str().unwrap()
}

fn with_more_tools(count: usize) -> Project {
    let project = scripting();
    let tools: Value = (0..count).map(|number| json!({"name": format!("tool_{number}")})).collect();
    project.write("plugins/many.wasm", Wat::declaring(json!({"tools": tools})).bytes());
    project
}

#[test]
fn the_loop_and_the_server_give_the_same_signatures_for_what_the_policy_allows() {
    let project =
        scripting().policy("python", "calls.tools = ['add', 'fixture__nested', 'fixture__app*']");
    let model =
        Model::start(Wire::Anthropic, [calls(&[("run_python", r#"{"code": ""}"#)]), text("Over.")]);
    model.run(&project, &["--tool-choice", "run_python"]).exits(0);
    let listed = Stdio::start(&project, &[]).tools();
    let offered = model.requests()[0]["tools"].as_array().unwrap().clone();
    assert_eq!((described(&offered), offered.len()), (described(&listed), listed.len()));

    let (guide, signatures) = described(&listed).split_once("optional key:\n").unwrap();
    mentions(guide, "gather(tools.get_user(id=i) for i in ids)");
    let reading = r#"{"unit": "celsius" | "fahrenheit", "values": list[int], "note"?: str | None}"#;
    let lines: Vec<_> = signatures.lines().collect();
    assert_eq!(lines[..2], [ADD, "tools.append(path: str, line: str, wait: int | None = ...)"]);
    assert!(
        lines.len() == 3
            && lines[2].starts_with(&format!("tools.nested(reading: {reading}) -> {{")),
        "{lines:?}"
    );
}

#[test]
fn with_many_tools_the_loop_offers_a_search_and_the_request_does_not_grow() {
    let sizes = [100, 200].map(|count| {
        let code = script("print(tools.add(a=1, b=2))").to_string();
        let search = calls(&[("toolcell__search_tools", r#"{"query": "add", "limit": 1}"#)]);
        let model =
            Model::start(Wire::Anthropic, [search, calls(&[("run_python", &code)]), text("Over.")]);
        model.run(&with_more_tools(count), &[]).exits(0);
        let (results, tools) = (model.results(), model.requests()[0]["tools"].take());
        assert_eq!(results[0].parse::<Value>().unwrap()["tools"][0]["python"], ADD);
        assert_eq!(results[1], "{'sum': 3}\n");
        mentions(
            described(tools.as_array().unwrap()),
            "find their signatures with toolcell__search_tools",
        );
        tools.to_string().len()
    });
    assert_eq!(sizes[0], sizes[1]);
}

#[test]
fn with_many_tools_the_server_offers_that_search_whatever_its_flags() {
    let project = with_more_tools(100);
    for flags in [&[][..], &["--search-above", "20"]] {
        let mut client = Stdio::start(&project, flags);
        assert!(described(&client.tools()).len() < 1000 && client.offers("toolcell__search_tools"));
        let found = client.call("toolcell__search_tools", json!({"query": "add"}));
        assert_eq!(found.parse::<Value>().unwrap()["tools"][0]["python"], ADD);
    }
}
