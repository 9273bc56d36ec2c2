//! Bare MCP clients, which let a test choose every message.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, Running};

pub const CURRENT: &str = "2026-07-28";
pub const OLDER: &str = "2025-11-25";

pub fn call(tool: &str, arguments: Value) -> Value {
    json!({"name": tool, "arguments": arguments})
}

/// A call whose arguments are sent exactly as they are written here, though no `Value` can hold them.
pub fn call_as_written(tool: &str, arguments: &str) -> Value {
    json!({"name": tool, "arguments": "(as written)", "as_written": arguments})
}

pub fn request_text(id: u64, method: &str, mut params: Value, meta: Option<&Value>) -> String {
    if let Some(meta) = meta {
        params["_meta"] = meta.clone();
    }
    let written = params.as_object_mut().and_then(|params| params.remove("as_written"));
    let text = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string();
    match written {
        Some(arguments) => text.replace(r#""(as written)""#, arguments.as_str().unwrap()),
        None => text,
    }
}

/// The same call again, with an answer to the question that it got.
pub fn answering(question: &Value, mut params: Value, action: &str) -> Value {
    params["requestState"] = question["result"]["requestState"].clone();
    params["inputResponses"] = json!({"approval": {"action": action, "content": {}}});
    params
}

pub fn is_question(reply: &Value) -> bool {
    reply["result"]["resultType"] == "input_required"
}

/// A result's first text, or its error's code.
#[track_caller]
pub fn outcome(reply: &Value) -> String {
    let text = reply["result"]["content"][0]["text"].as_str();
    let text = text.unwrap_or_else(|| panic!("no text in {reply}"));
    if reply["result"]["isError"] != true {
        return text.into();
    }
    serde_json::from_str::<Value>(text).unwrap()["error_code"].as_str().unwrap().into()
}

/// What the current revision puts in each request, in place of a handshake.
pub fn meta(capabilities: &Value) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": CURRENT,
        "io.modelcontextprotocol/clientInfo": {"name": "bare", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    })
}

pub struct Stdio {
    pub server: Running,
    meta: Option<Value>,
    last_id: u64,
    unread: Vec<Value>,
}

impl Stdio {
    pub fn start(project: &Project, flags: &[&str]) -> Self {
        Self::connect(project.command(&["serve"]).args(flags), OLDER, json!({}))
    }

    pub fn connect(command: &mut Command, revision: &str, capabilities: Value) -> Self {
        let meta = (revision == CURRENT).then(|| meta(&capabilities));
        let mut client =
            Self { server: Running::start(command), meta, last_id: 0, unread: Vec::new() };
        if revision != CURRENT {
            let hello = json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": {"name": "bare", "version": "1"}});
            assert_eq!(client.request("initialize", hello)["result"]["protocolVersion"], revision);
            client.send(json!({"method": "notifications/initialized"}));
        }
        client
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.server.send(&format!("{message}\n"));
    }

    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let line = request_text(self.last_id, method, params, self.meta.as_ref());
        self.server.send(&(line + "\n"));
        self.last_id
    }

    pub fn next(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(position) = self.unread.iter().position(&wanted) {
                return self.unread.remove(position);
            }
            self.unread.push(serde_json::from_str(&self.server.until_output("\n")).unwrap());
        }
    }

    pub fn reply(&mut self, id: u64) -> Value {
        self.next(|message| message["id"] == id && message.get("method").is_none())
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.reply(id)
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        outcome(&self.request("tools/call", call(tool, arguments)))
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }

    pub fn offers(&mut self, name: &str) -> bool {
        self.tools().iter().any(|tool| tool["name"] == name)
    }

    pub fn told_of_a_change(&mut self) {
        self.next(|message| message["method"] == "notifications/tools/list_changed");
    }
}

/// A server that listens, and its address, such as `127.0.0.1:4000`.
pub fn listening(command: &mut Command) -> (Running, String) {
    let mut server = Running::start(command);
    server.until("listening on http://");
    let address = server.until("/mcp").trim_end_matches("/mcp").to_owned();
    (server, address)
}

pub fn serve_http(project: &Project, flags: &[&str]) -> (Running, String) {
    listening(project.command(&["serve", "--http", "0"]).args(flags))
}

/// A call in the current revision.
pub fn post_call(
    client: &reqwest::Client,
    address: &str,
    tool: &str,
    arguments: Value,
) -> reqwest::RequestBuilder {
    let mut params = call(tool, arguments);
    params["_meta"] = meta(&json!({}));
    client
        .post(format!("http://{address}/mcp"))
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", CURRENT)
        .header("mcp-method", "tools/call")
        .header("mcp-name", tool)
        .json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}))
}

pub async fn http_outcome(request: reqwest::RequestBuilder) -> String {
    outcome(&request.send().await.unwrap().error_for_status().unwrap().json().await.unwrap())
}
