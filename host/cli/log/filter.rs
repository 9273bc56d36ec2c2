//! The flags of `toolcell log` that choose calls.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use clap::Args;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::log::query::Filter;

#[derive(Args)]
#[group(id = "filters", conflicts_with_all = ["html", "prune"])]
#[command(next_help_heading = "Filters, for all runs unless some are named")]
pub(super) struct FilterArgs {
    /// Only this user's calls; it takes a pattern too; repeatable
    #[arg(long, value_name = "NAME")]
    user: Vec<String>,
    /// Only calls to this tool, or to those that fit a pattern such as 'crm__*'; repeatable
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    /// Only calls that failed with this code, and sign-ins refused for this reason; repeatable
    #[arg(long, value_name = "CODE")]
    error: Vec<String>,
    /// Only calls that failed, and refused sign-ins
    #[arg(long, conflicts_with = "error")]
    failed: bool,
    /// Only from this time on: an age such as 2h, or a date or a time, by default in UTC
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<SystemTime>,
    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<SystemTime>,
}

impl From<FilterArgs> for Filter {
    fn from(FilterArgs { user, tool, error, failed, since, until }: FilterArgs) -> Self {
        let errors = if failed { vec!["*".into()] } else { error };
        Self { users: user, tools: tool, errors, since, until }
    }
}

fn time(text: &str) -> Result<SystemTime> {
    if let Ok(age) = humantime::parse_duration(text) {
        return Ok(SystemTime::now().checked_sub(age).unwrap_or(UNIX_EPOCH));
    }
    let in_utc = |_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?);
    let time = text.parse::<Timestamp>().or_else(in_utc).ok();
    Ok(time.context("write it as 2h, 7d, 2026-12-30 or 2026-12-30T09:00+01:00")?.try_into()?)
}
