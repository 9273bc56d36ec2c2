//! `toolcell check`.

use serde_json::{Value, json};

use crate::support::{Project, Wat};

const GOOD: &str = "Converts an amount between two currencies.";

fn declaring(manifest: Value) -> Project {
    let project = Project::with(&[]);
    Wat::declaring(manifest).install(&project, "p");
    project
}

fn with_parameter(name: &str, schema: Value) -> Value {
    json!({"tools": [{"name": "convert", "description": GOOD, "input": {"type": "object", "properties": {name: schema}}}]})
}

fn described(description: &str) -> Value {
    json!({"tools": [{"name": "get_weather", "description": description}]})
}

#[test]
fn sound_tools_pass_in_any_language() {
    for description in [GOOD, "查询某个城市的天气。"] {
        declaring(described(description)).run(&["check", "--strict"]).exits(0);
    }
}

#[test]
fn errors_fail_it() {
    let example = json!({"name": "convert", "description": GOOD, "input": {"type": "object", "properties": {"n": {"type": "integer"}}}, "examples": [{"n": "1"}]});
    for (manifest, fault) in [
        (described(" "), "p: get_weather: it has no description"),
        (described("Converts currencies.\u{e0041}"), "U+E0041"),
        (
            with_parameter("n", json!({"type": "string", "description": "a\u{202e}b"})),
            "its schema holds the invisible character U+202E",
        ),
        (with_parameter("n", json!({"type": "strng"})), "is invalid"),
        (with_parameter("金额", json!({"type": "number"})), "refuses the parameter name"),
        (json!({"tools": [example]}), "example 1 fails the schema"),
        (
            json!({"tools": [{"name": "a", "description": GOOD}], "policy": "[tools.b]"}),
            "its requested policy:1: the plugin has no tool `b`",
        ),
    ] {
        declaring(manifest).run(&["check"]).exits(1).says(fault);
    }
    declaring(described(GOOD))
        .policy("p", "\n[tools.get_wether]")
        .run(&["check"])
        .exits(1)
        .says("p.toml:2");
    declaring(described(GOOD))
        .policy("other", "limit = 1")
        .run(&["check"])
        .exits(1)
        .says("other.toml:1");
    Project::with(&[]).run(&["check"]).exits(1).says("there is no plugin");
}

#[test]
fn warnings_fail_it_only_when_strict() {
    let twins = json!({"tools": [{"name": "a", "description": GOOD}, {"name": "b", "description": "Converts an amount between currencies"}]});
    for (project, fault) in [
        (declaring(described("Gets the weather.")), "vague"),
        (declaring(described("A helper tool that does stuff")), "vague"),
        (declaring(twins), "near-copy of that of `a`"),
        (declaring(with_parameter("n", json!({"type": "string"}))), "`n` has no description"),
        (
            declaring(with_parameter("n", json!({"type": "array", "description": "Some."}))),
            "without `items`",
        ),
        (declaring(described(GOOD)).policy("q", ""), "governs no plugin"),
    ] {
        project.run(&["check"]).exits(0).says(fault);
        project.run(&["check", "--strict"]).exits(1);
    }
}
