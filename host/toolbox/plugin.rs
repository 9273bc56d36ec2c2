//! One version of a plugin under one version of its policy, and its tools as they are offered.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::User;
use super::kinds::PluginFile;
use super::state::StateLine;
use crate::backend::Backend;
use crate::policy::{Asking, Limits, Policy, Settings, SettingsError, Variables};
use crate::tool::manifest::{DeclaredTool, Kind};
use crate::tool::{BUILT_IN, Effect, Tool};
use crate::util::lock;

pub(crate) struct Plugin {
    pub name: String,
    /// SHA-256 of its file. Built-in tools have none.
    pub digest: Option<String>,
    pub backend: Arc<dyn Backend>,
    pub policy: Arc<Policy>,
    pub(super) limiters: Arc<Limiters>,
    settings: Mutex<Option<Arc<Settings>>>,
}

/// What holds a plugin's calls back. All versions under one name share it.
#[derive(Default)]
pub(super) struct Limiters {
    rate: Mutex<Option<(NonZeroU32, DefaultDirectRateLimiter)>>,
    /// By user.
    state_lines: Mutex<HashMap<Option<String>, Arc<StateLine>>>,
}

impl Limiters {
    pub fn state_line(&self, user: Option<&User>) -> Arc<StateLine> {
        lock(&self.state_lines).entry(user.map(|user| user.name.clone())).or_default().clone()
    }
}

/// One tool of a [`Plugin`], under the names that call it.
pub(crate) struct OfferedTool {
    /// What a model is told of it.
    pub tool: Tool,
    pub plugin: Arc<Plugin>,
    pub(super) names: Vec<String>,
    /// Its position in the plugin's manifest.
    pub(super) index: usize,
    pub(super) approved_in_advance: bool,
}

impl OfferedTool {
    /// Applies the plugin's policy to the tool at `index` of its manifest.
    pub(super) fn new(plugin: &Arc<Plugin>, index: usize, name: String) -> Self {
        let (policy, declared) = (&plugin.policy, &plugin.backend.manifest().tools[index]);
        let (rules, own_name) = (&policy.tools, &declared.name);
        // The host itself makes an operation's request, with the method that its effect comes from.
        let is_enforced = plugin.backend.manifest().kind == Kind::OpenApi;
        // What such a tool does is up to another tool or to the model, so its own word is not enough.
        let acts_for_others =
            policy.calls.is_some() || (declared.runs_scripts && policy.grants_change());
        let is_read_only = rules.is_read_only(own_name);
        let effect = match declared.effect {
            _ if is_read_only => Effect::ReadOnly,
            Effect::ReadOnly if acts_for_others => Effect::Writes,
            effect => effect,
        };
        let approval = rules.approval(own_name);
        let tool = Tool {
            name,
            own_name: own_name.clone(),
            plugin: plugin.name.clone(),
            description: rules.description(own_name).unwrap_or(&declared.description).into(),
            input_schema: declared.input.value.clone(),
            output_schema: declared.output.as_ref().map(|schema| schema.value.clone()),
            argument_rules: rules.arguments(own_name).map(|schema| schema.value.clone()),
            examples: declared.examples.clone(),
            effect,
            read_only: is_read_only
                || (effect == Effect::ReadOnly && (is_enforced || !policy.grants_change())),
            uses_network: !policy.http.is_empty()
                || policy.command().is_some()
                || policy.calls.is_some(),
            needs_approval: approval
                .map_or(effect == Effect::Destructive, |it| it == Asking::Always),
            changes_need_approval: approval == Some(Asking::AtChanges) && !is_read_only,
        };
        Self { tool, plugin: plugin.clone(), names: Vec::new(), index, approved_in_advance: false }
    }

    /// One of the host's own tools. It is granted nothing, and its output has no limit.
    pub fn built_in(backend: Arc<dyn Backend>, index: usize) -> Self {
        let name = backend.manifest().tools[index].name.clone();
        let limits = Limits { output: u64::MAX, ..Limits::default() };
        let plugin = Plugin {
            name: BUILT_IN.into(),
            digest: None,
            backend,
            policy: Arc::new(Policy::with_limits(limits)),
            limiters: Arc::default(),
            settings: Mutex::default(),
        };
        Self::new(&Arc::new(plugin), index, name)
    }

    /// Whether its policy's `[calls]` allow this tool, which must be another plugin's.
    pub fn may_call(&self, tool: &Tool) -> bool {
        tool.plugin != self.plugin.name
            && self.plugin.policy.calls.as_ref().is_some_and(|calls| calls.allows(tool))
    }

    /// Whether a call that nobody has approved is held when it first tries to change something.
    pub fn asks_about_changes(&self, is_guarded: bool) -> bool {
        let (rules, name) = (&self.plugin.policy.tools, &self.tool.own_name);
        self.tool.changes_need_approval
            || (is_guarded && rules.approval(name).is_none() && !rules.is_read_only(name))
    }

    pub fn declared(&self) -> &DeclaredTool {
        &self.plugin.backend.manifest().tools[self.index]
    }
}

impl Plugin {
    pub(super) fn new(
        name: &str,
        file: PluginFile,
        policy: Arc<Policy>,
        limiters: Arc<Limiters>,
    ) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            digest: Some(file.digest),
            backend: file.backend.under(&policy).unwrap_or(file.backend),
            policy,
            limiters,
            settings: Mutex::default(),
        })
    }

    /// Made again when a variable has changed, so that a rotated secret is picked up.
    pub(super) fn settings(&self, variables: &Variables) -> Result<Arc<Settings>, SettingsError> {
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
        let mut current = lock(&self.limiters.rate);
        current.take_if(|(known, _)| *known != rate);
        let (_, limiter) =
            current.get_or_insert_with(|| (rate, RateLimiter::direct(Quota::per_minute(rate))));
        limiter.check().map_err(|refusal| refusal.wait_time_from(limiter.clock().now()))
    }
}
