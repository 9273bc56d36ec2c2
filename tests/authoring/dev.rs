//! `toolcell dev`, and a `build` that follows another.

use serde_json::json;

use super::projects::follow_the_guide;
use crate::mcp::client::{OLDER, Stdio};
use crate::support::{Project, Ran, Running, mentions};

/// What a test writes in one language.
struct Edits {
    source: &'static str,
    /// A second tool, `peek`, that reads a file.
    peek: &'static str,
    /// Module code that fails on the line that it is put on.
    failing: &'static str,
    /// How that line is named, less its number.
    place: &'static str,
}

fn toolcell(project: &Project, words: &str) -> Ran {
    Running::start(project.with_toolchains("toolcell").args(words.split(' '))).finish()
}

fn each_call_runs_the_source_as_it_now_is(project: &Project, edits: &Edits) {
    let original = project.read(edits.source);
    let mut serve = project.with_toolchains("toolcell");
    let mut client = Stdio::connect(serve.args(["dev", "hello"]), OLDER, json!({}));
    let world = || json!({"name": "World"});
    for word in ["Hello", "Howdy", "Hallo"] {
        project.write(edits.source, original.replace("Hello", word));
        assert_eq!(client.call("greet", world()), format!("{word}, World!"));
        if word == "Howdy" {
            client.told_of_a_change();
        }
    }

    // No older version stands in for a broken one.
    project.write(edits.source, format!("{original}{}", edits.failing));
    let place = format!("{}{}", edits.place, original.lines().count() + 1);
    let reply = client.request("tools/call", json!({"name": "greet", "arguments": world()}));
    mentions(&reply.to_string(), "on purpose");
    toolcell(project, "dev hello call greet name=World").exits(1).says(&place);
    toolcell(project, "build hello").exits(1).says(&place);
    project.write(edits.source, format!("{original}\n)"));
    toolcell(project, "dev hello call greet name=World").exits(1).says("plugin.");

    // A call has its policy's grants, and not the project that module code could read.
    project.write(edits.source, format!("{original}{}", edits.peek));
    assert!(client.offers("peek"));
    assert_eq!(
        client.call("peek", json!({"path": "/.toolcell/project/policy.toml"})),
        "tool_error"
    );
    project.write("data/note", "granted");
    let note = || json!({"path": "/data/note"});
    assert_eq!(client.call("peek", note()), "tool_error");
    project.write("policies/hello.toml", "[[dirs]]\npath = '../data'");
    assert_eq!(client.call("peek", note()), "granted");
    project.write("policies/hello.toml", "limits.fuel = 1000");
    assert_eq!(client.call("peek", note()), "fuel_exhausted");
    project.write("policies/hello.toml", format!("sha256 = '{}'", "0".repeat(64)));
    toolcell(project, "dev hello call greet name=World")
        .exits(1)
        .says("pinned to an installed file");
    project.write("policies/hello.toml", "[[dirs]]\npath = '../hello'\nwrite = true");
    toolcell(project, "dev hello call greet name=World").exits(1).says("change what `dev` builds");
    project.write("policies/hello.toml", "");

    // What is installed changes only with a build.
    assert_eq!(toolcell(project, "list").exits(0).stdout.matches("peek").count(), 0);
    let rebuilt = toolcell(project, "build hello").exits(0).says("with greet, peek");
    assert!(!rebuilt.stderr.contains("making the interpreter"), "{}", rebuilt.stderr);
    let changed_at = || project.path("plugins/hello.wasm").metadata().unwrap().modified().unwrap();
    let before = changed_at();
    toolcell(project, "build hello --compile-timeout 1ns").exits(0);
    assert_eq!(changed_at(), before);
}

#[test]
fn in_python() {
    let project = follow_the_guide("python", "pytest");
    let edits = Edits {
        source: "hello/plugin.py",
        peek: "@tool\ndef peek(path: str) -> str:\n    'Reads a file.'\n    return open(path).read()\n",
        failing: "raise ValueError('on purpose')\n",
        place: "File \"plugin.py\", line ",
    };
    each_call_runs_the_source_as_it_now_is(&project, &edits);
}

#[test]
fn in_typescript() {
    let project = follow_the_guide("ts", "npm test");
    let edits = Edits {
        source: "hello/plugin.ts",
        peek: r#"import { readFileSync } from "fs";
            const input = z.object({ path: z.string() });
            tool({ name: "peek", description: "Reads a file.", input, run: ({ path }) => readFileSync(path, "utf8") });"#,
        failing: "throw new Error('on purpose');\n",
        place: "plugin.ts:",
    };
    each_call_runs_the_source_as_it_now_is(&project, &edits);

    // A call that could write an imported file could have the bundler read any file.
    project.write("hello/lib/more.ts", "");
    project
        .write("hello/plugin.ts", format!("import './lib/more.ts';{}", project.read(edits.source)));
    project.write("policies/hello.toml", "[[dirs]]\npath = '../hello/lib'\nwrite = true");
    toolcell(&project, "dev hello call greet name=World").exits(1).says("what `dev` builds");

    project.write("hello/plugin.ts", "\nimport { exec } from 'node:child_process';\nexec('ls');");
    let refused = toolcell(&project, "build hello").exits(1).says("plugin.ts:2");
    refused.says("`node:child_process` is a Node.js API that a plugin does not have");
}

#[test]
fn its_settings_for_a_client_name_the_project() {
    let project = Project::with(&[]);
    project.run(&["new", "hello"]).exits(0);
    let settings = project.run(&["dev", "hello", "serve", "--print-config"]).exits(0).json();
    let (folder, plugins) =
        (project.path("hello").canonicalize().unwrap(), project.path("plugins"));
    let logs = project.path("home/.local/state/toolcell/runs/");
    let words = json!(["dev", folder, "serve", "--plugins", plugins, "--log", logs, "--text-only"]);
    assert_eq!(settings["mcpServers"]["toolcell"]["args"], words);
}
