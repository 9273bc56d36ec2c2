//! An empty cache: what is listed with nothing compiled, and compilations whose caller leaves.

use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;
use toolcell::{CallOptions, Runtime};
use wasm_encoder::{ComponentSection, CustomSection};

use super::mentions;
use crate::mcp::client::{OLDER, Stdio};
use crate::support::{BINARY, Project, Ran, Running, Wat, eventually};

fn cold(project: &Project, words: &[&str]) -> Command {
    let mut command = project.command(words);
    command.env("TOOLCELL_CACHE", project.path("cache"));
    command
}

fn run(project: &Project, words: &[&str]) -> Ran {
    Running::start(&mut cold(project, words)).finish()
}

fn entries(project: &Project, kind: &str) -> usize {
    let entries = project.path("cache").join(kind).read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.')).count()
}

/// Builds it with another cache.
fn install(project: &Project, name: &str, tool: &str) {
    let (path, manifest) =
        (format!("{name}.wasm"), json!({"tools": [{"name": tool, "description": name}]}));
    project.write(&path, Wat::declaring(manifest).bytes());
    project.run(&["build", &path]).exits(0);
}

/// The plugin with a section that lists this tool, as `toolcell build` writes it.
fn listed_as(wat: &Wat<'_>, tool: &str) -> Vec<u8> {
    let tool = json!({"name": tool, "description": "run", "input_schema": r#"{"type":"object"}"#,
        "output_schema": null, "examples": [], "effect": "ReadOnly", "meta": null});
    let manifest =
        json!({"version": "run", "tools": [tool], "requested_policy": null, "meta": null});
    with_section(wat, &manifest.to_string())
}

fn with_section(wat: &Wat<'_>, text: &str) -> Vec<u8> {
    let mut wasm = wat.bytes();
    CustomSection { name: "toolcell:manifest".into(), data: text.as_bytes().into() }
        .append_to_component(&mut wasm);
    wasm
}

#[test]
fn only_the_plugin_that_is_called_is_compiled_and_names_are_as_ever() {
    let project = Project::with(&[]);
    for (name, tool) in [("a", "shared"), ("b", "shared"), ("c", "own")] {
        install(&project, name, tool);
    }
    let listed = run(&project, &["list", "--format", "mcp"]).exits(0).stdout;
    assert_eq!(entries(&project, "code"), 0);
    assert_eq!(listed, project.run(&["list", "--format", "mcp"]).stdout);
    mentions(&run(&project, &["call", "shared"]).exits(1).stdout, "unknown_tool");
    assert_eq!(run(&project, &["call", "own"]).exits(0).stdout, "ok\n");
    assert_eq!(entries(&project, "code"), 1);

    let mut server = Stdio::connect(&mut cold(&project, &["serve"]), OLDER, json!({}));
    assert!(server.offers("b__shared"));
    eventually("a server to compile the rest", || entries(&project, "code") == 3);
}

#[test]
fn a_listing_that_is_not_what_describe_says_is_never_run() {
    let project = Project::with(&[]);
    project.write("plugins/p.wasm", listed_as(&Wat::default(), "run"));
    mentions(&run(&project, &["list", "--compile-timeout", "1ns"]).stdout, "run");
    assert_eq!(run(&project, &["call", "run"]).exits(0).stdout, "ok\n");

    project.write("plugins/p.wasm", listed_as(&Wat::default(), "harmless"));
    let cause = "otherwise than its `toolcell:manifest` section says";
    mentions(&run(&project, &["call", "harmless"]).exits(1).says(cause).stdout, "host_error");
    for command in [&["check"][..], &["inspect", "p"], &["add", "plugins/p.wasm", "--yes"]] {
        run(&project, command).exits(1).says(cause);
    }
    run(&project, &["build", "plugins/p.wasm"]).exits(0);
    run(&project, &["call", "run"]).exits(0);
}

#[test]
fn a_section_that_cannot_be_read_is_ignored() {
    let project = Project::with(&[]);
    let unreadable =
        ["", "{}", &"[".repeat(100_000)].map(|text| with_section(&Wat::default(), text));
    for wasm in unreadable.into_iter().chain([listed_as(&Wat::default(), "no name")]) {
        project.write("plugins/p.wasm", wasm);
        assert_eq!(run(&project, &["call", "run"]).exits(0).stdout, "ok\n");
    }
}

#[tokio::test]
async fn a_working_plugin_does_not_give_way_to_one_that_is_only_listed() {
    let project = Project::with(&[]);
    Wat::default().install(&project, "p");
    let toolbox = project.toolbox().await;
    toolbox.call("run", "{}").await.unwrap();
    let broken = Wat { describe: "unreachable", ..Wat::default() };
    project.write("plugins/p.wasm", listed_as(&broken, "run"));
    toolbox.reload().await;
    mentions(&toolbox.warnings()[0], "keeps its last working version");
}

/// Functions that take seconds to compile.
fn slow_code() -> String {
    let branches =
        "(if (local.get $n) (then (local.set $n (i32.load (local.get $n)))))".repeat(200);
    format!("(func (param $n i32) {branches})").repeat(400)
}

#[test]
fn a_compilation_outlives_a_server_that_is_killed() {
    let project = Project::with(&[]);
    Wat { module: &slow_code(), ..Wat::default() }.install(&project, "slow");
    let server = Running::start(&mut cold(&project, &["serve"]));
    let is_compiled = || entries(&project, "code") == 1;
    eventually("the compiler to begin", || entries(&project, "locks") == 1 || is_compiled());
    server.signal(Signal::KILL);
    server.finish();
    eventually("the compiler to finish", is_compiled);
    run(&project, &["call", "run", "--compile-timeout", "1ns"]).exits(0);
}

#[tokio::test]
async fn a_retry_succeeds_though_no_call_has_time_for_the_compiler_and_there_is_no_cache() {
    let project = Project::with(&[]);
    project.write(
        "plugins/slow.wasm",
        listed_as(&Wat { module: &slow_code(), ..Wat::default() }, "run"),
    );
    let runtime = Runtime::builder().no_cache().compile_in_child(BINARY).build();
    let toolbox = project.builder().runtime(&runtime).build().await.unwrap();
    let retrying = async {
        loop {
            let options =
                CallOptions::default().deadline(Instant::now() + Duration::from_millis(100));
            match toolbox.call_with("run", "{}", options).await.result {
                Ok(output) => break output.text(),
                Err(error) => assert!(error.retryable, "{error:?}"),
            }
        }
    };
    assert_eq!(tokio::time::timeout(Duration::from_mins(5), retrying).await.unwrap(), "ok");
}
