//! `toolcell remove`.

use anyhow::Result;
use clap::Args;

use crate::cli::setup::Setup;
use crate::cli::status::Status;
use crate::cli::terminal;

#[derive(Args)]
pub(in crate::cli) struct RemoveArgs {
    /// The plugin's name
    plugin: String,
    /// Delete the plugin's stored state too
    #[arg(long)]
    purge: bool,
}

pub(in crate::cli) fn remove(setup: &Setup, args: RemoveArgs) -> Result<Status> {
    let removed = setup.plugin_folder()?.remove(&args.plugin)?;
    if let Some(policy) = &removed.policy {
        terminal::status(format!("The policy read:\n{}", terminal::quoted(policy)));
    }
    if args.purge {
        removed.purge()?;
    } else {
        for state in removed.state.iter().map(|folder| folder.display()) {
            terminal::note(format!("its state is kept in `{state}`; `--purge` deletes it"));
        }
    }
    Ok(Status::Done)
}
