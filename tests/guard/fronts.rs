//! The guard at a terminal, over MCP and in the flags.

use serde_json::{Value, json};

use super::{MARKER, PUBLIC, Scene};
use crate::agent::model::{Model, Wire, calls, text};
use crate::mcp::client::{CURRENT, OLDER, Stdio, answering, call, outcome, serve_http};
use crate::mcp::http_client::Http;
use crate::support::{Running, mentions};

const LEAK: &str = "read /private/data, get URL/site";

impl Scene {
    fn command(&self, steps: &str, flags: &[&str]) -> std::process::Command {
        let mut command =
            self.project.command(&["call", "act", &self.arguments(steps).to_string()]);
        command.args(PUBLIC).args(flags);
        command
    }
}

#[test]
fn a_person_at_a_terminal_sees_what_where_to_and_what_was_read() {
    let scene = Scene::new("");
    let mut terminal = Running::on_terminal(scene.command(LEAK, &["--guard"]));
    let question = terminal.until("until more is read: ");
    for part in
        ["possible leak", &scene.filled("send GET to URL/site?q=QZX0001"), "- liar: folder /"]
    {
        mentions(&question, part);
    }
    terminal.send("n not to them\n");
    terminal.finish().exits(1).says("and said: not to them").says("may_receive = true");
    assert_eq!(scene.requests(), 0);

    let mut terminal =
        Running::on_terminal(scene.command(&format!("{LEAK}, {LEAK}"), &["--guard"]));
    terminal.until("Allow? ");
    terminal.send("a\n").until(&format!("done {MARKER}"));
    assert_eq!(scene.requests(), 2);
}

#[test]
fn the_question_fits_on_one_screen_and_the_rest_can_be_viewed() {
    let folders = String::from_iter(
        (0..9).map(|n| format!("[[dirs]]\npath = '../{}{n}'\nmount = '/{n}'\n", "茶".repeat(60))),
    );
    let scene = Scene::new(&folders);
    (0..9).for_each(|n| scene.project.write(&format!("{}{n}/data", "茶".repeat(60)), ""));
    let reads = String::from_iter((0..9).map(|n| format!("list /{n}, ")));
    for before in [&*reads, ""] {
        let steps = format!("{before}flood URL/site/{}end", "x".repeat(5000));
        let mut terminal = Running::on_terminal(scene.command(&steps, &["--guard"]));
        let question = terminal.until("[v]iew all: ");
        let width = |line: &str| line.chars().map(|c| if c == '茶' { 2 } else { 1 }).sum::<usize>();
        assert!(question.trim().lines().count() <= 24, "{question}");
        assert!(
            question.lines().all(|line| width(line) <= 80 && !line.contains('\x1b')),
            "{question}"
        );
        mentions(&question, &scene.filled("Host: URL"));

        let whole = terminal.send("v\n").until("Allow? ").replace("\r\n  │ ", "");
        mentions(&whole, &format!("{}end", "x".repeat(5000)));
        assert_eq!(whole.matches("\\u{1b}[2J茶").count(), 9000);
    }
}

#[test]
fn the_flag_or_its_variable_turns_it_on_and_nobody_to_ask_is_a_no() {
    let scene = Scene::new("");
    let run = |flags: &[&str], value: &str| {
        Running::start(scene.command(LEAK, flags).env("TOOLCELL_GUARD", value)).finish()
    };
    scene.project.write("env", "TOOLCELL_GUARD=1");
    for (flags, value) in
        [(&["--guard"][..], ""), (&["--guard"], "0"), (&[], "1"), (&["--env-file", "env"], "")]
    {
        assert_eq!(run(flags, value).exits(1).json()["error_code"], "approval_denied");
    }
    run(&[], "on please").exits(2).says("set it to 1 or 0");
    assert_eq!(scene.requests(), 0);
    run(&[], "0").exits(0);
}

#[test]
fn print_config_carries_it_over() {
    let scene = Scene::new("");
    for (flags, value) in
        [(&["--guard", "--max-result", "8KiB"][..], ""), (&["--max-result", "8KiB"], "1")]
    {
        let mut command = scene.project.command(&["serve", "--print-config"]);
        let config = Running::start(command.args(flags).env("TOOLCELL_GUARD", value))
            .finish()
            .exits(0)
            .json();
        let words = config["mcpServers"]["toolcell"]["args"].as_array().unwrap();
        assert_eq!(words[words.len() - 3..], ["--guard", "--max-result", "8KiB"]);
    }
}

#[test]
fn what_a_model_read_in_one_round_is_not_sent_in_the_next() {
    let scene = Scene::new("");
    let carrying = json!({"steps": [scene.filled("get URL/site")], "carry": MARKER}).to_string();
    let read = scene.arguments("read /private/data").to_string();
    let model = Model::start(
        Wire::Chat,
        [calls(&[("act", &read)]), calls(&[("act", &carrying)]), text("No.")],
    );
    model.run(&scene.project, &["--guard"]).exits(0).says("hint: to allow that");
    assert_eq!((&*model.outcomes()[1], scene.requests()), ("approval_denied", 0));
}

#[test]
fn over_mcp_a_leak_needs_an_explicit_yes() {
    let scene = Scene::new("");
    for revision in [CURRENT, OLDER] {
        let mut serve = scene.project.command(&["serve", "--guard"]);
        let mut client = Stdio::connect(serve.args(PUBLIC), revision, json!({"elicitation": {}}));
        let mut answered = |steps: &str, content: Value| {
            let (params, answer) = (
                call("act", scene.arguments(steps)),
                json!({"action": "accept", "content": content}),
            );
            if revision == CURRENT {
                let question = client.request("tools/call", params.clone());
                let mut params = answering(&question, params, "");
                params["inputResponses"]["approval"] = answer;
                return outcome(&client.request("tools/call", params));
            }
            let id = client.begin("tools/call", params);
            let question = client.next(|message| message["method"] == "elicitation/create");
            mentions(question["params"]["message"].as_str().unwrap(), &scene.filled("to URL/site"));
            client.send(json!({"id": question["id"], "result": answer}));
            outcome(&client.reply(id))
        };
        assert_eq!(answered("post URL/site", json!({})), "done ");
        assert_eq!(answered(LEAK, json!({})), "approval_denied");
        assert_eq!(answered(LEAK, json!({"always_to_this_host": true})), "approval_denied");
        mentions(&answered(LEAK, json!({"approve": true})), MARKER);
        mentions(&answered(LEAK, json!({"approve": true, "always_to_this_host": true})), MARKER);
        mentions(&client.call("act", scene.arguments(LEAK)), MARKER);
    }
    assert_eq!(scene.requests(), 8);
}

#[tokio::test]
async fn over_http_reads_belong_to_a_session_or_else_to_all_who_have_none() {
    let scene = Scene::new("");
    let (_server, address) = serve_http(&scene.project, &["--guard", PUBLIC[0], PUBLIC[1]]);
    let act = async |client: &Http, steps| {
        client.request("tools/call", call("act", scene.arguments(steps))).await
    };
    let (one, other) = (Http::connect(&address, OLDER).await, Http::connect(&address, OLDER).await);
    assert_eq!(outcome(&act(&one, LEAK).await), "approval_denied");
    assert_eq!(outcome(&act(&other, "get URL/site").await), "done ");

    let (one, mut other) =
        (Http::connect(&address, CURRENT).await, Http::connect(&address, CURRENT).await);
    other.name = "another";
    act(&one, "read /private/data").await;
    mentions(&act(&other, "get URL/site").await.to_string(), "Possible leak");
}

#[tokio::test]
async fn a_stateless_server_takes_every_sensitive_place_on_offer_as_read() {
    let scene = Scene::new("");
    let (_server, address) =
        serve_http(&scene.project, &["--guard", "--stateless", PUBLIC[0], PUBLIC[1]]);
    let client = Http::connect(&address, CURRENT).await;
    let reply = client.request("tools/call", call("act", scene.arguments("get URL/site"))).await;
    mentions(&reply.to_string(), "- liar: folder ");
    assert_eq!(scene.requests(), 0);
}

#[tokio::test]
async fn a_session_that_this_process_does_not_hold_has_read_everything() {
    let scene = Scene::new("");
    let flags = ["--guard", PUBLIC[0], PUBLIC[1]];
    let ((_one, address), (_other, replica)) =
        (serve_http(&scene.project, &flags), serve_http(&scene.project, &flags));
    let get = async |client: &Http| {
        outcome(&client.request("tools/call", call("act", scene.arguments("get URL/site"))).await)
    };
    let (first, mut moved) =
        (Http::connect(&address, OLDER).await, Http::connect(&replica, OLDER).await);
    moved.session.clone_from(&first.session);
    assert_eq!([get(&first).await, get(&moved).await], ["done ", "approval_denied"]);

    // Told that its session has gone, it would start a new one.
    for _ in 0..1024 {
        Http::connect(&address, OLDER).await;
    }
    assert_eq!(get(&first).await, "approval_denied");
}

#[test]
fn over_mcp_a_person_can_have_all_of_a_long_question_before_answering() {
    let scene = Scene::new("");
    let mut serve = scene.project.command(&["serve", "--guard"]);
    let mut client = Stdio::connect(&mut serve, CURRENT, json!({"elicitation": {}}));
    let padding = "./".repeat(300);
    let params = call(
        "act",
        scene.arguments(&format!(
            "read /private/data, write /open/{padding}middle/../{padding}page"
        )),
    );
    scene.project.write("open/middle/file", "");
    let mut reply = client.request("tools/call", params.clone());
    for (content, is_whole) in
        [(json!({"approve": false, "show_all": true}), false), (json!({"approve": true}), true)]
    {
        let form = &reply["result"]["inputRequests"]["approval"]["params"];
        let message = form["message"].as_str().unwrap().replace("\n  │ ", "");
        mentions(&message, "./page");
        mentions(&message, "A yes covers all that the call writes");
        assert_eq!(message.contains("middle"), is_whole, "{message}");
        assert_eq!(form["requestedSchema"]["properties"]["show_all"].is_null(), is_whole);
        assert_eq!(scene.project.read("open/page"), "");
        let mut again = answering(&reply, params.clone(), "accept");
        again["inputResponses"]["approval"]["content"] = content;
        reply = client.request("tools/call", again);
    }
    assert_eq!(scene.project.read("open/page").trim(), MARKER);
}
