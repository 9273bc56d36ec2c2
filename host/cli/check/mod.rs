//! `toolcell check`.

mod finding;
mod flows;
mod schemas;
mod wording;

use anyhow::Result;
use clap::Args;

use self::finding::Finding;
use super::library_messages;
use super::setup::Setup;
use super::status::Status;
use super::terminal::{self, counted};
use crate::install::PluginFolder;
use crate::policy::Policy;
use crate::tool::manifest::{Kind, Manifest};
use crate::util::paths_in;

#[derive(Args)]
pub(super) struct CheckArgs {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

#[derive(Default)]
struct Tally {
    errors: u64,
    warnings: u64,
}

impl Tally {
    fn show(&mut self, subject: &str, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            match finding {
                Finding::Error(fault) => {
                    self.errors += 1;
                    terminal::error(format!("{subject}{fault}"));
                }
                Finding::Warning(fault) => {
                    self.warnings += 1;
                    terminal::warning(format!("{subject}{fault}"));
                }
            }
        }
    }
}

pub(super) async fn check(setup: &Setup, args: CheckArgs) -> Result<Status> {
    let builder = setup.builder(setup.runtime()?, &[])?.verify_first();
    let toolbox = library_messages::without_warnings(builder.build()).await?;
    let (plugins, tools, mut tally) = (toolbox.plugins(), toolbox.tools(), Tally::default());
    let notices = toolbox.notices();
    for fault in toolbox.diagnostics() {
        if notices.contains(&fault) {
            tally.warnings += 1;
            terminal::warning(fault);
        } else {
            tally.errors += 1;
            terminal::error(fault);
        }
    }
    if plugins.is_empty() && tally.errors == 0 {
        tally.show(
            "",
            [Finding::Error(format!("there is no plugin in `{}`", setup.plugins.display()))],
        );
    }
    tally.show("", invalid_stray_policies(&setup.plugin_folder()?));
    for plugin in &plugins {
        let manifest = plugin.backend.manifest();
        super::list::note_if_unsandboxed(&plugin.name, &plugin.policy);
        tally.show(&format!("{}: ", plugin.name), whole_plugin(manifest));
        for tool in &manifest.tools {
            let description =
                plugin.policy.tools.description(&tool.name).unwrap_or(&tool.description);
            let findings =
                schemas::check(tool).into_iter().chain(wording::check(tool, description));
            tally.show(&format!("{}: {}: ", plugin.name, tool.name), findings);
        }
    }
    tally.show("", wording::look_alikes(&tools));
    flows::describe(&toolbox).into_iter().for_each(terminal::note);

    let counts = [
        (plugins.len() as u64, "plugin"),
        (tools.len() as u64, "tool"),
        (tally.errors, "error"),
        (tally.warnings, "warning"),
    ];
    terminal::out_line(&counts.map(|(count, noun)| counted(count, noun)).join(", "));
    Ok(if tally.errors > 0 || (args.strict && tally.warnings > 0) {
        Status::Failed
    } else {
        Status::Done
    })
}

fn whole_plugin(manifest: &Manifest) -> Vec<Finding> {
    let mut findings: Vec<_> = manifest.skipped.iter().cloned().map(Finding::Warning).collect();
    // An API has tools that its policy does not allow, and the load has said so.
    if manifest.tools.is_empty() && manifest.kind != Kind::OpenApi {
        findings.push(Finding::Error("it has no tools".into()));
    }
    if let Some(text) = &manifest.requested_policy {
        let names = manifest.tool_names();
        let fault =
            Policy::parse_requested(text).and_then(|policy| policy.tools.check_names(&names)).err();
        findings.extend(fault.map(|fault| Finding::Error(fault.in_file("its requested policy"))));
        findings.extend(wording::hidden_text(
            "its requested policy",
            text.trim_start_matches('\u{feff}'),
        ));
    }
    findings
}

/// Loading does not read a policy that has no plugin.
fn invalid_stray_policies(folder: &PluginFolder) -> Vec<Finding> {
    let mut files: Vec<_> = paths_in(&folder.policies).collect();
    files.sort();
    let mut findings = Vec::new();
    for path in &files {
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".toml"));
        let is_stray = |name: &&str| !name.starts_with('.') && !folder.plugin_file(name).exists();
        let Some(name) = name.filter(is_stray) else { continue };
        findings.extend(folder.policy(name).err().map(|fault| Finding::Error(fault.to_string())));
    }
    findings
}
