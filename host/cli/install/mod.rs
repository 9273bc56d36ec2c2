//! `toolcell inspect`, `add`, `grant` and `remove`.

mod add;
mod changes;
mod download;
mod draft;
mod grant;
mod inspect;
mod oci;
mod remove;
mod request;
mod wassette;

pub(super) use add::{AddArgs, add};
pub(super) use grant::{GrantArgs, grant};
pub(super) use inspect::{InspectArgs, inspect};
pub(super) use remove::{RemoveArgs, remove};

use anyhow::{Result, anyhow, ensure};

use super::approve::{ask_exactly, is_attended};
use super::setup::Setup;
use super::terminal::{self, Question};
use crate::policy::Policy;
use crate::tool::text::suggestion;
use crate::toolbox::check_name;

/// The name of a plugin that is in the folder.
fn installed<'a>(setup: &Setup, name: &'a str) -> Result<&'a str> {
    let name = name.strip_suffix(".wasm").unwrap_or(name);
    if check_name(name).is_ok() && setup.plugin_file(name).symlink_metadata().is_ok() {
        return Ok(name);
    }
    let files: Vec<_> = setup
        .plugins
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name())
        .collect();
    let names = files.iter().filter_map(|file| file.to_str()?.strip_suffix(".wasm"));
    Err(anyhow!(
        "there is no plugin `{name}` in `{}`{}",
        setup.plugins.display(),
        suggestion(name, names)
    ))
}

/// The policy's text, which is empty if it has no file.
fn policy_text(setup: &Setup, name: &str) -> Result<String> {
    let path = setup.policy_file(name);
    Policy::read(&path)
        .map(Option::unwrap_or_default)
        .map_err(|error| anyhow!(error.in_file(&path.to_string_lossy())))
}

fn need_a_person(yes: bool) -> Result<()> {
    ensure!(
        yes || is_attended(),
        "there is no terminal to ask on, so nothing was changed\nhint: pass `--yes`"
    );
    Ok(())
}

/// The end of input is no.
async fn confirm(question: &str, default: bool) -> bool {
    let prompt =
        format!("{} {} ", terminal::one_line(question), if default { "[Y/n]" } else { "[y/N]" });
    loop {
        match ask_exactly(&Question::begin(), &prompt)
            .await
            .map(|answer| answer.to_lowercase())
            .as_deref()
        {
            Some("") => return default,
            Some("y" | "yes") => return true,
            Some("n" | "no") | None => return false,
            Some(_) => {}
        }
    }
}

/// A heading and its lines, any of which may be a plugin's text.
fn section(heading: &str, lines: &[String]) -> String {
    let lines: String =
        lines.iter().map(|line| format!("  {}\n", terminal::one_line(line))).collect();
    format!("{heading}:\n{}", if lines.is_empty() { "  nothing\n" } else { &lines })
}

/// All that a policy allows beyond the default one, a line each.
fn allowances(policy: &Policy) -> Vec<String> {
    [policy.limits.raised(), policy.grants()].concat()
}
