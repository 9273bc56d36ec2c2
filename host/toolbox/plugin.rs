//! One version of a plugin under one version of its policy.

use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use crate::policy::{Policy, Variables};
use crate::sandbox::{Component, Settings, lock};
use crate::tool::manifest::DeclaredTool;
use crate::tool::{Effect, Tool};

pub(crate) struct Plugin {
    pub name: String,
    pub component: Component,
    pub policy: Arc<Policy>,
    pub(super) lasting: Arc<Lasting>,
    settings: Mutex<Option<Arc<Settings>>>,
}

/// What belongs to a plugin's name, across its versions.
#[derive(Default)]
pub(super) struct Lasting {
    rate: Mutex<Option<(NonZeroU32, DefaultDirectRateLimiter)>>,
    pub state_turn: tokio::sync::Mutex<()>,
}

impl Plugin {
    pub(super) fn new(
        name: &str,
        component: Component,
        policy: Arc<Policy>,
        lasting: Arc<Lasting>,
    ) -> Arc<Self> {
        Arc::new(Self { name: name.into(), component, policy, lasting, settings: Mutex::default() })
    }

    pub(super) fn offer(&self, declared: &DeclaredTool, name: String) -> Tool {
        let (rules, own_name) = (&self.policy.tools, &declared.name);
        Tool {
            name,
            own_name: own_name.clone(),
            plugin: self.name.clone(),
            description: rules.description(own_name).unwrap_or(&declared.description).into(),
            input_schema: declared.input.value.clone(),
            output_schema: declared.output.as_ref().map(|schema| schema.value.clone()),
            argument_rules: rules.arguments(own_name).map(|schema| schema.value.clone()),
            examples: declared.examples.clone(),
            effect: declared.effect,
            read_only: declared.effect == Effect::ReadOnly && !self.policy.grants_change(),
            uses_network: !self.policy.http.is_empty(),
            needs_approval: rules
                .approval(own_name)
                .unwrap_or(declared.effect == Effect::Destructive),
        }
    }

    /// Made again when a variable has changed, so that a rotated secret is picked up.
    pub(super) fn settings(&self, variables: &Variables) -> Result<Arc<Settings>, String> {
        let known = lock(&self.settings).clone();
        if let Some(settings) = known.filter(|settings| settings.is_current(variables)) {
            return Ok(settings);
        }
        let settings = Arc::new(Settings::resolve(&self.policy, variables)?);
        *lock(&self.settings) = Some(settings.clone());
        Ok(settings)
    }

    /// Counts a call against `calls_per_minute`. The error is the time until one is allowed.
    pub(super) fn count_call(&self) -> Result<(), Duration> {
        let Some(rate) = self.policy.limits.calls_per_minute else { return Ok(()) };
        let mut current = lock(&self.lasting.rate);
        current.take_if(|(known, _)| *known != rate);
        let (_, limiter) =
            current.get_or_insert_with(|| (rate, RateLimiter::direct(Quota::per_minute(rate))));
        limiter.check().map_err(|refusal| refusal.wait_time_from(limiter.clock().now()))
    }
}
