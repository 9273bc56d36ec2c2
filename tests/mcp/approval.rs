//! Approval by elicitation, in both of its forms.

use serde_json::{Value, json};

use super::client::{CURRENT, OLDER, Stdio, answering, call, is_question, outcome};
use crate::support::{Project, mentions};

fn asking(project: &Project, revision: &str) -> Stdio {
    Stdio::connect(&mut project.command(&["serve"]), revision, json!({"elicitation": {"form": {}}}))
}

fn destroy(target: &str) -> Value {
    call("destroy", json!({"target": target}))
}

#[test]
fn a_client_that_cannot_ask_is_told_of_the_flag() {
    let project = Project::with(&["fixture"]);
    let refused = Stdio::start(&project, &[]).request("tools/call", destroy("it"));
    assert_eq!(outcome(&refused), "approval_denied");
    mentions(&refused.to_string(), "--approve destroy");
}

#[test]
fn an_older_client_is_asked_while_its_call_is_open() {
    let project = Project::with(&["fixture"]);
    let mut client = asking(&project, OLDER);
    for (action, expected) in [
        ("accept", "destroyed the archive"),
        ("decline", "approval_denied"),
        ("cancel", "approval_denied"),
    ] {
        let id = client.begin("tools/call", destroy("the archive"));
        let question = client.next(|message| message["method"] == "elicitation/create");
        mentions(question["params"]["message"].as_str().unwrap(), r#""target": "the archive""#);
        client.send(json!({"id": question["id"], "result": {"action": action, "content": {}}}));
        assert_eq!(outcome(&client.reply(id)), expected);
    }
}

#[test]
fn an_answer_is_good_once_and_for_its_own_call() {
    let project = Project::with(&["fixture"]);
    let mut client = asking(&project, CURRENT);
    let question = client.request("tools/call", destroy("a"));
    assert!(is_question(&question), "{question}");

    let forged = json!({"result": {"requestState": "0".repeat(64)}});
    assert!(is_question(&client.request("tools/call", answering(&forged, destroy("a"), "accept"))));
    assert!(is_question(
        &client.request("tools/call", answering(&question, destroy("b"), "accept"))
    ));
    let answer = answering(&question, destroy("a"), "accept");
    assert!(is_question(&asking(&project, CURRENT).request("tools/call", answer.clone())));

    assert_eq!(outcome(&client.request("tools/call", answer.clone())), "destroyed a");
    let again = client.request("tools/call", answer);
    let declined = client.request("tools/call", answering(&again, destroy("a"), "decline"));
    assert_eq!(outcome(&declined), "approval_denied");
}

#[test]
fn a_call_that_awaits_approval_is_checked_again_after_a_reload() {
    let project = Project::with(&["fixture"]);
    let mut client = asking(&project, OLDER);
    let id = client.begin("tools/call", destroy("it"));
    let question = client.next(|message| message["method"] == "elicitation/create");
    project.write(
        "policies/fixture.toml",
        "tools.destroy.arguments.properties.target.const = 'other'",
    );
    client.told_of_a_change();
    client.send(json!({"id": question["id"], "result": {"action": "accept", "content": {}}}));
    assert_eq!(outcome(&client.reply(id)), "permission_denied");
}

#[test]
fn the_form_needs_a_yes_or_no_and_a_no_can_carry_a_reason() {
    let project = Project::with(&["fixture"]);
    let mut client = asking(&project, CURRENT);
    let answers = [
        (json!({"action": "accept", "content": {"approve": true}}), "destroyed it"),
        (json!({"action": "accept"}), "destroyed it"),
        (
            json!({"action": "accept", "content": {"approve": false}}),
            "did not approve this call to `destroy`\"",
        ),
        (json!({"action": "accept", "content": {"approve": "false"}}), "did not approve"),
        (json!({"action": "decline", "content": {"approve": true}}), "did not approve"),
        (
            json!({"action": "accept", "content": {"approve": false, "reason": "keep it"}}),
            "and said: keep it",
        ),
    ];
    for (answer, expected) in answers {
        let question = client.request("tools/call", destroy("it"));
        let form = &question["result"]["inputRequests"]["approval"]["params"]["requestedSchema"];
        assert_eq!(
            (&form["required"], &form["properties"]["approve"]["type"]),
            (&json!(["approve"]), &json!("boolean"))
        );
        let mut params = answering(&question, destroy("it"), "");
        params["inputResponses"]["approval"] = answer;
        mentions(
            client.request("tools/call", params)["result"]["content"][0]["text"].as_str().unwrap(),
            expected,
        );
    }
}
