//! A scripted model behind a strict server.

use std::collections::VecDeque;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{replies, strictness};
use crate::support::{Project, Ran, Received, Running, Server};

pub const KEY: &str = "sk-test-0123456789";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl Wire {
    pub const ALL: [Self; 4] = [Self::Chat, Self::Responses, Self::Anthropic, Self::Gemini];

    pub fn provider(self) -> (&'static str, &'static str) {
        match self {
            Self::Chat => ("deepseek", "DEEPSEEK_API_KEY"),
            Self::Responses => ("openai", "OPENAI_API_KEY"),
            Self::Anthropic => ("anthropic", "ANTHROPIC_API_KEY"),
            Self::Gemini => ("gemini", "GEMINI_API_KEY"),
        }
    }
}

/// A turn, for any wire format.
#[derive(Clone, Default)]
pub struct Say {
    pub text: String,
    /// Names and arguments.
    pub calls: Vec<(String, String)>,
    pub cut_off: bool,
}

type Decide = dyn FnOnce(&[String]) -> Step + Send;

pub enum Step {
    Say(Say),
    /// Decided from the results that the request ends with.
    Then(Box<Decide>),
    Raw(Response),
}

pub fn text(text: &str) -> Step {
    Step::Say(Say { text: text.into(), ..Say::default() })
}

pub fn calls(calls: &[(&str, &str)]) -> Step {
    let calls = calls.iter().map(|&(name, arguments)| (name.into(), arguments.into())).collect();
    Step::Say(Say { calls, ..Say::default() })
}

pub fn raw(response: impl IntoResponse) -> Step {
    Step::Raw(response.into_response())
}

/// An error with this status.
pub fn status(code: u16, error: Value) -> Step {
    let body = json!({"error": error}).to_string();
    raw((StatusCode::from_u16(code).unwrap(), [("retry-after-ms", "1")], body))
}

pub struct Model {
    pub server: Server,
    wire: Wire,
    /// Each request's body with the events that answered it.
    pub exchanges: Arc<Mutex<Vec<Value>>>,
}

impl Model {
    pub fn start(wire: Wire, steps: impl IntoIterator<Item = Step>) -> Self {
        let script = Mutex::new((steps.into_iter().collect::<VecDeque<_>>(), 0));
        let exchanges = Arc::<Mutex<Vec<Value>>>::default();
        let log = exchanges.clone();
        let server = Server::start(move |request| {
            let results = match strictness::check(wire, request) {
                Ok(results) => results,
                Err(why) => return refuse(why),
            };
            let (steps, count) = &mut *script.lock().unwrap();
            *count += 1;
            let step = match steps.pop_front() {
                Some(Step::Then(decide)) => Some(decide(&results)),
                other => other,
            };
            match step {
                Some(Step::Say(say)) => {
                    let stream = is_streamed(request);
                    let events = replies::events(wire, &say, *count, stream);
                    log.lock().unwrap().push(json!({"wire": format!("{wire:?}"), "stream": stream, "request": request.json(), "events": events}));
                    reply(wire, request, &events)
                }
                Some(Step::Raw(response)) => response,
                _ => refuse("the script has ended".into()),
            }
        });
        Self { server, wire, exchanges }
    }

    /// A model on a server of another kind.
    pub fn on(server: Server, wire: Wire) -> Self {
        Self { server, wire, exchanges: Arc::default() }
    }

    /// The variables that choose this model.
    pub fn settings(&self) -> [(&str, String); 4] {
        let ((provider, key), url) = (self.wire.provider(), format!("{}/v1", self.server.url));
        [
            ("TOOLCELL_PROVIDER", provider.into()),
            (key, KEY.into()),
            ("TOOLCELL_MODEL", "scripted".into()),
            ("TOOLCELL_BASE_URL", url),
        ]
    }

    pub fn command(&self, project: &Project, args: &[&str]) -> Command {
        let mut command = project.command(args);
        command.envs(self.settings());
        command
    }

    /// `toolcell run` with these flags.
    pub fn run(&self, project: &Project, flags: &[&str]) -> Ran {
        Running::start(self.command(project, &["run", "the task"]).args(flags)).finish()
    }

    pub fn requests(&self) -> Vec<Value> {
        self.server.received().iter().map(Received::json).collect()
    }

    /// The text of every result in the last request.
    pub fn results(&self) -> Vec<String> {
        strictness::check(self.wire, self.server.received().last().unwrap()).unwrap()
    }

    /// The same, with each error as its code alone.
    pub fn outcomes(&self) -> Vec<String> {
        let code = |text: &str| {
            Some(serde_json::from_str::<Value>(text).ok()?["error_code"].as_str()?.to_owned())
        };
        self.results().into_iter().map(|text| code(&text).unwrap_or(text)).collect()
    }
}

pub fn reply(wire: Wire, request: &Received, events: &[Value]) -> Response {
    let (kind, body) = if is_streamed(request) {
        ("text/event-stream", replies::stream(wire, events))
    } else {
        ("application/json", events[0].to_string())
    };
    ([("content-type", kind)], body).into_response()
}

pub fn refuse(why: String) -> Response {
    (StatusCode::BAD_REQUEST, json!({"error": {"message": why}}).to_string()).into_response()
}

pub fn is_streamed(request: &Received) -> bool {
    request.json()["stream"] == true
        || request.uri.to_string().ends_with(":streamGenerateContent?alt=sse")
}
