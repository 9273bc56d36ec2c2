//! `[limits]`: what one call may use.

use std::num::NonZeroU32;
use std::time::Duration;

use super::reader::{Item, Result};

const MAX_TIMEOUT: Duration = Duration::from_hours(24 * 7);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Limits {
    pub fuel: u64,
    pub memory: u64,
    pub timeout: Duration,
    pub output: u64,
    pub disk: u64,
    pub http_requests: u64,
    pub http_bytes: u64,
    pub calls_per_minute: Option<NonZeroU32>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: 10_000_000_000,
            memory: 256 << 20,
            timeout: Duration::from_secs(30),
            output: 4 << 20,
            disk: 64 << 20,
            http_requests: 32,
            http_bytes: 16 << 20,
            calls_per_minute: None,
        }
    }
}

impl Limits {
    pub(super) fn read(item: Item<'_>) -> Result<Self> {
        let table = item.table(&[
            "fuel",
            "memory",
            "timeout",
            "output",
            "disk",
            "http_requests",
            "http_bytes",
            "calls_per_minute",
        ])?;
        let default = Self::default();
        let size = |item: Item<'_>| above_zero(item, item.size()?);
        Ok(Self {
            fuel: table
                .read("fuel", |item| above_zero(item, item.count()?))?
                .unwrap_or(default.fuel),
            memory: table.read("memory", size)?.unwrap_or(default.memory),
            timeout: table.read("timeout", timeout)?.unwrap_or(default.timeout),
            output: table.read("output", size)?.unwrap_or(default.output),
            disk: table.read("disk", Item::size)?.unwrap_or(default.disk),
            http_requests: table
                .read("http_requests", Item::count)?
                .unwrap_or(default.http_requests),
            http_bytes: table.read("http_bytes", Item::size)?.unwrap_or(default.http_bytes),
            calls_per_minute: table.read("calls_per_minute", rate)?,
        })
    }
}

impl Limits {
    /// A line for each that is above its default, for a person.
    pub fn raised(&self) -> Vec<String> {
        let (default, size) = (Self::default(), crate::tool::text::size);
        let limits = [
            (self.fuel > default.fuel, format!("{} fuel", self.fuel)),
            (self.memory > default.memory, format!("{} of memory", size(self.memory))),
            (
                self.timeout > default.timeout,
                format!("{} of time", humantime::format_duration(self.timeout)),
            ),
            (self.output > default.output, format!("{} of output", size(self.output))),
            (self.disk > default.disk, format!("{} of disk", size(self.disk))),
            (
                self.http_requests > default.http_requests,
                format!("{} requests", self.http_requests),
            ),
            (self.http_bytes > default.http_bytes, format!("{} of traffic", size(self.http_bytes))),
        ];
        limits
            .into_iter()
            .filter(|(is_raised, _)| *is_raised)
            .map(|(_, amount)| format!("use {amount} in one call"))
            .collect()
    }
}

/// Other programs read 0 as "no limit". Here it would fail every call, so it is a mistake.
pub(super) fn above_zero<T: Default + PartialEq>(item: Item<'_>, value: T) -> Result<T> {
    if value == T::default() {
        return Err(item.fault("must be more than 0"));
    }
    Ok(value)
}

fn timeout(item: Item<'_>) -> Result<Duration> {
    match above_zero(item, item.duration()?)? {
        timeout if timeout > MAX_TIMEOUT => Err(item.fault("must be at most 7 days")),
        timeout => Ok(timeout),
    }
}

fn rate(item: Item<'_>) -> Result<NonZeroU32> {
    let rate = u32::try_from(item.count()?).ok().and_then(NonZeroU32::new);
    rate.ok_or_else(|| item.fault(format!("must be between 1 and {}", u32::MAX)))
}
