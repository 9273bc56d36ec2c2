//! Every digit of a number reaches the guest, the model and the log, by whichever way it comes.

use proptest::prelude::*;
use serde_json::{Value, json};
use toolcell::log::{Entry, Reader};
use toolcell::{Approval, ApprovalRequest, Approver, CallOptions};

use super::fronts::Front;
use crate::agent::model::{Model, Wire, calls, raw, text};
use crate::agent::replies;
use crate::mcp::client::{CURRENT, OLDER, Stdio, call_as_written, meta, request_text, serve_http};
use crate::mcp::http_client::Http;
use crate::support::{Project, Wat, mentions, seeded};

const SIM_CARD: &str = "89014103211118510720";

fn project() -> Project {
    let project = Project::with(&[]);
    let numbers = json!({"type": "array", "items": {"type": "number"}});
    let properties =
        json!({"n": {"type": "integer"}, "all": numbers, "absent": {"type": "string"}});
    Wat::mirror(json!({"type": "object", "properties": properties})).install(&project, "mirror");
    project
}

/// Arguments with an integer and some numbers of any length and spelling.
fn cases(count: usize) -> Vec<String> {
    let integer = "-?[1-9][0-9]{0,39}";
    let number = r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,25})?([eE][-+]?[0-9]{1,2})?";
    let generated = (integer, prop::collection::vec(number, 0..6));
    let mut cases = seeded(
        generated.prop_map(|(n, all)| format!(r#"{{"n":{n},"all":[{}]}}"#, all.join(","))),
        count,
    );
    cases.push(format!(r#"{{"n":{SIM_CARD},"all":[9007199254740993,18446744073709551616,-9223372036854775809,1e-400]}}"#));
    cases
}

#[tokio::test]
async fn on_every_front_also_when_repaired_or_called_through_the_search() {
    let project = project();
    for (name, mut front) in Front::all(&project, 0).await {
        for case in cases(40) {
            assert_eq!(front.call("mirror", &case).await.as_ref(), Ok(&case), "{name}");
            let wrapped = format!(r#"{{"name": "mirror", "arguments": {case}}}"#);
            assert_eq!(
                front.call("toolcell__call_tool", &wrapped).await.as_ref(),
                Ok(&case),
                "{name}"
            );
            let (n, all) = case[5..case.len() - 1].split_once(r#","all":"#).unwrap();
            let slipped = format!(r#"{{"n": "{n}", "absent": null, "all": "{all}"}}"#);
            assert_eq!(front.call("mirror", &slipped).await.as_ref(), Ok(&case), "{name}");
        }
        let refused = front.call("mirror", r#"{"all": [1e400]}"#).await.unwrap_err();
        mentions(&refused.message, "the number 1e400 is over the limit");
    }
}

#[tokio::test]
async fn arguments_that_fit_are_never_repaired() {
    let project = Project::with(&[]);
    let integers = json!({"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}});
    Wat::mirror(json!({"type": "object", "anyOf": [integers, {"required": ["raw"]}]}))
        .install(&project, "mirror");
    let session = project.toolbox().await.session();
    let fitting = r#"{"raw":true,"a":"1","b":null}"#;
    assert_eq!(session.call("mirror", fitting).await.unwrap().text(), fitting);
    assert_eq!(session.call("mirror", r#"{"a":"1","b":null}"#).await.unwrap().text(), r#"{"a":1}"#);
}

#[tokio::test]
async fn in_structured_content() {
    let project = project();
    let (_server, address) = serve_http(&project, &[]);
    let mut stdio = Stdio::start(&project, &[]);
    for revision in [CURRENT, OLDER] {
        let http = Http::connect(&address, revision).await;
        let meta = Some(meta(&json!({}))).filter(|_| revision == CURRENT);
        for case in cases(20) {
            let request =
                request_text(1, "tools/call", call_as_written("mirror", &case), meta.as_ref());
            let post =
                http.post(request).header("mcp-method", "tools/call").header("mcp-name", "mirror");
            stdio.begin("tools/call", call_as_written("mirror", &case));
            for reply in
                [post.send().await.unwrap().text().await.unwrap(), stdio.server.until_output("\n")]
            {
                let (_, structured) = reply.split_once(r#""structuredContent":"#).unwrap();
                // A short number may be spelt another way.
                assert_eq!(long_numbers(structured), long_numbers(&case));
            }
        }
    }
}

/// The digits of each number that a float could not hold.
fn long_numbers(json: &str) -> Vec<String> {
    let digits = |number: &str| {
        number
            .split(['e', 'E'])
            .next()
            .unwrap()
            .replace(['.', '-'], "")
            .trim_matches('0')
            .to_owned()
    };
    json.split(['[', ']', ',', ':', '}'])
        .map(digits)
        .filter(|digits| digits.len() > 17 && digits.bytes().all(|b| b.is_ascii_digit()))
        .collect()
}

#[test]
fn from_the_command_line_to_the_log_and_its_replay() {
    let project = project();
    let cases = cases(10);
    for case in &cases {
        assert_eq!(
            project
                .run(&["call", "mirror", case, "--log", "run.jsonl", "--record"])
                .exits(0)
                .stdout
                .trim(),
            case
        );
        mentions(&project.read("run.jsonl"), &format!(r#""arguments":{case}"#));
    }
    let logged = Reader::open(project.path("run.jsonl")).unwrap().filter_map(|record| match record
        .unwrap()
        .entry
    {
        Entry::CallStarted(call) => Some(call.arguments_text()),
        _ => None,
    });
    for (logged, case) in logged.zip(&cases) {
        assert_eq!(long_numbers(&logged), long_numbers(case));
    }
    mentions(&project.run(&["replay", "run.jsonl"]).exits(0).stdout, "11 same, 0 different");
    let shown = format!(r#"{{"n":{SIM_CARD},"#);
    mentions(&project.run(&["log", "run.jsonl"]).exits(0).stdout, &format!("mirror {shown}"));
}

#[test]
fn from_each_provider_and_back_to_it() {
    let project = project();
    for wire in Wire::ALL {
        for case in cases(4) {
            let model = Model::start(wire, [calls(&[("mirror", &case)]), text("Done.")]);
            // The scripted model would round what these formats carry as a value.
            let as_value = replies::whole_call(wire, "mirror", &case);
            let whole = Model::start(wire, [raw(as_value), text("Done.")]);
            let streamed = (wire != Wire::Gemini).then_some(model);
            for model in streamed.iter().chain([&whole]) {
                let summary = model.run(&project, &["--json"]).exits(0).stdout;
                assert_eq!(long_numbers(&model.results()[0]), long_numbers(&case), "{wire:?}");
                let (_, arguments) = summary.split_once(r#""arguments":"#).unwrap();
                assert_eq!(
                    long_numbers(arguments.split_once(r#""output""#).unwrap().0),
                    long_numbers(&case)
                );
                let echoed = String::from_utf8(model.server.received()[1].body.to_vec()).unwrap();
                assert_eq!(
                    long_numbers(&echoed),
                    [long_numbers(&case), long_numbers(&case)].concat(),
                    "{wire:?}"
                );
            }
        }
    }
}

struct Expecting(String);

#[toolcell::async_trait]
impl Approver for Expecting {
    async fn approve(&self, request: &ApprovalRequest) -> Approval {
        assert!(request.arguments["n"].is_number());
        if request.arguments_text() == self.0 { Approval::Yes } else { Approval::No }
    }
}

#[tokio::test]
async fn for_approvers_and_reports() {
    let project = project().policy("mirror", "tools.mirror.approval = true");
    let toolbox = project.toolbox().await;
    for case in cases(20) {
        let report = toolbox
            .call_with("mirror", &case, CallOptions::default().approver(Expecting(case.clone())))
            .await;
        assert_eq!(report.result.unwrap().text(), case);
        assert_eq!(long_numbers(&report.info.arguments_text()), long_numbers(&case));
        assert_eq!(report.info.arguments, case.parse::<Value>().unwrap());
    }
}
