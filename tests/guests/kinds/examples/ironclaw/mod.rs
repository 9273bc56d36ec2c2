//! What the two IronClaw guests share. Each has its own bindings under the same names.

use kinds::{Kind, Outcome, Request};
use serde_json::json;

use crate::exports::near::agent::tool;
use crate::near::agent::host;

pub struct IronClaw;

impl Kind for IronClaw {
    fn fetch(request: &Request) -> Outcome {
        let headers = serde_json::to_string(&request.headers)?;
        let reply = host::http_request(&request.method, &request.url, &headers, None, None);
        let reply = reply.inspect_err(|failure| Self::log(&format!("{failure:?}")))?;
        Ok(String::from_utf8(reply.body)?)
    }

    fn log(line: &str) {
        host::log(host::LogLevel::Warn, line);
    }

    fn own(what: &str) -> Outcome {
        match what {
            "now" => Ok(host::now_millis().to_string()),
            "workspace" => Ok(host::workspace_read("notes.md").ok_or("there is no such file")?),
            "invoke" => Ok(host::tool_invoke("echo", "{}")?),
            secret => Ok(host::secret_exists(secret).to_string()),
        }
    }
}

impl tool::Guest for IronClaw {
    fn execute(tool::Request { params, context }: tool::Request) -> tool::Response {
        crate::response(match context {
            Some(context) if !context.contains(".act") => Ok(format!("[{context},{params}]")),
            _ => kinds::act::<Self>(&params),
        })
    }

    fn schema() -> String {
        let form = |action, field: &str| {
            let properties = json!({"action": {"const": action}, field: {"type": "string"}});
            json!({"properties": properties, "required": ["action", field]})
        };
        let forms = [json!({"required": ["do"]}), form("find", "query"), form("post", "text")];
        json!({"type": "object", "oneOf": forms}).to_string()
    }

    fn description() -> String {
        "Acts.".into()
    }
}
