//! What is masked, and what masking may never do to a result or a log.

use proptest::prelude::*;
use serde_json::{Value, json};
use toolcell::ErrorCode;
use toolcell::log::{Entry, Log, Reader};

use crate::support::{Project, Running, Server, mentions, seeded};

const SENT: &str = "[[http]]\nurl = 'http://127.0.0.1:9'\nheaders.X-Version = '${V}'\n";

fn add(project: &Project, value: &str) -> crate::support::Ran {
    let mut command =
        project.command(&["call", "add", r#"{"a": 100, "b": 23}"#, "--log", "run.jsonl"]);
    Running::start(command.env("V", value)).finish()
}

#[test]
fn a_short_variable_is_not_masked_and_gets_a_warning() {
    let project = Project::with(&["fixture"]).policy("fixture", SENT);
    for value in ["1", "123", "  123   "] {
        let ran = add(&project, value).exits(0).says("the value of `V` is under 6 bytes");
        assert_eq!(ran.stdout, "{\"sum\":123}\n");
    }
    assert!(!project.read("run.jsonl").contains('*'));
    assert_eq!(add(&project, "v2.0.1").exits(0).stderr, "");
}

#[test]
fn a_short_value_that_is_declared_secret_is_masked_and_is_then_no_success() {
    let in_a_header = SENT.replace("'${V}'", "{ value = '${V}', secret = true }");
    let by_default = in_a_header.replace("${V}", "${UNSET:-23}");
    for policy in [&in_a_header, &by_default, "env.PIN = { value = '${V}', secret = true }"] {
        let project = Project::with(&["fixture"]).policy("fixture", policy);
        let ran = add(&project, "23").exits(1);
        assert_eq!((&ran.json()["error_code"], &*ran.stderr), (&json!("invalid_output"), ""));
        mentions(&project.read("run.jsonl"), r#""arguments":{"a":100,"b":"**"}"#);
        project.run(&["log", "run.jsonl"]).exits(0);
    }
}

#[tokio::test]
async fn a_short_variable_stays_whole_in_a_reply() {
    let server = Server::start(|_| "1 and 21");
    let project = Project::with(&["hostile"])
        .policy("hostile", &SENT.replace("http://127.0.0.1:9", &server.url));
    let toolbox = project.builder().variables(|_| Some("1".into())).build().await.unwrap();
    let reply = toolbox.call("fetch", json!({"url": server.url})).await.unwrap().json().unwrap();
    assert!(reply["reversed"].as_str().unwrap().starts_with("12 dna 1"), "{reply}");
}

#[tokio::test]
async fn a_masked_result_fits_its_schema_or_is_an_error_and_its_log_still_reads() {
    let in_the_data = "celsius|values|note|[0-9]{1,3}|[xy\\\\\n]{1,2}|x\"|[0-9],[0-9]|\":\\[";
    let in_the_log = "output|call_finished|started|20[0-9]|error|false|arguments";
    let reading = (
        "celsius|fahrenheit",
        prop::collection::vec(0..2000_i32, 0..6),
        prop::option::of("[xy\"\\\\n\n1]{0,12}"),
    );
    let project = Project::with(&["fixture"])
        .policy("fixture", "env.KEY = { value = '${KEY}', secret = true }");
    let (mut whole, mut masked, mut refused) = (0, 0, 0);
    for (number, (secret, readings)) in seeded(
        (prop_oneof![4 => in_the_data, 1 => in_the_log], prop::collection::vec(reading, 8)),
        80,
    )
    .into_iter()
    .enumerate()
    {
        let (log, value) = (Log::new(project.path(&format!("{number}.jsonl"))), secret.clone());
        let variables = move |name: &str| (name == "KEY").then(|| value.clone());
        let toolbox = project.builder().variables(variables).log(&log).build().await.unwrap();
        let schema =
            jsonschema::validator_for(&toolbox.tool("nested").unwrap().output_schema.unwrap())
                .unwrap();
        let mut succeeded = Vec::new();
        for (unit, values, note) in readings {
            let reading = json!({"unit": unit, "values": values, "note": note});
            let result = toolbox.call("nested", json!({"reading": reading})).await;
            succeeded.push(result.is_ok());
            match result.map(|output| output.text().parse::<Value>().unwrap()) {
                Ok(got) => {
                    assert!(schema.is_valid(&got), "{secret:?} in {reading} gave {got}");
                    assert!(
                        !got["note"].as_str().is_some_and(|note| note.contains(&secret)),
                        "{secret:?} is in {got}"
                    );
                    assert_eq!(got["values"], reading["values"]);
                    assert!(values.iter().all(|value| !value.to_string().contains(&secret)));
                    *if got == reading { &mut whole } else { &mut masked } += 1;
                }
                Err(error) => {
                    assert_eq!(error.error_code, ErrorCode::INVALID_OUTPUT);
                    assert!(
                        reading.to_string().contains(secret.trim()),
                        "{secret:?} is not in {reading}"
                    );
                    refused += 1;
                }
            }
        }
        let logged =
            Reader::open(log.path()).unwrap().filter_map(|record| match record.unwrap().entry {
                Entry::CallFinished(report) => {
                    Some(report.result.is_ok_and(|output| !output.content.is_empty()))
                }
                _ => None,
            });
        assert_eq!(logged.collect::<Vec<_>>(), succeeded, "{secret:?}");
    }
    assert!(whole > 20 && masked > 20 && refused > 20, "{whole}, {masked}, {refused}");
}
