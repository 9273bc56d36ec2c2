//! `toolcell replay`.

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use crate::cli::setup::Setup;
use crate::cli::status::Status;
use crate::cli::terminal::{self, one_line};
use crate::install::changed_lines;
use crate::log::{self, Difference, Reader, ReplayedCall, Verdict};
use crate::tool::text::clip;
use crate::{CallInfo, Content, Output, ToolError};

const MAX_DIFF_LINES: usize = 60;

#[derive(Args)]
pub(in crate::cli) struct ReplayArgs {
    /// A run's id, `last`, or a file
    run: String,
    /// Exit with 0 even if some calls are skipped
    #[arg(long)]
    allow_skips: bool,
}

pub(in crate::cli) async fn replay(setup: &Setup, args: ReplayArgs) -> Result<Status> {
    let reader = Reader::open(log::find(&args.run)?)?;
    let toolbox = setup.load(setup.builder(setup.runtime()?, &[])?).await?;
    let mut replay = toolbox.replay(reader);
    let (mut same, mut different, mut skipped) = (0, 0, 0);
    while let Some(ReplayedCall { call, verdict }) = replay.next().await? {
        match verdict {
            Verdict::Same => {
                same += 1;
                show("same", &call, &[]);
            }
            Verdict::Different(difference) => {
                different += 1;
                show("different", &call, &diff(&difference));
            }
            Verdict::Skipped(reason) => {
                skipped += 1;
                show("skipped", &call, &[reason.to_string()]);
            }
        }
    }
    terminal::out_line(&format!("{same} same, {different} different, {skipped} skipped"));
    let has_passed = different == 0 && (skipped == 0 || args.allow_skips);
    Ok(if has_passed { Status::Done } else { Status::Failed })
}

fn show(verdict: &str, call: &CallInfo, notes: &[String]) {
    let arguments = call.arguments_text();
    terminal::out_line(&one_line(&format!("{verdict:9} {} {}", call.tool, clip(&arguments, 200))));
    for note in notes.iter().take(MAX_DIFF_LINES) {
        terminal::out_line(&format!("          {}", one_line(&clip(note, 500))));
    }
    if notes.len() > MAX_DIFF_LINES {
        terminal::out_line(&format!("          and {} more lines", notes.len() - MAX_DIFF_LINES));
    }
}

fn diff(difference: &Difference) -> Vec<String> {
    let Difference { recorded, replayed, missing_requests, new_requests } = difference;
    let mut lines: Vec<_> = missing_requests.iter().map(|request| format!("- {request}")).collect();
    lines.extend(new_requests.iter().map(|request| format!("+ {request}")));
    let changes = changed_lines(&laid_out(recorded), &laid_out(replayed));
    if changes.is_empty() && recorded != replayed {
        lines.push("the same text, in another layout or kind of content".into());
    }
    lines.extend(changes);
    lines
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
