//! What the timeline and the page both say. All of it is untrusted text.

use std::collections::VecDeque;

use super::entry::{Entry, Finished, Line};
use crate::CallInfo;
use crate::cli::terminal::counted;
use crate::tool::text::size;

/// More than can run at once.
const MAX_OPEN_CALLS: usize = 4096;

/// A heading and a text, for an entry that is not a call's.
pub(super) fn message<'a>(line: &'a Line<'_>) -> Option<(String, &'a str)> {
    Some(match &line.entry {
        Entry::Start { version, command, .. } => (
            format!(
                "toolcell {version} {command}, run {}, on {} (UTC)",
                line.run,
                line.time.strftime("%F")
            ),
            "",
        ),
        Entry::Session { model, system, tools } => (
            format!("{model}, with {}", counted(tools.len() as u64, "tool")),
            system.as_deref().unwrap_or_default(),
        ),
        Entry::User { text } => ("user".into(), text),
        Entry::Turn { turn } => {
            let (usage, calls) = (turn.usage, counted(turn.calls.len() as u64, "call"));
            (
                format!(
                    "model: {calls}; {} tokens in, {} out",
                    usage.input_tokens, usage.output_tokens
                ),
                &turn.text,
            )
        }
        Entry::Ended { stop, error } => {
            (format!("ended: {stop}"), error.as_deref().unwrap_or_default())
        }
        _ => return None,
    })
}

/// Who called, and under what.
pub(super) fn provenance(call: &CallInfo) -> String {
    let short = |digest: &Option<String>| {
        digest.as_ref().map_or("none".into(), |digest| format!("{digest:.12}"))
    };
    let mut parts = vec![format!("call {}", call.id)];
    parts.extend(call.caller.iter().map(|caller| format!("by {caller}")));
    parts.extend(call.plugin.iter().map(|plugin| {
        format!(
            "plugin {plugin} {}, policy {}",
            short(&call.plugin_sha256),
            short(&call.policy_sha256)
        )
    }));
    parts.extend(call.approval.map(|approval| {
        format!("approval: {}", serde_json::json!(approval).as_str().unwrap_or_default())
    }));
    parts.join(", ")
}

impl Finished<'_> {
    pub(super) fn outcome(&self) -> &str {
        self.error.as_ref().map_or("ok", |error| error.error_code.as_str())
    }

    pub(super) fn result_text(&self) -> String {
        self.result().map_or_else(|error| error.to_json(), |output| output.text())
    }

    pub(super) fn cost(&self) -> String {
        let (activity, milliseconds) = (&self.activity, self.elapsed_us as f64 / 1e3);
        match self.started {
            true => format!(
                "{milliseconds:.1} ms, {} of {} fuel, {}",
                activity.fuel,
                activity.fuel_limit,
                size(activity.peak_memory)
            ),
            false => "no guest ran".into(),
        }
    }

    /// What it touched, was denied and printed.
    pub(super) fn deeds(&self) -> Vec<String> {
        let activity = &self.activity;
        let requests = activity.requests.iter().map(|request| {
            let reply = request.status.map(|status| status.to_string()).or(request.error.clone());
            format!(
                "{} {}: {}",
                request.method,
                request.url,
                reply.as_deref().unwrap_or("no reply")
            )
        });
        let files = activity.files_written.iter().map(|path| format!("wrote {path}"));
        let denials = activity.denials.iter().map(|denial| format!("denied: {}", denial.what));
        let printed = activity.printed.lines().map(|line| format!("printed: {line}"));
        requests.chain(files).chain(denials).chain(printed).collect()
    }
}

/// Calls that have started and have no result so far.
#[derive(Default)]
pub(super) struct Open(VecDeque<(String, CallInfo)>);

impl Open {
    /// Returns the calls that are now known to have no result.
    pub fn follow(&mut self, line: &Line<'_>) -> Vec<CallInfo> {
        match &line.entry {
            Entry::CallStarted { call } => {
                let mut call = call.as_ref().clone();
                let arguments = call.arguments.to_string();
                if arguments.len() > 2000 {
                    call.arguments = crate::tool::text::clip(&arguments, 2000).into();
                }
                self.0.push_back((line.run.to_string(), call));
            }
            Entry::CallFinished(finished) => {
                let position = self
                    .0
                    .iter()
                    .position(|(run, call)| *run == line.run && call.id == finished.call.id);
                position.and_then(|position| self.0.remove(position));
            }
            // A conversation moves on only when its calls have ended, or its process has.
            Entry::Session { .. } => {
                let (lost, others) =
                    std::mem::take(&mut self.0).into_iter().partition(|(run, _)| *run == line.run);
                self.0 = others;
                return Self(lost).rest();
            }
            _ => {}
        }
        self.0.drain(..self.0.len().saturating_sub(MAX_OPEN_CALLS)).map(|(_, call)| call).collect()
    }

    pub fn rest(self) -> Vec<CallInfo> {
        self.0.into_iter().map(|(_, call)| call).collect()
    }
}

pub(super) fn without_result(call: &CallInfo) -> String {
    format!(
        "{} {} started and has no result; it may have taken effect ({})",
        call.tool,
        call.arguments,
        provenance(call)
    )
}
