//! Flags that several commands share.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::Args;

use crate::Pager;

#[derive(Args)]
#[command(next_help_heading = "Plugins")]
pub(super) struct FolderArgs {
    /// The folder of .wasm plugins [default: toolcell/plugins in your configuration folder] [env: TOOLCELL_PLUGINS]
    #[arg(long, global = true, value_name = "DIR")]
    pub plugins: Option<PathBuf>,
    /// The folder of policies [default: policies, beside the plugins folder] [env: TOOLCELL_POLICIES]
    #[arg(long, global = true, value_name = "DIR")]
    pub policies: Option<PathBuf>,
    /// The folder of plugins' private state [default: state, beside the plugins folder] [env: TOOLCELL_STATE]
    #[arg(long, global = true, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// A file of NAME=value lines, for variables that the environment does not set
    #[arg(long, global = true, value_name = "FILE")]
    pub env_file: Option<PathBuf>,
    /// The most that the cache of compiled code keeps [default: 1GiB] [env: TOOLCELL_CACHE_SIZE]
    #[arg(long, global = true, value_name = "SIZE")]
    pub cache_size: Option<ByteSize>,
    /// How long one plugin may take to compile
    #[arg(long, global = true, default_value = "3m", value_name = "TIME")]
    pub compile_timeout: humantime::Duration,
}

/// Flags of every command that makes calls.
#[derive(Args)]
#[command(next_help_heading = "Calls")]
pub(super) struct CallingArgs {
    /// Offer only this tool, or those that fit a pattern such as 'crm__*'; repeatable
    #[arg(long = "tool", value_name = "NAME")]
    pub only: Vec<String>,
    /// Approve calls to this tool in advance; it takes a pattern too; repeatable
    #[arg(long, value_name = "NAME")]
    pub approve: Vec<String>,
    /// Put each question of approval to this program or URL, and to nobody else
    #[arg(long, value_name = "COMMAND|URL")]
    pub approver: Option<String>,
    /// Ask before anything is changed, and before anything private could leave [env: TOOLCELL_GUARD=1]
    #[arg(long)]
    pub guard: bool,
    /// Add the events to this file, or to a new one in this folder [default for run and chat: one in your state folder]
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// Also log what each call takes in, so that it can be replayed
    #[arg(long)]
    pub record: bool,
    /// Certificate authorities, in PEM, to trust beside the system's
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// An HTTP proxy for plugins' requests; names are then checked and not resolved
    #[arg(long, value_name = "URL")]
    pub proxy: Option<String>,
    /// A reserved address range that is public on this network; repeatable
    #[arg(long, value_name = "CIDR")]
    pub public_range: Vec<String>,
    /// How many calls run at once
    #[arg(long, default_value_t = 64, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub max_concurrent: u16,
    /// How many more calls may wait before the next gets `rate_limited`
    #[arg(long, default_value_t = 1024, value_name = "N")]
    pub max_queued: usize,
}

#[derive(Args)]
pub(super) struct PagingArgs {
    /// The most of one result that the model gets at once; it can read on [default: up to 16KiB]
    #[arg(long, value_name = "SIZE", value_parser = page_size)]
    pub max_result: Option<usize>,
}

fn page_size(text: &str) -> Result<usize> {
    let size: ByteSize = text.parse().map_err(anyhow::Error::msg)?;
    let bytes = size.as_u64().try_into().ok().filter(|&bytes| bytes >= Pager::MIN_LIMIT);
    bytes.with_context(|| format!("it must be at least {} bytes", Pager::MIN_LIMIT))
}
