//! `toolcell call`.

use std::io::Read;

use anyhow::{Context, Result};

use super::args::CallArgs;
use super::log::Log;
use super::progress::{Progress, Show};
use super::setup::Setup;
use super::{Status, on_interrupt, terminal};
use crate::CallOptions;
use crate::toolbox::MAX_ARGUMENT_BYTES;

pub(super) async fn call(setup: &Setup, args: CallArgs) -> Result<Status> {
    let progress = Progress { policies: setup.policies.clone(), show: Show::Diagnostics };
    let log = Log::named(args.calling.log.as_deref(), "call")?;
    let builder = setup.attended(&args.calling, log.as_ref())?.events(progress);
    let arguments = if args.arguments == "-" { read_arguments()? } else { args.arguments };
    let toolbox = setup.load(builder).await?;
    log.iter().for_each(|log| log.hide_secrets_of(&toolbox, setup));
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
