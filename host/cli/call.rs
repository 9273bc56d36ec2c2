//! `toolcell call`.

use std::io::Read;

use anyhow::{Context, Result};
use clap::Args;

use super::call_printer::{CallPrinter, Show};
use super::flags::CallingArgs;
use super::setup::{Setup, open_log};
use super::signals::on_interrupt;
use super::status::Status;
use super::terminal;
use crate::CallOptions;
use crate::toolbox::request::MAX_ARGUMENT_BYTES;

#[derive(Args)]
pub(super) struct CallArgs {
    /// The tool's name
    #[arg(value_name = "TOOL")]
    name: String,
    /// The arguments, or - to read them from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    #[command(flatten)]
    calling: CallingArgs,
}

pub(super) async fn call(setup: &Setup, args: CallArgs) -> Result<Status> {
    let printer = CallPrinter { policies: setup.policies.clone(), show: Show::Diagnostics };
    let log = open_log(&args.calling, "call")?;
    let builder = setup.calling_from_terminal(&args.calling, log.as_ref())?.events(printer);
    let arguments = if args.arguments == "-" { read_arguments()? } else { args.arguments };
    let toolbox = setup.load(builder).await?;
    let options = CallOptions::default().caller("cli").cancel(on_interrupt()?);
    Ok(match toolbox.call_with(&args.name, arguments, options).await.result {
        Ok(output) => {
            terminal::out_line(&output.text());
            Status::Done
        }
        Err(error) => {
            terminal::out_line(&error.to_json());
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
