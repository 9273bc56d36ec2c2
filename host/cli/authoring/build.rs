//! `toolcell build`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;

use super::files;
use super::language::Language;
use super::toolchain::{BuildFailed, Project};
use crate::cli::error::{describe, with_hint};
use crate::cli::setup::Setup;
use crate::cli::status::Status;
use crate::cli::terminal;
use crate::policy::{Pin, Policy};
use crate::toolbox::folder::check_name;

#[derive(Args)]
pub(in crate::cli) struct BuildArgs {
    /// The project's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub(in crate::cli) async fn build(setup: &Setup, args: BuildArgs) -> Result<Status> {
    let shown = args.folder.display();
    let folder = args.folder.canonicalize().with_context(|| format!("cannot open `{shown}`"))?;
    let language =
        Language::ALL.into_iter().find(|language| folder.join(language.manifest()).is_file());
    let language = language.ok_or_else(|| {
        let message = format!("`{shown}` has no Cargo.toml, pyproject.toml or package.json");
        with_hint(message, "start a project with `toolcell new NAME`")
    })?;
    files::write_sdk(&folder, language)?;
    let (name, built) = match (Project { folder, language }).build() {
        Err(error) if error.is::<BuildFailed>() => {
            return Ok(Status::failed(describe(error)));
        }
        built => built?,
    };
    check_name(&name).map_err(|fault| anyhow!("`{name}`: {fault}"))?;

    // Loading it finds a bad schema now, and leaves the code compiled for the first call.
    let plugins = setup.plugin_folder()?;
    let component = match plugins.open(&built, &Pin::default()).await {
        Ok(component) => component,
        Err(error) => return Ok(Status::failed(describe(error))),
    };
    let destination = plugins.plugin_file(&name);
    plugins.copy_in(&name, &built)?;
    let manifest = component.backend.manifest();
    let tools = manifest.tool_names();
    terminal::note(format!(
        "built `{}`, with {}",
        destination.display(),
        if tools.is_empty() { "no tools".into() } else { tools.join(", ") }
    ));

    let policy = plugins.policy_file(&name);
    let asks =
        |text: &str| plugins.parse_policy(text).is_ok_and(|asked| !asked.grants().is_empty());
    let is_pinned_elsewhere = |policy: Policy| !policy.pin.allows(&component.digest);
    if !policy.exists() && manifest.requested_policy.as_deref().is_some_and(asks) {
        terminal::note(format!("it asks for grants; review them with `toolcell grant {name}`"));
    } else if plugins.policy(&name).is_ok_and(is_pinned_elsewhere) {
        let message =
            format!("`{}` is pinned to another build, so this one will not load", policy.display());
        terminal::warning(with_hint(message, "remove its `sha256` line"));
    }
    Ok(Status::Done)
}
