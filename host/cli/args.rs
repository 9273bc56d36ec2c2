//! The commands. Each one's flags are in its own file.

use clap::{Parser, Subcommand};

use super::agent_args::AgentArgs;
use super::authoring::{BuildArgs, DevArgs, NewArgs};
use super::bridge::BridgeArgs;
use super::call::CallArgs;
use super::check::CheckArgs;
use super::flags::FolderArgs;
use super::install::{AddArgs, GrantArgs, InspectArgs, RemoveArgs, SyncArgs};
use super::list::ListArgs;
use super::log::{LogArgs, ReplayArgs};
use super::run::RunArgs;
use super::serve::ServeArgs;
use crate::sandbox::compile::CHILD_COMMAND;

/// Runs a language model's tools as sandboxed WebAssembly.
#[derive(Parser)]
#[command(
    name = "toolcell",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  toolcell list
  toolcell call calculate '{\"expression\": \"2^100\"}'
  toolcell run --provider ollama --model qwen3 'What time is it in Tokyo?'"
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub folders: FolderArgs,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Work one task to its final answer
    #[command(after_help = "\
Examples:
  toolcell run --provider ollama --model qwen3 'What time is it in Tokyo?'
  toolcell run --provider anthropic --model NAME --tool calculate --json 'What is 2^100?'
  toolcell run --base-url http://127.0.0.1:8080/v1 --model local - < task.txt")]
    Run(RunArgs),
    /// Hold a conversation in which the model can use the tools
    #[command(after_help = "\
Examples:
  toolcell chat --provider ollama --model qwen3
  toolcell chat --resume last")]
    Chat(AgentArgs),
    /// Make one call, with no model
    #[command(after_help = "\
Examples:
  toolcell call get_current_time
  toolcell call calculate expression='2^100'
  toolcell call calculate '{\"expression\": \"5 miles to km\"}'
  toolcell call text_stats - < arguments.json")]
    Call(CallArgs),
    /// List the tools
    #[command(after_help = "\
Examples:
  toolcell list
  toolcell list --format anthropic --tool calculate")]
    List(ListArgs),
    /// Serve the tools over MCP, and reload the folder as it changes
    #[command(after_help = "\
Examples:
  toolcell serve --print-config
  toolcell serve --http 8080 --keep-log
  TOOLCELL_TOKEN=... toolcell serve --http 0.0.0.0:8080 --allow-host tools.example.com
  toolcell serve --http 8080 --users users.toml --keep-log")]
    Serve(ServeArgs),
    /// Show what a plugin offers, imports, asks for and is granted
    #[command(after_help = "\
Examples:
  toolcell inspect weather
  toolcell inspect ~/Downloads/stranger.wasm --json")]
    Inspect(InspectArgs),
    /// Install or update a plugin, pinned by its digest
    #[command(after_help = "\
Examples:
  toolcell add sample://calculate
  toolcell add weather.wasm
  toolcell add https://example.com/weather.wasm --sha256 9f2c... --yes
  toolcell add oci://registry.example.com/tools/weather:1.2")]
    Add(AddArgs),
    /// Review what a plugin asks for, and write its policy
    #[command(after_help = "\
Examples:
  toolcell grant weather
  toolcell grant sql --dir /data=./shop --yes
  toolcell grant fetch-rs --from policy.yaml")]
    Grant(GrantArgs),
    /// Delete a plugin and its policy
    #[command(after_help = "\
Examples:
  toolcell remove notes --purge")]
    Remove(RemoveArgs),
    /// Fetch each pinned plugin from its policy's `source`, and compile everything
    #[command(after_help = "\
Examples:
  toolcell sync
  toolcell sync --plugins tools/plugins")]
    Sync(SyncArgs),
    /// Start a plugin project, with one tool, one test and a CI workflow
    #[command(after_help = "\
Examples:
  toolcell new hello --lang python")]
    New(NewArgs),
    /// Work on a plugin project: each call runs its source as it is now
    #[command(after_help = "\
Examples:
  toolcell dev hello call greet name=World
  toolcell dev hello serve --http 8080
  toolcell dev hello chat --provider ollama --model qwen3")]
    Dev(DevArgs),
    /// Build a plugin project into the plugins folder
    #[command(after_help = "\
Examples:
  toolcell build hello
  toolcell build --plugins dist
  toolcell build out/made-with-tinygo.wasm")]
    Build(BuildArgs),
    /// Look for faults in the plugins and policies
    #[command(after_help = "\
Examples:
  toolcell check --strict --plugins dist")]
    Check(CheckArgs),
    /// List the runs, show one, or search them all
    #[command(after_help = "\
Examples:
  toolcell log
  toolcell log last --full
  toolcell log last --html run.html
  toolcell log calls.jsonl --json
  toolcell log --user alice --failed --since 7d
  toolcell log --prune 90d")]
    Log(LogArgs),
    /// Run a recorded run's calls again, on today's plugins and policies
    #[command(after_help = "\
Examples:
  toolcell call get_current_time --log time.jsonl --record
  toolcell replay time.jsonl")]
    Replay(ReplayArgs),
    /// Print a shell's completions
    #[command(after_help = "\
Examples:
  toolcell completions bash > ~/.local/share/bash-completion/completions/toolcell")]
    Completions { shell: clap_complete::Shell },
    #[command(name = CHILD_COMMAND, hide = true)]
    Compile,
    #[command(name = "__bridge", hide = true)]
    Bridge(BridgeArgs),
}
