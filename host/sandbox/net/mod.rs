//! Outbound HTTP through `wasi:http`: each request is checked, counted and sent by the host.

mod client;
mod exchange;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::http::types::{HostOutgoingRequest, Method, OutgoingRequest};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

pub(crate) use self::client::Client;
pub use self::client::Network;
use self::exchange::Exchange;
use super::context::{Context, Grants};
use super::ledger::Ledger;
use super::{Settings, Tape};
use crate::policy::Policy;
use crate::policy::http::{remedy, rule_for};
use crate::policy::target::Target;
use crate::tool::text::clip;

// With the cap on handles, these bound the host memory that unsent requests can hold.
pub(super) const MAX_FIELDS_BYTES: usize = 32 * 1024;
const BODY_CHUNK_BYTES: usize = 64 * 1024;
const MAX_METHOD_OR_HOST_BYTES: usize = 300;

/// One call's access to the network.
#[derive(Clone)]
pub(super) struct Outbound {
    policy: Arc<Policy>,
    settings: Arc<Settings>,
    client: Arc<Client>,
    ledger: Arc<Ledger>,
    tape: Option<Arc<Tape>>,
    requests: u64,
    /// Made with the first request, since most calls send none.
    bytes_left: Option<Arc<AtomicU64>>,
}

impl Outbound {
    pub fn new(grants: &Grants, ledger: Arc<Ledger>) -> Self {
        let (policy, settings, client) =
            (grants.policy.clone(), grants.settings.clone(), grants.client.clone());
        Self {
            policy,
            settings,
            client,
            ledger,
            tape: grants.tape.clone(),
            requests: 0,
            bytes_left: None,
        }
    }

    /// Decides on a request before anything, even a name look-up, leaves the host.
    fn admit(&mut self, method: &http::Method, uri: &http::Uri) -> Result<Exchange, Error> {
        let target = Target::parse(&uri.to_string()).map_err(|fault| {
            self.ledger.deny(&format!("request a URL that {fault}"), None);
            Error::HttpRequestDenied
        })?;
        let rules = &self.policy.http;
        let rule = rule_for(rules, &target).filter(|rule| rule.methods.contains(method));
        let Some(rule) = rule else {
            let what = format!("send {} to {}", clip(method.as_str(), 32), target.without_query());
            let private = self.client.is_known_private(&target);
            self.ledger.deny(&what, remedy(rules, method, &target, private));
            return Err(Error::HttpRequestDenied);
        };
        let limits = &self.policy.limits;
        let bytes_left =
            self.bytes_left.get_or_insert_with(|| Arc::new(limits.http_bytes.into())).clone();
        let exchange = Exchange {
            rule: rules.iter().position(|other| std::ptr::eq(other, rule)).unwrap_or_default(),
            outbound: self.clone(),
            method: method.clone(),
            target,
            bytes_left,
        };
        if !rule.allows_private() && self.client.is_known_private(&exchange.target) {
            return Err(exchange.deny_private());
        }
        if self.requests >= limits.http_requests {
            let limit = limits.http_requests;
            self.ledger.refuse(format!("the tool reached its `http_requests` limit of {limit}"));
            return Err(Error::ConnectionLimitReached);
        }
        if !self.ledger.may_open() {
            return Err(Error::ConnectionLimitReached);
        }
        self.requests += 1;
        Ok(exchange)
    }
}

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Outbound {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Done), Error>> + Send> {
        let exchange = self.admit(request.method(), request.uri()).map(Arc::new);
        if let Ok(exchange) = &exchange {
            self.ledger.track(exchange);
        }
        Box::new(async move {
            let response = exchange?.run(request, options.unwrap_or_default()).await?;
            Ok((response, Box::new(async { Ok(()) }) as Done))
        })
    }

    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BODY_CHUNK_BYTES
    }
}

impl WasiHttpView for Context {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.outbound, table: &mut self.table, ctx: &mut self.http }
    }
}

pub(super) fn context() -> WasiHttpCtx {
    let mut context = WasiHttpCtx::new();
    context.set_field_size_limit(MAX_FIELDS_BYTES);
    context
}

pub(super) fn link(linker: &mut Linker<Context>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    // Wasmtime keeps these two strings at any length, so they are bounded on the way in.
    let mut types = linker.instance("wasi:http/types@0.2.12")?;
    types.func_wrap(
        "[method]outgoing-request.set-method",
        |mut store, (request, method): (Resource<OutgoingRequest>, Method)| {
            let context = store.data_mut();
            let fits = !matches!(&method, Method::Other(name) if is_too_long(context, name));
            Ok((if fits { context.http().set_method(request, method)? } else { Err(()) },))
        },
    )?;
    types.func_wrap(
        "[method]outgoing-request.set-authority",
        |mut store, (request, host): (Resource<OutgoingRequest>, Option<String>)| {
            let context = store.data_mut();
            let fits = !host.as_ref().is_some_and(|host| is_too_long(context, host));
            Ok((if fits { context.http().set_authority(request, host)? } else { Err(()) },))
        },
    )
}

fn is_too_long(context: &Context, text: &str) -> bool {
    let too_long = text.len() > MAX_METHOD_OR_HOST_BYTES;
    if too_long {
        let limit = MAX_METHOD_OR_HOST_BYTES;
        context.ledger.refuse(format!(
            "the tool went over the limit of {limit} bytes for an HTTP method or host"
        ));
    }
    too_long
}
