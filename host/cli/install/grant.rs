//! `toolcell grant`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::questions::{confirm, need_a_person};
use super::sections::section;
use crate::cli::approve::{ask_exactly, has_a_person};
use crate::cli::setup::Setup;
use crate::cli::status::Status;
use crate::cli::terminal::{self, Question, one_line};
use crate::install::{GrantPlan, InstallError, PluginFolder, PolicyRequest, RequestedFolder};
use crate::policy::Policy;
use crate::tool::manifest::Kind;
use crate::toolbox::kinds::PluginFile;

#[derive(Args)]
pub(in crate::cli) struct GrantArgs {
    /// The plugin's name
    plugin: String,
    /// Convert this Wassette policy, in place of the plugin's own request
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    choices: Choices,
}

/// What only the operator can say of a plugin's own request.
#[derive(Args, Default)]
pub(super) struct Choices {
    /// Where an OpenAPI description's service is; it may hold ${VARIABLES}
    #[arg(long, conflicts_with = "from")]
    url: Option<String>,
    /// The folder to put at a mount that the plugin asks for; repeatable
    #[arg(long, value_name = "MOUNT=DIR", value_parser = mount, conflicts_with = "from")]
    dir: Vec<(String, String)>,
    /// Ask nothing; a requested folder is granted only if --dir names it, and [calls] never
    #[arg(long, short)]
    yes: bool,
}

fn mount(text: &str) -> Result<(String, String), &'static str> {
    let (mount, dir) = text.split_once('=').ok_or("write it as MOUNT=DIR, as in /data=./shop")?;
    Ok((mount.into(), dir.into()))
}

pub(in crate::cli) async fn grant(setup: &Setup, args: GrantArgs) -> Result<Status> {
    let folder = setup.plugin_folder()?;
    let name = &folder.installed(&args.plugin)?;
    let pin = folder.policy(name)?.pin;
    let plugin = folder.open(name, &pin).await?;
    let is_done = match &args.from {
        Some(file) => {
            let request = folder.wassette_request(name, file)?;
            // This file is the operator's own, so a script gets exactly what it says.
            let yes = args.choices.yes;
            review(&folder, name, &plugin, request, yes, !yes).await?
        }
        None => review_own_request(&folder, name, &plugin, &args.choices).await?,
    };
    Ok(if is_done { Status::Done } else { Status::failed("nothing was granted") })
}

/// Goes through what the plugin asks for. False if the operator said no.
pub(super) async fn review_own_request(
    folder: &PluginFolder,
    name: &str,
    plugin: &PluginFile,
    choices: &Choices,
) -> Result<bool> {
    let (dirs, yes, mut url) = (&choices.dir, choices.yes, choices.url.clone());
    let is_an_api = plugin.backend.manifest().kind == Kind::OpenApi;
    if is_an_api && url.is_none() && folder.policy(name)?.service.is_none() {
        if !yes && has_a_person() {
            url = ask_for_url(plugin).await;
        }
        if url.is_none() {
            terminal::note("it offers no tool until you say where the API is, with `--url URL`");
        }
    }
    let mut request = folder.own_request(name, plugin, url.as_deref())?;
    for (mount, _) in dirs {
        if !request.folders.iter().any(|asked| asked.mount == *mount) {
            return Err(
                InstallError::NoSuchMount { plugin: name.into(), mount: mount.clone() }.into()
            );
        }
    }
    for asked in &mut request.folders {
        let path = match dirs.iter().find(|(mount, _)| *mount == asked.mount) {
            Some((_, path)) => Some(path.clone()),
            None if asked.is_settled => continue,
            None if yes || !has_a_person() => None,
            None => ask_for_folder(asked).await,
        };
        let mount = &asked.mount;
        match (path, &asked.granted) {
            (Some(path), _) => asked.choose(path)?,
            (None, Some(granted)) => terminal::note(format!(
                "it asks to write in `{mount}`, which stays read-only; allow that with `--dir {mount}={}`",
                granted.display()
            )),
            (None, None) => terminal::note(format!(
                "no folder is granted at `{mount}`; name one with `--dir {mount}=DIR`"
            )),
        }
    }
    if let Some(calls) = &mut request.calls {
        let summary = one_line(&calls.summary);
        if yes || !has_a_person() {
            terminal::note(format!(
                "it asks to {summary}, which `--yes` never grants; run `toolcell grant {name}` on a terminal, or write `[calls]` in its policy"
            ));
        } else {
            calls.is_agreed = confirm(&format!("May it {summary}?"), false).await;
        }
    }
    review(folder, name, plugin, request, yes, true).await
}

async fn ask_for_url(plugin: &PluginFile) -> Option<String> {
    let request = plugin.backend.requested_policy(None).unwrap_or_default();
    for rule in Policy::parse_requested(&request).unwrap_or_default().http {
        let url = rule.prefix.url.as_str();
        if confirm(&format!("Its description says that the API is at {url}. Use that?"), true).await
        {
            return Some(url.into());
        }
    }
    let prompt = "At which URL is the API? Leave empty for none: ";
    ask_exactly(&Question::begin(), prompt).await.filter(|url| !url.is_empty())
}

async fn ask_for_folder(asked: &RequestedFolder) -> Option<String> {
    if let Some(granted) = &asked.granted {
        let path = granted.display().to_string();
        let question = format!("It may read {path}, as {}. May it write there too?", asked.mount);
        return confirm(&question, false).await.then_some(path);
    }
    let (access, mount) =
        (if asked.write { "read and write" } else { "read" }, one_line(&asked.mount));
    let prompt = format!("Which folder may it {access}, as {mount}? Leave empty for none: ");
    ask_exactly(&Question::begin(), &prompt).await.filter(|path| !path.is_empty())
}

async fn review(
    folder: &PluginFolder,
    name: &str,
    plugin: &PluginFile,
    request: PolicyRequest,
    yes: bool,
    offer_approval: bool,
) -> Result<bool> {
    let path = folder.policy_file(name).display().to_string();
    let more = if request.withholds_something() { " else" } else { "" };
    let Some(mut plan) = folder.plan_grant(name, plugin, request)? else {
        terminal::note(format!("there is nothing{more} to add to `{path}`"));
        return Ok(true);
    };
    let offer_approval = offer_approval && plan.leaves_approval_open;
    let which = if plan.calls_others { "each of its calls" } else { "each call that does" };
    if offer_approval && yes {
        plan.require_approval();
        terminal::note(format!("it can change things, so {which} will need approval"));
    }
    show(&plan, &path);
    need_a_person(yes)?;
    let question = format!("It can change things. Ask you before {which}?");
    if offer_approval && !yes && confirm(&question, true).await {
        terminal::status(section("Further changes", &plan.require_approval()));
    }
    if !yes && !confirm("Write this policy?", false).await {
        return Ok(false);
    }
    plan.commit()?;
    terminal::note(format!("wrote `{path}`"));
    Ok(true)
}

fn show(plan: &GrantPlan<'_>, path: &str) {
    let mut shown = section(&format!("Changes to {}", one_line(path)), &plan.changed_lines());
    if !plan.gained.is_empty() {
        shown += &section("It will then be able to", &plan.gained);
    }
    terminal::status(shown);
    // Last, so that nothing in the request can push it off the screen.
    if !plan.variables.is_empty() {
        let names = Vec::from_iter(plan.variables.iter().cloned()).join(", ");
        terminal::note(format!("the policy uses these variables of yours: {names}"));
    }
}
