//! From flags to a toolbox.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};

use super::approve::TerminalApprover;
use super::args::{CallingArgs, FolderArgs};
use super::log::Log;
use super::terminal;
use crate::backend::Source;
use crate::policy::{Policy, PolicyError, Variables};
use crate::toolbox::beside;
use crate::toolbox::kinds::{self, PluginFile};
use crate::{Network, Runtime, RuntimeBuilder, Toolbox, ToolboxBuilder};

pub(super) struct Setup {
    pub plugins: PathBuf,
    pub policies: PathBuf,
    /// The environment, then the env file.
    pub variables: Arc<Variables>,
    pub args: FolderArgs,
}

impl Setup {
    pub fn new(args: FolderArgs) -> Result<Self> {
        // Never the working folder: any cloned repository could then grant itself the user's keys.
        let default = || Some(dirs::config_dir()?.join("toolcell").join("plugins"));
        let plugins = args.plugins.clone().or_else(default);
        let plugins =
            plugins.context("there is no configuration folder\nhint: pass `--plugins DIR`")?;
        let from_file =
            args.env_file.as_deref().map(read_env_file).transpose()?.unwrap_or_default();
        let variables = Arc::new(move |name: &str| {
            let from_environment = std::env::var(name).ok().filter(|value| !value.is_empty());
            from_environment
                .or_else(|| from_file.get(name).cloned())
                .filter(|value| !value.is_empty())
        });
        let policies = args.policies.clone().unwrap_or_else(|| beside(&plugins, "policies"));
        Ok(Self { plugins, policies, variables, args })
    }

    pub fn runtime(&self) -> Result<RuntimeBuilder> {
        // This path still leads to our own code after an upgrade has replaced the file.
        let running = Some(PathBuf::from("/proc/self/exe")).filter(|path| path.exists());
        let program = running
            .map_or_else(std::env::current_exe, Ok)
            .context("cannot find this program's file")?;
        Ok(Runtime::builder().compile_in_child(program).compile_timeout(*self.args.compile_timeout))
    }

    pub fn plugin_file(&self, name: &str) -> PathBuf {
        self.plugins.join(format!("{name}.wasm"))
    }

    pub fn policy_file(&self, name: &str) -> PathBuf {
        self.policies.join(format!("{name}.toml"))
    }

    pub fn parse_policy(&self, text: &str) -> Result<Policy, PolicyError> {
        Policy::parse(text, &std::path::absolute(&self.policies).unwrap_or_default())
    }

    /// The plugin's policy, which is the default one if it has no file.
    pub fn policy(&self, name: &str) -> Result<Policy> {
        let path = self.policy_file(name);
        let parse = |text: String| self.parse_policy(&text);
        let policy = Policy::read(&path).and_then(|text| text.map(parse).transpose());
        policy
            .map(Option::unwrap_or_default)
            .map_err(|error| anyhow!(error.in_file(&path.to_string_lossy())))
    }

    /// Refuses a policy whose folders a toolbox would refuse.
    pub fn check_dirs(&self, policy: &Policy) -> Result<()> {
        if policy.dirs.is_empty() {
            return Ok(());
        }
        self.builder(self.runtime()?, &[])?.check_dirs(policy).map_err(anyhow::Error::msg)
    }

    /// One plugin, outside any toolbox.
    pub async fn open(&self, path: &Path, pin: Option<&str>) -> Result<PluginFile> {
        let runtime = self.runtime()?.build();
        let open = async { kinds::open(&runtime, Source::file(path)?, pin).await };
        open.await.map_err(|fault| {
            anyhow!(fault.after(&format!("`{}` cannot be used", path.display())).to_text())
        })
    }

    /// A toolbox for commands that only look.
    pub fn builder(&self, runtime: RuntimeBuilder, only: &[String]) -> Result<ToolboxBuilder> {
        if !self.plugins.is_dir() {
            let fault = if self.plugins.exists() { "is not a folder" } else { "does not exist" };
            bail!(
                "the plugins folder `{}` {fault}\n{}",
                self.plugins.display(),
                self.where_plugins_go()
            );
        }
        let variables = self.variables.clone();
        let mut builder = Toolbox::builder().runtime(&runtime.build()).folder(&self.plugins);
        if let Some(policies) = &self.args.policies {
            if !policies.is_dir() {
                bail!(
                    "the policies folder `{}` does not exist\nhint: create it, or correct `--policies`",
                    policies.display()
                );
            }
            builder = builder.policies(policies);
        }
        builder = self.args.env_file.iter().fold(builder, ToolboxBuilder::keep_private);
        Ok(only.iter().fold(builder, ToolboxBuilder::only).variables(move |name| variables(name)))
    }

    /// A toolbox for commands that make calls.
    pub fn calling(&self, args: &CallingArgs, log: Option<&Log>) -> Result<ToolboxBuilder> {
        anyhow::ensure!(
            log.is_some() || !args.record,
            "`--record` needs a log\nhint: pass `--log FILE`"
        );
        let runtime =
            self.runtime()?.max_concurrent(args.max_concurrent.into()).max_queued(args.max_queued);
        let mut network = args.public_range.iter().fold(Network::default(), Network::public_range);
        network = args.proxy.iter().fold(network, Network::proxy);
        network = read_ca_file(args.ca_file.as_deref())?.into_iter().fold(network, Network::trust);
        let mut builder =
            log.into_iter().fold(self.builder(runtime, &args.only)?.network(network), Log::attach);
        builder.records = args.record;
        Ok(args.approve.iter().fold(builder, ToolboxBuilder::approve))
    }

    /// The same, with a person at the terminal to see calls and approve them.
    pub fn attended(&self, args: &CallingArgs, log: Option<&Log>) -> Result<ToolboxBuilder> {
        Ok(self.calling(args, log)?.approver(TerminalApprover))
    }

    pub async fn load(&self, builder: ToolboxBuilder) -> Result<Toolbox> {
        let toolbox = builder.build().await?;
        self.warn_if_empty(&toolbox);
        Ok(toolbox)
    }

    pub fn warn_if_empty(&self, toolbox: &Toolbox) {
        if toolbox.tools().is_empty() && toolbox.warnings().is_empty() {
            terminal::warning(&format!(
                "there are no tools in `{}`\n{}",
                self.plugins.display(),
                self.where_plugins_go()
            ));
        }
    }

    fn where_plugins_go(&self) -> String {
        let here = Path::new("plugins");
        let other = if here.is_dir() && here.canonicalize().ok() != self.plugins.canonicalize().ok()
        {
            "pass `--plugins plugins` to use the folder here"
        } else {
            "name another folder with `--plugins DIR`"
        };
        format!("hint: put .wasm plugins in `{}`, or {other}", self.plugins.display())
    }
}

pub(super) fn read_ca_file(path: Option<&Path>) -> Result<Option<Vec<u8>>> {
    let read = |path: &Path| {
        std::fs::read(path).with_context(|| format!("cannot read the CA file `{}`", path.display()))
    };
    path.map(read).transpose()
}

fn read_env_file(path: &Path) -> Result<HashMap<String, String>> {
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read the env file `{}`", path.display()))?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>().map_err(|error| {
        // The library's message quotes the line, which may hold a secret.
        let culprit = match &error {
            dotenvy::Error::LineParse(rest, _) => rest.lines().next().unwrap_or_default().trim(),
            _ => "",
        };
        let line = text.lines().position(|line| line.trim().ends_with(culprit)).unwrap_or(0) + 1;
        anyhow!("{}:{line}: expected NAME=value\nhint: put a value with spaces, quotes or `$` in single quotes", path.display())
    })
}

/// The usual soft limit of 1,024 would leave each of 64 calls only a few files.
pub(super) fn raise_open_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let wanted = Some(limit.maximum.unwrap_or(u64::MAX).min(65_536)).max(limit.current);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: wanted, ..limit });
    }
}
