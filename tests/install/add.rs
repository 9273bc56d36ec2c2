//! `toolcell add` and `remove`, from files and URLs.

use std::io::{Read, Write};

use axum::http::StatusCode;
use axum::response::IntoResponse;

use super::{contents, digest, version};
use crate::support::{Project, Running, Server, guest, mentions};

const RULE: &str = "[[http]]\nurl = 'https://a.test'\n";

#[test]
fn yes_installs_pinned_with_no_grant_and_remove_undoes_it() {
    let (project, bytes) = (Project::with(&[]), version("Runs.", RULE));
    project.write("p.wasm", &bytes);
    project.run(&["add", "p.wasm"]).exits(2).says("--yes");
    assert_eq!(contents(&project), []);
    project
        .run(&["add", "p.wasm", "--yes"])
        .exits(0)
        .says("send GET, HEAD to https://a.test")
        .says("toolcell grant p");
    assert_eq!(
        project.read("policies/p.toml"),
        format!("sha256 = \"{}\"\nsource = \"../p.wasm\"\n", digest(&bytes))
    );
    assert_eq!(project.run(&["call", "run"]).exits(0).stdout, "ok\n");

    project.write("p.wasm", version("Runs again.", ""));
    project.run(&["add", "p.wasm", "--yes"]).exits(0);
    project.run(&["call", "run"]).exits(0);
    project.run(&["remove", "../p"]).exits(2).says("there is no plugin");
    project.run(&["remove", "p"]).exits(0);
    assert_eq!(contents(&project), []);
}

#[test]
fn old_grants_go_to_new_code_only_on_a_persons_yes() {
    let (project, old, new) =
        (Project::with(&[]), version("Runs.", ""), version("Runs \x1b[2J more.", "[state]"));
    project.write("plugins/p.wasm", &old);
    project.write(
        "policies/p.toml",
        format!("sha256 = '{}' # reviewed\n# Mine.\n{RULE}", digest(&old)),
    );
    project.write("p.wasm", &new);
    let before = contents(&project);
    project.run(&["add", "p.wasm", "--yes"]).exits(2).says("does not hand to new code");

    let answer = |line: &str| {
        let mut add = Running::on_terminal(project.command(&["add", "p.wasm"]));
        let shown = add.until("hand these grants to the new code? [y/N]");
        for part in ["- Runs.", "+ Runs \\u{1b}[2J more.", "+ [state]", "https://a.test"] {
            mentions(&shown, part);
        }
        add.send(line);
        add
    };
    answer("\n").finish().exits(1);
    assert_eq!(contents(&project), before);
    let mut add = answer("y\n");
    add.until("Write this policy? [y/N]");
    add.send("n\n");
    add.finish().exits(0);
    assert_eq!(
        project.read("policies/p.toml"),
        format!(
            "sha256 = \"{}\" # reviewed\nsource = \"../p.wasm\"\n# Mine.\n{RULE}",
            digest(&new)
        )
    );

    std::fs::remove_file(project.path("plugins/p.wasm")).unwrap();
    project.run(&["add", "p.wasm", "--yes"]).exits(2).says("does not hand to new code");
}

#[test]
fn a_download_is_verified() {
    let bytes = version("Runs.", "");
    let (project, pin) = (Project::with(&[]), digest(&bytes));
    let server = Server::start(move |request| match request.uri.path() {
        "/latest/p.wasm" => (StatusCode::FOUND, [("location", "/1.0")]).into_response(),
        "/1.0" => bytes.clone().into_response(),
        "/page.wasm" => "<html>".into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    });
    let add = |path: &str, pin: &str| {
        project.run(&["add", &format!("{}/{path}", server.url), "--yes", "--sha256", pin])
    };
    add("latest/p.wasm", &"0".repeat(64)).exits(1).says("its SHA-256 is");
    add("gone.wasm", &pin).exits(1).says("404");
    add("page.wasm", &digest(b"<html>")).exits(1).says("not a WebAssembly component");
    project.run(&["add", "ftp://127.0.0.1/p.wasm", "--yes"]).exits(1).says("not over HTTPS");
    assert_eq!(contents(&project), []);
    add("latest/p.wasm", &pin).exits(0);
    project.run(&["call", "p__run"]).exits(0);
}

#[test]
fn a_download_cut_short_leaves_the_folder_as_it_was() {
    let project = Project::with(&["fixture"]);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, before) =
        (format!("http://{}/fixture.wasm", listener.local_addr().unwrap()), contents(&project));
    let add = Running::start(&mut project.command(&["add", &url, "--yes"]));
    let (mut stream, _) = listener.accept().unwrap();
    assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
    // What has come is a whole component, so only the length tells.
    stream
        .write_all(
            &[b"HTTP/1.1 200 OK\r\ncontent-length: 99999\r\n\r\n", &*version("Runs.", "")].concat(),
        )
        .unwrap();
    drop(stream);
    add.finish().exits(1).says("cut short");
    assert_eq!(contents(&project), before);
}

#[test]
fn a_full_disk_leaves_the_folder_as_it_was() {
    let project = Project::with(&[]);
    project.write("small/p.wasm", version("Runs.", ""));
    std::fs::copy(guest("fixture"), project.path("p.wasm")).unwrap();
    let script = "mkdir disk; mount -t tmpfs -o size=64k tmpfs disk
        export TOOLCELL_PLUGINS=disk/plugins
        toolcell add small/p.wasm --yes
        cp -r disk before
        if toolcell add p.wasm --yes; then exit 9; fi
        diff -r disk before
        toolcell call run";
    let mut private = project.with_toolchains("unshare");
    let ran =
        Running::start(private.args(["--map-root-user", "--mount", "sh", "-ec", script])).finish();
    assert_eq!(ran.exits(0).says("No space left").stdout, "ok\n");
}

#[test]
fn neither_a_links_target_nor_an_edit_during_the_question_is_overwritten() {
    let (project, old) = (Project::with(&[]).policy("p", RULE), version("Runs.", ""));
    project.write("kept.wasm", &old);
    std::os::unix::fs::symlink("../kept.wasm", project.path("plugins/p.wasm")).unwrap();
    project.write("p.wasm", version("Runs again.", ""));
    let mut add = Running::on_terminal(project.command(&["add", "p.wasm"]));
    add.until("[y/N]");
    project.write("policies/p.toml", "# No more.\n");
    add.send("y\n").until("changed meanwhile");
    add.finish().exits(1);

    project.run(&["add", "p.wasm", "--yes"]).exits(0);
    assert_eq!(std::fs::read(project.path("kept.wasm")).unwrap(), old);
}
