//! `toolcell list`.

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::parameters::{self, Parameter};
use super::setup::Setup;
use super::status::Status;
use super::terminal::{self, one_line};
use crate::policy::Policy;
use crate::tool::text::clip;
use crate::{Format, Tool};

const HEADER: [&str; 6] = ["TOOL", "PLUGIN", "EFFECT", "TOKENS", "DESCRIPTION", "PARAMETERS"];
const SUMMARY_BYTES: usize = 120;

#[derive(Args)]
pub(super) struct ListArgs {
    /// A table, or the JSON for a request's `tools` field
    #[arg(long, value_enum, default_value_t = ListFormat::Table)]
    format: ListFormat,
    /// List only this tool; repeatable
    #[arg(long = "tool", value_name = "NAME")]
    only: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ListFormat {
    Table,
    Openai,
    OpenaiResponses,
    Anthropic,
    Gemini,
    Mcp,
}

pub(super) async fn list(setup: &Setup, args: ListArgs) -> Result<Status> {
    let toolbox = setup.load(setup.builder(setup.runtime()?, &args.only)?).await?;
    for plugin in toolbox.plugins() {
        for why in &plugin.backend.manifest().skipped {
            terminal::note(format!("{}: {why}", plugin.name));
        }
        note_if_unsandboxed(&plugin.name, &plugin.policy);
    }
    let tools = toolbox.tools();
    let json = |format: Format| format!("{:#}\n", format.declare(&tools));
    terminal::out(&match args.format {
        ListFormat::Table => table(&tools),
        ListFormat::Openai => json(Format::OpenAiChat),
        ListFormat::OpenaiResponses => json(Format::OpenAiResponses),
        ListFormat::Anthropic => json(Format::Anthropic),
        ListFormat::Gemini => json(Format::Gemini),
        ListFormat::Mcp => json(Format::Mcp),
    });
    Ok(Status::Done)
}

pub(super) fn note_if_unsandboxed(plugin: &str, policy: &Policy) {
    if let Some(command) = policy.command() {
        terminal::note(format!("{plugin}: it can {}", command.summary()));
    }
}

pub(super) fn table(tools: &[Tool]) -> String {
    super::table::table::<4, _>(HEADER, tools.iter().map(row).collect())
}

fn row(tool: &Tool) -> [String; 6] {
    let asks = match (tool.needs_approval, tool.changes_need_approval) {
        (true, _) => ", asks",
        (_, true) => ", asks to change",
        _ => "",
    };
    let parameters: Vec<_> =
        parameters::of(&tool.input_schema).iter().map(Parameter::signature).collect();
    [
        tool.name.clone(),
        one_line(&tool.plugin),
        format!("{}{asks}", tool.effect.as_str()),
        format!("~{}", tool.approximate_tokens()),
        one_line(&summary(&tool.description)),
        one_line(&format!("({})", parameters.join(", "))),
    ]
}

/// The first sentence, or as many of its words as fit.
fn summary(description: &str) -> String {
    let sentence = description.split_inclusive(". ").next().and_then(|first| first.lines().next());
    let sentence = sentence.unwrap_or_default().trim();
    let clipped = clip(sentence, SUMMARY_BYTES);
    match clipped.rsplit_once(' ') {
        Some((words, _)) if sentence.len() > SUMMARY_BYTES => format!("{words} …"),
        _ => clipped.into(),
    }
}
