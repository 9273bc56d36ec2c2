//! `toolcell remove`.

use anyhow::{Context, Result};
use clap::Args;

use super::{installed, policy_text};
use crate::cli::setup::Setup;
use crate::cli::{Status, terminal};
use crate::toolbox::{beside, check_name};

#[derive(Args)]
pub(in crate::cli) struct RemoveArgs {
    /// The plugin's name
    plugin: String,
    /// Delete the plugin's stored state too
    #[arg(long)]
    purge: bool,
}

pub(in crate::cli) fn remove(setup: &Setup, args: RemoveArgs) -> Result<Status> {
    let state_of = |name| beside(&setup.plugins, "state").join(name);
    let has_leftovers = check_name(&args.plugin).is_ok()
        && (setup.policy_file(&args.plugin).exists() || state_of(&*args.plugin).exists());
    let name = if has_leftovers { &*args.plugin } else { installed(setup, &args.plugin)? };
    let policy = policy_text(setup, name).unwrap_or_default();
    // The plugin goes first, or it could run for a moment without its rules.
    for path in [setup.plugin_file(name), setup.policy_file(name)] {
        if path.symlink_metadata().is_ok() {
            std::fs::remove_file(&path)
                .with_context(|| format!("cannot delete `{}`", path.display()))?;
            terminal::note(&format!("deleted `{}`", path.display()));
        }
    }
    if policy.lines().any(|line| !line.trim().is_empty() && !line.starts_with("sha256")) {
        terminal::status(format!("The policy read:\n{}", terminal::quoted(&policy)));
    }
    let state = state_of(name);
    if state.exists() && args.purge {
        std::fs::remove_dir_all(&state)
            .with_context(|| format!("cannot delete `{}`", state.display()))?;
    } else if state.exists() {
        terminal::note(&format!(
            "its state is kept in `{}`; `--purge` deletes it",
            state.display()
        ));
    }
    Ok(Status::Done)
}
