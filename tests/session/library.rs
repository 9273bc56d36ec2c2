//! What an embedder can make and hand over.

use serde_json::json;
use toolcell::agent::{Agent, Call, Message, RemoteModel, Turn};
use toolcell::{ErrorCode, Format, Tool, ToolError};

use super::fronts::{Obedient, have_called};
use crate::support::{Project, mentions};

#[tokio::test]
async fn the_toolbox_itself_repairs_nothing() {
    let project = Project::with(&["fixture"]);
    let toolbox = project.toolbox().await;
    let error = toolbox.call("add", r#"{"a": "5", "b": 3}"#).await.unwrap_err();
    assert_eq!(error.error_code, ErrorCode::INVALID_ARGUMENTS);
}

#[tokio::test]
async fn the_tool_that_calls_others_is_hinted_like_the_most_dangerous() {
    let project = Project::with(&["fixture"]);
    for (only, read_only, destructive) in
        [("add", true, Some(false)), ("append", false, None), ("destroy", false, Some(true))]
    {
        let toolbox = project.builder().only("echo").only(only).build().await.unwrap();
        let tools = Format::Mcp.declare(&toolbox.session().search_above(1).tools());
        assert_eq!(tools[1]["name"], "toolcell__call_tool");
        let hints = &tools[1]["annotations"];
        assert_eq!(
            (&hints["readOnlyHint"], &hints["destructiveHint"]),
            (&json!(read_only), &json!(destructive)),
            "{only}"
        );
    }
}

#[test]
fn a_tool_and_an_error_of_ones_own_are_told_like_a_plugins() {
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let declared =
        Format::Anthropic.declare(&[Tool::new("locate", "Finds a city.", schema.clone())]);
    assert_eq!(
        declared,
        json!([{"name": "locate", "description": "Finds a city.", "input_schema": schema}])
    );
    let error = ToolError::new(ErrorCode::new("no_such_city"), "try another", true);
    assert_eq!(
        error.to_json(),
        r#"{"error_code":"no_such_city","message":"try another","retryable":true}"#
    );
}

#[tokio::test]
async fn an_agent_goes_on_from_a_history_and_runs_none_of_it() {
    let project = Project::with(&["fixture"]);
    let toolbox = project.toolbox().await;
    let mut first = Agent::new(toolbox.clone(), Obedient);
    have_called(&mut first, "echo", r#"{"text": "one"}"#).await.unwrap();
    let mut history = first.history().to_vec();
    let open = Call::new("open", "echo", r#"{"text": "two"}"#);
    history.extend([Message::User("more".into()), Message::Assistant(Turn::new("", vec![open]))]);

    let mut second = Agent::new(toolbox, Obedient).with_history(history.clone());
    assert_eq!(second.resume().await.unwrap().answer, "Done.");
    let (kept, [Message::Results(results), _]) = second.history().split_at(history.len()) else {
        panic!("{:?}", second.history())
    };
    assert_eq!(kept, history);
    mentions(&results[0].text, "may have taken effect");
}

#[tokio::test]
async fn hints_come_as_data() {
    let project = Project::with(&[]);
    project.write("plugins/page.wasm", "<html>");
    let toolbox = project.builder().build().await.unwrap();
    let [fault] = &toolbox.diagnostics()[..] else { panic!("{:?}", toolbox.warnings()) };
    assert!(fault.message.ends_with("it is not a WebAssembly component"), "{fault}");
    assert_eq!(toolbox.warnings(), [format!("{fault}\nhint: {}", fault.hint.as_ref().unwrap())]);

    let error = RemoteModel::builder().variables(|_| None).build().await.err().unwrap();
    assert_eq!(error.message(), "no model provider is set");
    mentions(error.hint().unwrap(), "--provider");
}

#[tokio::test]
async fn no_plugin_loads_while_a_named_policies_folder_is_missing() {
    let project = Project::with(&["fixture"]);
    let (toolbox, loading) = project.builder().policies(project.path("typo")).start().unwrap();
    mentions(&loading.await.unwrap_err().to_string(), "typo");
    toolbox.reload().await;
    assert_eq!(toolbox.tools(), []);
    mentions(&toolbox.warnings()[0], "cannot read the policies folder");
}
