//! `toolcell list`.

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::setup::Setup;
use super::status::Status;
use super::terminal::{self, one_line};
use crate::tool::text::clip;
use crate::{Format, Tool};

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

pub(super) fn table(tools: &[Tool]) -> String {
    let row = |tool: &Tool| {
        let effect =
            format!("{}{}", tool.effect.as_str(), if tool.needs_approval { ", asks" } else { "" });
        let summary =
            tool.description.split_inclusive(". ").next().and_then(|first| first.lines().next());
        let summary = one_line(&clip(summary.unwrap_or_default().trim(), 120));
        [
            tool.name.clone(),
            one_line(&tool.plugin),
            effect,
            format!("~{}", tool.approximate_tokens()),
            summary,
        ]
    };
    let header = ["TOOL", "PLUGIN", "EFFECT", "TOKENS", "DESCRIPTION"].map(String::from);
    terminal::columns(header, tools.iter().map(row).collect())
}
