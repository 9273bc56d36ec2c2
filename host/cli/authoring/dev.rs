//! `toolcell dev`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use sha2::{Digest, Sha256};

use super::build::lacks_grants;
use super::files::WORK_DIR;
use super::project::{INTERPRETER, Project, Ready, fingerprint, inputs, stamps};
use crate::Runtime;
use crate::backend::{PluginError, Source};
use crate::cli::agent_args::AgentArgs;
use crate::cli::args::Command;
use crate::cli::call::CallArgs;
use crate::cli::error::{describe, with_hint};
use crate::cli::list::ListArgs;
use crate::cli::run::RunArgs;
use crate::cli::serve::ServeArgs;
use crate::cli::setup::Setup;
use crate::cli::terminal;
use crate::install::PluginFolder;
use crate::policy::Pin;
use crate::sandbox::interpreter::Interpreter;
use crate::toolbox::kinds::{self, PluginFile};

#[derive(Args)]
pub(in crate::cli) struct DevArgs {
    /// The project's folder
    #[arg(value_name = "DIR", default_value = ".")]
    pub folder: PathBuf,
    #[command(subcommand)]
    pub command: Option<DevCommand>,
}

#[derive(Subcommand)]
pub(in crate::cli) enum DevCommand {
    /// Make one call, with no model
    Call(CallArgs),
    /// List the tools
    List(ListArgs),
    /// Serve the tools over MCP; this is the default
    Serve(ServeArgs),
    /// Work one task to its final answer
    Run(RunArgs),
    /// Hold a conversation in which the model can use the tools
    Chat(AgentArgs),
}

impl Default for DevCommand {
    fn default() -> Self {
        Self::Serve(ServeArgs::parse_from(["serve"]))
    }
}

impl From<DevCommand> for Command {
    fn from(command: DevCommand) -> Self {
        match command {
            DevCommand::Call(args) => Self::Call(args),
            DevCommand::List(args) => Self::List(args),
            DevCommand::Serve(args) => Self::Serve(args),
            DevCommand::Run(args) => Self::Run(args),
            DevCommand::Chat(args) => Self::Chat(args),
        }
    }
}

/// A project that is looked at again before each call.
pub(in crate::cli) struct LiveProject {
    pub name: String,
    pub folder: PathBuf,
    plugins: PluginFolder,
    last: tokio::sync::Mutex<Last>,
}

#[derive(Default)]
struct Last {
    /// The fingerprint of the files' stamps.
    stamps: String,
    ready: Option<Ready>,
    interpreter: Option<(String, Interpreter)>,
    /// What the plugin asks for, so that a lack of it is told once.
    request: Option<String>,
}

impl LiveProject {
    pub fn open(setup: &Setup, folder: PathBuf) -> Result<Self> {
        let Project { name, folder, .. } = Project::open(&folder)?;
        Ok(Self { name, folder, plugins: setup.plugin_folder()?, last: Default::default() })
    }

    async fn reopen(&self, runtime: &Runtime, last: &mut Last) -> Result<Option<PluginFile>> {
        let (folder, seen) = (self.folder.clone(), last.stamps.clone());
        let (stamps, prepared) = tokio::task::spawn_blocking(move || {
            let stamps = fingerprint(stamps(&folder));
            let prepare = || {
                let project = Project::open(&folder)?;
                anyhow::Ok((project.lock()?, project.prepare()?, project))
            };
            let prepared = (stamps != seen).then(prepare);
            (stamps, prepared)
        })
        .await?;
        last.stamps = stamps;
        let Some(prepared) = prepared else { return Ok(None) };
        let before = last.ready.take();
        let (_lock, ready, project) = prepared?;
        let is_same = before.as_ref() == Some(&ready);
        let file =
            if is_same { None } else { Some(self.load(runtime, &project, &ready, last).await?) };
        last.ready = Some(ready);
        Ok(file)
    }

    async fn load(
        &self,
        runtime: &Runtime,
        project: &Project,
        ready: &Ready,
        last: &mut Last,
    ) -> Result<PluginFile, PluginError> {
        let wanted = match ready {
            Ready::Component { path, .. } => {
                // The next build may write over the file before the code is first called.
                let (bytes, _) = Source::file(path)?.read().await?;
                return kinds::open(runtime, &self.name, Source::Bytes(bytes), &Pin::default())
                    .await;
            }
            Ready::Interpreted { interpreter, .. } => interpreter,
        };
        let (_, interpreter) = match last.interpreter.take().filter(|(has, _)| has == wanted) {
            Some(same) => last.interpreter.insert(same),
            None => {
                let new = Interpreter::open(runtime, &project.work(INTERPRETER)).await?;
                last.interpreter.insert((wanted.clone(), new))
            }
        };
        let backend = Arc::new(interpreter.interpret(self.folder.clone()).await?);
        Ok(PluginFile { digest: hex::encode(Sha256::digest(fingerprint(ready))), backend })
    }
}

#[async_trait::async_trait]
impl crate::toolbox::project::Project for LiveProject {
    fn name(&self) -> &str {
        &self.name
    }

    /// What a build reads or runs: a plugin that could write there could change its own code.
    fn trusted_paths(&self) -> Vec<PathBuf> {
        let fixed = [WORK_DIR, "node_modules", ".cargo"].map(|name| self.folder.join(name));
        let mut paths = inputs(&self.folder);
        paths.retain(|path| !fixed.iter().any(|folder| path.starts_with(folder)));
        paths.extend(fixed);
        paths
    }

    async fn open_if_changed(&self, runtime: &Runtime) -> Option<Result<PluginFile, PluginError>> {
        let mut last = self.last.lock().await;
        let opened = self.reopen(runtime, &mut last).await.transpose()?;
        if let Ok(file) = &opened {
            let (name, request) = (&self.name, &file.backend.manifest().requested_policy);
            if *request != last.request && lacks_grants(&self.plugins, name, file) {
                let hint =
                    format!("`toolcell build` it, and review them with `toolcell grant {name}`");
                terminal::note(with_hint("it asks for grants that its policy lacks", hint));
            }
            last.request.clone_from(request);
        }
        Some(opened.map_err(|error| PluginError::Source(describe(error))))
    }
}
