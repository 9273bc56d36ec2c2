//! `toolcell build`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::files;
use super::project::{INTERPRETER, PLAIN_INTERPRETER, Project, Ready, fingerprint};
use super::toolchain::BuildFailed;
use crate::backend::{PluginError, Source};
use crate::cli::approve::has_a_person;
use crate::cli::error::{describe, with_hint};
use crate::cli::install::questions::confirm;
use crate::cli::install::sections::section;
use crate::cli::setup::Setup;
use crate::cli::status::Status;
use crate::cli::terminal;
use crate::install::{AddPlan, PluginFolder};
use crate::sandbox::interpreter::Interpreter;
use crate::sandbox::{Runtime, with_listing};
use crate::toolbox::file_type::FileType;
use crate::toolbox::inspect::not_granted;
use crate::toolbox::kinds::PluginFile;

#[derive(Args)]
pub(in crate::cli) struct BuildArgs {
    /// The project's folder, or a .wasm file that other tools have built
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Replace an installed plugin that is pinned, and pin this build, without asking
    #[arg(long, short)]
    yes: bool,
}

pub(in crate::cli) async fn build(setup: &Setup, args: BuildArgs) -> Result<Status> {
    let plugins = setup.plugin_folder()?;
    let made = if args.folder.is_file() {
        from_file(&plugins.runtime, &args.folder).await
    } else {
        from_project(&plugins.runtime, &args.folder).await
    };
    let (name, wasm) = match made {
        Err(error) if error.is::<BuildFailed>() => return Ok(Status::failed(describe(error))),
        made => made?,
    };
    let opened = match wasm {
        Ok(wasm) => plugins.open_build(&name, wasm).await.map_err(describe),
        Err(fault) => Err(fault.after(&format!("`{name}` cannot be built"))),
    };
    let build = match opened {
        Ok(build) => build,
        Err(fault) => return Ok(Status::failed(fault)),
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

/// The plugin's name, and its file or what the sandbox has against it.
type Made = (String, Result<Vec<u8>, PluginError>);

async fn from_file(runtime: &Runtime, path: &Path) -> Result<Made> {
    let Some((name, FileType::Wasm)) = FileType::of(path) else {
        let message =
            format!("`{}` is neither a project's folder nor a .wasm file", path.display());
        return Err(with_hint(message, "name the folder that it is in").into());
    };
    PluginFolder::check_new_name(&name)?;
    Ok((name, listed(runtime, path).await))
}

async fn from_project(runtime: &Runtime, folder: &Path) -> Result<Made> {
    let project = Project::open(folder)?;
    let _lock = project.lock()?;
    let (ready, output) = (project.prepare()?, project.work("plugin.wasm"));
    if project.is_done("plugin", &fingerprint(&ready))
        && let Ok(wasm) = std::fs::read(&output)
    {
        return Ok((project.name, Ok(wasm)));
    }
    let wasm = match &ready {
        Ready::Component { path, .. } => listed(runtime, path).await,
        Ready::Interpreted { .. } => snapshot(runtime, &project).await,
    };
    if let Ok(wasm) = &wasm {
        project.mark_done("plugin", "")?;
        files::write(&output, wasm)?;
        project.mark_done("plugin", &fingerprint(&ready))?;
    }
    Ok((project.name, wasm))
}

async fn listed(runtime: &Runtime, path: &Path) -> Result<Vec<u8>, PluginError> {
    let (wasm, _) = Source::file(path)?.read().await?;
    with_listing(runtime, wasm.into()).await
}

async fn snapshot(runtime: &Runtime, project: &Project) -> Result<Vec<u8>, PluginError> {
    let interpreter = Interpreter::open(runtime, &project.work(INTERPRETER)).await?;
    let plain = std::fs::read(project.work(PLAIN_INTERPRETER)).map_err(PluginError::Unreadable)?;
    with_listing(runtime, interpreter.snapshot(&plain, &project.folder).await?).await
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
    if lacks_grants(plugins, name, built) {
        terminal::note(format!("it asks for grants; review them with `toolcell grant {name}`"));
    }
}

pub(super) fn lacks_grants(plugins: &PluginFolder, name: &str, built: &PluginFile) -> bool {
    let request = built.backend.manifest().requested_policy.as_deref().unwrap_or_default();
    match (plugins.parse_policy(request), plugins.policy(name)) {
        (Ok(request), Ok(policy)) => !not_granted(&request, &policy).is_empty(),
        _ => false,
    }
}
