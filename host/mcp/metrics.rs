//! Counts of calls, for Prometheus.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::tool::{ErrorCode, is_portable_name};
use crate::toolbox::{Event, EventSink};
use crate::util::lock;

/// Plugins choose their own codes, and each label costs memory for good.
const MAX_PLUGIN_CODES: usize = 64;

type ByTool<M> = Family<[(&'static str, String); 1], M>;

/// Give one clone to [`ToolboxBuilder::events`](crate::ToolboxBuilder::events), and one to
/// [`HttpOptions::metrics`](super::HttpOptions::metrics).
#[derive(Clone)]
pub struct Metrics(Arc<Inner>);

struct Inner {
    registry: Registry,
    calls: ByTool<Counter>,
    errors: Family<[(&'static str, String); 2], Counter>,
    seconds: ByTool<Histogram>,
    fuel: ByTool<Counter>,
    plugin_codes: Mutex<HashSet<ErrorCode>>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut metrics = Inner {
            registry: Registry::with_prefix("toolcell"),
            calls: Family::default(),
            errors: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.0001, 4.0, 11))
            }),
            fuel: Family::default(),
            plugin_codes: Mutex::default(),
        };
        metrics.registry.register("calls", "Calls that have ended", metrics.calls.clone());
        metrics.registry.register("errors", "Calls that have failed", metrics.errors.clone());
        metrics.registry.register(
            "call_duration_seconds",
            "Time of a call, less approval",
            metrics.seconds.clone(),
        );
        metrics.registry.register("fuel", "Fuel used", metrics.fuel.clone());
        Self(Arc::new(metrics))
    }
}

impl Metrics {
    /// The counts, as OpenMetrics text.
    pub fn render(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.0.registry)
            .expect("a string takes any text");
        text
    }

    /// The same, with the counts of these tools alone.
    pub(super) fn render_for(&self, is_shown: impl Fn(&str) -> bool) -> String {
        let text = self.render();
        let is_kept = |line: &&str| match line.split_once("tool=\"") {
            Some((_, rest)) => rest.split('"').next().is_some_and(&is_shown),
            None => true,
        };
        text.split_inclusive('\n').filter(is_kept).collect()
    }

    fn code_label(&self, code: &ErrorCode) -> String {
        let is_counted = code.is_standard() || {
            let mut known = lock(&self.0.plugin_codes);
            known.contains(code) || (known.len() < MAX_PLUGIN_CODES && known.insert(code.clone()))
        };
        if is_counted { code.to_string() } else { ErrorCode::TOOL_ERROR.to_string() }
    }
}

impl EventSink for Metrics {
    fn record(&self, event: Event<'_>) -> std::io::Result<()> {
        let Event::CallFinished(report) = event else { return Ok(()) };
        // Any other name is a client's own text.
        let is_known = report.info.plugin.is_some() && is_portable_name(&report.info.tool);
        let tool = [("tool", if is_known { report.info.tool.clone() } else { "(other)".into() })];
        self.0.calls.get_or_create(&tool).inc();
        self.0.seconds.get_or_create(&tool).observe(report.elapsed.as_secs_f64());
        self.0.fuel.get_or_create(&tool).inc_by(report.activity.fuel);
        if let (Err(error), [tool]) = (&report.result, tool) {
            self.0
                .errors
                .get_or_create(&[tool, ("code", self.code_label(&error.error_code))])
                .inc();
        }
        Ok(())
    }
}
