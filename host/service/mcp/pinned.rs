//! The tools that a file pins, and how a server's own list differs from them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::access::Access;
use super::client::Client;
use crate::backend::PluginError;
use crate::backend::mcp::{self, MAX_LISTING_BYTES};
use crate::offload;
use crate::service::error::ServiceError;
use crate::tool::manifest::{DeclaredTool, Kind, Manifest};
use crate::tool::text::size;

/// A listing is saved with indentation.
const MAX_FILE_BYTES: u64 = 4 * MAX_LISTING_BYTES;
const MAX_TOOLS: usize = 2048;
/// A server need not say that its list has changed, so a call asks again after this long.
const TRUSTED_FOR: Duration = Duration::from_secs(2);

/// The manifest of a `.mcp.json` file, as JSON, which is how the cache can keep its schemas.
#[derive(Serialize, Deserialize)]
pub(crate) struct Pinned(String);

impl Pinned {
    /// Changes with what is kept, or with how it is made.
    pub const FORMAT: &str = "mcp-1";

    pub fn read(file: &[u8]) -> Result<Self, PluginError> {
        Ok(Self(serde_json::to_string(&manifest(file)?).expect("a manifest is plain JSON")))
    }

    pub fn manifest(&self) -> Manifest {
        serde_json::from_str(&self.0).expect("it was written as one")
    }
}

fn manifest(file: &[u8]) -> Result<Manifest, PluginError> {
    if file.len() as u64 > MAX_FILE_BYTES {
        return Err(PluginError::Over(size(MAX_FILE_BYTES)));
    }
    let invalid = |cause: String| PluginError::Invalid { what: "list of MCP tools", cause };
    let file: Value =
        crate::service::text_of(file).parse().map_err(|error| invalid(format!("{error}")))?;
    let listed = file["tools"].as_array().ok_or_else(|| {
        invalid("it has no list of `tools`; `toolcell add --mcp` makes such a file".into())
    })?;
    if listed.len() > MAX_TOOLS {
        return Err(PluginError::Over(format!("{MAX_TOOLS} tools")));
    }
    let tools = listed.iter().map(mcp::tool).collect::<Option<_>>();
    let tools = tools.ok_or_else(|| invalid("a tool has no `name`".into()))?;
    let mut manifest = Manifest { kind: Kind::Mcp, tools, ..Manifest::default() };
    manifest.skip_unusable();
    if manifest.tools.is_empty() {
        return Err(PluginError::NoneListed { skipped: manifest.skipped });
    }
    Ok(manifest)
}

/// One listing, against the pinned tools.
pub(super) struct Comparison {
    /// By the server's name for each tool that it lists: whether it is as it is pinned.
    is_same: HashMap<String, bool>,
    made: Instant,
    /// How often the server had told of a change, before it was asked.
    changes: u64,
}

impl Comparison {
    pub async fn make(
        client: &Client,
        access: &mut Access,
        pinned: &Arc<Manifest>,
    ) -> Result<Self, ServiceError> {
        let (changes, pinned) = (client.changes(), pinned.clone());
        let listed = client.list_tools(access).await?;
        let is_same = offload::run(move || compare(&listed, &pinned)).await;
        Ok(Self { is_same, made: Instant::now(), changes })
    }

    pub fn is_current(&self, client: &Client) -> bool {
        self.made.elapsed() < TRUSTED_FOR && self.changes == client.changes()
    }

    /// What the server has done to this tool, as a verb, if anything.
    pub fn difference(&self, tool: &DeclaredTool) -> Option<&'static str> {
        match self.is_same.get(tool.own_id()) {
            Some(true) => None,
            Some(false) => Some("changed"),
            None => Some("removed"),
        }
    }
}

fn compare(listed: &[Value], pinned: &Manifest) -> HashMap<String, bool> {
    let pinned: HashMap<_, _> = pinned.tools.iter().map(|tool| (tool.own_id(), tool)).collect();
    let mut verdicts = HashMap::new();
    for now in listed.iter().filter_map(mcp::tool) {
        if let Some(before) = pinned.get(now.own_id()) {
            // Of a name that is listed twice, the first is the one that was pinned.
            verdicts.entry(now.own_id().to_owned()).or_insert(is_same(before, &now));
        }
    }
    verdicts
}

/// It compares all that the host uses, which is what `add` shows the differences in.
fn is_same(one: &DeclaredTool, other: &DeclaredTool) -> bool {
    let output = |tool: &DeclaredTool| tool.output.as_ref().map(|schema| schema.value.clone());
    one.description == other.description
        && one.effect == other.effect
        && one.input.value == other.input.value
        && output(one) == output(other)
}
