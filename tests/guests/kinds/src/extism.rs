//! What the Extism guests share.

use extism_pdk::{HttpRequest, Memory, config, http, var};
use serde_json::{Value, json};

use crate::{Kind, Outcome, Request, act};

/// A plugin on Extism's own kit.
pub struct Extism;

impl Kind for Extism {
    fn fetch(request: &Request) -> Outcome {
        let mut sent = HttpRequest::new(&request.url).with_method(&request.method);
        sent.headers = request.headers.clone();
        Ok(String::from_utf8(http::request::<()>(&sent, None)?.body())?)
    }

    fn log(line: &str) {
        extism_pdk::warn!("{line}");
    }

    fn setting(name: &str) -> Option<String> {
        config::get(name).ok().flatten()
    }

    fn own(what: &str) -> Outcome {
        let large = vec![1u8; 64 << 10];
        match what {
            "count" => {
                for _ in 0..2 {
                    var::set("count", var::get::<u32>("count")?.unwrap_or(0) + 1)?;
                }
                Ok(format!("{:?}", var::get::<u32>("count")?))
            }
            "keep_blocks" => loop {
                Memory::from_bytes(&large)?;
            },
            "keep_small_blocks" => loop {
                Memory::from_bytes([1])?;
            },
            "keep_variables" => {
                (0..u32::MAX).try_for_each(|n| var::set(n.to_string(), large.as_slice()))?;
                Ok("kept".into())
            }
            _ => {
                for _ in 0..200 {
                    Memory::from_bytes(&large)?.free();
                }
                Ok("freed".into())
            }
        }
    }
}

/// MCP's list of tools. The last cannot be offered.
pub fn tools() -> String {
    let tools = json!([
        {"name": "act", "description": "Acts.", "inputSchema": {"type": "object", "required": ["do"]}},
        {
            "name": "give.back",
            "description": "Returns its arguments as its result.",
            "inputSchema": {"required": null},
            "annotations": {"readOnlyHint": true},
        },
        {"name": "broken", "description": "Has no valid schema.", "inputSchema": {"properties": 3}},
    ]);
    json!({"tools": tools}).to_string()
}

/// MCP's result for a `name` and its `arguments`.
pub fn call(call: &Value) -> String {
    let arguments = call["arguments"].to_string();
    if call["name"] == "give.back" {
        return arguments;
    }
    let outcome = act::<Extism>(&arguments);
    let is_error = outcome.is_err();
    let text = outcome.unwrap_or_else(|error| error.to_string());
    json!({"content": [{"type": "text", "text": text}], "isError": is_error}).to_string()
}
