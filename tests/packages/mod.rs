//! Each package, installed outside the checkout on a machine that has no Rust.

mod archive;
mod npm;
mod wheel;

use std::process::Command;

use serde_json::json;

use crate::agent::model::{KEY, Model, Wire, calls, text};
use crate::support::{Project, Ran, Running, Server, Wat, mentions, repository, tool};

const PROGRAMS: [&str; 7] = ["sh", "env", "python3", "node", "npm", "tar", "gzip"];

/// A user with an empty home, whose path has only [`PROGRAMS`] and what they install.
struct User {
    project: Project,
    /// The one host that the plugin `sender` may reach.
    outside: Server,
}

impl User {
    /// Their own `plugins` folder has the guests for the clients' tests.
    fn new() -> Self {
        let outside = Server::start(|_| "thanks");
        let project = Project::with(&["fixture"])
            .policy("fixture", FIXTURE_POLICY)
            .plugin("sender", "fetch")
            .policy("sender", &format!("[[http]]\nurl = '{}'\nsensitive = false\n", outside.url));
        project.write("data/secret.txt", "the secret");
        let any = json!({"type": "string"});
        let properties = json!({"config": any, "self": any, "run_manager": any, "callbacks": any});
        Wat::mirror(json!({"type": "object", "properties": properties}))
            .install(&project, "mirror");
        let odd = json!({"type": "object", "properties": {"link": {"properties": {"$ref": any}}}});
        Wat::declaring(json!({"tools": [{"name": "odd", "input": odd}]})).install(&project, "odd");
        std::fs::create_dir(project.path("bin")).unwrap();
        for program in PROGRAMS {
            let mut find = tool("sh");
            find.args(["-c", &format!("command -v {program}")]);
            let found = Running::start(&mut find).finish().exits(0).stdout;
            let real = std::fs::canonicalize(found.trim()).unwrap();
            std::os::unix::fs::symlink(real, project.path(&format!("bin/{program}"))).unwrap();
        }
        let user = Self { project, outside };
        user.run("! command -v cargo && ! command -v toolcell").exits(0);
        user
    }

    fn shell(&self, script: &str) -> Command {
        let folders = ["home/.local/bin", ".venv/bin", "node_modules/.bin", "bin"];
        let path = std::env::join_paths(folders.map(|folder| self.project.path(folder))).unwrap();
        let mut shell = Command::new(self.project.path("bin/sh"));
        shell.args(["-ec", script]).current_dir(self.project.path("")).env_clear();
        for (name, value) in self.project.command(&[]).get_envs() {
            shell.env(name, value.unwrap());
        }
        shell.env_remove("TOOLCELL_PLUGINS").env("PATH", path).env("OUTSIDE", &self.outside.url);
        shell.env("npm_config_offline", "true").env("PIP_NO_INDEX", "1");
        shell
    }

    fn run(&self, script: &str) -> Ran {
        Running::start(&mut self.shell(script)).finish()
    }

    /// `path` starts in `tests/packages`.
    fn copy_in(&self, path: &str) {
        let file = repository("tests/packages").join(path);
        let name = file.file_name().unwrap().to_str().unwrap();
        self.project.write(name, std::fs::read(&file).unwrap());
    }

    fn installs_and_calls_a_sample(&self) {
        self.run("toolcell list").exits(2).says("try `toolcell add sample://calculate`");
        self.run("toolcell add sample://calculate --yes").exits(0);
        let called = self.run("toolcell call calculate expression='2^100'").exits(0);
        assert_eq!(called.stdout, "1267650600228229401496703205376\n");
    }

    /// The agent that `script` starts prints each question. It allows only the target `old`.
    fn runs_an_agent(&self, script: &str, wire: Wire) {
        let named_like_the_frameworks =
            r#"{"config":"a","self":"b","run_manager":"c","callbacks":"d"}"#;
        let model = Model::start(
            wire,
            [
                calls(&[("add", r#"{"a": 2, "b": "3"}"#), ("add", r#"{"a": 2}"#)]),
                calls(&[("destroy", r#"{"target": "old"}"#)]),
                calls(&[("destroy", r#"{"target": "new"}"#)]),
                calls(&[("mirror", named_like_the_frameworks)]),
                calls(&[("repeat", r#"{"text": "x", "times": 100000}"#)]),
                text("All done."),
            ],
        );
        let mut agent = self.shell(script);
        agent.env("OPENAI_BASE_URL", format!("{}/v1", model.server.url)).env("OPENAI_API_KEY", KEY);
        agent.env("OPENAI_AGENTS_DISABLE_TRACING", "1").env("LANGSMITH_TRACING", "false");
        let ran = Running::start(&mut agent).finish().exits(0);
        assert_eq!(ran.stdout, "call destroy old\ncall destroy new\nAll done.\n", "{script}");
        let outcomes = model.outcomes();
        let expected = [
            r#"{"sum":5}"#,
            "invalid_arguments",
            "destroyed old",
            "approval_denied",
            named_like_the_frameworks,
        ];
        assert_eq!(outcomes[..5], expected, "{script}");
        mentions(&model.results()[3], "keep that one");
        mentions(&outcomes[5], "To read on, call toolcell__read_result");
        mentions(&model.requests()[0]["tools"].to_string(), "toolcell__read_result");
    }
}

const FIXTURE_POLICY: &str = "
[[dirs]]
path = '../data'
write = true

[env]
GREETING = '${GREETING:-none}'

[tools.append]
approval = 'changes'
";
