//! MCP clients over HTTP, good and bad. Each does one round of what it is there for.

use std::sync::LazyLock;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

const META: &str = r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"soak","version":"1"},"io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}"#;
const HELLO: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}},"clientInfo":{"name":"soak","version":"1"}}}"#;
const READY: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

pub const SMALL: &str = r#"{"x":[[1,2]]}"#;
/// Many small values are what costs a host the most.
pub static LARGE: LazyLock<String> =
    LazyLock::new(|| format!(r#"{{"x":[{}[0]]}}"#, "[0,0,0],".repeat(500_000)));

pub fn call(id: usize, tool: &str, arguments: &str, is_current: bool) -> String {
    let meta = if is_current { format!(",{META}") } else { String::new() };
    format!(
        r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}{meta}}}}}"#
    )
}

#[derive(Clone)]
pub struct Client {
    pub address: String,
    pub http: reqwest::Client,
}

impl Client {
    fn post(&self, body: String) -> reqwest::RequestBuilder {
        let post = self.http.post(format!("http://{}/mcp", self.address)).body(body);
        post.header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json")
    }

    /// Opens a session of the older revision, and never ends it.
    pub async fn open_session(&self) -> String {
        let reply = self.post(HELLO.into()).send().await.unwrap();
        let session = reply.headers()["mcp-session-id"].to_str().unwrap().to_owned();
        reply.text().await.unwrap();
        self.post(READY.into()).header("mcp-session-id", &session).send().await.unwrap();
        session
    }

    async fn send(&self, tool: &str, arguments: &str, in_session: bool) -> reqwest::Response {
        loop {
            let post = self.post(call(1, tool, arguments, !in_session));
            let post = if in_session {
                post.header("mcp-session-id", self.open_session().await)
            } else {
                post.header("mcp-protocol-version", "2026-07-28")
                    .header("mcp-method", "tools/call")
                    .header("mcp-name", tool)
            };
            let reply = post.send().await.unwrap();
            // A session may give way while its call waits. The protocol then says to start another.
            if !(in_session && reply.status() == 404) {
                return reply.error_for_status().unwrap();
            }
        }
    }

    /// Makes a call, and checks that its arguments come back whole.
    pub async fn behave(&self, arguments: &str, in_session: bool) {
        let reply = self.send("open__mirror", arguments, in_session).await.text().await.unwrap();
        let structured = reply.split_once(r#""structuredContent":"#).map(|(_, rest)| rest);
        assert!(structured.is_some_and(|json| json.starts_with(arguments)), "{reply:.500}");
    }

    /// Gets a question, and gives no answer. In a session, the reply that it returns stays open.
    pub async fn leave_unanswered(&self, arguments: &str, in_session: bool) -> reqwest::Response {
        let mut reply = self.send("asking__mirror", arguments, in_session).await;
        let mut start = Vec::new();
        while !String::from_utf8_lossy(&start).contains("elicitation/create") {
            let Some(chunk) = reply.chunk().await.unwrap() else {
                panic!("no question in: {:.500}", String::from_utf8_lossy(&start));
            };
            start.extend(chunk);
        }
        reply
    }

    /// Asks for a large result, and reads none of it.
    pub async fn leave_unread(&self) -> TcpStream {
        let body = call(1, "open__mirror", &LARGE, true);
        let head = format!(
            "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\nmcp-protocol-version: 2026-07-28\r\n\
             mcp-method: tools/call\r\nmcp-name: open__mirror\r\ncontent-length: {}\r\n\r\n",
            body.len()
        );
        let mut stream = self.stay_idle().await;
        stream.write_all((head + &body).as_bytes()).await.unwrap();
        stream
    }

    pub async fn stay_idle(&self) -> TcpStream {
        TcpStream::connect(&self.address).await.unwrap()
    }
}
