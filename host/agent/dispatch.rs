//! Gives each call of a turn exactly one result.

use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Call, CallResult, Ending, Turn};
use crate::session::Session;
use crate::session::repeats::{CallKey, Change, Ended, FailedCalls};
use crate::tool::{ErrorCode, Output, ToolError};
use crate::toolbox::{Arguments, CallOptions};

/// Runs the calls at once, or gives each the `refusal`. Results are in the calls' order.
pub(super) async fn run_calls(
    session: &Session,
    failed: &FailedCalls,
    turn: &Turn,
    refusal: Option<ToolError>,
    cancel: &CancellationToken,
) -> Vec<CallResult> {
    let mut running = Vec::new();
    for (position, call) in turn.calls.iter().enumerate() {
        let is_last = position + 1 == turn.calls.len();
        let mut prepared =
            session.prepare(&call.name, arguments(call, &turn.ending, is_last)).await;
        let key = CallKey::of(&prepared);
        let repeat = key.as_ref().and_then(|key| failed.refusal(key));
        if let Some(refusal) = refusal.clone().or(repeat) {
            prepared.request.refusal = Some(refusal);
        }
        let session = session.clone();
        let options = CallOptions::default().id(&call.id).cancel(cancel.clone());
        let task = tokio::spawn(async move {
            let report = session.run(prepared, options).await;
            (report.result, Change::of(&report.activity))
        });
        running.push((call, key, AbortOnDropHandle::new(task)));
    }

    let (mut results, mut outcomes) = (Vec::new(), Vec::new());
    for (call, key, task) in running {
        let (result, change) = task.await.unwrap_or_else(|_| {
            (
                Err(ToolError::permanent(
                    ErrorCode::HOST_ERROR,
                    "the host failed while it ran the call",
                )),
                Change::Own,
            )
        });
        if let Some(key) = key {
            outcomes.push((key, Ended { error: result.as_ref().err().cloned(), change }));
        }
        results.push(for_model(session, call, result));
    }
    failed.record(outcomes);
    results
}

/// A call's arguments, marked as cut off where the turn's ending says that they may be.
fn arguments(call: &Call, ending: &Ending, is_last: bool) -> Arguments {
    let may_be_cut = match ending {
        Ending::Complete => false,
        // Some servers close the brackets of what was cut, so parsing proves nothing.
        Ending::TokenLimit if is_last => true,
        _ => call.arguments.trim().is_empty(),
    };
    if may_be_cut { Arguments::cut_off(&call.arguments) } else { call.arguments.as_str().into() }
}

/// A result as the model gets it: one text, with a note for each blob, cut to the session's size.
pub(super) fn for_model(
    session: &Session,
    call: &Call,
    result: Result<Output, ToolError>,
) -> CallResult {
    let mut told = CallResult::new(call, &result);
    told.cut(&session.pager);
    told
}
