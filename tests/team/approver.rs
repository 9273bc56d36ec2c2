//! `--approver`, as a program and as an address.

use axum::http::StatusCode;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::agent::model::{Model, Wire, calls, text};
use crate::mcp::client::{CURRENT, OLDER, Stdio};
use crate::support::{Project, Ran, Running, Server, Wat, eventually, mentions, repository, tool};

const TARGET: &str = r#"{"target": "it"}"#;

/// Its approver is `./ask`, which keeps its input in `asked` and then runs this script.
fn asking(script: &str) -> Project {
    let project = Project::with(&["fixture"]);
    project.write_program(
        "ask",
        &format!("#!/bin/sh\n/bin/cat >> '{}'\n{script}", project.path("asked").display()),
    );
    project
}

fn destroy(project: &Project, approver: &str) -> Ran {
    project.run(&["call", "destroy", TARGET, "--approver", approver, "--log", "log"])
}

fn last_call(project: &Project) -> Value {
    project.read("log").lines().last().unwrap().parse::<Value>().unwrap()["call"].take()
}

#[test]
fn a_program_gets_the_question_and_the_log_says_who_approved() {
    let project = asking(r#"echo '{"approve": true, "by": "dana"}'"#);
    let arguments = r#"{"target": "$(touch x)\u001b[2J"}"#;
    project.run(&["call", "destroy", arguments, "--approver=./ask", "--log=log"]).exits(0);
    let question: Value = project.read("asked").parse().unwrap();
    let fields = ["kind", "user", "caller", "plugin", "tool", "chain", "action"];
    let expected = json!(["call", null, "cli", "fixture", "destroy", [], null]);
    assert_eq!(json!(fields.map(|field| &question[field])), expected);
    let message = question["message"].as_str().unwrap();
    assert!(
        message.starts_with("Run destroy from the plugin fixture") && !message.contains('\x1b')
    );
    assert_eq!(
        (&last_call(&project)["approval"], &last_call(&project)["approver"]),
        (&json!("yes"), &json!("dana"))
    );
    mentions(&project.run(&["log", "log"]).stdout, "approval: yes from dana");
}

#[test]
fn a_number_in_the_question_keeps_every_digit() {
    let project = asking("").policy("open", "tools.pay.approval = true");
    let tool =
        json!({"name": "pay", "description": "Takes anything.", "input": {"type": "object"}});
    Wat::declaring(json!({"tools": [tool]})).install(&project, "open");
    project.run(&["call", "pay", "{\"card\":\n89014103211118510720}", "--approver=./ask"]).exits(1);
    let asked = project.read("asked");
    assert!(asked.contains("89014103211118510720}") && asked.lines().count() == 1, "{asked}");
}

#[test]
fn its_words_are_split_and_no_shell_reads_them() {
    let project = asking(r#"printf '{"approve": false, "reason": "%s|%s"}' "$1" "$2""#);
    let refused = destroy(&project, "./ask 'a b' $HOME;x").exits(1);
    mentions(&refused.stdout, "and said: a b|$HOME;x");
    std::fs::rename(project.path("ask"), project.path("it's mine")).unwrap();
    mentions(&destroy(&project, "it's mine").exits(1).stdout, "and said: |");
    destroy(&project, "./missing x").exits(2).says("there is no program `./missing`");
    destroy(&project, "'open").exits(2).says("a quote that is not closed");
}

#[test]
fn anything_but_a_yes_is_a_no() {
    for (script, why) in [
        (r#"echo '{"approve": true}'; exit 3"#, "exit status: 3"),
        (r#"echo '{"approve": "true"}'"#, "expected a boolean"),
        (r#"echo '{"approve": true} {}'"#, "trailing characters"),
        ("echo '[true, true, null, null]'", "is not an object"),
        ("echo yes", "is not an object"),
        ("", "is not an object"),
        ("exec /usr/bin/yes", "over 64 KiB"),
        (r#"echo '{"approved": true}'"#, "has no `approve`"),
        (r#"echo '{"approve": false, "approve": true}'"#, "duplicate field"),
    ] {
        let denied = destroy(&asking(script), "./ask").exits(1).says(why);
        assert_eq!(denied.json()["error_code"], "approval_denied", "{script}");
        mentions(&denied.stdout, "the approver gave no answer");
    }
}

#[test]
fn a_program_may_leave_a_child_and_need_not_read_a_long_question() {
    let project = Project::with(&["fixture"]);
    project.write_program("ask", "#!/bin/sh\n/bin/sleep 999 <&0 &\necho '{\"approve\": true}'");
    let arguments = json!({"target": "x".repeat(100_000)}).to_string();
    project.run(&["call", "destroy", &arguments, "--approver=./ask"]).exits(0);
}

#[test]
fn a_program_ends_when_its_call_is_cancelled() {
    for (approver, last_line) in [
        ("./ask", "exec /bin/sleep 999"),
        ("timeout 999 ./ask", "exec /bin/sleep 999"),
        // As when it reads the terminal.
        ("./ask", "kill -TTIN 0; exec /bin/sleep 999"),
    ] {
        let project =
            asking(&format!("/bin/sleep 0.2; echo $$ > pid~; /bin/mv pid~ pid; {last_line}"));
        let call = Running::start(&mut project.command(&[
            "call",
            "destroy",
            TARGET,
            "--approver",
            approver,
        ]));
        eventually("the question", || project.path("pid").exists());
        call.signal(Signal::INT);
        assert_eq!(call.finish().json()["error_code"], "cancelled");
        let status = format!("/proc/{}/status", project.read("pid").trim());
        eventually("its end", || {
            !std::fs::read_to_string(&status).is_ok_and(|it| !it.contains("zombie"))
        });
    }
}

#[test]
fn no_plugin_may_change_the_program_or_its_script() {
    let project = asking("").policy("fixture", "[[dirs]]\npath = '../out'\nwrite = true");
    project.write("out/script", "");
    for approver in ["./ask out/script", "./ask --queue=out"] {
        destroy(&project, approver).exits(1).says("would let the plugin change the approver");
    }
}

#[test]
fn an_address_gets_the_token_and_its_reason_reaches_the_model() {
    let approver = Server::start(|_| {
        json!({"approve": false, "by": "dana", "reason": "It is Friday."}).to_string()
    });
    let project = Project::with(&["fixture"]);
    let arguments = r#"{"target": "approver-key"}"#;
    let model = Model::start(Wire::Chat, [calls(&[("destroy", arguments)]), text("Monday, then.")]);
    let mut run = model.command(&project, &["run", "go", "--log=log", "--approver", &approver.url]);
    Running::start(run.env("TOOLCELL_APPROVER_TOKEN", "approver-key")).finish().exits(0);
    assert_eq!(approver.received()[0].header("authorization"), Some("Bearer approver-key"));
    mentions(&model.requests()[1].to_string(), "and said: It is Friday.");
    mentions(&project.read("log"), r#""approval":"no","approver":"dana""#);
    assert!(!project.read("log").contains("approver-key"));
}

#[test]
fn an_address_that_fails_or_redirects_is_a_no() {
    let project = Project::with(&["fixture"]);
    let elsewhere = Server::start(|_| r#"{"approve": true}"#);
    for status in [StatusCode::INTERNAL_SERVER_ERROR, StatusCode::TEMPORARY_REDIRECT] {
        let location = elsewhere.url.clone();
        let approver = Server::start(move |_| {
            (status, [("location", location.clone())], r#"{"approve": true}"#)
        });
        let denied =
            destroy(&project, &format!("{}/key", approver.url)).exits(1).says(status.as_str());
        assert!(!denied.stderr.contains("/key"));
    }
    assert!(elsewhere.received().is_empty());
    destroy(&project, &elsewhere.url).exits(0);
}

#[test]
fn a_server_asks_it_and_never_the_client() {
    let project = asking(r#"echo '{"approve": true}'"#);
    let printed = project.run(&["serve", "--print-config", "--approver", "./ask"]).json();
    let words = printed["mcpServers"]["toolcell"]["args"].as_array().unwrap();
    let words: Vec<_> = words.iter().map(|word| word.as_str().unwrap()).collect();
    for (revision, capabilities) in [(OLDER, json!({})), (CURRENT, json!({"elicitation": {}}))] {
        let mut client =
            Stdio::connect(project.command(&words).current_dir("/"), revision, capabilities);
        assert_eq!(client.call("destroy", json!({"target": "it"})), "destroyed it");
    }
    assert_eq!(project.read("asked").lines().count(), 2);
}

#[test]
fn the_example_queues_a_ticket_for_a_person() {
    let (project, script) = (Project::with(&["fixture"]), repository("examples/approver.py"));
    std::fs::create_dir(project.path("queue")).unwrap();
    let tickets =
        || Vec::from_iter(project.path("queue").read_dir().unwrap().flatten().map(|it| it.path()));
    let approver = format!("python3 '{}' ask queue", script.display());
    for (typed, outcome) in [("yes", "destroyed it"), ("Not today", "and said: Not today")] {
        let mut call = project.with_toolchains("toolcell");
        let call = Running::start(call.args([
            "call",
            "destroy",
            TARGET,
            "--log=log",
            "--approver",
            &approver,
        ]));
        eventually("a ticket", || {
            tickets().iter().any(|path| path.extension().unwrap() == "question")
        });
        let mut person = tool("python3");
        let mut person = Running::start(
            person.arg(&script).arg("answer").arg(project.path("queue")).env("LOGNAME", "dana"),
        );
        person.send(&format!("{typed}\n"));
        mentions(&person.finish().exits(0).stdout, "Run destroy from the plugin fixture");
        mentions(&call.finish().stdout, outcome);
        assert_eq!((&last_call(&project)["approver"], tickets().len()), (&json!("dana"), 0));
    }
}
