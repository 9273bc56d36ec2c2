//! Every way that a model reaches a toolbox, behind one interface.

use serde_json::{Value, json};
use toolcell::agent::{Agent, Call, Message, Model, ModelError, ProgressFn, Request, Turn};
use toolcell::{Approval, ApprovalRequest, Approver, Session, ToolError};

use crate::mcp::client::{
    CURRENT, OLDER, Stdio, answering, call_as_written, is_question, serve_http,
};
use crate::mcp::http_client::Http;
use crate::support::{Project, Running};

pub const MAX_RESULT: usize = 1024;

pub enum Front {
    Library(Session),
    Loop(Box<Agent>),
    Stdio(Stdio),
    Http { client: Http, _server: Running },
}

/// On every front, the person approves only what concerns "the junk".
fn decide(question: &Value) -> &'static str {
    if question.to_string().contains("the junk") { "accept" } else { "decline" }
}

struct Person;

#[toolcell::async_trait]
impl Approver for Person {
    async fn approve(&self, request: &ApprovalRequest) -> Approval {
        if decide(&request.arguments) == "accept" { Approval::Yes } else { Approval::No }
    }
}

/// Makes the call that the user writes as `TOOL ARGUMENTS`. Asked for `tools`, it names them.
pub struct Obedient;

#[toolcell::async_trait]
impl Model for Obedient {
    async fn respond(&self, request: Request<'_>, _: &ProgressFn<'_>) -> Result<Turn, ModelError> {
        let Some(Message::User(text)) = request.messages.last() else {
            return Ok(Turn::new("Done.", Vec::new()));
        };
        Ok(match text.split_once(' ') {
            Some((tool, arguments)) => Turn::new("", vec![Call::new("", tool, arguments)]),
            None => Turn::new(json!(request.tools).to_string(), Vec::new()),
        })
    }
}

/// The text of the call that an [`Obedient`] agent makes, or its error.
pub async fn have_called(
    agent: &mut Agent,
    tool: &str,
    arguments: &str,
) -> Result<String, ToolError> {
    agent.ask(&format!("{tool} {arguments}")).await.unwrap();
    let [.., Message::Results(results), _] = agent.history() else { panic!("no call was made") };
    text_or_error(results[0].is_error, &results[0].text)
}

fn text_or_error(is_error: bool, text: &str) -> Result<String, ToolError> {
    if is_error { Err(serde_json::from_str(text).unwrap()) } else { Ok(text.into()) }
}

impl Front {
    pub async fn all(project: &Project, search_above: usize) -> Vec<(String, Self)> {
        let toolbox = project.toolbox().await;
        let session =
            || toolbox.session().approver(Person).max_result(MAX_RESULT).search_above(search_above);
        let mut fronts = vec![
            ("the library".into(), Self::Library(session())),
            ("the loop".into(), Self::Loop(Agent::with_session(session(), Obedient).into())),
        ];
        let (max_result, search_above) = (MAX_RESULT.to_string(), search_above.to_string());
        let flags = ["--max-result", &max_result, "--search-above", &search_above];
        for revision in [CURRENT, OLDER] {
            let mut command = project.command(&["serve"]);
            let client = Stdio::connect(command.args(flags), revision, json!({"elicitation": {}}));
            fronts.push((format!("stdio {revision}"), Self::Stdio(client)));

            let (_server, address) = serve_http(project, &flags);
            let mut client = Http::connect(&address, revision).await;
            client.decide = decide;
            fronts.push((format!("HTTP {revision}"), Self::Http { client, _server }));
        }
        fronts
    }

    pub async fn tool_names(&mut self) -> Vec<String> {
        let tools = match self {
            Self::Library(session) => json!(session.tools()),
            Self::Loop(agent) => agent.ask("tools").await.unwrap().answer.parse().unwrap(),
            _ => self.request("tools/list", json!({})).await["result"]["tools"].take(),
        };
        tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    /// What the model is told.
    pub async fn call(&mut self, tool: &str, arguments: &str) -> Result<String, ToolError> {
        match self {
            Self::Library(session) => return Ok(session.call(tool, arguments).await?.text()),
            Self::Loop(agent) => return have_called(agent, tool, arguments).await,
            Self::Stdio(_) | Self::Http { .. } => {}
        }
        let params = call_as_written(tool, arguments);
        let mut reply = self.request("tools/call", params.clone()).await;
        if is_question(&reply) {
            reply = self.request("tools/call", answering(&reply, params, decide(&reply))).await;
        }
        if reply["error"]["code"] == -32602 {
            return Err(serde_json::from_value(reply["error"]["data"].take()).unwrap());
        }
        let text = reply["result"]["content"][0]["text"].as_str();
        text_or_error(reply["result"]["isError"] == true, text.unwrap_or_else(|| panic!("{reply}")))
    }

    async fn request(&mut self, method: &str, params: Value) -> Value {
        let client = match self {
            Self::Http { client, .. } => return client.request(method, params).await,
            Self::Stdio(client) => client,
            Self::Library(_) | Self::Loop(_) => unreachable!("they do not speak MCP"),
        };
        client.begin(method, params);
        loop {
            let message = client.next(|message| message.get("id").is_some());
            if message["method"] != "elicitation/create" {
                return message;
            }
            let answer = json!({"action": decide(&message), "content": {}});
            client.send(json!({"id": message["id"], "result": answer}));
        }
    }
}
