//! `[tmp]`: a folder that is one call's own.

use serde_json::json;

use super::{error_of, fails, file, hostile, mentions, report};
use crate::support::{Project, Running};

#[tokio::test]
async fn each_call_finds_it_empty_and_a_write_is_no_change() {
    let project = hostile("[tmp]");
    let toolbox = project.toolbox().await;
    let written = report(&toolbox, "file", file("write", "note", "")).await;
    assert_eq!(written.result.unwrap().text(), "done");
    assert!(!written.activity.changed_something && !written.activity.used_files);
    assert_eq!(written.activity.files_written, [""; 0]);
    let error = fails(&toolbox, "file", file("read", "note", ""), "tool_error").await;
    mentions(&error.message, "no-entry");
    fails(&toolbox, "file", file("read", "../note", ""), "permission_denied").await;
}

#[tokio::test]
async fn it_is_within_the_disk_limit() {
    let project = hostile("limits.disk = '64KiB'\n[tmp]");
    let toolbox = project.toolbox().await;
    for operation in ["fill_by_stream", "fill_by_size", "fill_by_folders"] {
        let report = report(&toolbox, "file", file(operation, "big", "")).await;
        mentions(&error_of(&report, "limit_exceeded").message, "`disk` limit");
    }
}

fn call_with_tmp_in(project: &Project, operation: &str, path: &str) -> crate::support::Ran {
    let mut call = project.command(&["call", "file", &file(operation, path, "").to_string()]);
    let limited = ["-c", r#"ulimit -n 256; exec "$0" "$@""#];
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(limited).arg(call.get_program()).args(call.get_args()).env_clear();
    call.env("TMPDIR", project.path("system"));
    shell.envs(call.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Running::start(&mut shell).finish()
}

#[test]
fn nothing_is_left_however_deep_it_goes() {
    let project = hostile("[tmp]");
    std::fs::create_dir(project.path("system")).unwrap();
    call_with_tmp_in(&project, "nest_folders", "d").exits(0);
    assert_eq!(project.path("system").read_dir().unwrap().count(), 0);
}

#[test]
fn a_grant_of_the_systems_temporary_folder_does_not_reach_it() {
    let project = hostile("[[dirs]]\npath = '../system'");
    project.write("system/.toolcell-tmp-other/tmp/note", "another call's");
    let ran = call_with_tmp_in(&project, "read", ".toolcell-tmp-other/tmp/note").exits(1);
    mentions(&ran.stdout, "another call's /tmp");
}

#[tokio::test]
async fn a_plugin_may_ask_for_it() {
    let project = Project::with(&[]);
    let manifest = json!({"tools": [{"name": "run"}], "policy": "[tmp]"});
    crate::support::Wat::declaring(manifest).install(&project, "p");
    mentions(&project.run(&["inspect", "p"]).stdout, "whatever needs to use an empty /tmp");
    project.run(&["grant", "p", "--yes"]).exits(0);
    assert_eq!(project.read("policies/p.toml").trim(), "[tmp]");
    project.run(&["grant", "p", "--yes"]).exits(0).says("nothing to add");
    assert!(project.toolbox().await.tool("run").unwrap().read_only);
}
