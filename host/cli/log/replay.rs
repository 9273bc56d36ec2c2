//! `toolcell replay`.

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::entry::{Entry, Finished};
use super::facts::Open;
use super::reader::Reader;
use super::runs;
use crate::activity::Tape;
use crate::cli::Status;
use crate::cli::setup::Setup;
use crate::cli::terminal::{self, one_line};
use crate::tool::text::clip;
use crate::{
    Approval, ApprovalRequest, Approver, CallInfo, CallOptions, Content, ErrorCode, Output,
    ToolError, Toolbox,
};

const MAX_DIFF_LINES: usize = 60;
#[derive(Args)]
pub(in crate::cli) struct ReplayArgs {
    /// A run's id, `last`, or a file
    run: String,
    /// Exit with 0 even if some calls are skipped
    #[arg(long)]
    allow_skips: bool,
}

enum Verdict {
    Same,
    Different(Vec<String>),
    Skipped(&'static str),
}

/// A replayed call can change nothing, so only a refusal needs repeating.
struct AsRecorded(Option<Approval>);

#[async_trait::async_trait]
impl Approver for AsRecorded {
    async fn approve(&self, _: &ApprovalRequest) -> Approval {
        self.0.filter(|approval| !approval.is_granted()).unwrap_or(Approval::Yes)
    }
}

pub(in crate::cli) async fn replay(setup: &Setup, args: ReplayArgs) -> Result<Status> {
    let reader = Reader::open(&runs::find(&args.run)?)?;
    let builder = setup.builder(setup.runtime()?, &[])?;
    let toolbox = setup.load(builder).await?;

    let (mut open, mut counts) = (Open::default(), [0; 3]);
    let mut report = |call: &CallInfo, verdict| counts[show(call, verdict)] += 1;
    let no_result = || Verdict::Skipped("it has no result in the log");
    for line in reader {
        let line = line?;
        open.follow(&line).iter().for_each(|call| report(call, no_result()));
        if let Entry::CallFinished(finished) = &line.entry
            && !is_the_loops_own(finished)
        {
            report(&finished.call, run_again(&toolbox, finished).await);
        }
    }
    open.rest().iter().for_each(|call| report(call, no_result()));
    let [same, different, skipped] = counts;
    terminal::out_line(&format!("{same} same, {different} different, {skipped} skipped"));
    Ok(if different > 0 || (skipped > 0 && !args.allow_skips) {
        Status::Failed
    } else {
        Status::Done
    })
}

/// Returns the verdict's place among the counts.
fn show(call: &CallInfo, verdict: Verdict) -> usize {
    let (place, word, notes) = match verdict {
        Verdict::Same => (0, "same", Vec::new()),
        Verdict::Different(lines) => (1, "different", lines),
        Verdict::Skipped(reason) => (2, "skipped", vec![reason.into()]),
    };
    terminal::out_line(&one_line(&format!(
        "{word:9} {} {}",
        call.tool,
        clip(&call.arguments.to_string(), 200)
    )));
    notes
        .iter()
        .take(MAX_DIFF_LINES)
        .for_each(|note| terminal::out_line(&format!("          {}", one_line(&clip(note, 500)))));
    if notes.len() > MAX_DIFF_LINES {
        terminal::out_line(&format!("          and {} more lines", notes.len() - MAX_DIFF_LINES));
    }
    place
}

/// Paging, searching, and refusing a repeat, an unknown name or what is not JSON involve no plugin.
fn is_the_loops_own(finished: &Finished<'_>) -> bool {
    let is_refusal = |error: &ToolError| {
        [ErrorCode::UNKNOWN_TOOL, ErrorCode::REPEATED_CALL, ErrorCode::MALFORMED_ARGUMENTS]
            .contains(&error.error_code)
    };
    finished.call.plugin.as_deref() == Some(crate::tool::BUILT_IN)
        || !finished.started
            && finished.error.as_deref().is_none_or(|error| {
                is_refusal(error) || finished.call.tool.starts_with("toolcell__")
            })
}

fn reason_to_skip(finished: &Finished<'_>) -> Option<&'static str> {
    let activity = &finished.activity;
    Some(match (finished.outcome(), finished.started) {
        (_, true) if activity.recording.is_none() => {
            "it was not recorded; pass `--record` to the run"
        }
        _ if activity.used_files => "it opened files",
        _ if activity.recording.as_ref().is_some_and(|recording| recording.incomplete) => {
            "it read the clocks too often to be recorded"
        }
        ("timeout" | "cancelled", _) => "it was stopped, at a point that cannot be found again",
        ("limit_exceeded", true) if !activity.requests.is_empty() => {
            "it went over a limit, so its replies may not be whole"
        }
        ("rate_limited" | "not_configured" | "host_error" | "limit_exceeded", false) => {
            "the host could not start it"
        }
        _ => return None,
    })
}

async fn run_again(toolbox: &Toolbox, finished: &Finished<'_>) -> Verdict {
    if let Some(reason) = reason_to_skip(finished) {
        return Verdict::Skipped(reason);
    }
    let (call, recording) =
        (&finished.call, finished.activity.recording.as_deref().cloned().unwrap_or_default());

    let tape = Tape::replay(recording);
    let mut options = CallOptions::default().id(&call.id).approver(AsRecorded(call.approval));
    options.replay = Some(tape.clone());
    let again = toolbox.call_with(&call.tool, call.arguments.clone(), options).await;

    let (before, after) = (finished.result(), again.result);
    // A refusal's wording may change with the host's version.
    let is_refused_alike = !finished.started
        && !again.started
        && after.as_ref().is_err_and(|error| error.error_code.as_str() == finished.outcome());
    let mut lines: Vec<_> =
        tape.unplayed_requests().iter().map(|request| format!("- {request}")).collect();
    lines.extend(tape.unrecorded_requests().iter().map(|request| format!("+ {request}")));
    if before != after && !is_refused_alike {
        let changes = terminal::changed_lines(&laid_out(&before), &laid_out(&after));
        lines.extend(if changes.is_empty() {
            vec!["the same text, in another layout or kind of content".into()]
        } else {
            changes
        });
    }
    if lines.is_empty() { Verdict::Same } else { Verdict::Different(lines) }
}

/// With a line for each JSON field, so that a diff points at it.
fn laid_out(result: &Result<Output, ToolError>) -> String {
    let piece = |piece: &Content| match piece {
        Content::Text(text) => text.clone(),
        Content::Json(text) => {
            text.parse::<Value>().map_or_else(|_| text.clone(), |value| format!("{value:#}"))
        }
        Content::Blob { media_type, bytes } => format!(
            "[{media_type}, sha256 {}]",
            hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
        ),
    };
    result.as_ref().map_or_else(ToolError::to_json, |output| {
        output.content.iter().map(piece).collect::<Vec<_>>().join("\n")
    })
}
