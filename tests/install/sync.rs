//! `source`, and `toolcell sync`.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use serde_json::json;

use super::{contents, digest, version};
use crate::support::{Project, Running, Server, mentions, repository};

/// A machine that has only the other's policies.
pub fn clone_of(project: &Project) -> Project {
    let clone = Project::with(&[]);
    std::fs::remove_dir(clone.path("plugins")).unwrap();
    for entry in project.path("policies").read_dir().unwrap() {
        let name = format!("policies/{}", entry.unwrap().file_name().display());
        clone.write(&name, project.read(&name));
    }
    clone
}

/// It serves what is in the lock, and 404 while that is empty.
fn publisher(plugin: &[u8]) -> (Server, Arc<Mutex<Vec<u8>>>) {
    let published = Arc::new(Mutex::new(plugin.to_vec()));
    let held = published.clone();
    let server = Server::start(move |_| {
        let bytes = held.lock().unwrap().clone();
        (if bytes.is_empty() { StatusCode::NOT_FOUND } else { StatusCode::OK }, bytes)
    });
    (server, published)
}

fn pin(plugin: &[u8], source: &str) -> String {
    format!("sha256 = \"{}\"\nsource = \"{source}\"\n", digest(plugin))
}

#[test]
fn policies_alone_ready_a_new_machine() {
    let (remote, local) = (version("Remote.", ""), version("Local.", ""));
    let (server, _) = publisher(&remote);
    let (first, url) = (Project::with(&[]), format!("{}/remote.wasm", server.url));
    let api = json!({"openapi": "3.0.0", "paths": {"/a": {"get": {"operationId": "a"}}}});
    first.write("vendor/local.wasm", &local);
    first.write("vendor/crm.json", api.to_string());
    for source in [&url, "vendor/local.wasm", "vendor/crm.json"] {
        first.run(&["add", source, "--yes"]).exits(0);
    }
    assert_eq!(first.read("policies/remote.toml"), pin(&remote, &url));
    assert_eq!(first.read("policies/local.toml"), pin(&local, "../vendor/local.wasm"));

    let second = clone_of(&first);
    second.write("vendor/local.wasm", &local);
    second.write("vendor/crm.json", api.to_string());
    second.run(&["list"]).exits(2).says("`toolcell sync` fetches");
    let with_own_cache = |args: &[&str]| {
        Running::start(second.command(args).env("TOOLCELL_CACHE", second.path("cache"))).finish()
    };
    assert_eq!(with_own_cache(&["sync"]).exits(0).stdout, "3 plugins ready, 3 fetched, 0 failed\n");
    assert_eq!(contents(&second), contents(&first));
    with_own_cache(&["call", "remote__run", "--compile-timeout", "1ns"]).exits(0);
    assert_eq!(second.run(&["sync"]).exits(0).stdout, "3 plugins ready, 0 fetched, 0 failed\n");
    assert_eq!(server.received().len(), 2);
}

#[test]
fn a_new_pin_replaces_the_file_and_a_source_that_has_changed_does_not() {
    let (old, new) = (version("Old.", ""), version("New.", ""));
    let (server, published) = publisher(&old);
    let project = Project::with(&[]).policy("p", &pin(&new, &server.url));
    project.write("plugins/p.wasm", &old);
    let before = contents(&project);
    project.run(&["list"]).exits(0).says("`toolcell sync` gets the pinned one");
    project.run(&["sync"]).exits(1).says(&format!("has a file with the SHA-256 {}", digest(&old)));
    assert_eq!(contents(&project), before);

    published.lock().unwrap().clone_from(&new);
    project.run(&["sync"]).exits(0);
    assert_eq!(std::fs::read(project.path("plugins/p.wasm")).unwrap(), new);
    assert_eq!(project.read("policies/p.toml"), pin(&new, &server.url));
}

#[test]
fn with_no_network_it_names_what_is_missing_and_changes_nothing() {
    let plugin = version("Runs.", "");
    // Nothing listens on a port that is only bound.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = closed.local_addr().unwrap();
    let service = format!(
        "[service]\nurl = 'http://{address}'\n[[http]]\nurl = 'http://{address}'\nmethods = ['POST']"
    );
    let project = Project::with(&[])
        .policy("web", &pin(&plugin, &format!("http://{address}/web.wasm")))
        .policy("registry", &pin(&plugin, &format!("oci://{address}/tools/p:1")))
        .policy("server", &(pin(&plugin, "mcp://") + &service))
        .policy("unset", &pin(&plugin, "${NOWHERE}/p.wasm"))
        .policy("local", &pin(&plugin, "${VENDOR:-..}/local.wasm"));
    project.write("local.wasm", &plugin);
    std::fs::remove_dir(project.path("plugins")).unwrap();
    let ran =
        project.run(&["sync"]).exits(1).says(&format!("cannot reach `oci://{address}/tools/p:1`"));
    ran.says("nothing was changed; missing: registry, server, web, local, unset");
    assert!(!project.path("plugins").exists());
}

#[test]
fn one_that_fails_stops_no_other() {
    let plugin = version("Runs.", "");
    let (gone, _) = publisher(&[]);
    let project = Project::with(&[])
        .policy("gone", &pin(&plugin, &gone.url))
        .policy("sourceless", &format!("sha256 = '{}'", digest(&plugin)))
        .policy("invalid", "limits = 5")
        .policy("unset", &pin(&plugin, "${NOWHERE}/p.wasm"))
        .policy("good", &(pin(&plugin, "../p.wasm") + "[[dirs]]\npath = '${NOT_YET}'"));
    project.write("p.wasm", &plugin);
    project.write("plugins/broken.wasm", "no");
    project.write("plugins/unpinned.wasm", &plugin);
    let ran = project.run(&["sync"]).exits(1);
    assert_eq!(ran.stdout, "2 plugins ready, 1 fetched, 5 failed\n");
    for cause in ["404", "has no `source`", "invalid.toml:1", "`NOWHERE`", "broken.wasm"] {
        mentions(&ran.stderr, cause);
    }
    Project::with(&[]).run(&["sync"]).exits(2).says("there are no policies");
}

#[test]
fn a_secret_in_a_url_is_not_recorded_and_may_come_from_a_variable() {
    let (old, new) = (version("Old.", ""), version("New.", ""));
    let (server, published) = publisher(&old);
    let (project, bare) = (Project::with(&[]), format!("{}/p.wasm", server.url));
    let with_login = format!("{}?key=hush", bare.replace("://", "://me:hush@"));
    project.run(&["add", &with_login, "--yes"]).exits(0).says("without the login or the query");
    assert_eq!(project.read("policies/p.toml"), pin(&old, &bare));

    let source = format!("{bare}?key=${{KEY}}");
    let project = project.policy("p", &pin(&old, &source));
    project.run(&["call", "run"]).exits(0);
    std::fs::remove_file(project.path("plugins/p.wasm")).unwrap();
    let with_key =
        |args: &[&str]| Running::start(project.command(args).env("KEY", "hush")).finish();
    assert!(!with_key(&["sync"]).exits(0).stderr.contains("hush"));
    assert_eq!(server.received()[1].uri, "/p.wasm?key=hush");
    published.lock().unwrap().clone_from(&new);
    with_key(&["add", &format!("{bare}?key=hush"), "--yes"]).exits(0);
    assert_eq!(project.read("policies/p.toml"), pin(&new, &source));
    project.run(&["add", &format!("{bare}?key=hush"), "--yes"]).exits(0);
    assert_eq!(project.read("policies/p.toml"), pin(&new, &source));
}

#[test]
fn a_variables_value_reaches_no_policy_message_or_other_host() {
    let plugin = version("Runs.", "");
    let (target, _) = publisher(&plugin);
    let location = target.url.clone();
    let server = Server::start(move |_| axum::response::Redirect::temporary(&location));
    let source = |key: &str, version: &str| format!("{}/{key}/{version}/p.wasm", server.url);
    let project = Project::with(&[]).policy("p", &pin(b"", &source("${KEY}", "v1")));
    let with_key = |args: &[&str]| {
        let ran = Running::start(project.command(args).env("KEY", "hush-hush")).finish();
        assert!(!ran.stderr.contains("hush"), "{}", ran.stderr);
        ran
    };
    with_key(&["add", &source("hush-hush", "v2"), "--yes"]).exits(0);
    assert_eq!(project.read("policies/p.toml"), pin(&plugin, &source("${KEY}", "v2")));
    assert_eq!(target.received()[0].header("referer"), None);

    // Without the variable, nothing tells its value from the rest of the URL.
    let add = ["add", &source("rotated", "v3"), "--yes"];
    project.run(&add).exits(0);
    assert_eq!(project.read("policies/p.toml"), pin(&plugin, &source("${KEY}", "v2")));
    project.write("policies/p.toml", pin(b"", &source("${KEY}", "v2")));
    project.run(&add).exits(0).says("`source` will be left out");
    assert!(!project.read("policies/p.toml").contains("source"));

    let address = server.url.trim_start_matches("http://");
    project.write("policies/p.toml", pin(b"", &format!("oci://{address}/${{KEY}}/p:1")));
    project.write("policies/q.toml", pin(b"", &format!("http://me:hush@{address}/q.wasm")));
    drop(target);
    with_key(&["sync"]).exits(1);
}

#[test]
fn it_says_what_the_policies_do_not_cover_and_fails_if_nothing_can_be_kept() {
    let project = Project::with(&[]).policy("unpinned", "");
    project.write("plugins/left.wasm", version("Runs.", ""));
    let ran = project.run(&["sync"]).exits(0).says("run `toolcell remove left`");
    ran.says("unpinned.toml` governs no plugin, and has no `source`");
    let mut sync = project.command(&["sync"]);
    sync.env("TOOLCELL_CACHE", project.path("policies/unpinned.toml/cache"));
    Running::start(&mut sync).finish().exits(1).says("could not be kept");
}

#[test]
fn the_source_follows_the_pinned_file() {
    let (old, new) = (version("Old.", ""), version("New.", ""));
    let (server, _) = publisher(&old);
    let (project, elsewhere) = (Project::with(&[]), Project::with(&[]));
    let (copy, url) = (elsewhere.path("p.wasm"), format!("{}/p.wasm", server.url));
    elsewhere.write("p.wasm", &old);
    let add = |source: &str| {
        project.run(&["add", source, "--yes"]).exits(0);
        project.read("policies/p.toml")
    };
    let copy = copy.to_str().unwrap();
    assert_eq!(add(copy), pin(&old, copy));
    project.write("policies/vendor/p.wasm", &old);
    assert_eq!(add("policies/vendor/p.wasm"), pin(&old, "./vendor/p.wasm"));
    assert_eq!(add(copy), pin(&old, "./vendor/p.wasm"));
    assert_eq!(add(&url), pin(&old, &url));
    // Neither of these would serve anyone else.
    assert_eq!(add(copy), pin(&old, &url));
    assert_eq!(add("plugins/p.wasm"), pin(&old, &url));

    elsewhere.write("p.wasm", &new);
    project.run(&["build", copy, "--yes"]).exits(0);
    assert!(!project.read("policies/p.toml").contains("source"));
}

#[test]
fn a_source_needs_a_pin_and_no_plugin_may_ask_for_one() {
    let request = pin(b"", "https://elsewhere.test/p.wasm");
    let project = Project::with(&[]).policy("p", "source = 'p.wasm'");
    project.write("plugins/p.wasm", version("Runs.", &request));
    project.run(&["list"]).exits(0).says("p.toml:1: `source` needs `sha256`");
    let project = project.policy("p", &pin(b"", "ftp://old.test/p.wasm"));
    project.run(&["list"]).exits(0).says("`source` must be a path, or start with");
    let project = project.policy("p", "");
    project.run(&["grant", "p", "--yes"]).says("`source` cannot be requested");
    assert_eq!(project.read("policies/p.toml"), "");
}

#[test]
fn a_server_at_a_url_is_asked_again_and_no_command_is_started() {
    let (first, other) = (Project::with(&[]), Project::with(&["calculate"]));
    let mut server = Running::start(&mut other.command(&["serve", "--http", "0"]));
    server.until("listening on ");
    let url = server.until("/mcp");
    first.run(&["add", "--mcp", &url, "--name", "far", "--yes"]).exits(0);
    let script = format!(
        "touch started; exec {} serve --plugins {}",
        env!("CARGO_BIN_EXE_toolcell"),
        other.path("plugins").display()
    );
    first.run(&["add", "--mcp", "--name", "near", "--yes", "--", "sh", "-c", &script]).exits(0);
    std::fs::remove_file(first.path("policies/started")).unwrap();

    let second = clone_of(&first);
    second.run(&["sync"]).exits(1).says("toolcell add --mcp --name near --sha256");
    assert_eq!(second.read("plugins/far.mcp.json"), first.read("plugins/far.mcp.json"));
    second.write("plugins/near.mcp.json", first.read("plugins/near.mcp.json"));
    second.run(&["sync"]).exits(0);
    assert!(!second.path("policies/started").exists());
}

#[test]
fn the_frozen_policy_with_a_source_still_syncs() {
    let frozen =
        |name: &str| std::fs::read(repository(&format!("tests/frozen/source-1/{name}"))).unwrap();
    let project = Project::with(&[]);
    project.write("policies/crm.toml", frozen("policies/crm.toml"));
    project.write("vendor/crm.json", frozen("vendor/crm.json"));
    project.run(&["sync"]).exits(0);
    mentions(&project.run(&["list"]).exits(0).stdout, "people");
}
