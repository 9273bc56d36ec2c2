//! From flags to a toolbox.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::approve::TerminalApprover;
use super::authoring::LiveProject;
use super::error::with_hint;
use super::flags::{CallingArgs, FolderArgs};
use super::{approver_flag, env_file, terminal};
use crate::install::{PluginFolder, Sample};
use crate::log::{Log, LogError};
use crate::policy::{Policy, Variables};
use crate::toolbox::folder::beside;
use crate::util::paths_in;
use crate::{Network, Runtime, RuntimeBuilder, Toolbox, ToolboxBuilder};

/// The folders and variables that the global flags name.
pub(super) struct Setup {
    pub plugins: PathBuf,
    pub policies: PathBuf,
    state: PathBuf,
    cache: Option<PathBuf>,
    /// The environment, then the env file.
    pub variables: Arc<Variables>,
    pub args: FolderArgs,
    /// Under `dev`, the project that stands in for the plugins folder.
    pub project: Option<Arc<LiveProject>>,
}

impl Setup {
    pub fn new(mut args: FolderArgs) -> Result<Self> {
        let from_file = read_env_file(args.env_file.as_deref())?;
        args.plugins = args.plugins.or_else(|| folder_in("TOOLCELL_PLUGINS", &from_file));
        args.policies = args.policies.or_else(|| folder_in("TOOLCELL_POLICIES", &from_file));
        args.state = args.state.or_else(|| folder_in("TOOLCELL_STATE", &from_file));
        let cache = folder_in("TOOLCELL_CACHE", &from_file);
        // Never the working folder: any cloned repository could then grant itself the user's keys.
        let default = || Some(dirs::config_dir()?.join("toolcell").join("plugins"));
        let plugins = args.plugins.clone().or_else(default);
        let plugins = plugins
            .ok_or_else(|| with_hint("there is no configuration folder", "pass `--plugins DIR`"))?;
        let variables = variables(from_file);
        if let (None, Some(size)) = (args.cache_size, variables("TOOLCELL_CACHE_SIZE")) {
            let size = size.parse().map_err(anyhow::Error::msg);
            args.cache_size =
                Some(size.context("`TOOLCELL_CACHE_SIZE` is not a size such as 500MiB")?);
        }
        let policies = args.policies.clone().unwrap_or_else(|| beside(&plugins, "policies"));
        let state = args.state.clone().unwrap_or_else(|| beside(&plugins, "state"));
        if args.state.is_some() {
            check_state_folder(&state, [&plugins, &policies])?;
        }
        Ok(Self { plugins, policies, state, cache, variables, args, project: None })
    }

    pub fn runtime(&self) -> Result<RuntimeBuilder> {
        // This path still leads to our own code after an upgrade has replaced the file.
        let running = Some(PathBuf::from("/proc/self/exe")).filter(|path| path.exists());
        let program = running
            .map_or_else(std::env::current_exe, Ok)
            .context("cannot find this program's file")?;
        let mut runtime = Runtime::builder()
            .compile_in_child(program)
            .compile_timeout(*self.args.compile_timeout);
        if let Some(cache) = &self.cache {
            runtime = runtime.cache(cache);
        }
        if let Some(size) = self.args.cache_size {
            runtime = runtime.cache_size(size.as_u64());
        }
        Ok(runtime)
    }

    /// For commands that change the folder, or look at one file.
    pub fn plugin_folder(&self) -> Result<PluginFolder> {
        let runtime = self.runtime()?.build();
        let (toolbox, _never_loaded) = self.unchecked_builder(&runtime).start()?;
        Ok(PluginFolder {
            toolbox,
            runtime,
            plugins: self.plugins.clone(),
            policies: self.policies.clone(),
            state: self.state.clone(),
            variables: self.variables.clone(),
        })
    }

    /// A toolbox for commands that only look.
    pub fn builder(&self, runtime: RuntimeBuilder, only: &[String]) -> Result<ToolboxBuilder> {
        if !self.plugins.is_dir() && self.project.is_none() {
            let fault = if self.plugins.exists() { "is not a folder" } else { "does not exist" };
            let message = format!("the plugins folder `{}` {fault}", self.plugins.display());
            bail!(with_hint(message, self.where_plugins_go()));
        }
        if self.args.policies.is_some() && !self.policies.is_dir() {
            let message =
                format!("the policies folder `{}` does not exist", self.policies.display());
            bail!(with_hint(message, "create it, or correct `--policies`"));
        }
        let mut builder = self.unchecked_builder(&runtime.build());
        if let Some(project) = &self.project {
            builder = builder.project(project.clone());
        }
        for tool in only {
            builder = builder.only(tool);
        }
        Ok(builder)
    }

    fn unchecked_builder(&self, runtime: &Runtime) -> ToolboxBuilder {
        let variables = self.variables.clone();
        let mut builder = Toolbox::builder()
            .runtime(runtime)
            .folder(&self.plugins)
            .state(&self.state)
            .variables(move |name| variables(name));
        if let Some(policies) = &self.args.policies {
            builder = builder.policies(policies);
        }
        if let Some(file) = &self.args.env_file {
            builder = builder.keep_private(file);
        }
        builder
    }

    /// A toolbox for commands that make calls.
    pub fn calling(&self, args: &CallingArgs, log: Option<&Log>) -> Result<ToolboxBuilder> {
        if args.record && log.is_none() {
            bail!(with_hint("`--record` needs a log", "pass `--log FILE`"));
        }
        let runtime =
            self.runtime()?.max_concurrent(args.max_concurrent.into()).max_queued(args.max_queued);
        let network = network(args.proxy.as_deref(), args.ca_file.as_deref())?;
        let network = args.public_range.iter().fold(network, Network::public_range);
        let mut builder = self.builder(runtime, &args.only)?.network(network).record(args.record);
        builder = builder.guard(self.is_guarded(args)?);
        if let Some(log) = log {
            builder = builder.log(log);
        }
        for tool in &args.approve {
            builder = builder.approve(tool);
        }
        Ok(builder)
    }

    /// A value that is neither a yes nor a no must not leave the guard off without a word.
    pub fn is_guarded(&self, args: &CallingArgs) -> Result<bool> {
        let value = (self.variables)("TOOLCELL_GUARD").unwrap_or_default();
        match &*value.trim().to_lowercase() {
            "1" | "true" => Ok(true),
            "" | "0" | "false" => Ok(args.guard),
            _ => bail!(with_hint(format!("`TOOLCELL_GUARD` is `{value}`"), "set it to 1 or 0")),
        }
    }

    /// A toolbox whose calls a person at the terminal approves, unless there is an `--approver`.
    pub fn calling_from_terminal(
        &self,
        args: &CallingArgs,
        log: Option<&Log>,
    ) -> Result<ToolboxBuilder> {
        let builder = self.calling(args, log)?.approver(TerminalApprover);
        approver_flag::add_to(builder, self, args, None)
    }

    pub async fn load(&self, builder: ToolboxBuilder) -> Result<Toolbox> {
        let toolbox = builder.build().await?;
        self.warn_if_empty(&toolbox);
        Ok(toolbox)
    }

    /// For commands that load no toolbox, which would have said it.
    pub fn warn_of_stray_policies(&self) {
        if let Ok(folder) = self.plugin_folder() {
            folder.toolbox.stray_policies().into_iter().for_each(terminal::warning);
        }
    }

    pub fn warn_if_empty(&self, toolbox: &Toolbox) {
        if toolbox.tools().is_empty() && toolbox.warnings().is_empty() {
            if let Some(project) = &self.project {
                return terminal::warning(format!("`{}` has no tools", project.name));
            }
            let message = format!("there are no tools in `{}`", self.plugins.display());
            terminal::warning(with_hint(message, self.where_plugins_go()));
        }
    }

    fn where_plugins_go(&self) -> String {
        if self.has_sources() {
            return "`toolcell sync` fetches the plugins that your policies name".into();
        }
        let here = Path::new("plugins");
        let other = if here.is_dir() && here.canonicalize().ok() != self.plugins.canonicalize().ok()
        {
            "pass `--plugins plugins` to use the folder here"
        } else {
            "name another folder with `--plugins DIR`"
        };
        let folder = self.plugins.display();
        let advice =
            format!("put .wasm plugins in `{folder}`, or NAME.openapi.json files, or {other}");
        match Sample::all().first() {
            Some(sample) => format!("try `toolcell add sample://{}`, {advice}", sample.name),
            None => advice,
        }
    }

    fn has_sources(&self) -> bool {
        let policy = |path: PathBuf| Policy::parse(&Policy::read(&path).ok()??, "".as_ref()).ok();
        paths_in(&self.policies).filter_map(policy).any(|policy| policy.source.is_some())
    }
}

/// The folder that a variable names: in the environment, or else in the env file.
fn folder_in(variable: &str, from_file: &HashMap<String, String>) -> Option<PathBuf> {
    if let Some(path) = std::env::var_os(variable).filter(|path| !path.is_empty()) {
        return Some(path.into());
    }
    let path = Path::new(from_file.get(variable).filter(|path| !path.is_empty())?);
    // No shell has read the file, so a `~` is still there.
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(in_home), Some(home)) => Some(home.join(in_home)),
        _ => Some(path.into()),
    }
}

/// A plugin writes to `STATE/NAME`, which with the right name would be one of the `others`.
fn check_state_folder(state: &Path, others: [&Path; 2]) -> Result<()> {
    let resolved = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path));
    for other in others {
        if resolved(other)?.starts_with(resolved(state)?) {
            let message =
                format!("the state folder `{}` holds `{}`", state.display(), other.display());
            bail!(with_hint(message, "give `--state` a folder of its own"));
        }
    }
    Ok(())
}

pub(super) fn network(proxy: Option<&str>, ca_file: Option<&Path>) -> Result<Network> {
    let mut network = Network::default();
    if let Some(url) = proxy {
        network = network.proxy(url);
    }
    if let Some(pem) = read_ca_file(ca_file)? {
        network = network.trust(pem);
    }
    Ok(network)
}

/// The log that `--log` names, if any. It is opened now, so that a bad path stops the command.
pub(super) fn open_log(args: &CallingArgs, command: &str) -> Result<Option<Log>, LogError> {
    let Some(path) = &args.log else { return Ok(None) };
    let log = new_log(path).command(command);
    log.reopen()?;
    Ok(Some(log))
}

pub(super) fn new_log(path: &Path) -> Log {
    if is_folder(path) { Log::in_folder(path) } else { Log::new(path) }
}

/// A slash at its end names one that has yet to be made.
pub(super) fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

pub(super) fn read_ca_file(path: Option<&Path>) -> Result<Option<Vec<u8>>> {
    let read = |path: &Path| {
        std::fs::read(path).with_context(|| format!("cannot read the CA file `{}`", path.display()))
    };
    path.map(read).transpose()
}

/// The environment, and then what the env file has.
pub(super) fn variables(from_file: HashMap<String, String>) -> Arc<Variables> {
    Arc::new(move |name: &str| {
        let from_environment = std::env::var(name).ok().filter(|value| !value.is_empty());
        from_environment.or_else(|| from_file.get(name).cloned()).filter(|value| !value.is_empty())
    })
}

pub(super) fn read_env_file(path: Option<&Path>) -> Result<HashMap<String, String>> {
    let Some(path) = path else { return Ok(HashMap::new()) };
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read the env file `{}`", path.display()))?;
    env_file::parse(&text, &|name| std::env::var(name).ok()).map_err(|error| {
        let message = format!("{}:{}: {}", path.display(), error.line, error.fault);
        with_hint(message, error.fault.hint()).into()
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
