//! `toolcell grant`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use toml::{Table, Value};

use super::draft::Draft;
use super::inspect::tool_names;
use super::{
    allowances, confirm, installed, need_a_person, policy_text, request, section, wassette,
};
use crate::cli::Status;
use crate::cli::approve::{ask_exactly, is_attended};
use crate::cli::setup::Setup;
use crate::cli::staged::Staged;
use crate::cli::terminal::{self, Question};
use crate::policy::Policy;
use crate::toolbox::kinds::PluginFile;

#[derive(Args)]
pub(in crate::cli) struct GrantArgs {
    /// The plugin's name
    plugin: String,
    /// Convert this Wassette policy, in place of the plugin's own request
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The folder to put at a mount that the plugin asks for; repeatable
    #[arg(long, value_name = "MOUNT=DIR", value_parser = mount, conflicts_with = "from")]
    dir: Vec<(String, String)>,
    /// Ask nothing; a requested folder is granted only if --dir names it
    #[arg(long, short)]
    yes: bool,
}

fn mount(text: &str) -> Result<(String, String), &'static str> {
    let (mount, dir) = text.split_once('=').ok_or("write it as MOUNT=DIR, as in /data=./shop")?;
    Ok((mount.into(), dir.into()))
}

pub(in crate::cli) async fn grant(setup: &Setup, args: GrantArgs) -> Result<Status> {
    let name = installed(setup, &args.plugin)?;
    let policy = setup.policy(name)?;
    let component = setup.open(&setup.plugin_file(name), policy.sha256.as_deref()).await?;
    let is_done = match &args.from {
        Some(file) => {
            let mut converted = wassette::convert(file)
                .with_context(|| format!("cannot convert `{}`", file.display()))?;
            request::drop_settled(&mut converted, &policy, &policy_text(setup, name)?)?;
            // This file is the operator's own, so a script gets exactly what it says.
            review(setup, name, &component, converted, args.yes, !args.yes).await?
        }
        None => review_request(setup, name, &component, &args.dir, args.yes).await?,
    };
    Ok(if is_done { Status::Done } else { Status::failed("nothing was granted") })
}

/// False if the operator said no.
pub(super) async fn review_request(
    setup: &Setup,
    name: &str,
    component: &PluginFile,
    dirs: &[(String, String)],
    yes: bool,
) -> Result<bool> {
    let manifest = component.backend.manifest();
    let mut request = request::sanitised(
        manifest.requested_policy.as_deref().unwrap_or_default(),
        &tool_names(manifest),
    )?;
    request::drop_settled(&mut request, &setup.policy(name)?, &policy_text(setup, name)?)?;
    let asked = request
        .remove("dirs")
        .and_then(|dirs| dirs.try_into::<Vec<Table>>().ok())
        .unwrap_or_default();
    for (mount, _) in dirs {
        ensure!(
            asked.iter().any(|dir| dir["mount"].as_str() == Some(mount)),
            "`{name}` asks for no new folder at `{mount}`"
        );
    }
    let mut chosen = Vec::new();
    for mut dir in asked {
        if let Some(path) = choose_folder(&dir, dirs, yes).await? {
            dir.insert("path".into(), path.into());
            chosen.push(dir);
        }
    }
    if !chosen.is_empty() {
        request.insert("dirs".into(), chosen.into());
    }
    review(setup, name, component, request, yes, true).await
}

/// The plugin's own `path` is never used: it could name the user's keys.
async fn choose_folder(
    dir: &Table,
    given: &[(String, String)],
    yes: bool,
) -> Result<Option<String>> {
    let mount = dir["mount"].as_str().unwrap_or_default();
    let access = if dir.get("write").and_then(Value::as_bool) == Some(true) {
        "read and write"
    } else {
        "read"
    };
    let path = match given.iter().find(|(named, _)| named == mount) {
        Some((_, path)) => Some(path.clone()),
        None if yes || !is_attended() => None,
        None => {
            let prompt = format!(
                "Which folder may it {access}, as {}? Leave empty for none: ",
                terminal::one_line(mount)
            );
            ask_exactly(&Question::begin(), &prompt).await.filter(|path| !path.is_empty())
        }
    };
    match path {
        Some(path) if Path::new(&path).starts_with("~") => Ok(Some(path)),
        Some(path) => Ok(Some(std::path::absolute(path)?.display().to_string())),
        None => {
            terminal::note(&format!(
                "no folder is granted at `{mount}`; name one with `--dir {mount}=DIR`"
            ));
            Ok(None)
        }
    }
}

async fn review(
    setup: &Setup,
    name: &str,
    component: &PluginFile,
    mut additions: Table,
    yes: bool,
    offer_approval: bool,
) -> Result<bool> {
    let (path, before) = (setup.policy_file(name), policy_text(setup, name)?);
    additions.retain(|_, value| value.as_array().is_none_or(|rules| !rules.is_empty()));
    let mut draft = Draft::of(&before)?.with(&additions);
    let (old, new) = (setup.policy(name)?, checked(setup, &draft, component)?);
    let lines =
        terminal::changed_lines(before.replace("\r\n", "\n").trim(), draft.to_string().trim());
    if draft.to_string() == Draft::of(&before)?.to_string() {
        terminal::note(&format!("there is nothing to add to `{}`", path.display()));
        return Ok(true);
    }
    let had = allowances(&old);
    let gained: Vec<_> =
        allowances(&new).into_iter().filter(|grant| !had.contains(grant)).collect();
    let lines: Vec<_> = lines.into_iter().filter(|line| line.len() > 2).collect();
    terminal::status(
        section(&format!("Changes to {}", terminal::one_line(&path.to_string_lossy())), &lines)
            + &section("It will then be able to", &gained),
    );

    // Last, so that nothing in the request can push it off the screen.
    let variables: BTreeSet<_> =
        new.templates().flat_map(|(template, _)| template.variables()).collect();
    if !variables.is_empty() {
        terminal::note(&format!(
            "the policy uses these variables of yours: {}",
            Vec::from_iter(variables).join(", ")
        ));
    }

    need_a_person(yes)?;
    let is_undecided = new.tools.approval("*").is_none();
    let ask_for_approval = "It can change things. Ask you before each of its calls?";
    if offer_approval
        && is_undecided
        && new.grants_outward_change()
        && (yes || confirm(ask_for_approval, true).await)
    {
        draft = draft.with(&toml::toml! { tools."*".approval = true });
        terminal::note(
            "each of its calls will need approval, by `approval = true` under `[tools.\"*\"]`",
        );
    }
    if !yes && !confirm("Write this policy?", false).await {
        return Ok(false);
    }
    ensure!(
        policy_text(setup, name)? == before,
        "`{}` changed meanwhile; try again",
        path.display()
    );
    Staged::write(draft.to_string().as_bytes(), &path)?.commit()?;
    terminal::note(&format!("wrote `{}`", path.display()));
    Ok(true)
}

/// A policy that the host would refuse is never written.
fn checked(setup: &Setup, draft: &Draft, component: &PluginFile) -> Result<Policy> {
    let policy = setup.parse_policy(&draft.to_string());
    let policy = policy.and_then(|policy| {
        policy.tools.check_names(&tool_names(component.backend.manifest())).map(|()| policy)
    });
    let policy =
        policy.map_err(|fault| anyhow!("the new policy would be invalid: {}", fault.cause))?;
    setup.check_dirs(&policy).map(|()| policy)
}
