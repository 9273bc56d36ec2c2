//! Models behind HTTP, in four wire formats.

mod anthropic;
mod bill;
mod chat;
mod fault;
mod features;
#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;
mod gemini;
mod headers;
mod listing;
mod provider;
mod refusals;
mod reply;
mod responses;
mod settings;
#[cfg(test)]
mod tests;
mod wire;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use serde_json::{Map, Value};
use url::Url;

use self::bill::Bill;
use self::fault::{Fault, Kind};
use self::features::Features;
use self::headers::Headers;
pub use self::provider::Provider;
pub use self::settings::RemoteModelBuilder;
use self::wire::Options;
use super::{
    Ending, Message, Model, ModelError, Progress, ProgressFn, Request, ToolChoice, Turn, Usage,
};
use crate::diagnostic::Diagnostic;
use crate::json::verbatim;
use crate::policy::is_long_enough_to_mask;
use crate::util::lock;

const TOOL_PARAMS: [&str; 3] = ["parallel_tool_calls", "tool_choice", "toolConfig"];
const MAX_RETRY_WAIT: Duration = Duration::from_mins(1);

/// A model at OpenAI, Anthropic, Gemini, or any server that copies one of them.
pub struct RemoteModel {
    provider: Provider,
    base: Url,
    headers: Headers,
    model: String,
    http: reqwest::Client,
    stream: bool,
    params: Map<String, Value>,
    max_retries: usize,
    timeout: Duration,
    idle_timeout: Duration,
    /// Those that the server has not refused.
    features: Mutex<Features>,
    has_answered: AtomicBool,
}

/// Such as `qwen3, on ollama`.
impl std::fmt::Display for RemoteModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, on {}", self.model, self.provider)
    }
}

#[async_trait::async_trait]
impl Model for RemoteModel {
    async fn respond(
        &self,
        request: Request<'_>,
        progress: &ProgressFn<'_>,
    ) -> Result<Turn, ModelError> {
        let backoff =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_jitter();
        let mut backoff =
            backoff.with_max_delay(MAX_RETRY_WAIT).with_max_times(self.max_retries).build();
        let mut features = *lock(&self.features);
        // What the request does not use cannot be why it is refused.
        features.images &= has_images(request.messages);
        features.tool_choice = *request.tool_choice != ToolChoice::Auto;
        let had_images = features.images;
        loop {
            let attempt =
                tokio::time::timeout(self.timeout, self.attempt(request, features, progress)).await;
            let fault =
                match attempt.unwrap_or_else(|_| Err(Fault::too_slow("finish", self.timeout))) {
                    Ok(turn) => {
                        self.has_answered.store(true, Relaxed);
                        // Only success shows that what was given up was the cause.
                        let mut kept = lock(&self.features);
                        let images = if had_images { features.images } else { kept.images };
                        *kept = Features { images, ..features };
                        return Ok(turn);
                    }
                    Err(fault) => fault,
                };
            let cause = self.explain(&fault);
            if let Some(change) = features.give_up_one(&fault) {
                tracing::warn!("{change}, since {cause}");
                continue;
            }
            if fault.is_too_long() {
                return Err(ModelError::TooLong(Diagnostic::new(cause).to_text()));
            }
            if fault.is_about_signed_reasoning() {
                return Err(ModelError::StaleReasoning(Diagnostic::new(cause).to_text()));
            }
            // A server that has never been reached is more likely misnamed than restarting.
            let is_transient = fault.kind == Kind::Transient
                || (fault.kind == Kind::Unreachable && self.has_answered.load(Relaxed));
            let Some(wait) = backoff.next().filter(|_| is_transient) else {
                return Err(self.give_up(&fault));
            };
            let wait = fault.retry_after.unwrap_or(wait).min(MAX_RETRY_WAIT);
            progress(Progress::Retrying { cause: &cause, wait });
            tokio::time::sleep(wait).await;
        }
    }
}

impl RemoteModel {
    /// Starts from the defaults that [`RemoteModelBuilder`]'s methods state.
    pub fn builder() -> RemoteModelBuilder {
        RemoteModelBuilder::default()
    }

    /// The model that `TOOLCELL_PROVIDER`, `TOOLCELL_MODEL`, `TOOLCELL_BASE_URL` and a key name.
    pub async fn from_env() -> Result<Self, ModelError> {
        Self::builder().build().await
    }

    /// Who serves the model.
    pub fn provider(&self) -> Provider {
        self.provider
    }

    /// The model's name.
    pub fn name(&self) -> &str {
        &self.model
    }

    /// The key, and the secrets in the headers. Give each to `Log::hide` to keep it out of a log.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.headers.secrets.iter().map(String::as_str)
    }

    async fn attempt(
        &self,
        mut request: Request<'_>,
        features: Features,
        progress: &ProgressFn<'_>,
    ) -> Result<Turn, Fault> {
        let wire = self.provider.wire();
        let options =
            Options { provider: self.provider, model: &self.model, stream: self.stream, features };
        if !features.tool_choice {
            request.tool_choice = &ToolChoice::Auto;
        }
        let mut body = wire.body(request, options);
        if features.caching {
            body["cache_control"] = serde_json::json!({"type": "ephemeral"});
        }
        merge(&mut body, &self.params);
        // A request for a summary has no tools, and would be refused with these.
        if request.tools.is_empty()
            && body.get("tools").is_none()
            && let Some(fields) = body.as_object_mut()
        {
            fields.retain(|key, _| !TOOL_PARAMS.contains(&key.as_str()));
        }
        let body = verbatim::to_string(&body);
        let sent_bytes = body.len();
        let mut url = self.url(&wire.path(options));
        if self.provider == Provider::Gemini && self.stream {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        let post =
            self.http.post(url).header(http::header::CONTENT_TYPE, "application/json").body(body);
        // A whole reply is silent until it is done.
        let idle = if self.stream { self.idle_timeout } else { self.timeout };
        let body = reply::open(post, idle).await?;
        let bill = Bill::open(sent_bytes, progress);
        let on_text = |text: &str| {
            bill.add_text(text);
            progress(Progress::Text(text));
        };
        let on_usage = |usage| bill.report(usage);
        let mut turn = match reply::assemble(body, wire.assembler(), &on_text, &on_usage).await {
            Err(fault) if fault.is_the_servers_word => {
                bill.refuse();
                return Err(fault);
            }
            assembled => assembled?,
        };
        if turn.ending == Ending::TokenLimit && self.seems_to_fill_window(turn.usage) {
            turn.ending = wire::window_is_full(turn.usage)?;
        }
        // With a reason, it is the model that said nothing, and asking the same again would not help.
        if turn.is_empty() && turn.ending == Ending::without_reason() {
            return Err(Fault::transient("sent an empty reply"));
        }
        turn.origin = self.provider.to_string();
        // Its calls are sent back from their own text, which has every digit.
        verbatim::round(&mut turn.raw);
        turn.usage = bill.settle(&turn);
        Ok(turn)
    }

    /// llama.cpp and vLLM report a full window as they do a limit on the reply. Limits are round
    /// numbers, so which count is round tells which was met.
    fn seems_to_fill_window(&self, usage: Usage) -> bool {
        let is_round = |tokens: u64| tokens.is_multiple_of(256) || tokens.is_multiple_of(1000);
        let met_own_limit = self.params.values().any(|value| *value == usage.output_tokens);
        self.provider == Provider::OpenAiChat
            && is_round(usage.total())
            && !(met_own_limit || is_round(usage.output_tokens))
    }

    fn url(&self, segments: &[String]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(segments);
        url
    }

    fn explain(&self, fault: &Fault) -> String {
        let address = format!(
            "{}{}",
            self.base.origin().ascii_serialization(),
            self.base.path().trim_end_matches('/')
        );
        let text = self.without_secrets(&format!("the model server at {address} {}", fault.what));
        crate::tool::text::clip(&text, 2000).into_owned()
    }

    /// Placeholders such as `x` are no secret, and masking them would garble the text.
    fn without_secrets(&self, text: &str) -> String {
        let mut secrets: Vec<_> =
            self.secrets().filter(|secret| is_long_enough_to_mask(secret)).collect();
        // One may be a part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.into_iter().fold(text.into(), |text: String, secret| text.replace(secret, "***"))
    }

    fn give_up(&self, fault: &Fault) -> ModelError {
        let hint = match (fault.kind, fault.status) {
            (Kind::Unreachable, _) => Some("start the server, or correct `--base-url`".into()),
            (_, Some(401 | 403)) if self.headers.has_own_key => {
                Some("check the key in `--header`".into())
            }
            (_, Some(401 | 403)) => Some(format!("check the key in `{}`", self.key_variable())),
            (_, Some(300..=399 | 404 | 405)) => Some(
                "check `--model` and `--base-url`, which most servers want to end in /v1".into(),
            ),
            _ => None,
        };
        ModelError::failed(Diagnostic { message: self.explain(fault), hint })
    }

    fn key_variable(&self) -> &'static str {
        self.provider.key_variable(self.base.as_str() != self.provider.address())
    }
}

fn has_images(messages: &[Message]) -> bool {
    messages.iter().any(|message| match message {
        Message::Results(results) => results.iter().any(|result| !result.images.is_empty()),
        _ => false,
    })
}

/// Objects are merged, and null takes a field out.
fn merge(body: &mut Value, params: &Map<String, Value>) {
    let Some(fields) = body.as_object_mut() else { return };
    for (key, value) in params {
        match (fields.get_mut(key), value) {
            (_, Value::Null) => {
                fields.shift_remove(key);
            }
            (Some(field @ Value::Object(_)), Value::Object(inner)) => merge(field, inner),
            _ => {
                fields.insert(key.clone(), value.clone());
            }
        }
    }
}
