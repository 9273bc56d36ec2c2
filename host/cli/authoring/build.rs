//! `toolcell build`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;

use super::toolchain::{BuildFailed, Project};
use super::{Language, files};
use crate::cli::setup::Setup;
use crate::cli::staged::Staged;
use crate::cli::{Status, terminal};
use crate::policy::Policy;
use crate::toolbox::check_name;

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
    let language = language.with_context(|| {
        format!("`{shown}` has no Cargo.toml, pyproject.toml or package.json\nhint: start a project with `toolcell new NAME`")
    })?;
    files::write_sdk(&folder, language)?;
    let (name, built) = match (Project { folder, language }).build() {
        Err(error) if error.is::<BuildFailed>() => {
            return Ok(Status::failed(&format!("{error:#}")));
        }
        built => built?,
    };
    check_name(&name).map_err(|fault| anyhow!("`{name}`: {fault}"))?;

    // Loading it finds a bad schema now, and leaves the code compiled for the first call.
    let component = match setup.open(&built, None).await {
        Ok(component) => component,
        Err(error) => return Ok(Status::failed(&format!("{error:#}"))),
    };
    let destination = setup.plugin_file(&name);
    Staged::copy(&built, &destination)?.commit()?;
    let manifest = component.backend.manifest();
    let tools: Vec<_> = manifest.tools.iter().map(|tool| &*tool.name).collect();
    terminal::note(&format!(
        "built `{}`, with {}",
        destination.display(),
        if tools.is_empty() { "no tools".into() } else { tools.join(", ") }
    ));

    let policy = setup.policy_file(&name);
    let asks = |text: &str| setup.parse_policy(text).is_ok_and(|asked| !asked.grants().is_empty());
    let is_pinned_elsewhere = |policy: Policy| !component.matches(policy.sha256.as_deref());
    if !policy.exists() && manifest.requested_policy.as_deref().is_some_and(asks) {
        terminal::note(&format!("it asks for grants; review them with `toolcell grant {name}`"));
    } else if setup.policy(&name).is_ok_and(is_pinned_elsewhere) {
        terminal::warning(&format!(
            "`{}` is pinned to another build, so this one will not load\nhint: remove its `sha256` line",
            policy.display()
        ));
    }
    Ok(Status::Done)
}
