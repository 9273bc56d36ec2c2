//! `toolcell call`.

use std::io::Read;

use anyhow::{Context, Result};
use clap::Args;

use super::call_printer::{CallPrinter, Show};
use super::error::with_hint;
use super::flags::CallingArgs;
use super::pairs::{self, Pairs, QUOTING_HINT};
use super::setup::{Setup, open_log};
use super::signals::on_interrupt;
use super::status::Status;
use super::terminal;
use crate::tool::text::clip;
use crate::toolbox::request::MAX_ARGUMENT_BYTES;
use crate::{CallOptions, ErrorCode};

#[derive(Args)]
pub(super) struct CallArgs {
    /// The tool's name
    #[arg(value_name = "TOOL")]
    name: String,
    /// KEY=VALUE pairs, or one JSON object, or - to read JSON from standard input
    #[arg(value_name = "ARGUMENTS")]
    arguments: Vec<String>,
    #[command(flatten)]
    calling: CallingArgs,
}

/// The arguments, in the form in which they were given.
enum Given {
    Json(String),
    StandardInput,
    Pairs(Pairs),
}

impl Given {
    fn of(words: &[String]) -> Result<Self> {
        Ok(match words {
            [word] if word == "-" => Self::StandardInput,
            [word] if pairs::split(word).is_none() => Self::Json(word.clone()),
            _ => Self::Pairs(
                Pairs::parse(words).map_err(|error| with_hint(error.to_string(), error.hint()))?,
            ),
        })
    }
}

pub(super) async fn call(setup: &Setup, args: CallArgs) -> Result<Status> {
    let given = Given::of(&args.arguments)?;
    let printer = CallPrinter::new(&setup.policies, Show::NestedCalls);
    let log = open_log(&args.calling, "call")?;
    let builder = setup.calling_from_terminal(&args.calling, log.as_ref())?.own_events(printer);
    let piped = if matches!(given, Given::StandardInput) { read_arguments()? } else { "".into() };
    let toolbox = setup.load(builder).await?;
    let arguments = match &given {
        Given::Json(text) => text.clone(),
        Given::StandardInput => piped,
        Given::Pairs(pairs) => {
            let schema = toolbox.tool(&args.name).map(|tool| tool.input_schema);
            pairs.to_json(&schema.unwrap_or_default())
        }
    };
    let options = CallOptions::default().caller("cli").cancel(on_interrupt()?);
    Ok(match toolbox.call_with(&args.name, arguments, options).await.result {
        Ok(output) => {
            terminal::out_line(&output.text());
            Status::Done
        }
        Err(error) => {
            terminal::out_line(&error.to_json());
            if let Given::Json(text) = &given
                && error.error_code == ErrorCode::MALFORMED_ARGUMENTS
            {
                let message = format!("the arguments arrived as: {}", clip(text, 200));
                terminal::note(with_hint(message, QUOTING_HINT));
            }
            Status::Failed
        }
    })
}

/// Reads just enough past the limit for the toolbox to refuse it.
fn read_arguments() -> Result<String> {
    let mut bytes = Vec::new();
    let mut input = std::io::stdin().take(MAX_ARGUMENT_BYTES as u64 + 1);
    input.read_to_end(&mut bytes).context("cannot read standard input")?;
    if bytes.len() > MAX_ARGUMENT_BYTES {
        return Ok(String::from_utf8_lossy(&bytes).into_owned());
    }
    String::from_utf8(bytes).context("the arguments on standard input are not UTF-8")
}
