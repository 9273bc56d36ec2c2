//! The flags of `run` and `chat`, and the agent that they describe.

use anyhow::{Context, Result, anyhow};
use clap::Args;
use serde_json::Value;

use super::flags::{CallingArgs, PagingArgs};
use super::setup::{Setup, read_ca_file};
use crate::Toolbox;
use crate::agent::{Agent, RemoteModel};

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub(super) struct AgentArgs {
    /// openai, anthropic, gemini, deepseek, openrouter, ollama or openai-chat [env: TOOLCELL_PROVIDER]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The model; without one, the server's are listed [env: TOOLCELL_MODEL]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The server, if it is not the provider's own [env: TOOLCELL_BASE_URL]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// A header for the model's server, as in 'api-key: ${MY_KEY}'; repeatable
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// The system prompt
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// Go on from this run: an id, `last`, or a file
    #[arg(long, value_name = "RUN")]
    pub resume: Option<String>,
    /// Keep no log
    #[arg(long, conflicts_with_all = ["log", "record"])]
    pub no_log: bool,
    /// auto, none, required or a tool's name; a forced choice holds for the first round
    #[arg(long, default_value = "auto", value_name = "CHOICE")]
    tool_choice: String,
    /// After this many rounds, the model is asked once more with tools off
    #[arg(long, default_value_t = 16, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_rounds: u32,
    /// Stop once this many tokens are used
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    token_budget: Option<u64>,
    /// Keep each request under this size, by trimming old results and rounds
    #[arg(long, value_name = "TOKENS", value_parser = clap::value_parser!(u64).range(1..))]
    context: Option<u64>,
    /// With more tools than this, the model searches for them
    #[arg(long, default_value_t = 20, value_name = "N")]
    search_above: usize,
    #[command(flatten)]
    paging: PagingArgs,
    /// Ask for whole replies
    #[arg(long)]
    no_stream: bool,
    /// Set a field of every request, as in temperature=0; null removes it; repeatable
    #[arg(long, value_name = "KEY=JSON", value_parser = param)]
    param: Vec<(String, Value)>,
    /// How often to send a request again after a fault that may pass
    #[arg(long, default_value_t = 4, value_name = "N")]
    max_retries: usize,
    /// How long one request may take
    #[arg(long, default_value = "10m", value_name = "TIME")]
    model_timeout: humantime::Duration,
    /// How long a streamed reply may be silent
    #[arg(long, default_value = "3m", value_name = "TIME")]
    model_idle_timeout: humantime::Duration,
    #[command(flatten)]
    pub calling: CallingArgs,
}

fn param(text: &str) -> Result<(String, Value)> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    let (key, json) = pair.context("write it as KEY=JSON")?;
    let value = serde_json::from_str(json).map_err(|error| {
        anyhow!("its value is not JSON ({error}); text needs quotes, as in '{key}=\"text\"'")
    })?;
    Ok((key.into(), value))
}

impl AgentArgs {
    pub fn agent(&self, toolbox: Toolbox, model: RemoteModel) -> Agent {
        let mut agent = Agent::new(toolbox, model)
            .tool_choice(self.tool_choice.as_str())
            .max_rounds(self.max_rounds)
            .search_above(self.search_above);
        if let Some(prompt) = &self.system {
            agent = agent.system(prompt);
        }
        if let Some(bytes) = self.paging.max_result {
            agent = agent.max_result(bytes);
        }
        if let Some(tokens) = self.context {
            agent = agent.context(tokens);
        }
        if let Some(tokens) = self.token_budget {
            agent = agent.token_budget(tokens);
        }
        agent
    }

    pub async fn model(&self, setup: &Setup) -> Result<RemoteModel> {
        let variables = setup.variables.clone();
        let mut model = RemoteModel::builder()
            .variables(move |name| variables(name))
            .stream(!self.no_stream)
            .max_retries(self.max_retries)
            .timeout(*self.model_timeout)
            .idle_timeout(*self.model_idle_timeout);
        if let Some(provider) = &self.provider {
            model = model.provider(provider.parse()?);
        }
        if let Some(name) = &self.model {
            model = model.model(name);
        }
        if let Some(url) = &self.base_url {
            model = model.base_url(url);
        }
        // Not parsed by clap, whose error would quote the value.
        for header in &self.header {
            let (name, value) =
                header.split_once(':').context("`--header` must be written as 'NAME: VALUE'")?;
            model = model.header(name, value);
        }
        for (key, value) in &self.param {
            model = model.param(key, value.clone());
        }
        if let Some(pem) = read_ca_file(self.calling.ca_file.as_deref())? {
            model = model.trust(pem);
        }
        Ok(model.build().await?)
    }
}
