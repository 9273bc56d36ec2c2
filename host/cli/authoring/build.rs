//! `toolcell build`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;

use super::files;
use super::language::Language;
use super::toolchain::{BuildFailed, Project};
use crate::cli::approve::has_a_person;
use crate::cli::error::{describe, with_hint};
use crate::cli::install::questions::confirm;
use crate::cli::install::sections::section;
use crate::cli::setup::Setup;
use crate::cli::status::Status;
use crate::cli::terminal;
use crate::install::{AddPlan, PluginFolder};
use crate::toolbox::folder::check_name;
use crate::toolbox::inspect::not_granted;
use crate::toolbox::kinds::PluginFile;

#[derive(Args)]
pub(in crate::cli) struct BuildArgs {
    /// The project's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Replace an installed plugin that is pinned, and pin this build, without asking
    #[arg(long, short)]
    yes: bool,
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
    let build = match plugins.open_build(&name, &built).await {
        Ok(build) => build,
        Err(error) => return Ok(Status::failed(describe(error))),
    };
    if plugins.is_pinned_against(&name, &build)? {
        let plan = plugins.plan_add(&name, &build).await?;
        plan.check(true)?;
        if !may_replace(&plugins, &name, &plan, args.yes).await? {
            return Ok(Status::failed("nothing was installed"));
        }
        plan.commit()?;
    } else {
        plugins.copy_in(&name, &build)?;
    }
    report(&plugins, &name, &build.file);
    Ok(Status::Done)
}

/// Whether the operator agrees that the build takes a pinned plugin's place, pin and grants.
async fn may_replace(
    plugins: &PluginFolder,
    name: &str,
    plan: &AddPlan<'_>,
    yes: bool,
) -> Result<bool> {
    let policy = plugins.policy_file(name);
    let pinned = format!("`{name}` is pinned to another build by `{}`", policy.display());
    let hint =
        "pass `--yes` to replace it and pin this build, or `--plugins DIR` to build elsewhere";
    ensure!(yes || has_a_person(), with_hint(pinned, hint));
    terminal::note(pinned);
    if !plan.inherited_grants.is_empty() {
        terminal::status(section("That policy would let this build", &plan.inherited_grants));
    }
    Ok(yes || confirm(&format!("Replace {name}, and pin this build?"), false).await)
}

fn report(plugins: &PluginFolder, name: &str, built: &PluginFile) {
    let manifest = built.backend.manifest();
    let tools = manifest.tool_names();
    terminal::note(format!(
        "built `{}`, with {}",
        plugins.plugin_file(name).display(),
        if tools.is_empty() { "no tools".into() } else { tools.join(", ") }
    ));
    let Ok(policy) = plugins.policy(name) else { return };
    let request = plugins.parse_policy(manifest.requested_policy.as_deref().unwrap_or_default());
    if request.is_ok_and(|request| !not_granted(&request, &policy).is_empty()) {
        terminal::note(format!("it asks for grants; review them with `toolcell grant {name}`"));
    }
}
