//! Asks an MCP server for its tools, under the policy that is to govern it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use toml::{Table, toml};

use super::add::Download;
use super::changes::policy_changes;
use super::difference::widen;
use super::draft::Draft;
use super::folder::Reviewed;
use super::{AddPlan, FetchError, InstallError, PluginFolder, source};
use crate::activity::Activity;
use crate::backend::Grants;
use crate::egress::{Client, Network};
use crate::policy::{Policy, Settings};
use crate::service::mcp::fetch_listing;
use crate::tool::manifest::Kind;
use crate::toolbox::file_type::FileType;

/// A command such as `npx` may first have to download the server.
const MIN_TIME_FOR_A_COMMAND: Duration = Duration::from_mins(2);
const MAX_CONNECTIONS: usize = 8;

/// What the operator has said of a server. With neither a URL nor a command, its policy says it.
#[derive(Default)]
pub(crate) struct ServerArgs {
    pub url: Option<String>,
    pub command: Vec<String>,
    /// Each value is written as in a policy.
    pub headers: Vec<(String, String)>,
    /// The names of the secrets that a command gets.
    pub secrets: Vec<String>,
}

/// The policy under which a server is asked, and which is written if it is then installed.
pub(crate) struct ServerPlan {
    pub policy: Arc<Policy>,
    text: String,
    reviewed: Reviewed,
}

impl PluginFolder {
    pub fn plan_server(&self, name: &str, args: &ServerArgs) -> Result<ServerPlan, InstallError> {
        let (reviewed, old) = self.review(name)?;
        if reviewed.has_plugin()
            && self.plugin_file(name) != FileType::Mcp.path(&self.plugins, name)
        {
            return Err(InstallError::NotAServer(name.into()));
        }
        let (mut text, mut request) = (reviewed.policy_text.clone(), Table::new());
        let parse = |text: &str| self.parse_policy(text).map_err(InstallError::InvalidDraft);
        let mut has_moved = false;
        if let Some(service) = args.service() {
            let mut draft = Draft::of(&text)?;
            draft.replace("service", service);
            has_moved = !is_same_place(&parse(&draft.to_string())?, &old);
            if has_moved {
                text = draft.to_string();
            }
        }

        let placed = parse(&text)?;
        if placed.service.is_none() {
            return Err(InstallError::NoServer(name.into()));
        }
        let url = placed.service_url().map(|(written, _)| written.text.as_str());
        if let Some(url) = url.filter(|_| args.url.is_some() || !args.headers.is_empty()) {
            request.insert("http".into(), vec![args.rule(url)].into());
        }
        request.insert("env".into(), args.env(has_moved && url.is_none()).into());
        let asked = parse(&request.to_string())?;
        let text = widen(&text, &placed, request, &asked)?.explained().to_string();
        let policy = parse(&text)?;
        policy.check_kind(Kind::Mcp).map_err(InstallError::InvalidDraft)?;
        Ok(ServerPlan { policy: policy.into(), text, reviewed })
    }

    /// Connects to the server, or starts it. `activity` is left with what it printed and was denied.
    pub async fn ask_server(
        &self,
        name: &str,
        plan: &ServerPlan,
        network: Network,
        digests: &[String],
        activity: &mut Activity,
    ) -> Result<Download, FetchError> {
        let policy = &plan.policy;
        let mut patience = policy.limits.timeout;
        if let Some(command) = policy.command() {
            std::fs::create_dir_all(&command.folder)?;
            patience = patience.max(MIN_TIME_FOR_A_COMMAND);
        }
        let settings = Settings::resolve(policy, &*self.variables)?.into();
        let client = Client::new(network).map_err(|error| FetchError::Server(error.to_string()))?;
        let grants =
            Grants::new(policy.clone(), settings, Vec::new(), client.into(), None, MAX_CONNECTIONS);
        let ledger = grants.ledger.clone();
        let listing = tokio::time::timeout(patience, fetch_listing(grants)).await;
        let closed = ledger.close();
        let cause = closed.cause_of_failure();
        *activity = closed.activity;
        let listing = listing.map_err(|_| FetchError::Silent(patience))?;
        let listing =
            listing.map_err(|error| FetchError::Server(cause.unwrap_or(error).message))?;
        self.open_download(name, FileType::Mcp, listing.into(), digests).await
    }

    /// What installing the server's list under the plan's policy would do.
    pub async fn plan_add_server<'a>(
        &'a self,
        name: &'a str,
        download: &'a Download,
        plan: ServerPlan,
    ) -> Result<AddPlan<'a>, InstallError> {
        let mut plan = self.plan_add_under(name, download, plan.reviewed, plan.text).await?;
        plan.source = Some(source::SERVER.into());
        Ok(plan)
    }
}

impl ServerPlan {
    /// Every line of the policy that would change, marked with `-` or `+`.
    pub fn changed_lines(&self) -> Vec<String> {
        policy_changes(&self.reviewed.policy_text, &self.text)
    }
}

/// A variable that stands for the URL which was typed stays in the policy.
fn is_same_place(one: &Policy, other: &Policy) -> bool {
    let place = |policy: &Policy| {
        (policy.command().cloned(), policy.service_url().map(|(_, base)| base.clone()))
    };
    place(one) == place(other)
}

impl ServerArgs {
    /// A name from the URL, such as `example` for `mcp.example.com`.
    pub fn name(&self) -> Option<String> {
        let url = url::Url::parse(self.url.as_ref()?).ok()?;
        let domain = url.domain().filter(|_| !crate::util::is_loopback(&url)).unwrap_or("mcp");
        Some(domain.rsplit('.').take(2).last()?.into())
    }

    fn service(&self) -> Option<Table> {
        if let Some(url) = self.url.as_deref() {
            return Some(toml! { url = url });
        }
        let (program, arguments) = self.command.split_first()?;
        let program = if program.contains('/') { from_anywhere(program) } else { program.clone() };
        let arguments = arguments.iter().map(|word| from_anywhere(word));
        let command = Vec::from_iter([program].into_iter().chain(arguments));
        Some(toml! { command = command unsandboxed = true })
    }

    fn rule(&self, url: &str) -> Table {
        let mut rule = toml! { url = url methods = ["POST"] };
        if !self.headers.is_empty() {
            let headers =
                self.headers.iter().map(|(name, value)| (name.clone(), value.clone().into()));
            rule.insert("headers".into(), Table::from_iter(headers).into());
        }
        rule
    }

    fn env(&self, is_a_new_command: bool) -> Table {
        let secret = |name: &String| {
            let value = format!("${{{name}}}");
            (name.clone(), toml! { value = value secret = true }.into())
        };
        let mut env: Table = self.secrets.iter().map(secret).collect();
        // Without it, `npx` would not find `node`.
        if is_a_new_command {
            env.insert("PATH".into(), "${PATH:-/usr/local/bin:/usr/bin:/bin}".into());
        }
        env
    }
}

/// A command runs in the policy's folder, so a path from here is written whole. A bare word stays,
/// since it may be a package's name, and the folder of that name here may be anybody's.
fn from_anywhere(word: &str) -> String {
    let path = Path::new(word);
    let is_a_path = (word.starts_with('.') && path.exists())
        || (word.contains(['.', '/']) && path.is_relative() && path.is_file());
    let whole = std::path::absolute(path).ok().filter(|_| is_a_path);
    whole.map_or(word.into(), |path| path.display().to_string())
}
