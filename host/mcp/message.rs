//! From the bytes of one JSON-RPC message to rmcp's types, or to the error that answers it.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, Mutex};

use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage,
    ClientRequest, Extensions, JsonRpcVersion2_0, RequestId,
};
use serde::de::value::MapDeserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::OwnedSemaphorePermit;

use super::MAX_MESSAGE_BYTES;
use crate::tool::text::{clip, size};
use crate::util::lock;

const MAX_OTHER_BYTES: usize = 1 << 20;
const MAX_OTHER_VALUES: usize = 20_000;
pub(super) const TOO_MANY_VALUES: &str =
    "apart from a call's arguments, a message is limited to 1 MiB and 20,000 values";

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
pub(super) struct RawArguments {
    pub text: String,
    /// Over HTTP, their part of the bounds on bodies that have not been parsed yet: bytes, and a user's turn.
    pub share: Vec<OwnedSemaphorePermit>,
}

/// [`RawArguments`] in a request's extensions, which rmcp may clone and keep.
#[derive(Clone)]
struct Attached(Arc<Mutex<Option<RawArguments>>>);

impl RawArguments {
    pub fn attach_to(self, extensions: &mut http::Extensions) {
        extensions.insert(self.attached());
    }

    fn attached(self) -> Attached {
        Attached(Arc::new(Mutex::new(Some(self))))
    }

    /// The arguments of a call, from wherever its transport has put them.
    pub fn take(request: &mut CallToolRequestParams, extensions: &Extensions) -> Self {
        let over_http = || extensions.get::<http::request::Parts>()?.extensions.get();
        let attached = extensions.get::<Attached>().or_else(over_http);
        attached.and_then(|attached| lock(&attached.0).take()).unwrap_or_else(|| Self {
            text: Value::Object(request.arguments.take().unwrap_or_default()).to_string(),
            share: Vec::new(),
        })
    }
}

/// A `tools/call` request, with each of its parameters still as text.
#[derive(Deserialize)]
pub(super) struct RawCall<'a> {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    #[serde(borrow)]
    pub params: BTreeMap<String, &'a RawValue>,
}

impl<'a> RawCall<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let call: Self = serde_json::from_slice(bytes).ok()?;
        call.arguments().is_none_or(|text| text.starts_with('{')).then_some(call)
    }

    /// A slice of the message, or `None` if there are none.
    pub fn arguments(&self) -> Option<&'a str> {
        self.params.get("arguments").map(|raw| raw.get()).filter(|text| *text != "null")
    }

    fn into_message(mut self) -> Option<ClientJsonRpcMessage> {
        let arguments =
            RawArguments { text: self.arguments().unwrap_or("{}").into(), share: Vec::new() };
        self.params.remove("arguments");
        let params = MapDeserializer::<_, serde_json::Error>::new(self.params.into_iter());
        let mut call = CallToolRequest::new(CallToolRequestParams::deserialize(params).ok()?);
        if let Some(meta) = call.params.meta.take() {
            call.extensions.insert(meta);
        }
        call.extensions.insert(arguments.attached());
        Some(ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(call), self.id))
    }
}

/// Whether rmcp's `Value` of a message would be too large. It never gets a call's `arguments`.
pub(super) fn has_too_many_values(message: &[u8], arguments: &str) -> bool {
    let commas = |bytes| memchr::memchr_iter(b',', bytes).count();
    let brackets = |bytes| memchr::memchr2_iter(b'[', b'{', bytes).count();
    let values = |bytes| commas(bytes) + brackets(bytes);
    let bytes = message.len() - arguments.len();
    bytes > MAX_OTHER_BYTES
        || (bytes > MAX_OTHER_VALUES
            && values(message) - values(arguments.as_bytes()) > MAX_OTHER_VALUES)
}

/// In a request's extensions, its part of the bound on what stdio has read and not yet answered.
#[derive(Clone)]
pub(super) struct InputShare {
    pub _permit: Arc<OwnedSemaphorePermit>,
}

pub(super) fn parse(bytes: &[u8]) -> Incoming {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let call = RawCall::parse(bytes);
    let is_too_large =
        has_too_many_values(bytes, call.as_ref().and_then(RawCall::arguments).unwrap_or(""));
    if !is_too_large && let Some(call) = call.and_then(RawCall::into_message) {
        return Incoming::Handle(call.into());
    }
    if has_too_many_values(bytes, "") {
        return Envelope::scan(bytes).refuse(invalid(TOO_MANY_VALUES));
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

pub(super) fn invalid(cause: &str) -> ErrorData {
    ErrorData::invalid_request(format!("the message is refused: {cause}"), None)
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
