//! Python or JavaScript with the SDK, and none of the author's code. It is compiled once. `build` loads
//! a project into it and takes a snapshot, and `dev` loads the project again for each call.

use std::path::{Path, PathBuf};
use std::time::Duration;

use wasmtime::component::Instance as Running;

use super::code::Wasm;
use super::component::checked;
use super::exports::{self, OwnInterface, Plugin};
use super::instance::{self, Instance};
use super::linked::{Code, Exports};
use super::{Runtime, loader, snapshot};
use crate::backend::{Backend, Failure, Grants, Invocation, PluginError, Source};
use crate::policy::Limits;
use crate::tool::Output;
use crate::tool::manifest::Manifest;

/// A build runs module code once, so that may be slow.
const BUILD_TIMEOUT: Duration = Duration::from_mins(10);

pub(crate) struct Interpreter {
    runtime: Runtime,
    interface: OwnInterface,
    imports: Vec<String>,
}

/// A project's source as a plugin.
pub(crate) struct Interpreted {
    runtime: Runtime,
    code: Code,
    manifest: Manifest,
}

/// An instance in which module code has run.
struct Started {
    instance: Instance,
    running: Running,
}

impl Interpreter {
    /// From what componentize-py or ComponentizeJS has made, to what [`Self::open`] takes.
    pub fn instrument(plain: &[u8]) -> Result<Vec<u8>, PluginError> {
        snapshot::instrument(plain).map_err(unusable)
    }

    pub async fn open(runtime: &Runtime, instrumented: &Path) -> Result<Self, PluginError> {
        let wasm = Wasm::alone(runtime, Source::file(instrumented)?).await?;
        let Code { exports: Exports::Plugin(interface), imports } = wasm.load_code().await?.code
        else {
            return Err(PluginError::NoTools { skipped: Vec::new() });
        };
        Ok(Self { runtime: runtime.clone(), interface, imports })
    }

    /// The project as a plugin's file. `plain` is what was instrumented.
    pub async fn snapshot(&self, plain: &[u8], project: &Path) -> Result<Vec<u8>, PluginError> {
        let Started { mut instance, running } = self.start(project, BUILD_TIMEOUT).await?;
        snapshot::take(plain, &mut instance.store, running).await.map_err(unusable)
    }

    /// The project as a backend, each of whose calls loads the source anew.
    pub async fn interpret(&self, project: PathBuf) -> Result<Interpreted, PluginError> {
        let timeout = Limits::default().timeout;
        let Started { mut instance, running } = self.start(&project, timeout).await?;
        let plugin = Plugin::new(&mut instance.store, &running).map_err(unusable)?;
        let declared = plugin.toolcell_plugin_tools().call_describe(&mut instance.store).await;
        let manifest = checked(exports::manifest(declared.map_err(unusable)?)?)?;

        let mut interface = self.interface.clone();
        interface.project = Some(project);
        let code = Code { exports: Exports::Plugin(interface), imports: self.imports.clone() };
        Ok(Interpreted { runtime: self.runtime.clone(), code, manifest })
    }

    async fn start(&self, project: &Path, timeout: Duration) -> Result<Started, PluginError> {
        let mut instance = Instance::new(&self.runtime, Grants::none(), None)?;
        let starting = loader::start(self.interface.linked(), &mut instance.store, project);
        let fault = match tokio::time::timeout(timeout, starting).await {
            Ok(Ok((running, printed))) => {
                if !printed.trim().is_empty() {
                    tracing::info!("the module code printed:\n{}", printed.trim_end());
                }
                return Ok(Started { instance, running });
            }
            Ok(Err(trap)) => match instance.classify(trap) {
                Failure::Returned { message, .. } => format!("failed:\n{}", message.trim_end()),
                failure => format!("failed: {failure}"),
            },
            Err(_) => format!("ran for more than {}", humantime::format_duration(timeout)),
        };
        Err(PluginError::Source(format!("its module code {fault}").into()))
    }
}

#[async_trait::async_trait]
impl Backend for Interpreted {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Output, Failure> {
        instance::call(&self.runtime, &self.code, None, call).await
    }
}

fn unusable(error: wasmtime::Error) -> PluginError {
    PluginError::Source(format!("its interpreter cannot be used: {error:#}").into())
}
