//! `toolcell list`.

use anyhow::Result;

use super::Status;
use super::args::{ListArgs, ListFormat};
use super::setup::Setup;
use super::terminal::{self, one_line};
use crate::tool::text::clip;
use crate::{Format, Tool};

pub(super) async fn list(setup: &Setup, args: ListArgs) -> Result<Status> {
    let toolbox = setup.load(setup.builder(setup.runtime()?, &args.only)?).await?;
    for plugin in toolbox.plugins() {
        plugin
            .backend
            .manifest()
            .skipped
            .iter()
            .for_each(|why| terminal::note(&format!("{}: {why}", plugin.name)));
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
