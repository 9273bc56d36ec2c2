//! `near:agent/host`, which an IronClaw tool imports.

use std::time::Duration;

use wasmtime::component::{Linker, Lower};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Host as _;

use super::wit::{ErrorKind, HttpFailure, HttpResponse, LogLevel};
use crate::egress::FetchError;
use crate::policy::http::HttpRule;
use crate::sandbox::context::Context;
use crate::sandbox::fetch::Request;
use crate::sandbox::logging::LEVELS;

/// The method, the URL, the headers as JSON, the body and a timeout in milliseconds.
type HttpRequest = (String, String, String, Option<Vec<u8>>, Option<u32>);

pub(in crate::sandbox) fn link(linker: &mut Linker<Context>) -> wasmtime::Result<()> {
    link_version(linker, "0.3.0", |error| error.to_string())?;
    link_version(linker, "0.4.1", http_failure)
}

/// The versions differ only in how they tell of a failed request.
fn link_version<E: Lower + 'static>(
    linker: &mut Linker<Context>,
    version: &str,
    failure: fn(FetchError) -> E,
) -> wasmtime::Result<()> {
    let mut host = linker.instance(&format!("near:agent/host@{version}"))?;
    host.func_wrap("log", |store, (level, message): (LogLevel, String)| {
        store.data().log(LEVELS[level as usize], message.as_bytes());
        Ok(())
    })?;
    // WASI's clock is the one that is recorded and replayed.
    host.func_wrap("now-millis", |mut store, (): ()| {
        let now = store.data_mut().clocks().now()?;
        Ok((Duration::new(now.seconds, now.nanoseconds).as_millis() as u64,))
    })?;
    host.func_wrap("workspace-read", |store, (_path,): (String,)| {
        store.data().ledger.deny("read IronClaw's workspace, which this host does not have", None);
        Ok((None::<String>,))
    })?;
    host.func_wrap("tool-invoke", |store, (_alias, _arguments): (String, String)| {
        store.data().ledger.deny("call another tool", None);
        Ok((Err::<String, _>("a tool cannot call another on this host".to_owned()),))
    })?;
    // No call starts while a variable of its rules is unset.
    host.func_wrap("secret-exists", |store, (name,): (String,)| {
        let wanted = super::variable_for(&name);
        let templates = store.data().policy.http.iter().flat_map(HttpRule::templates);
        let mut variables = templates.flat_map(|template| template.variables());
        Ok((variables.any(|variable| variable == wanted),))
    })?;
    host.func_wrap_async("http-request", move |mut store, request: HttpRequest| {
        Box::new(async move { Ok((fetch(store.data_mut(), request).await.map_err(failure),)) })
    })
}

async fn fetch(context: &mut Context, request: HttpRequest) -> Result<HttpResponse, FetchError> {
    let (method, url, headers_json, body, timeout_ms) = request;
    FetchError::check_head(method.len() + url.len() + headers_json.len())?;
    let headers = match headers_json.trim() {
        "" => Default::default(),
        json => serde_json::from_str(json).map_err(FetchError::invalid)?,
    };
    let timeout = timeout_ms.map(|ms| Duration::from_millis(ms.into()));
    let request = Request { method, url, headers, body: body.unwrap_or_default().into(), timeout };
    let reply = context.fetch(request).await?;
    // The guest's own memory takes the body from here on.
    context.memory.release(reply.body.len());
    Ok(HttpResponse { status: reply.status, headers_json: reply.headers_json, body: reply.body })
}

fn http_failure(error: FetchError) -> HttpFailure {
    let (kind, request_sent) = match error {
        FetchError::Invalid(_) => (ErrorKind::Input, false),
        FetchError::Denied => (ErrorKind::NetworkDenied, false),
        FetchError::TooLarge => (ErrorKind::OutputTooLarge, true),
        FetchError::Unreachable(_) => (ErrorKind::OperationFailed, false),
        FetchError::OutcomeUnknown(_) => (ErrorKind::OperationFailed, true),
    };
    let (code, message) = (Some(error.code().into()), Some(error.to_string()));
    HttpFailure { kind, code, message, request_sent }
}
