//! `toolcell sync`.

use std::path::{Path, PathBuf};
use std::pin::pin;

use anyhow::{Result, ensure};
use clap::Args;
use futures_util::{StreamExt, stream};

use crate::Network;
use crate::cli::error::{describe, with_hint};
use crate::cli::setup::{Setup, network, read_ca_file};
use crate::cli::status::Status;
use crate::cli::terminal::{self, counted};
use crate::install::{Missing, PluginFolder, SyncError};

/// Each is held in memory, and may wait long for a network that is not there.
const DOWNLOADS_AT_ONCE: usize = 4;

#[derive(Args)]
pub(in crate::cli) struct SyncArgs {
    /// Certificate authorities, in PEM, to trust beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// An HTTP proxy through which to reach MCP servers; downloads use HTTPS_PROXY
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
}

struct Run {
    folder: PluginFolder,
    network: Network,
    authorities: Option<Vec<u8>>,
    fetched: u64,
    failed: Vec<String>,
}

pub(in crate::cli) async fn sync(setup: &Setup, args: SyncArgs) -> Result<Status> {
    let folder = setup.plugin_folder()?;
    let names = folder.all_names();
    ensure!(
        !names.is_empty(),
        with_hint(
            format!("there are no policies in `{}`, and no plugins", folder.policies.display()),
            "name the folder beside your policies with `--plugins DIR`"
        )
    );
    terminal::note(format!("syncing `{}`", folder.plugins.display()));
    if setup.args.plugins.is_none() && is_another_folder("policies".as_ref(), &folder.policies) {
        terminal::note("for the policies here, pass `--plugins plugins`");
    }
    let network = network(args.proxy.as_deref(), args.ca_file.as_deref())?;
    let authorities = read_ca_file(args.ca_file.as_deref())?;
    let mut run = Run { folder, network, authorities, fetched: 0, failed: Vec::new() };

    let (mut remote, mut local) = (Vec::new(), Vec::new());
    for name in &names {
        match run.folder.missing(name).await {
            Ok(Some(missing)) if missing.needs_network => remote.push(missing),
            Ok(Some(missing)) => local.push(missing),
            Ok(None) => {}
            Err(error) => run.fail(name, error),
        }
    }
    let unreachable = run.restore(&remote).await;
    if !remote.is_empty() && unreachable == remote.len() {
        let missing: Vec<_> = remote.iter().chain(&local).map(|it| it.name.as_str()).collect();
        let missing = missing.join(", ");
        let message = format!(
            "no source on the network could be reached, so nothing was changed; missing: {missing}"
        );
        return Ok(Status::failed(message));
    }
    run.restore(&local).await;

    let mut ready = 0;
    for name in &names {
        if run.failed.contains(name) {
            continue;
        }
        let policy = run.folder.policy_file(name);
        if !run.folder.plugin_file(name).exists() {
            let message = format!("`{}` governs no plugin, and has no `source`", policy.display());
            terminal::warning(with_hint(
                message,
                "`toolcell add` its file, which records the source",
            ));
            continue;
        }
        if !policy.exists() {
            let message = format!("`{name}` has no policy, so it is on this machine alone");
            let hint = format!("if its policy was deleted, run `toolcell remove {name}`");
            terminal::warning(with_hint(message, hint));
        }
        match run.folder.make_ready(name).await {
            Ok(()) => ready += 1,
            Err(error) => run.fail(name, error),
        }
    }
    if run.folder.runtime.cache_has_failed() {
        return Ok(Status::failed("what was compiled could not be kept"));
    }
    let (ready, fetched, failed) = (counted(ready, "plugin"), run.fetched, run.failed.len());
    terminal::out_line(&format!("{ready} ready, {fetched} fetched, {failed} failed"));
    Ok(if failed == 0 { Status::Done } else { Status::Failed })
}

fn is_another_folder(path: &Path, than: &Path) -> bool {
    path.is_dir() && path.canonicalize().ok() != than.canonicalize().ok()
}

impl Run {
    /// Returns how many of the sources could not be reached.
    async fn restore(&mut self, all: &[Missing]) -> usize {
        let (folder, network) = (&self.folder, &self.network);
        let authorities = self.authorities.as_deref();
        let restore =
            |missing| async move { (missing, folder.restore(missing, network, authorities).await) };
        let mut restored = pin!(stream::iter(all).map(restore).buffered(DOWNLOADS_AT_ONCE));
        let mut unreachable = 0;
        while let Some((missing, result)) = restored.next().await {
            let name = &missing.name;
            let Err(error) = result else {
                let place = if missing.replaces_a_file() {
                    ", in place of a file that is not pinned"
                } else {
                    ""
                };
                terminal::note(format!("fetched `{name}` from `{}`{place}", missing.source()));
                self.fetched += 1;
                continue;
            };
            unreachable += usize::from(matches!(error, SyncError::Unreachable { .. }));
            let error =
                anyhow::Error::from(error).context(format!("the pinned `{name}` is missing"));
            let mut error = describe(error);
            error.message = folder.masked(missing, &error.message);
            terminal::error(error);
            self.failed.push(name.clone());
        }
        unreachable
    }

    fn fail(&mut self, name: &str, error: impl Into<anyhow::Error>) {
        terminal::error(describe(error));
        self.failed.push(name.into());
    }
}
