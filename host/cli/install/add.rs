//! `toolcell add`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use super::grant::{Choices, review_own_request};
use super::questions::{confirm, need_a_person};
use super::sections::{offer, section};
use crate::Activity;
use crate::cli::error::{describe, with_hint};
use crate::cli::setup::{Setup, network, read_ca_file};
use crate::cli::status::Status;
use crate::cli::terminal::{self, one_line};
use crate::install::{AddPlan, Origin, PluginFolder, Sample, ServerArgs};

#[derive(Args)]
pub(in crate::cli) struct AddArgs {
    /// A .wasm file or an OpenAPI description, an HTTPS URL of one, oci://REGISTRY/REPOSITORY:TAG,
    /// sample://NAME, or an IronClaw package's folder; with --mcp, the server's URL
    #[arg(required_unless_present_any = ["mcp", "command"])]
    source: Option<String>,
    /// The name to install it under [default: the source's last part]
    #[arg(long)]
    name: Option<String>,
    /// Install only a file with this digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// Ask nothing, and grant no request; a plugin that has a grant is replaced only with --sha256. A sample gets its own policy
    #[arg(long, short)]
    yes: bool,
    /// Certificate authorities, in PEM, to trust beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Pin the tools of an MCP server: at the URL, as the COMMAND, or where its policy says
    #[arg(long)]
    mcp: bool,
    /// A header for the server, such as 'Authorization: Bearer ${TOKEN}'; repeatable
    #[arg(long, value_name = "NAME: VALUE", value_parser = header, requires = "mcp", conflicts_with = "command")]
    header: Vec<(String, String)>,
    /// A variable of yours that the command gets, as a secret; repeatable
    #[arg(long, value_name = "NAME", requires = "mcp", conflicts_with = "source")]
    secret: Vec<String>,
    /// An HTTP proxy through which to reach the server
    #[arg(long, value_name = "URL", requires = "mcp")]
    proxy: Option<String>,
    /// With --mcp, the command that starts the server; no sandbox holds it
    #[arg(last = true, conflicts_with = "source")]
    command: Vec<String>,
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(':').ok_or("write it as 'NAME: VALUE'")?;
    Ok((name.trim().into(), value.trim().into()))
}

pub(in crate::cli) async fn add(setup: &Setup, args: AddArgs) -> Result<Status> {
    if args.mcp {
        return add_server(setup, args).await;
    }
    let source = match (&args.source, args.command.as_slice()) {
        (Some(source), _) | (None, [source]) => source,
        _ => bail!(with_hint("there is more than one source", "for a command, pass `--mcp`")),
    };
    if !Path::new(source).exists() && Sample::all().iter().any(|sample| sample.name == *source) {
        let hint = format!("for the sample, run `toolcell add sample://{source}`");
        return Ok(Status::failed(with_hint(format!("there is no file `{source}`"), hint)));
    }
    let origin = Origin::parse(source, "".as_ref())?;
    let name = args.name.unwrap_or_else(|| origin.name());
    PluginFolder::check_new_name(&name)?;
    let folder = setup.plugin_folder()?;
    let authorities = read_ca_file(args.ca_file.as_deref())?;
    let download = match folder
        .download(&name, origin, args.sha256.as_slice(), authorities.as_deref())
        .await
    {
        Ok(download) => download,
        Err(error) => return Ok(failed(format!("cannot add `{name}`"), error)),
    };
    let plan = folder.plan_add(&name, &download).await?;
    // It came in the same package as this program, and so did its policy.
    let is_sample = plan.is_sample_with_own_policy();
    let is_vouched_for = !args.yes || args.sha256.is_some() || is_sample;
    let has_its_grants = is_sample && plan.has_new_policy();
    if let Some(source) = plan.new_source() {
        note_source(source, download.origin.as_ref().is_some_and(Origin::has_login_or_query));
    }
    if let Some(status) = install(&folder, &name, plan, args.yes, is_vouched_for).await? {
        return Ok(status);
    }
    if !has_its_grants && download.asks_for_grants(&folder) {
        let choices = Choices::default();
        let is_reviewed =
            !args.yes && review_own_request(&folder, &name, &download.file, &choices).await?;
        if !is_reviewed {
            terminal::note(format!("review what it asks for with `toolcell grant {name}`"));
        }
    }
    Ok(Status::Done)
}

/// It is shown before it is written, since a policy may be shared and a URL may hold a secret.
fn note_source(source: &str, is_cut: bool) {
    let message = format!("its policy's `source` will be `{source}`");
    if is_cut {
        terminal::note(with_hint(
            message + ", without the login or the query, which may be secret",
            "if `toolcell sync` needs them, put them back there, with `${NAME}` for a secret",
        ));
    } else if !source.starts_with("sample://") {
        terminal::note(message);
    }
}

async fn add_server(setup: &Setup, args: AddArgs) -> Result<Status> {
    let AddArgs { source: url, command, header: headers, secret: secrets, .. } = args;
    let server = ServerArgs { url, command, headers, secrets };
    let name = args.name.or_else(|| server.name());
    let name = name.ok_or_else(|| with_hint("the server needs a name", "pass `--name NAME`"))?;
    PluginFolder::check_new_name(&name)?;
    let folder = setup.plugin_folder()?;
    let network = network(args.proxy.as_deref(), args.ca_file.as_deref())?;
    let plan = folder.plan_server(&name, &server)?;

    let changes = plan.changed_lines();
    if !changes.is_empty() {
        let path = one_line(&folder.policy_file(&name).display().to_string());
        terminal::status(section(&format!("Changes to {path}"), &changes));
    }
    if plan.policy.command().is_some() {
        terminal::status(section("Once it is started, it can", &plan.policy.grants()));
        need_a_person(args.yes)?;
        if !args.yes && !confirm("Start it, to ask for its tools?", false).await {
            return Ok(Status::failed("nothing was started"));
        }
    }
    let mut activity = Activity::default();
    let asking = folder.ask_server(&name, &plan, network, args.sha256.as_slice(), &mut activity);
    let download = match asking.await {
        Ok(download) => download,
        Err(error) => {
            explain(&activity, &folder.policy_file(&name));
            return Ok(failed(format!("cannot add `{name}`"), error));
        }
    };
    let plan = folder.plan_add_server(&name, &download, plan).await?;
    // The grants are for the URL or the command, which the operator has named, and not for a file.
    Ok(install(&folder, &name, plan, args.yes, true).await?.unwrap_or(Status::Done))
}

fn explain(activity: &Activity, policy: &Path) {
    if !activity.printed.trim().is_empty() {
        terminal::status(format!("It printed:\n{}", terminal::quoted(activity.printed.trim_end())));
    }
    for error in activity.requests.iter().filter_map(|request| request.error.as_deref()) {
        terminal::note(error);
    }
    for remedy in activity.denials.iter().filter_map(|denial| denial.remedy.as_ref()) {
        let (policy, rule) = (policy.display(), remedy.split_once('\n').unwrap_or_default().1);
        terminal::status(format!(
            "To allow it, first put this in {policy}:\n{}",
            terminal::quoted(rule)
        ));
    }
}

/// Shows the plan, and commits it if the operator agrees. `None` if a new version is then installed.
async fn install(
    folder: &PluginFolder,
    name: &str,
    plan: AddPlan<'_>,
    yes: bool,
    is_vouched_for: bool,
) -> Result<Option<Status>> {
    if plan.is_installed {
        plan.commit()?;
        terminal::note(format!("`{name}` is already installed"));
        return Ok(Some(Status::Done));
    }

    let mut shown = offer(&plan.inspection);
    if let Some(changes) = &plan.changes {
        shown += &section("Changes from the installed version, beside its code", changes);
    }
    let mut question = format!("Install {name}?");
    if plan.has_new_policy() {
        shown += &section("Its policy will let it", &plan.inherited_grants);
    } else if !plan.inherited_grants.is_empty() {
        shown += &section("The policy that is there would let it", &plan.inherited_grants);
        question = format!("Install {name}, and hand these grants to the new code?");
    }
    terminal::status(shown);

    plan.check(is_vouched_for)?;
    need_a_person(yes)?;
    if !yes && !confirm(&question, false).await {
        return Ok(Some(Status::failed("nothing was installed")));
    }
    if let Err(error) = plan.commit() {
        return Ok(Some(failed("nothing was installed".into(), error)));
    }
    let (plugin, policy) = (folder.plugin_file(name), folder.policy_file(name));
    terminal::note(format!("installed `{}`, pinned by `{}`", plugin.display(), policy.display()));
    Ok(None)
}

fn failed(outcome: String, cause: impl Into<anyhow::Error>) -> Status {
    Status::failed(describe(cause.into().context(outcome)))
}
