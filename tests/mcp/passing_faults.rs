//! Faults of the machine that pass, and must leave nothing changed behind them.

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;
use toolcell::Runtime;

use super::client::Stdio;
use crate::support::{BINARY, Project, Wat, eventually, mentions};

#[test]
fn a_scan_with_no_descriptor_left_changes_nothing_and_is_tried_again() {
    let project = Project::with(&["fixture"]).policy("fixture", "env.WORD = 'kept'");
    let mut client = Stdio::start(&project, &[]);
    assert_eq!(client.call("setting", json!({"name": "WORD"})), "kept");
    let server = Pid::from_raw(client.server.id() as i32);
    let usual = rustix::process::getrlimit(Resource::Nofile);
    prlimit(server, Resource::Nofile, Rlimit { current: Some(3), ..usual }).unwrap();
    Wat::default().install(&project, "new");
    client.server.until("cannot read the plugins folder");
    assert_eq!(client.call("setting", json!({"name": "WORD"})), "kept");
    prlimit(server, Resource::Nofile, usual).unwrap();
    eventually("the new plugin", || client.offers("run"));
}

#[tokio::test]
async fn a_compiler_that_is_killed_once_is_run_again() {
    for (signal, said) in
        [("KILL", "crashed or ran out of memory"), ("TERM", "was stopped before it had finished")]
    {
        let project = Project::with(&[]);
        Wat::default().install(&project, "p");
        let compiler = project.path("compiler");
        let script = format!(
            "#!/bin/sh\n[ -e \"$0.ran\" ] && exec '{BINARY}' \"$@\"\n: > \"$0.ran\"\nkill -{signal} $$\n"
        );
        project.write_program("compiler", &script);
        let runtime = Runtime::builder().no_cache().compile_in_child(compiler).build();
        let toolbox = project.builder().runtime(&runtime).watch(true).build().await.unwrap();
        let mut changes = toolbox.changes();
        mentions(&toolbox.warnings()[0], said);
        assert!(toolbox.call("run", "{}").await.unwrap_err().retryable);
        assert!(changes.next().await);
        assert_eq!(toolbox.call("run", "{}").await.unwrap().text(), "ok");
    }
}

#[tokio::test]
async fn an_old_version_is_not_said_to_be_kept_once_its_code_is_gone() {
    let project = Project::with(&[]);
    Wat::default().install(&project, "p");
    let runtime = Runtime::builder().cache(project.path("cache")).build();
    let toolbox = project.builder().runtime(&runtime).build().await.unwrap();
    std::fs::remove_dir_all(project.path("cache")).unwrap();
    project.write("plugins/p.wasm", "broken");
    toolbox.reload().await;
    mentions(&toolbox.warnings()[0], "is left out: it is not a WebAssembly component");
    assert!(toolbox.tools().is_empty());
}
