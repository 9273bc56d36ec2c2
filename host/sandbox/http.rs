//! `wasi:http` for a guest. It only translates: [`Egress`] checks and sends each request.

use http_body_util::BodyExt;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::http::types::{HostOutgoingRequest, Method, OutgoingRequest};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::context::Context;
use crate::egress::{Egress, HttpError, Timeouts};

// With the cap on handles, these bound the host memory that unsent requests can hold.
pub(super) const MAX_FIELDS_BYTES: usize = 32 * 1024;
const BODY_CHUNK_BYTES: usize = 64 * 1024;
const MAX_METHOD_OR_HOST_BYTES: usize = 300;

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Egress {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Done), Error>> + Send> {
        let options = options.unwrap_or_default();
        let connecting = options.connect_timeout.unwrap_or_default();
        let timeouts = Timeouts {
            first_byte: options.first_byte_timeout.map(|wait| wait.saturating_add(connecting)),
            between_bytes: options.between_bytes_timeout,
        };
        let (parts, body) = request.into_parts();
        let body = body.map_err(|_| HttpError::Protocol).boxed_unsync();
        let sending =
            self.send(&parts.method, &parts.uri.to_string(), parts.headers, body, timeouts);
        Box::new(async move {
            let response = sending.await.map_err(to_wasi)?;
            let response = response.map(|body| body.map_err(to_wasi).boxed_unsync());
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

fn to_wasi(error: HttpError) -> Error {
    match error {
        HttpError::Denied => Error::HttpRequestDenied,
        HttpError::PrivateAddress => Error::DestinationIpProhibited,
        HttpError::TooManyRequests => Error::ConnectionLimitReached,
        HttpError::TooLarge => Error::HttpResponseBodySize(None),
        HttpError::WrongLength(bytes) => Error::HttpRequestBodySize(Some(bytes)),
        HttpError::Protocol => Error::HttpProtocolError,
        HttpError::Configuration => Error::ConfigurationError,
        HttpError::Dns => Error::DnsError { rcode: None, info_code: None },
        HttpError::Certificate => Error::TlsCertificateError,
        HttpError::Refused => Error::ConnectionRefused,
        HttpError::Terminated => Error::ConnectionTerminated,
        HttpError::Timeout => Error::ConnectionReadTimeout,
        HttpError::Incomplete => Error::HttpResponseIncomplete,
        HttpError::Compressed => Error::HttpResponseContentCoding(None),
    }
}

impl WasiHttpView for Context {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.egress, table: &mut self.table, ctx: &mut self.http }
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
        context.ledger.note_over_quota(format!(
            "the tool went over the limit of {limit} bytes for an HTTP method or host"
        ));
    }
    too_long
}
