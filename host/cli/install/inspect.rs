//! `toolcell inspect`.

use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;

use super::sections::{offer, section};
use crate::Inspection;
use crate::cli::error::describe;
use crate::cli::setup::Setup;
use crate::cli::status::Status;
use crate::cli::terminal;
use crate::install::{Origin, PluginFolder};
use crate::policy::Policy;

#[derive(Args)]
pub(in crate::cli) struct InspectArgs {
    /// An installed plugin's name, a plugin's file, or an IronClaw package's folder
    plugin: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(in crate::cli) async fn inspect(setup: &Setup, args: InspectArgs) -> Result<Status> {
    let (folder, file) = (setup.plugin_folder()?, Path::new(&args.plugin));
    let inspected = if file.is_dir() && folder.installed(&args.plugin).is_err() {
        inspect_package(&folder, &args.plugin).await
    } else if file.is_file() || file.components().count() > 1 {
        folder.toolbox.inspect_file(file).await.map_err(Into::into)
    } else {
        folder.inspect(&folder.installed(&args.plugin)?).await.map_err(Into::into)
    };
    let plugin = match inspected {
        Ok(plugin) => plugin,
        Err(error) => return Ok(Status::failed(describe(error))),
    };
    if args.json {
        terminal::out_line(&serde_json::to_string_pretty(&plugin)?);
    } else {
        terminal::out(&offer(&plugin));
        terminal::out(&section("Is granted", &plugin.granted));
        terminal::out(&section("Will fail", &plugin.will_fail));
    }
    Ok(Status::Done)
}

/// Reports on the plugin that `add` would make of it.
async fn inspect_package(folder: &PluginFolder, path: &str) -> Result<Inspection> {
    let origin = Origin::parse(path, "".as_ref())?;
    let name = origin.name();
    let download = folder.download(&name, origin, &[], None).await;
    let download = download.with_context(|| format!("`{path}` cannot be used"))?;
    Ok(folder.toolbox.report_on(&name, &download.file, &Policy::default()))
}
