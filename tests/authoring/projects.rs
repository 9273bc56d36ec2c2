//! From `new` to a call, outside this repository.

use serde_json::json;

use crate::support::{Project, Running, Wat, commands_in, mentions};

/// Runs the guide's four commands, and then what the project's own workflow runs.
pub fn follow_the_guide(language: &str, test: &str) -> Project {
    let project = Project::with(&[]);
    std::fs::remove_dir(project.path("plugins")).unwrap();
    // The SDK's dependencies are built once, for this test and for the SDK's own.
    let built = crate::support::repository("target/guests");
    let shell = |script: &str| {
        Running::start(
            project.with_toolchains("sh").args(["-ec", script]).env("CARGO_TARGET_DIR", &built),
        )
        .finish()
        .exits(0)
    };
    let commands = commands_in("docs/plugins.md", "Writing plugins")
        .replace("--lang python", &format!("--lang {language}"));
    assert_eq!(commands.lines().count(), 4);
    assert_eq!(shell(&commands).stdout, "Hello, World!\n".repeat(2));
    mentions(&project.read("hello/.github/workflows/ci.yml"), &format!("- run: {test}\n"));
    shell(&format!("toolcell check --strict; cd hello; {test}"));
    project
}

#[test]
fn a_new_rust_project_builds_and_a_broken_one_leaves_the_plugin() {
    let project = follow_the_guide("rust", "cargo test");
    project.write("policies/hello.toml", "[[dirs]]\npath = '../hello/src'\nwrite = true");
    let mut dev = project.with_toolchains("toolcell");
    dev.args(["dev", "hello", "call", "greet", "name=World"]);
    dev.env("CARGO_TARGET_DIR", crate::support::repository("target/guests"));
    Running::start(&mut dev).finish().exits(1).says("change what `dev` builds");
    project.write("policies/hello.toml", "");

    project.write("hello/src/lib.rs", "fn broken(");
    Running::start(
        project
            .with_toolchains("toolcell")
            .args(["build", "hello"])
            .env("CARGO_TARGET_DIR", crate::support::repository("target/guests")),
    )
    .finish()
    .exits(1)
    .says("unclosed delimiter");
    project.run(&["call", "greet", r#"{"name": "again"}"#]).exits(0);
}

#[test]
fn a_new_javascript_project_builds() {
    follow_the_guide("js", "npm test");
}

#[test]
fn a_missing_toolchain_is_named_with_its_command() {
    let project = Project::with(&[]);
    for (language, program, install) in [
        ("rust", "`rustc`", "rustup"),
        ("python", "`componentize-py`", "pip install"),
        ("js", "`npm`", "nodejs"),
    ] {
        project.run(&["new", language, "--lang", language]).exits(0);
        let mut build = project.command(&["build", language]);
        Running::start(build.env("PATH", project.path("empty")))
            .finish()
            .exits(2)
            .says(program)
            .says(install);
    }
}

#[test]
fn bad_names_and_folders_are_refused() {
    let project = Project::with(&[]);
    project.write("taken/work.txt", "mine");
    project.run(&["new", "taken"]).exits(2).says("already exists");
    project.run(&["new", "two words"]).exits(2).says("cannot be a plugin's name");
    project.run(&["build", "taken"]).exits(2).says("has no Cargo.toml");
    project.run(&["dev", "taken"]).exits(2).says("has no Cargo.toml");
    project.run(&["build", "taken/work.txt"]).exits(2).says("nor a .wasm file");
}

#[test]
fn a_build_replaces_a_pinned_plugin_only_on_a_yes() {
    let project = Project::with(&[]);
    let version = |tool: &str| Wat::declaring(json!({"tools": [{"name": tool}]})).bytes();
    let build = |tool: &str, flags: &[&str]| {
        project.write("built/hello.wasm", version(tool));
        let mut command = project.command(&["build", "built/hello.wasm"]);
        command.args(flags);
        command
    };
    Running::start(&mut build("installed", &["--plugins", "dist"])).finish().exits(0);
    project.run(&["add", "dist/hello.wasm", "--yes"]).exits(0);
    let policy = project.read("policies/hello.toml") + "[state]\n";
    project.write("policies/hello.toml", &policy);

    Running::start(&mut build("installed", &[])).finish().exits(0);
    Running::start(&mut build("second", &[])).finish().exits(2).says("pinned").says("--yes");
    let answer = |line: &str| {
        let mut asking = Running::on_terminal(build("second", &[]));
        mentions(&asking.until("and pin this build? [y/N]"), "private state");
        asking.send(line);
        asking.finish()
    };
    answer("\n").exits(1);
    assert_eq!(project.read("policies/hello.toml"), policy);
    project.run(&["call", "installed"]).exits(0);

    answer("y\n").exits(0);
    project.run(&["call", "second"]).exits(0);
    Running::start(&mut build("third", &["--yes"])).finish().exits(0);
    project.run(&["call", "third"]).exits(0);
    mentions(&project.read("policies/hello.toml"), "sha256");

    project.write("policies/hello.toml", "[state]");
    Running::start(&mut build("unpinned", &[])).finish().exits(0);
    project.run(&["call", "unpinned"]).exits(0);
}
