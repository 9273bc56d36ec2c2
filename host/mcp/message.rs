//! From the bytes of one JSON-RPC message to rmcp's types, or to the error that answers it.

use std::io::Read;
use std::sync::Arc;

use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage,
    ClientRequest, Extensions, GetExtensions, JsonRpcVersion2_0, RequestId,
};
use serde::de::value::MapDeserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::OwnedSemaphorePermit;

use super::MAX_MESSAGE_BYTES;
use crate::tool::text::{clip, size};
use crate::toolbox::Arguments;

/// What is to be done with a client's message.
pub(super) enum Incoming {
    Handle(Box<ClientJsonRpcMessage>),
    /// It cannot be handled, and this JSON says why.
    Reply(Vec<u8>),
    /// It cannot be handled, and nobody waits for a reply.
    Ignore,
}

/// A call's arguments as the client wrote them. The call's own task parses them, so that large
/// ones hold up no other message, and bad ones fail the call as they would on any other front.
#[derive(Clone)]
pub(super) struct RawArguments(String);

impl RawArguments {
    /// The limit on size then applies to the value, so that a client's escapes do not count.
    fn parse_json(self) -> Arguments {
        match serde_json::from_str::<Value>(&self.0) {
            Ok(value) => value.into(),
            Err(_) => self.0.into(),
        }
    }
}

/// In a request's extensions, its part of the bound on what stdio has read and not yet answered.
#[derive(Clone)]
pub(super) struct InputShare {
    pub _permit: Arc<OwnedSemaphorePermit>,
}

pub(super) fn parse(bytes: &[u8]) -> Incoming {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if let Some(call) = parse_call(bytes) {
        return Incoming::Handle(call.into());
    }
    let cause = match serde_json::from_slice::<ClientJsonRpcMessage>(bytes) {
        Ok(message) => return Incoming::Handle(message.into()),
        Err(cause) => cause,
    };
    let envelope = Envelope::scan(bytes);
    if cause.is_data() {
        return envelope.refuse(invalid("it is not a JSON-RPC 2.0 message"));
    }
    // A peer that echoes what it cannot read would turn a reply to noise into a storm.
    if envelope.id.is_none() {
        return Incoming::Ignore;
    }
    envelope.refuse(ErrorData::parse_error(format!("the message cannot be read: {cause}"), None))
}

/// Answers a message that is over the limit, without holding it in memory.
pub(super) fn refuse_oversized(message: impl Read) -> Incoming {
    let cause = format!("it is over the limit of {}", size(MAX_MESSAGE_BYTES as u64));
    // The scan keeps a key whole, so it too needs a limit.
    Envelope::scan(message.take(8 * MAX_MESSAGE_BYTES as u64)).refuse(invalid(&cause))
}

/// For HTTP, where rmcp parses the body: a call that it could not parse, split into one that it can
/// and the arguments.
pub(super) fn without_unreadable_arguments(body: &[u8]) -> Option<(Vec<u8>, RawArguments)> {
    if serde_json::from_slice::<Value>(body).is_ok() {
        return None;
    }
    let ClientJsonRpcMessage::Request(mut call) = parse_call(body)? else { return None };
    let arguments: RawArguments = call.request.extensions_mut().remove()?;
    // rmcp compares `Mcp-Param-*` headers with the arguments, so a call that it sees none of must not run.
    arguments.clone().parse_json().parse().fault?;
    Some((serde_json::to_vec(&call).ok()?, arguments))
}

/// The arguments of a call, from wherever its transport has put them.
pub(super) fn take_arguments(
    request: &mut CallToolRequestParams,
    extensions: &mut Extensions,
) -> Arguments {
    let over_http = |extensions: &mut Extensions| {
        extensions.get_mut::<http::request::Parts>()?.extensions.remove::<RawArguments>()
    };
    match extensions.remove().or_else(|| over_http(extensions)) {
        Some(arguments) => arguments.parse_json(),
        None => Value::Object(request.arguments.take().unwrap_or_default()).into(),
    }
}

pub(super) fn invalid(cause: &str) -> ErrorData {
    ErrorData::invalid_request(format!("the message is refused: {cause}"), None)
}

/// A well-formed `tools/call`, with its arguments left as [`RawArguments`] in its extensions.
fn parse_call(bytes: &[u8]) -> Option<ClientJsonRpcMessage> {
    #[derive(Deserialize)]
    struct Call<'a> {
        #[serde(rename = "jsonrpc")]
        _version: JsonRpcVersion2_0,
        #[serde(rename = "method")]
        _method: CallToolRequestMethod,
        id: RequestId,
        #[serde(borrow)]
        params: std::collections::BTreeMap<&'a str, &'a RawValue>,
    }

    let Call { id, mut params, .. } = serde_json::from_slice(bytes).ok()?;
    let arguments = params.remove("arguments").map_or("{}", RawValue::get);
    if !arguments.starts_with('{') {
        return None;
    }
    let params = MapDeserializer::<_, serde_json::Error>::new(params.into_iter());
    let mut call = CallToolRequest::new(CallToolRequestParams::deserialize(params).ok()?);
    if let Some(meta) = call.params.meta.take() {
        call.extensions.insert(meta);
    }
    call.extensions.insert(RawArguments(arguments.into()));
    Some(ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(call), id))
}

/// As much of a message's outside as can be read before its first fault.
#[derive(Default)]
struct Envelope {
    id: Option<Box<RawValue>>,
    has_method: bool,
    is_response: bool,
}

#[derive(Serialize)]
struct ErrorReply<'a> {
    jsonrpc: JsonRpcVersion2_0,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a RawValue>,
    error: ErrorData,
}

impl Envelope {
    fn scan(message: impl Read) -> Self {
        let mut envelope = Self::default();
        let mut json = serde_json::Deserializer::from_reader(std::io::BufReader::new(message));
        let _fault = json.deserialize_map(&mut envelope);
        envelope
    }

    fn refuse(self, mut error: ErrorData) -> Incoming {
        error.message = clip(&error.message, 300).into_owned().into();
        let id = self.id.as_deref();
        if self.is_response && !self.has_method {
            // Whoever asked the client gets the error, in place of the answer.
            return match id.and_then(|id| RequestId::deserialize(id).ok()) {
                Some(id) => Incoming::Handle(ClientJsonRpcMessage::error(error, Some(id)).into()),
                None => Incoming::Ignore,
            };
        }
        if self.has_method && id.is_none() {
            return Incoming::Ignore;
        }
        // A client's own parser would refuse a reply with any other id.
        let is_string_or_number = |id: &&RawValue| {
            matches!(Value::deserialize(*id), Ok(Value::String(_) | Value::Number(_)))
        };
        let reply =
            ErrorReply { jsonrpc: JsonRpcVersion2_0, id: id.filter(is_string_or_number), error };
        Incoming::Reply(serde_json::to_vec(&reply).expect("an error is plain JSON"))
    }
}

impl<'de> Visitor<'de> for &mut Envelope {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            self.has_method |= key == "method";
            self.is_response |= key == "result" || key == "error";
            if key == "id" {
                self.id = Some(fields.next_value()?);
            } else if self.id.is_some() && (self.has_method || self.is_response) {
                break;
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
