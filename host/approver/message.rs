//! The JSON that an approver gets, and the JSON that it answers with.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::NoAnswer;
use crate::printable::one_line;
use crate::shown;
use crate::{Action, Answer, Approval, ApprovalRequest, Place};

/// This is a public format, so it names its fields itself. All are always there.
#[derive(Serialize)]
struct Question<'a> {
    kind: &'static str,
    user: Option<&'a str>,
    caller: Option<&'a str>,
    plugin: &'a str,
    tool: &'a str,
    arguments: &'a RawValue,
    grants: &'a [String],
    plugin_sha256: &'a str,
    policy_sha256: Option<&'a str>,
    chain: &'a [String],
    action: Option<&'a Action>,
    reads: &'a [Place],
    /// All of the above for a person, with nothing that a terminal would act on.
    message: String,
}

#[derive(Deserialize)]
struct Reply {
    approve: Option<bool>,
    approve_leak: Option<bool>,
    by: Option<String>,
    reason: Option<String>,
}

/// It is one line, with its line end.
pub(crate) fn question(request: &ApprovalRequest) -> serde_json::Result<String> {
    let kind = match &request.action {
        None => "call",
        Some(_) if request.is_leak() => "leak",
        Some(_) => "change",
    };
    let (mut message, _is_whole) = shown::question(request, true);
    if let Some(user) = &request.user {
        message.insert_str(0, &format!("For the user {}:\n", one_line(user)));
    }
    let question = Question {
        kind,
        user: request.user.as_deref(),
        caller: request.caller.as_deref(),
        plugin: &request.plugin,
        tool: &request.tool,
        arguments: serde_json::from_str(request.arguments_text())?,
        grants: &request.grants,
        plugin_sha256: &request.plugin_sha256,
        policy_sha256: request.policy_sha256.as_deref(),
        chain: &request.chain,
        action: request.action.as_ref(),
        reads: &request.reads,
        message,
    };
    // In JSON a line end can only be white space.
    Ok(serde_json::to_string(&question)?.replace(['\n', '\r'], " ") + "\n")
}

/// A leak has a key of its own, so that an approver which says yes to everything lets none through.
pub(crate) fn answer(reply: &[u8], is_leak: bool) -> Result<Answer, NoAnswer> {
    // serde reads a struct from a list too.
    serde_json::from_slice::<Map<String, Value>>(reply)?;
    let Reply { approve, approve_leak, by, reason } = serde_json::from_slice(reply)?;
    let is_yes = match (is_leak, approve) {
        (_, Some(false)) => false,
        (true, _) => approve_leak.ok_or(NoAnswer::Lacks("approve_leak"))?,
        (false, _) => approve.ok_or(NoAnswer::Lacks("approve"))?,
    };
    let answer = if is_yes { Approval::Yes.into() } else { Answer::no(reason.unwrap_or_default()) };
    Ok(answer.by(by.unwrap_or_default()))
}
