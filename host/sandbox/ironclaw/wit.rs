//! The types of `near:agent`, in its versions 0.3 and 0.4.
#![expect(dead_code, reason = "wasmtime makes these values, and the host does not need each")]

use wasmtime::component::{ComponentType, Lift, Lower};

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
pub(super) enum LogLevel {
    #[component(name = "trace")]
    Trace,
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warn")]
    Warn,
    #[component(name = "error")]
    Error,
}

#[derive(Clone, Copy, PartialEq, ComponentType, Lift, Lower)]
#[component(enum)]
#[repr(u8)]
pub(super) enum ErrorKind {
    #[component(name = "auth-required")]
    AuthRequired,
    #[component(name = "input")]
    Input,
    #[component(name = "output-too-large")]
    OutputTooLarge,
    #[component(name = "executor")]
    Executor,
    #[component(name = "network-denied")]
    NetworkDenied,
    #[component(name = "client")]
    Client,
    #[component(name = "operation-failed")]
    OperationFailed,
}

impl ErrorKind {
    pub fn code(self) -> &'static str {
        match self {
            Self::AuthRequired => "auth_required",
            Self::Input => "input",
            Self::OutputTooLarge => "output_too_large",
            Self::Executor => "executor",
            Self::NetworkDenied => "network_denied",
            Self::Client => "client",
            Self::OperationFailed => "operation_failed",
        }
    }
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(super) struct HttpResponse {
    pub status: u16,
    #[component(name = "headers-json")]
    pub headers_json: String,
    pub body: Vec<u8>,
}

/// In 0.3 a failed request gives only a text.
#[derive(ComponentType, Lower)]
#[component(record)]
pub(super) struct HttpFailure {
    pub kind: ErrorKind,
    pub code: Option<String>,
    pub message: Option<String>,
    #[component(name = "request-sent")]
    pub request_sent: bool,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(super) struct Request {
    pub params: String,
    pub context: Option<String>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(super) struct ResponseV3 {
    pub output: Option<String>,
    pub error: Option<String>,
}

#[derive(ComponentType, Lift)]
#[component(variant)]
pub(super) enum ResponseV4 {
    #[component(name = "success")]
    Success(String),
    #[component(name = "failure")]
    Failure(GuestFailure),
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(super) struct GuestFailure {
    pub kind: ErrorKind,
    pub code: Option<String>,
    pub message: Option<String>,
}
