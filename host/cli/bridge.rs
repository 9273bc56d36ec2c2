//! The hidden command that the Python and Node clients start.

use anyhow::Result;
use clap::Args;

use super::approver_flag;
use super::call_printer::{CallPrinter, Show};
use super::flags::{CallingArgs, PagingArgs};
use super::setup::{Setup, open_log};
use super::signals::on_interrupt;
use super::status::Status;
use crate::Pager;

#[derive(Args)]
pub(super) struct BridgeArgs {
    /// The client's language, for the log
    #[arg(long)]
    caller: String,
    #[command(flatten)]
    paging: PagingArgs,
    #[arg(long, value_name = "N")]
    search_above: Option<usize>,
    #[command(flatten)]
    calling: CallingArgs,
}

pub(super) async fn bridge(setup: &Setup, args: BridgeArgs) -> Result<Status> {
    let printer = CallPrinter::new(&setup.policies, Show::Diagnostics);
    let log = open_log(&args.calling, "client")?;
    let builder = setup.calling(&args.calling, log.as_ref())?.own_events(printer).watch(true);
    let toolbox = setup.load(approver_flag::add_to(builder, setup, &args.calling, None)?).await?;
    let session = toolbox
        .session()
        .caller(args.caller)
        .max_result(args.paging.max_result.unwrap_or(Pager::DEFAULT_LIMIT))
        .search_above(args.search_above.unwrap_or(usize::MAX));
    crate::bridge::serve(session, on_interrupt()?).await?;
    Ok(Status::Done)
}
