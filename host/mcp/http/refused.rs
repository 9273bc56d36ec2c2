//! Logs refused sign-ins, at a rate at which strangers cannot fill the disk.

use std::collections::HashMap;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Mutex;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::HeaderMap;

use super::sign_in::Refused;
use crate::log::{Log, RefusedSignIn};
use crate::tool::text::clip;
use crate::util::lock;

/// For each reason, so that a flood of one kind hides no other.
const RATE: Quota = Quota::per_minute(NonZeroU32::new(6).unwrap());
const MAX_TEXT_BYTES: usize = 300;

pub(super) struct RefusedSignIns {
    log: Option<Log>,
    by_reason: Mutex<HashMap<&'static str, Tally>>,
}

struct Tally {
    limiter: DefaultDirectRateLimiter,
    /// The latest that has had no line. Its `count` takes in those before it.
    unlogged: Option<RefusedSignIn>,
}

impl RefusedSignIns {
    pub fn new(log: Option<Log>) -> Self {
        Self { log, by_reason: Mutex::default() }
    }

    pub fn note(&self, why: &Refused, peer: Option<IpAddr>, headers: &HeaderMap) {
        let forwarded_for = headers.get("x-forwarded-for").and_then(|value| value.to_str().ok());
        let mut refused = RefusedSignIn {
            reason: why.code().into(),
            detail: clip(&why.to_string(), MAX_TEXT_BYTES).into(),
            address: peer.map(|peer| peer.to_canonical().to_string()),
            forwarded_for: forwarded_for.map(|text| clip(text, MAX_TEXT_BYTES).into()),
            count: 1,
        };
        let mut by_reason = lock(&self.by_reason);
        let new = || Tally { limiter: RateLimiter::direct(RATE), unlogged: None };
        let tally = by_reason.entry(why.code()).or_insert_with(new);
        refused.count += tally.unlogged.take().map_or(0, |earlier| earlier.count);
        if tally.limiter.check().is_err() {
            tally.unlogged = Some(refused);
            return;
        }
        drop(by_reason);
        // Every OAuth client begins with a request that has none.
        if !matches!(why, Refused::NoToken) {
            tracing::warn!("a sign-in is refused: {}", refused.detail);
        }
        self.write(&refused);
    }

    /// Logs those that have only been counted so far.
    pub fn flush(&self) {
        let mut by_reason = lock(&self.by_reason);
        for refused in by_reason.values_mut().filter_map(|tally| tally.unlogged.take()) {
            self.write(&refused);
        }
    }

    fn write(&self, refused: &RefusedSignIn) {
        if let Some(Err(error)) = self.log.as_ref().map(|log| log.refused_sign_in(refused)) {
            tracing::error!("{error}");
        }
    }
}
