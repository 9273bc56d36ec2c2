//! Limits that name themselves, and bounds on what is kept.

use serde_json::json;

use crate::support::{Project, Running, Wat, mentions};

#[test]
fn each_limit_names_its_key_and_prints_no_backtrace() {
    let cases = [
        ("fuel = 100_000", "spin", json!({}), "`[limits] fuel`"),
        ("memory = '4MiB'", "allocate", json!({"mebibytes": 5}), "`[limits] memory`"),
        ("timeout = '1s'", "wait", json!({"milliseconds": 3_600_000}), "`[limits] timeout` is 1s"),
        (
            "output = 10",
            "repeat",
            json!({"text": "a", "times": 11}),
            "`output` limit of 10 B, in `[limits]`",
        ),
        (
            "disk = 10",
            "append",
            json!({"path": "/out/new", "line": ""}),
            "`disk` limit of 10 B, in `[limits]`",
        ),
    ];
    for (limit, tool, arguments, named) in cases {
        let policy = format!("limits.{limit}\ndirs = [{{ path = '../out', write = true }}]");
        let project = Project::with(&["fixture"]).policy("fixture", &policy);
        project.write("out/.keep", "");
        let ran = project.run(&["call", tool, &arguments.to_string()]).exits(1);
        mentions(&ran.stdout, named);
        assert!(!ran.stderr.contains("wasm backtrace"), "{}", ran.stderr);
    }
}

#[test]
fn a_state_folder_that_cannot_be_measured_is_not_called_full() {
    let project = Project::with(&["fixture"]).policy("fixture", "[state]");
    // Each half fits the system's limit on a path, and the whole does not.
    let half = vec!["d".repeat(200); 12].join("/");
    for root in ["state/fixture", "other"] {
        project.write(&format!("{root}/{half}/file"), "");
    }
    std::fs::rename(project.path("other"), project.path(&format!("state/fixture/{half}/other")))
        .unwrap();
    let ran = project.run(&["call", "append", r#"{"path": "/state/new", "line": ""}"#]).exits(1);
    mentions(&ran.stdout, "a path in it is over the system's limit on length");
}

#[test]
fn a_folders_path_may_hold_a_variable() {
    let project = Project::with(&["fixture"])
        .policy("fixture", "dirs = [{ path = '${DATA}/$out', write = true }]");
    project.write("data/$out/.keep", "");
    let mut call = project.command(&["call", "append", r#"{"path": "/$out/new", "line": "here"}"#]);
    Running::start(&mut call).finish().exits(1).says("needs the variable `DATA`, which is not set");
    Running::start(call.env("DATA", project.path("data"))).finish().exits(0);
    assert_eq!(project.read("data/$out/new"), "here\n");
}

#[test]
fn the_cache_drops_the_code_that_was_used_least_lately() {
    let project = Project::with(&[]);
    let call = |tool: &str, flags: &[&str]| {
        let mut command = project.command(&["call", tool]);
        Running::start(command.args(flags).env("TOOLCELL_CACHE", project.path("cache"))).finish()
    };
    let install =
        |tool: &str| Wat::declaring(json!({"tools": [{"name": tool}]})).install(&project, tool);
    for tool in ["used", "unused"] {
        install(tool);
        call(tool, &[]).exits(0);
    }
    call("used", &[]).exits(0);
    let entry = std::fs::read_dir(project.path("cache/code")).unwrap().next().unwrap().unwrap();
    let room = 2 * entry.metadata().unwrap().len().next_multiple_of(4096) + 6 * 4096;
    project.write("cache/code/notes.txt", "not ours");
    install("new");
    call("new", &["--cache-size", &room.to_string()]).exits(0);
    for (tool, code) in [("new", 0), ("used", 0), ("unused", 1)] {
        call(tool, &["--compile-timeout", "1ns"]).exits(code);
    }
    assert_eq!(project.read("cache/code/notes.txt"), "not ours");
}
