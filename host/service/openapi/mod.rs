//! An OpenAPI description as a backend. Each operation that the policy allows is a tool, and a call
//! is one request to the policy's `[service] url`.

mod allowed;
mod api;
mod body;
mod document;
#[cfg(feature = "fuzzing")]
mod fuzzing;
mod keys;
mod names;
mod operation;
mod parameter;
mod routes;
mod schema;
mod style;
mod template;

use std::sync::{Arc, OnceLock};

use http::Response;
use http::header::LOCATION;

use self::allowed::Offer;
pub(crate) use self::api::Api;
pub(crate) use self::document::Syntax;
#[cfg(feature = "fuzzing")]
pub(crate) use self::fuzzing::fuzz;
use super::error::ServiceError;
use super::reply;
use crate::backend::{Backend, Failure, Grants, Invocation};
use crate::egress::{Body, Timeouts};
use crate::json::Json;
use crate::offload;
use crate::policy::{Policy, PolicyError};
use crate::tool::manifest::{Kind, Manifest};
use crate::tool::{Content, Output};

/// A whole description. It runs nothing itself: [`Backend::under`] gives what does.
pub(crate) struct Description {
    plugin: String,
    api: Api,
    /// A large API has thousands of tools, and a load needs only those that the policy allows.
    manifest: OnceLock<Manifest>,
}

impl Description {
    pub fn new(plugin: &str, api: Api) -> Self {
        Self { plugin: plugin.into(), api, manifest: OnceLock::new() }
    }
}

#[async_trait::async_trait]
impl Backend for Description {
    fn manifest(&self) -> &Manifest {
        self.manifest.get_or_init(|| Manifest {
            requested_policy: self.requested_policy(None),
            ..Offer::whole(&self.api).manifest
        })
    }

    fn check_policy(&self, policy: &Policy) -> Result<(), PolicyError> {
        policy.check_kind(Kind::OpenApi)?;
        policy.tools.check_names(&self.api.tool_names())
    }

    fn under(&self, policy: &Policy) -> Option<Arc<dyn Backend>> {
        Some(Arc::new(Offer::under(&self.api, policy)))
    }

    fn requested_policy(&self, service: Option<&str>) -> Option<String> {
        keys::request(&self.api, &self.plugin, service.or(self.api.server.as_deref())?)
    }

    async fn run(&self, _: Invocation<'_>) -> Result<Output, Failure> {
        Err(ServiceError::NoService.failure(false))
    }
}

#[async_trait::async_trait]
impl Backend for Offer {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Output, Failure> {
        let operation = self.operations[call.tool].clone();
        let Grants { policy, settings, mut egress, .. } = call.grants;
        let (routes, arguments) = (self.routes.clone(), call.arguments.clone());
        let building = move || operation.request(&settings, &routes, &arguments);
        let request = offload::by_size(call.arguments.len(), building).await;
        let request = request.map_err(|error| error.failure(false))?;

        let may_have_acted = egress.is_change(&request.method);
        let calling = async {
            let reply = egress.fetch(request, Timeouts::default()).await?;
            output(reply, policy.limits.output, may_have_acted).await
        };
        match calling.await {
            Ok(content) => Ok(vec![content].into()),
            Err(ServiceError::TooLarge) => Err(Failure::output_too_large(policy.limits.output)),
            Err(error) => Err(error.failure(may_have_acted)),
        }
    }
}

/// The reply's body. It is not held to the description, since services stray from theirs, and by
/// now the request has taken effect.
async fn output(
    reply: Response<Body>,
    limit: u64,
    may_have_acted: bool,
) -> Result<Content, ServiceError> {
    if !reply.status().is_success() {
        return Err(reply::refusal(reply).await);
    }
    let (head, body) = reply.into_parts();
    let bytes = reply::read(body, limit, may_have_acted).await?;
    if bytes.is_empty() {
        let location = head.headers.get(LOCATION).and_then(|value| value.to_str().ok());
        let location = location.map(|url| format!(" [location: {url}]")).unwrap_or_default();
        return Ok(Content::Text(format!("HTTP {}{location}", head.status)));
    }
    let media_type = reply::media_type(&head.headers);
    Ok(offload::by_size(bytes.len(), move || content(bytes, media_type)).await)
}

fn content(bytes: Vec<u8>, media_type: String) -> Content {
    match Content::of_bytes(bytes) {
        Content::Text(text) if reply::is_json(&media_type) => match Json::parse(&text) {
            Ok(json) => Content::Json(json.to_string()),
            Err(_) => Content::Text(text),
        },
        Content::Blob { bytes, .. } if !media_type.is_empty() => {
            Content::Blob { media_type, bytes }
        }
        other => other,
    }
}
