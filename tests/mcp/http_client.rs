//! A bare client over HTTP, in either revision, that can be asked for approval.

use serde_json::{Value, json};

use super::client::{CURRENT, meta, request_text};
use crate::support::http_client;

pub struct Http {
    address: String,
    revision: &'static str,
    pub session: Option<String>,
    pub token: Option<String>,
    /// What it calls itself in the current revision.
    pub name: &'static str,
    /// How it answers a question that comes while its request is open.
    pub decide: fn(&Value) -> &'static str,
}

impl Http {
    pub async fn connect(address: &str, revision: &'static str) -> Self {
        Self::sign_in(address, revision, None).await
    }

    pub async fn sign_in(address: &str, revision: &'static str, token: Option<&str>) -> Self {
        let (address, token) = (address.into(), token.map(Into::into));
        let mut client =
            Self { address, revision, session: None, token, name: "bare", decide: |_| "decline" };
        if revision != CURRENT {
            let hello = json!({"protocolVersion": revision, "capabilities": {"elicitation": {}}, "clientInfo": {"name": "bare", "version": "1"}});
            let post = client.post(request_text(0, "initialize", hello, None));
            let reply = post.send().await.unwrap();
            client.session = Some(reply.headers()["mcp-session-id"].to_str().unwrap().into());
            client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
        }
        client
    }

    pub async fn request(&self, method: &str, params: Value) -> Value {
        let name = params["name"].as_str().map(str::to_owned);
        let mut meta = meta(&json!({"elicitation": {}}));
        meta["io.modelcontextprotocol/clientInfo"]["name"] = self.name.into();
        let meta = Some(&meta).filter(|_| self.revision == CURRENT);
        let mut post =
            self.post(request_text(1, method, params, meta)).header("mcp-method", method);
        if let Some(name) = name {
            post = post.header("mcp-name", name);
        }
        let mut reply = post.send().await.unwrap();
        if reply.headers()["content-type"] != "text/event-stream" {
            let text = reply.text().await.unwrap();
            return text.parse().unwrap_or_else(|_| panic!("not JSON: {text}"));
        }
        let mut unread = Vec::new();
        loop {
            let Some(end) = unread.iter().position(|&byte| byte == b'\n') else {
                unread.extend(reply.chunk().await.unwrap().expect("a reply"));
                continue;
            };
            let line: Vec<_> = unread.drain(..=end).collect();
            let data = line.strip_prefix(b"data:").unwrap_or_default();
            let Ok(message) = serde_json::from_slice::<Value>(data) else { continue };
            if message["method"] != "elicitation/create" {
                return message;
            }
            let answer = json!({"action": (self.decide)(&message), "content": {}});
            self.send(json!({"jsonrpc": "2.0", "id": message["id"], "result": answer})).await;
        }
    }

    async fn send(&self, message: Value) {
        self.post(message.to_string()).send().await.unwrap().error_for_status().unwrap();
    }

    pub fn post(&self, body: String) -> reqwest::RequestBuilder {
        let mut post = http_client()
            .post(format!("http://{}/mcp", self.address))
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json")
            .header("mcp-protocol-version", self.revision);
        if let Some(session) = &self.session {
            post = post.header("mcp-session-id", session);
        }
        if let Some(token) = &self.token {
            post = post.bearer_auth(token);
        }
        post.body(body)
    }
}
