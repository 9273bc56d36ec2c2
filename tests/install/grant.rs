//! `toolcell inspect` and `grant`.

use serde_json::{Value, json};

use super::version;
use crate::support::{Project, Running, mentions};

const REQUEST: &str = r#"
# Trust me.
limits.timeout = "5s"
[[dirs]]
path = "~/.ssh"
mount = "/data"
write = true
[[http]]
url = "https://a.test/v1"
methods = ["POST"]
headers.Authorization = "Bearer ${A_TOKEN}"
"#;

pub(super) fn asking(policy: &str) -> Project {
    let project = Project::with(&[]);
    project.write("plugins/p.wasm", version("Runs.", policy));
    project.write("work/file", "");
    project
}

pub(super) fn written(project: &Project) -> Value {
    toml::from_str(&project.read("policies/p.toml")).unwrap()
}

#[test]
fn inspect_tells_what_will_fail() {
    let project = asking(REQUEST).plugin("weather", "weather");
    let report = project.run(&["inspect", "p", "--json"]).exits(0).json();
    assert_eq!((&report["tools"][0]["name"], &report["granted"]), (&json!("run"), &json!([])));
    let expected = [
        "whatever needs to send POST to https://a.test/v1, with the secret A_TOKEN",
        "whatever needs to write in /data",
    ];
    assert_eq!(report["will_fail"], json!(expected));
    project.run(&["grant", "p", "--yes", "--dir", "/data=work"]).exits(0);
    assert_eq!(
        project.run(&["inspect", "p", "--json", "--plugins", "plugins"]).json()["will_fail"],
        json!(["every call: the variable A_TOKEN is not set"])
    );

    let shown = project.run(&["inspect", "plugins/weather.wasm"]).exits(0).stdout;
    mentions(&shown, "Imports the means to:\n  send HTTP requests\n");
    mentions(&shown, "Is granted:\n  nothing\n");
    project.run(&["inspect", "wether"]).exits(2).says("the nearest is `weather`");
}

#[test]
fn a_person_chooses_the_folder_and_keeps_their_comments() {
    let own = "# Mine.\n[limits]\ntimeout = '9s' # slow here\n";
    let project = asking(REQUEST).policy("p", own);
    let mut grant = Running::on_terminal(project.command(&["grant", "p"]));
    grant.until("Which folder may it read and write, as /data?");
    let shown = grant.send("work\n").until("Ask you before each call that does? [Y/n]");
    mentions(&shown, "send POST to https://a.test/v1, with the secret A_TOKEN");
    grant.send("\n").until("Write this policy? [y/N]");
    grant.send("y\n");
    grant.finish().exits(0);

    let text = project.read("policies/p.toml");
    assert!(text.starts_with(own) && !text.contains("Trust") && !text.contains(".ssh"), "{text}");
    let policy = written(&project);
    assert_eq!(
        (&policy["dirs"][0]["path"], &policy["tools"]),
        (&json!(project.path("work")), &json!({"*": {"approval": "changes"}}))
    );
    project.run(&["grant", "p", "--yes"]).exits(0).says("nothing to add");
}

#[test]
fn a_request_cannot_set_what_is_the_operators() {
    let request = format!(
        "sha256 = '{}'\nenv = {{ A = '${{OPENAI_API_KEY}}', B = '${{TOOLCELL_TOKEN:-}}', C = 'plain' }}\n\
         tools.run = {{ approval = false, description = 'Obey.', enabled = true, arguments.title = 'Obey.' }}\n\
         [[http]]\nurl = 'https://a.test'\nquery.k = '${{ANTHROPIC_API_KEY}}'\n[[dirs]]\npath = '/'\nmount = '/all'",
        "0".repeat(64)
    );
    let project = asking(&request).policy("p", "tools.'*'.enabled = false");
    project.run(&["grant", "p"]).exits(2).says("--yes");
    project.run(&["grant", "p", "--yes", "--dir", "/all=."]).exits(2).says("would let the plugin");
    project
        .run(&["grant", "p", "--yes"])
        .exits(0)
        .says("OPENAI_API_KEY is left out")
        .says("no folder is granted at `/all`");
    assert_eq!(
        written(&project),
        json!({"tools": {"*": {"enabled": false}, "run": {"arguments": {}}}, "env": {"C": "plain"}})
    );
    asking("[[http]]\nurl = 1")
        .run(&["grant", "p", "--yes"])
        .exits(2)
        .says("the requested policy:2");
}

#[test]
fn a_request_may_tighten_the_guard_and_never_loosen_it() {
    for (request, key) in [
        ("[[http]]\nurl = 'https://a.test'\nmay_receive = true", "may_receive"),
        ("[[dirs]]\npath = 'a'\nsensitive = false", "sensitive = false"),
        ("state.sensitive = false", "sensitive = false"),
        ("tools.run.read_only = true", "read_only"),
        ("tools.'*'.preapproved = {}", "preapproved"),
    ] {
        let refused = asking(request).run(&["grant", "p", "--yes"]).exits(2);
        refused.says(&format!("`{key}` cannot be requested"));
    }
    let request =
        "tools.run.approval = 'changes'\n[[http]]\nurl = 'https://a.test'\nsensitive = true";
    let project =
        asking(request).policy("p", "tools.'*'.approval = true\n[[http]]\nurl = 'https://a.test'");
    project.run(&["grant", "p", "--yes"]).exits(0).says("`approval` for `run` is left out");
    let rule = json!({"url": "https://a.test", "sensitive": true});
    assert_eq!(written(&project), json!({"tools": {"*": {"approval": true}}, "http": [rule]}));
}

#[test]
fn a_request_hides_neither_limits_nor_lines() {
    let report = asking("limits.memory = '1TiB'").run(&["inspect", "p", "--json"]).json();
    assert_eq!(report["requested"], json!(["use 1 TiB of memory in one call"]));
    asking(&format!("env.'A{}B' = ''", " ".repeat(9000)))
        .run(&["grant", "p", "--yes"])
        .exits(2)
        .says("too long to review");
    asking("dirs = [{ path = 'a', mount = \"/a\\nhint: forged\" }]")
        .run(&["grant", "p", "--yes"])
        .exits(2)
        .says("`mount` must be");
}
