//! One instance from start to drop, and the verdict on how it ended.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use wasmtime::component::ResourceTableError;
use wasmtime::{Store, Trap};
use wasmtime_wasi_http::FieldMapError;

use super::context::{Context, Grants, MAX_HANDLES, MAX_RANDOM_BYTES};
use super::exports::OwnInterface;
use super::ledger::{Activity, Ledger};
use super::net::MAX_FIELDS_BYTES;
use super::redact::Redactor;
use super::stdio::Capture;
use super::{Component, Runtime};
use crate::policy::Limits;
use crate::tool::manifest::{DeclaredTool, Manifest};
use crate::tool::schema::{Mismatch, Schema};
use crate::tool::text::{clip, size};
use crate::tool::{Content, ErrorCode, Output, ToolError};

pub(crate) struct Invocation<'a> {
    pub tool: &'a DeclaredTool,
    pub arguments: &'a Value,
    pub call_id: &'a str,
    pub grants: Grants,
    pub stop: Stop<'a>,
}

/// What ends a wait early.
#[derive(Clone, Copy)]
pub(crate) struct Stop<'a> {
    pub deadline: Option<Instant>,
    pub cancel: Option<&'a CancellationToken>,
}

impl Stop<'_> {
    /// The result of `work`, or the code of what stopped it: `timeout` or `cancelled`.
    pub async fn race<T>(self, work: impl Future<Output = T>) -> Result<T, ErrorCode> {
        let cancelled = OptionFuture::from(self.cancel.map(CancellationToken::cancelled));
        let expired =
            async { OptionFuture::from(self.deadline.map(tokio::time::sleep_until)).await };
        if self.cancel.is_some_and(CancellationToken::is_cancelled) {
            return Err(ErrorCode::CANCELLED);
        }
        // Work that is done at once, as most is, never registers a timer.
        tokio::select! {
            biased;
            done = work => Ok(done),
            Some(()) = cancelled => Err(ErrorCode::CANCELLED),
            Some(()) = expired => Err(ErrorCode::TIMEOUT),
        }
    }
}

enum Failure {
    Stopped(ErrorCode),
    Trapped(wasmtime::Error),
    HostPanic,
    TooLarge,
    /// The guest ran to its end, and returned an error or a bad output.
    Returned(ToolError),
}

impl Component {
    /// Runs one call in a new instance. The result and the activity are redacted.
    pub async fn call(&self, call: Invocation<'_>) -> (Result<Output, ToolError>, Activity) {
        let (limits, tape) = (call.grants.policy.limits, call.grants.tape.clone());
        let prepared = match self.code().await {
            Ok(code) => Context::store(self.runtime(), call.grants).map(|store| (code, store)),
            Err(cause) => Err(cause),
        };
        let (code, mut store) = match prepared {
            Ok(prepared) => prepared,
            Err(cause) => {
                let error = ToolError::permanent(
                    ErrorCode::HOST_ERROR,
                    "the host could not start the tool",
                );
                return (Err(error), Activity { detail: Some(cause), ..Activity::default() });
            }
        };
        let time_left =
            call.stop.deadline.map_or(limits.timeout, |deadline| deadline - Instant::now());
        let time_left = time_left.as_millis() as u64;
        let context = format!(
            r#"{{"call_id":{},"timeout_ms":{}}}"#,
            Value::from(call.call_id),
            tape.as_ref().map_or(time_left, |tape| tape.timeout_ms(time_left))
        );

        let ran =
            supervise(code.call(&mut store, &call.tool.name, call.arguments, &context), call.stop)
                .await;
        let spent = Spent::of(store, &limits);
        let redactor = spent.ledger.redactor.clone();
        let checked = ran.and_then(|returned| {
            let output = returned.map_err(Failure::Returned)?;
            check_output(output, call.tool.output.as_ref(), limits.output, &redactor)
        });
        let (result, mut activity) = spent.conclude(checked);
        activity.recording = tape.and_then(|tape| tape.finish(&redactor));
        (result, activity)
    }
}

/// Runs `describe` under the default limits and without any grant.
pub(super) async fn describe(runtime: &Runtime, code: &OwnInterface) -> Result<Manifest, String> {
    let _slot = runtime.0.describing.acquire().await;
    let limits = Limits::default();
    let mut store = Context::store(runtime, Grants::default())?;
    let stop = Stop { deadline: Some(Instant::now() + limits.timeout), cancel: None };
    let ran = supervise(code.describe(&mut store), stop).await;
    let (described, activity) = Spent::of(store, &limits).conclude(ran);
    described.map_err(|error| {
        let printed = clip(activity.printed.trim(), 1000);
        let printed =
            if printed.is_empty() { String::new() } else { format!("; it printed {printed:?}") };
        format!("it failed to describe itself ({error}){printed}")
    })?
}

async fn supervise<T>(
    guest: impl Future<Output = wasmtime::Result<T>>,
    stop: Stop<'_>,
) -> Result<T, Failure> {
    // The store is only dropped after a panic, so no broken state is seen.
    let ended =
        stop.race(AssertUnwindSafe(guest).catch_unwind()).await.map_err(Failure::Stopped)?;
    ended.map_err(|_| Failure::HostPanic)?.map_err(Failure::Trapped)
}

fn check_output(
    output: Output,
    schema: Option<&Schema>,
    limit: u64,
    redactor: &Redactor,
) -> Result<Output, Failure> {
    if output.content.iter().map(Content::size).sum::<usize>() as u64 > limit {
        return Err(Failure::TooLarge);
    }
    let invalid = |fault: &str| {
        let message = format!("the tool's output {fault}");
        Failure::Returned(ToolError {
            error_code: ErrorCode::INVALID_OUTPUT,
            message,
            retryable: false,
        })
    };
    let mut json = output.content.iter().filter_map(|piece| match piece {
        Content::Json(text) => Some(text),
        _ => None,
    });
    if schema.is_some() && json.clone().count() != 1 {
        return Err(invalid("must have exactly one JSON value, since it has an output schema"));
    }
    json.try_for_each(|text| {
        let value = serde_json::from_str(text)
            .map_err(|error| invalid(&format!("is not valid JSON: {error}")))?;
        match schema.map(|schema| schema.validate(&value)) {
            Some(Err(Mismatch::Faults(faults))) => {
                Err(invalid(&format!("fails its schema: {faults}")))
            }
            Some(Err(Mismatch::TooCostly)) => {
                Err(invalid("is too costly to check against its schema"))
            }
            _ => Ok(()),
        }
    })?;
    Ok(output.content.into_iter().map(|piece| redact(piece, redactor)).collect::<Vec<_>>().into())
}

fn redact(piece: Content, redactor: &Redactor) -> Content {
    use std::borrow::Cow::{Borrowed, Owned};
    match piece {
        Content::Text(text) => match redactor.text(&text) {
            Borrowed(_) => Content::Text(text),
            Owned(masked) => Content::Text(masked),
        },
        Content::Json(text) => match redactor.text(&text) {
            Borrowed(_) => Content::Json(text),
            Owned(masked) if serde_json::from_str::<Value>(&masked).is_ok() => {
                Content::Json(masked)
            }
            // The secret was a number, or ran across the JSON's syntax.
            Owned(masked) => Content::Text(masked),
        },
        Content::Blob { media_type, bytes } => Content::Blob {
            media_type: clip(&redactor.text(&media_type), 255).into_owned(),
            bytes: redactor.bytes(&bytes).into_owned(),
        },
    }
}

/// What is left of a store once it is dropped.
struct Spent<'a> {
    limits: &'a Limits,
    ledger: Arc<Ledger>,
    fuel: u64,
    memory: u64,
    memory_refused: bool,
}

impl<'a> Spent<'a> {
    fn of(store: Store<Context>, limits: &'a Limits) -> Self {
        let context = store.data();
        Self {
            limits,
            ledger: context.ledger.clone(),
            fuel: limits.fuel.saturating_sub(store.get_fuel().unwrap_or(0)),
            memory: context.memory.used,
            memory_refused: context.memory.refused,
        }
    }

    fn conclude<T>(self, result: Result<T, Failure>) -> (Result<T, ToolError>, Activity) {
        let printed = Capture(self.ledger.clone()).into_text();
        let (mut activity, refusal) = {
            let mut entries = self.ledger.entries();
            entries.closed = true;
            (std::mem::take(&mut entries.activity), entries.refusal.take())
        };
        (activity.fuel, activity.fuel_limit) = (self.fuel, self.limits.fuel);
        (activity.peak_memory, activity.printed) = (self.memory, printed);
        let redactor = &self.ledger.redactor;
        let result = result.map_err(|failure| {
            if let Failure::Trapped(error) = &failure {
                activity.detail =
                    Some(clip(&redactor.text(&format!("{error:#}")), 4096).into_owned());
            }
            let error = self.verdict(failure, refusal, &activity);
            ToolError::new(error.error_code, redactor.text(&error.message), error.retryable)
        });
        (result, activity)
    }

    /// The first that fits: a limit that ended the guest, a quota that refused it, a denial, a
    /// crash, the plugin's own error.
    fn verdict(&self, failure: Failure, refusal: Option<String>, activity: &Activity) -> ToolError {
        if let Some(error) = self.ending_limit(&failure, activity.changed_something) {
            return error;
        }
        if self.memory_refused {
            let message =
                format!("the tool needed more than its {} of memory", size(self.limits.memory));
            return ToolError::permanent(ErrorCode::MEMORY_EXCEEDED, message);
        }
        if let Some(message) = refusal {
            return ToolError::permanent(ErrorCode::LIMIT_EXCEEDED, message);
        }
        if let Some(denial) = activity.denials.first() {
            let message = format!("the tool is not allowed to {}", denial.what);
            return ToolError::permanent(ErrorCode::PERMISSION_DENIED, message);
        }
        match failure {
            Failure::Returned(mut error) => {
                if self.ledger.redactor.text(error.error_code.as_str()).contains('*') {
                    error.error_code = ErrorCode::TOOL_ERROR;
                }
                // These two codes promise the same, whoever gives them.
                if [ErrorCode::TIMEOUT, ErrorCode::CANCELLED].contains(&error.error_code) {
                    error.retryable &= !activity.changed_something;
                }
                error
            }
            Failure::Trapped(error) => {
                let cause = error.root_cause().to_string();
                ToolError::permanent(
                    ErrorCode::TOOL_CRASHED,
                    format!("the tool crashed: {}", clip(&cause, 300)),
                )
            }
            _ => {
                ToolError::permanent(ErrorCode::HOST_ERROR, "the host failed while it ran the tool")
            }
        }
    }

    fn ending_limit(&self, failure: &Failure, changed_something: bool) -> Option<ToolError> {
        let too_large = || {
            format!(
                "the tool produced more than its `output` limit of {}",
                size(self.limits.output)
            )
        };
        let error = match failure {
            Failure::Stopped(code) => {
                let what =
                    if *code == ErrorCode::TIMEOUT { "ran out of time" } else { "was cancelled" };
                let effect = if changed_something {
                    " after it wrote or sent something, which may have taken effect"
                } else {
                    ""
                };
                return Some(ToolError::new(
                    code.clone(),
                    format!("the call {what}{effect}"),
                    !changed_something,
                ));
            }
            Failure::TooLarge => {
                return Some(ToolError::permanent(ErrorCode::LIMIT_EXCEEDED, too_large()));
            }
            Failure::Trapped(error) => error,
            Failure::HostPanic | Failure::Returned(_) => return None,
        };
        if error.downcast_ref() == Some(&Trap::OutOfFuel) {
            let message =
                format!("the tool used all of its {} fuel; ask it for less work", self.limits.fuel);
            return Some(ToolError::permanent(ErrorCode::FUEL_EXHAUSTED, message));
        }
        // Wasmtime exposes no type for most of these. The hostile guests' tests pin their texts.
        let cause = error.root_cause().to_string();
        let message = if cause.starts_with("too much data is being copied") {
            too_large()
        } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full))
            || cause.ends_with("handle limit exceeded")
        {
            format!("the tool reached the limit of {MAX_HANDLES} handles")
        } else if matches!(
            error.downcast_ref(),
            Some(FieldMapError::TotalSizeTooBig | FieldMapError::TooManyFields)
        ) {
            format!(
                "the tool went over the limit of {} of HTTP headers",
                size(MAX_FIELDS_BYTES as u64)
            )
        } else if cause.starts_with("requested len") {
            format!(
                "the tool asked for more than the limit of {} of random bytes at once",
                size(MAX_RANDOM_BYTES)
            )
        } else if cause.starts_with("resource limit exceeded") {
            format!("the tool is too large: {cause}")
        } else {
            return None;
        };
        Some(ToolError::permanent(ErrorCode::LIMIT_EXCEEDED, message))
    }
}
