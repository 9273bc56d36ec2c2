//! `call` and `list`.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Project, Running};

#[test]
fn the_output_or_the_error_object_goes_to_standard_output() {
    let project = Project::with(&["fixture"]);
    assert_eq!(
        project.run(&["call", "add", r#"{"a": 9007199254740993, "b": 2}"#]).exits(0).stdout,
        "{\"sum\":9007199254740995}\n"
    );
    let error = project
        .run(&["call", "nested", r#"{"reading": {"unit": "kelvin", "values": []}}"#])
        .exits(1)
        .json();
    let message = "`reading.unit` must be one of: celsius, fahrenheit";
    assert_eq!(
        error,
        json!({"error_code": "invalid_arguments", "message": message, "retryable": true})
    );
    assert_eq!(
        project.run(&["call", "ecko"]).exits(1).json()["message"],
        "there is no tool `ecko`; the nearest is `echo`"
    );
}

#[test]
fn pairs_take_their_parameters_types() {
    let project = Project::with(&["fixture"]);
    let call = |args: &[&str]| project.run(&[&["call"], args].concat());
    assert_eq!(call(&["add", "a=9007199254740993", "b=-2"]).stdout, "{\"sum\":9007199254740991}\n");
    for text in ["1.10", "true", "null", "a=b c", r#"{"x": "\"}"#, "-", "茶\n茶"] {
        assert_eq!(call(&["fixture__echo", &format!("text={text}")]).stdout, format!("{text}\n"));
    }
    assert_eq!(call(&["echo", r#"{"text": "a=b"}"#]).stdout, "a=b\n");
    let nested = call(&["nested", r#"reading={"unit": "celsius", "values": [1]}"#]).exits(0);
    assert_eq!(nested.json()["values"], json!([1]));
    assert_eq!(call(&["add", "a=one", "b=2"]).exits(1).json()["error_code"], "invalid_arguments");
    call(&["add", "a=1", "a=2"]).exits(2).says("`a` is given twice");
}

#[test]
fn a_quoting_mistake_is_explained() {
    let project = Project::with(&["fixture"]);
    // What sh or cmd.exe leaves of JSON whose quotes are missing or of the wrong kind.
    for mangled in ["{text: hi}", "'{text:hi}'", "{'text': 'hi'}", "hi"] {
        let ran = project.run(&["call", "echo", mangled]).exits(1).says("text='two words'");
        assert_eq!(ran.says(mangled).json()["error_code"], "malformed_arguments");
    }
    for words in [["{text:", "hi}"], ["text=two", "words"]] {
        project.run(&["call", "echo", words[0], words[1]]).exits(2).says("text='two words'");
    }
}

#[test]
fn arguments_come_from_standard_input() {
    let project = Project::with(&["fixture"]);
    let mut running = Running::start(&mut project.command(&["call", "echo", "-"]));
    running.send("\u{feff}{\r\n\"text\": \"中文\"\r\n}\r\n");
    assert_eq!(running.finish().exits(0).stdout, "中文\n");
}

#[test]
fn limits_hold_without_a_policy() {
    let project = Project::with(&["fixture"]);
    let code = |args: &[&str]| project.run(args).exits(1).json()["error_code"].clone();
    assert_eq!(code(&["call", "spin"]), "fuel_exhausted");
    assert_eq!(code(&["call", "allocate", r#"{"mebibytes": 257}"#]), "memory_exceeded");
    assert_eq!(code(&["call", "repeat", r#"{"text": "a", "times": 4194305}"#]), "limit_exceeded");
    assert_eq!(project.run(&["call", "setting", r#"{"name": "HOME"}"#]).exits(0).stdout, "unset\n");
}

#[test]
fn list_gives_a_table_or_a_providers_declarations() {
    let project = Project::with(&["fixture"]);
    let table = project.run(&["list", "--tool", "echo"]).exits(0).stdout;
    let row: Vec<_> = table
        .lines()
        .nth(1)
        .unwrap()
        .split("  ")
        .map(str::trim)
        .filter(|cell| !cell.is_empty())
        .collect();
    assert_eq!(
        (table.lines().count(), &row[..3], row[4]),
        (2, &["echo", "fixture", "read-only"][..], "Returns its text.")
    );
    let pointers = [
        ("openai", "/0/function/parameters"),
        ("openai-responses", "/0/parameters"),
        ("anthropic", "/0/input_schema"),
        ("gemini", "/0/functionDeclarations/0/parametersJsonSchema"),
        ("mcp", "/0/inputSchema"),
    ];
    for (format, pointer) in pointers {
        let listed = project.run(&["list", "--tool", "echo", "--format", format]).exits(0).json();
        assert_eq!(
            listed.pointer(pointer).unwrap()["properties"],
            json!({"text": {"type": "string", "description": "What to return."}})
        );
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let project = Project::with(&["fixture"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = project.command(&["list"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
