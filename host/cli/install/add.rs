//! `toolcell add`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::grant::review_own_request;
use super::questions::{confirm, need_a_person};
use super::sections::{offer, section};
use crate::cli::error::describe;
use crate::cli::setup::{Setup, read_ca_file};
use crate::cli::status::Status;
use crate::cli::terminal;
use crate::install::{Origin, PluginFolder};

#[derive(Args)]
pub(in crate::cli) struct AddArgs {
    /// A .wasm file, an HTTPS URL, oci://REGISTRY/REPOSITORY:TAG, or an IronClaw package's folder
    source: String,
    /// The name to install it under [default: the source's last part]
    #[arg(long)]
    name: Option<String>,
    /// Install only a file with this digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// Ask nothing and grant nothing; a plugin that has a grant is replaced only with --sha256
    #[arg(long, short)]
    yes: bool,
    /// Certificate authorities, in PEM, to trust beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

pub(in crate::cli) async fn add(setup: &Setup, args: AddArgs) -> Result<Status> {
    let origin = Origin::parse(&args.source)?;
    let name = args.name.unwrap_or_else(|| origin.name());
    PluginFolder::check_new_name(&name)?;
    let folder = setup.plugin_folder()?;
    let authorities = read_ca_file(args.ca_file.as_deref())?;
    let download =
        match folder.download(&name, &origin, args.sha256.as_deref(), authorities.as_deref()).await
        {
            Ok(download) => download,
            Err(error) => return Ok(failed(format!("cannot add `{name}`"), error)),
        };
    let plan = folder.plan_add(&name, &download).await?;
    if plan.is_installed {
        plan.commit()?;
        terminal::note(format!("`{name}` is already installed"));
        return Ok(Status::Done);
    }

    let mut shown = offer(&plan.inspection);
    if let Some(changes) = &plan.changes {
        shown += &section("Changes from the installed version, beside its code", changes);
    }
    let mut question = format!("Install {name}?");
    if !plan.inherited_grants.is_empty() {
        shown += &section("The policy that is there would let it", &plan.inherited_grants);
        question = format!("Install {name}, and hand these grants to the new code?");
    }
    terminal::status(shown);

    plan.check(!args.yes || args.sha256.is_some())?;
    need_a_person(args.yes)?;
    if !args.yes && !confirm(&question, false).await {
        return Ok(Status::failed("nothing was installed"));
    }
    if let Err(error) = plan.commit() {
        return Ok(failed("nothing was installed".into(), error));
    }
    let (plugin, policy) = (folder.plugin_file(&name), folder.policy_file(&name));
    terminal::note(format!("installed `{}`, pinned by `{}`", plugin.display(), policy.display()));

    if download.asks_for_grants(&folder) {
        let is_reviewed =
            !args.yes && review_own_request(&folder, &name, &download.file, &[], false).await?;
        if !is_reviewed {
            terminal::note(format!("review what it asks for with `toolcell grant {name}`"));
        }
    }
    Ok(Status::Done)
}

fn failed(outcome: String, cause: impl Into<anyhow::Error>) -> Status {
    Status::failed(describe(cause.into().context(outcome)))
}
