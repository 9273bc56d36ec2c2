//! What the timeline and the page both say. All of it is untrusted text.

use std::time::SystemTime;

use jiff::Timestamp;

use crate::cli::terminal::counted;
use crate::cli::usage;
use crate::log::{Entry, Record, RefusedSignIn};
use crate::tool::text::{clip, size};
use crate::{Activity, Approval, CallInfo, CallReport, Held, Place};

/// Every time in a log was a timestamp there, so this cannot fail for one.
pub(super) fn timestamp(time: SystemTime) -> Timestamp {
    time.try_into().unwrap_or_default()
}

pub(super) fn time_of_day(record: &Record) -> String {
    timestamp(record.time).strftime("%T%.3f").to_string()
}

/// A heading and a text, for an entry that is not a call's.
pub(super) fn message(record: &Record) -> Option<(String, &str)> {
    Some(match &record.entry {
        Entry::Start { version, command } => {
            let day = timestamp(record.time).strftime("%F");
            (format!("toolcell {version} {command}, run {}, on {day} (UTC)", record.run), "")
        }
        Entry::Session { model, system, tools, guarded } => {
            let tools = counted(tools.len() as u64, "tool");
            let guard = if *guarded { " and the guard on" } else { "" };
            (format!("{model}, with {tools}{guard}"), system.as_deref().unwrap_or_default())
        }
        Entry::User(text) => ("user".into(), text),
        Entry::Turn(turn) => {
            let calls = counted(turn.calls.len() as u64, "call");
            (format!("model: {calls}; {}", usage::of_request(turn.usage)), &turn.text)
        }
        Entry::Billed(billed) => {
            (format!("a request that gave no turn: {}", usage::of_request(*billed)), "")
        }
        Entry::Edit { description, summary } => {
            (description.clone(), summary.as_deref().unwrap_or_default())
        }
        Entry::Ended { stop, error } => {
            (format!("ended: {stop}"), error.as_deref().unwrap_or_default())
        }
        Entry::SignInRefused(refused) => (refused_sign_in(refused), ""),
        _ => return None,
    })
}

pub(super) fn refused_sign_in(refused: &RefusedSignIn) -> String {
    let mut text = format!("sign-in refused from {}", refused.address.as_deref().unwrap_or("?"));
    if let Some(client) = &refused.forwarded_for {
        text += &format!(", for {client:?}");
    }
    if refused.count > 1 {
        text += &format!(", after {} more like it", refused.count - 1);
    }
    format!("{text}: {}", refused.detail)
}

/// In UTC, to the second.
pub(super) fn date_and_time(time: SystemTime) -> String {
    timestamp(time).strftime("%FT%TZ").to_string()
}

/// Who called, and under what code and policy.
pub(super) fn provenance(call: &CallInfo) -> String {
    let mut text = caller(call);
    if let Some(plugin) = &call.plugin {
        let code = call.plugin_sha256.as_deref().unwrap_or("none");
        let policy = call.policy_sha256.as_deref().unwrap_or("none");
        text += &format!(", plugin {plugin} {code:.12}, policy {policy:.12}");
    }
    text
}

/// Who called, and with what approval.
pub(super) fn caller(call: &CallInfo) -> String {
    let mut text = format!("call {}", call.id);
    if let Some(parent) = &call.parent {
        text += &format!(", in {parent}");
    } else {
        if let Some(user) = &call.user {
            text += &format!(", user {user}");
        }
        match &call.caller {
            // A client chooses its own name, which must not pass for a user or an approval.
            Some(caller) if caller.contains([' ', ',', ')']) => text += &format!(", by {caller:?}"),
            Some(caller) => text += &format!(", by {caller}"),
            None => {}
        }
    }
    if let Some(approval) = call.approval {
        text += &format!(", approval: {}", answer(Some(approval), call.approver.as_deref()));
    }
    text
}

/// As the log's file has it.
pub(super) fn answer(approval: Option<Approval>, approver: Option<&str>) -> String {
    let from = approver.map(|name| format!(" from {name}")).unwrap_or_default();
    format!("{}{from}", serde_json::json!(approval).as_str().unwrap_or("no answer"))
}

pub(super) fn read(place: &Place) -> String {
    format!("read {place}, which is sensitive")
}

/// Each request or write at which a call waited, with the answer.
pub(super) fn held_lines(activity: &Activity) -> Vec<String> {
    let line = |held: &Held| {
        let kind = if held.is_leak { "a possible leak" } else { "a change" };
        let answer = answer(held.approval, held.approver.as_deref());
        format!("held as {kind} ({answer}): {}", held.what)
    };
    activity.held.iter().map(line).collect()
}

/// `ok`, or the error's code.
pub(super) fn outcome(report: &CallReport) -> &str {
    match &report.result {
        Ok(_) => "ok",
        // A plugin chooses its own codes.
        Err(error) if error.error_code.as_str() == "ok" => "error",
        Err(error) => error.error_code.as_str(),
    }
}

pub(super) fn result_text(report: &CallReport) -> String {
    match &report.result {
        Ok(output) => output.text(),
        Err(error) => error.to_json(),
    }
}

pub(super) fn milliseconds(report: &CallReport) -> String {
    format!("{:.1} ms", report.elapsed.as_secs_f64() * 1e3)
}

/// False for a refused call, and for a built-in tool's.
pub(super) fn guest_ran(report: &CallReport) -> bool {
    report.started && report.activity.fuel_limit > 0
}

pub(super) fn cost(report: &CallReport) -> String {
    if !guest_ran(report) {
        return "no guest ran".into();
    }
    let Activity { fuel, fuel_limit, peak_memory, .. } = report.activity;
    format!("{}, {fuel} of {fuel_limit} fuel, {}", milliseconds(report), size(peak_memory))
}

/// How long a call took, and how much it touched and was denied.
pub(super) fn tally(report: &CallReport) -> String {
    if !guest_ran(report) {
        return cost(report);
    }
    let Activity { calls, requests, files_written, denials, .. } = &report.activity;
    let mut text = milliseconds(report);
    for (count, noun) in [
        (*calls as usize, "call"),
        (requests.len(), "request"),
        (files_written.len(), "written file"),
        (denials.len(), "denial"),
    ] {
        if count > 0 {
            text += &format!(", {}", counted(count as u64, noun));
        }
    }
    text
}

/// What a call touched, was denied and printed, a line each.
pub(super) fn activity_lines(activity: &Activity) -> Vec<String> {
    let mut lines = Vec::new();
    for request in &activity.requests {
        let reply = request.status.map(|status| status.to_string()).or(request.error.clone());
        let reply = reply.as_deref().unwrap_or("no reply");
        lines.push(format!("{} {}: {reply}", request.method, request.url));
    }
    lines.extend(activity.files_written.iter().map(|path| format!("wrote {path}")));
    lines.extend(activity.denials.iter().map(|denial| format!("denied: {}", denial.what)));
    lines.extend(activity.printed.lines().map(|line| format!("printed: {line}")));
    lines
}

/// The tool, and at most `limit` bytes of its arguments.
pub(super) fn request(call: &CallInfo, limit: usize) -> String {
    format!("{} {}", call.tool, clip(&call.arguments_text(), limit))
}

pub(super) fn without_result(call: &CallInfo, limit: usize) -> String {
    let (request, provenance) = (request(call, limit), provenance(call));
    format!("{request} started and has no result; it may have taken effect ({provenance})")
}
