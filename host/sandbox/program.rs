//! A WASI program as a tool: arguments and standard input go in, and standard output is the result.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;
use wasmtime::Store;
use wasmtime::component::{ComponentExportIndex, InstancePre};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{I32Exit, WasiCtxBuilder};

use super::context::Context;
use super::linked::{Returned, read_arguments};
use super::module::Entries;
use super::stdio::{Capture, Sink};
use crate::activity::Ledger;
use crate::backend::{Failure, Grants, Printed};
use crate::json::Json;
use crate::offload;
use crate::policy::{RedactingStream, Redactor};
use crate::tool::manifest::{DeclaredTool, Kind, Manifest};
use crate::tool::text::{clip_start, size};
use crate::tool::{Content, ErrorCode, ToolError};
use crate::util::lock;

// The adapter for WASI 0.1 has room for this many arguments and the longest of them, and no more.
const MAX_ARGS: usize = 1024;
const MAX_ARG_BYTES: usize = 48 * 1024;
/// The ends of both outputs fit in one error message.
const TAIL_BYTES: usize = 1900;

pub(super) enum Program {
    Module(Entries),
    /// With the `run` of its `wasi:cli/run`.
    Component(InstancePre<Context>, ComponentExportIndex),
}

impl Program {
    /// `None` unless the component exports `wasi:cli/run`.
    pub fn find(linked: &InstancePre<Context>) -> Option<Self> {
        let component = linked.component();
        let interface = component.get_export_index(None, "wasi:cli/run@0.2.0")?;
        Some(Self::Component(linked.clone(), component.get_export_index(Some(&interface), "run")?))
    }

    pub fn manifest() -> Manifest {
        let input = json!({
            "type": "object",
            "properties": {
                "args": {
                    "type": "array",
                    "items": {"type": "string"},
                    "maxItems": MAX_ARGS,
                    "description": "The arguments after the program's name. No shell reads them.",
                },
                "stdin": {"type": "string", "description": "The text of its standard input."},
            },
            "additionalProperties": false,
        });
        let description = "Runs this command-line program, and returns its standard output.";
        Manifest::of_one_tool(Kind::Program, DeclaredTool::foreign("", description, input))
    }

    pub async fn call(
        &self,
        store: &mut Store<Context>,
        process: &Process,
    ) -> wasmtime::Result<Returned> {
        let status = match self {
            Self::Module(entries) => {
                check_settings(&store.data().settings.env)?;
                entries.run_main(store).await?
            }
            Self::Component(linked, run) => {
                let instance = linked.instantiate_async(&mut *store).await?;
                let run = instance.get_typed_func::<(), (Result<(), ()>,)>(&mut *store, run)?;
                match run.call_async(store, ()).await {
                    Ok((result,)) => result.is_err().into(),
                    Err(trap) => trap.downcast::<I32Exit>()?.0,
                }
            }
        };
        Ok(process.outcome(status).await)
    }
}

/// The adapter would trap, and not say why.
fn check_settings(env: &[(String, String)]) -> Result<(), Failure> {
    let too_long = env.iter().find(|(name, value)| name.len() + value.len() > MAX_ARG_BYTES);
    let Some((name, _)) = too_long else { return Ok(()) };
    let limit = size(MAX_ARG_BYTES as u64);
    let message = format!("`[env] {name}` is over the limit of {limit} for a WASI 0.1 program");
    Err(Failure::Limit { code: ErrorCode::LIMIT_EXCEEDED, message })
}

/// What one run of a program is given, and what it writes.
pub(super) struct Process {
    args: Vec<String>,
    stdin: Bytes,
    stdout: Arc<Printed>,
    stderr: Arc<Stderr>,
}

#[derive(Deserialize)]
struct Arguments {
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    stdin: String,
}

impl Process {
    /// `name` is what the program takes for its own.
    pub async fn new(name: &str, arguments: &Json, grants: &Grants) -> Result<Self, ToolError> {
        let invalid = |message: String| ToolError::retryable(ErrorCode::INVALID_ARGUMENTS, message);
        let Arguments { mut args, stdin } = read_arguments(arguments).await?;
        // A program would see less of the argument than the policy's rules did.
        if args.iter().any(|arg| arg.contains('\0')) {
            return Err(invalid("an item of `args` has a NUL character".into()));
        }
        if args.iter().any(|arg| arg.len() > MAX_ARG_BYTES) {
            let limit = size(MAX_ARG_BYTES as u64);
            let message = format!("an item of `args` is over the limit of {limit}; use `stdin`");
            return Err(invalid(message));
        }
        args.insert(0, name.into());
        let ledger = grants.ledger.clone();
        let stdout = Printed::new(grants.policy.limits.output);
        let stderr = Stderr { tail: Mutex::new(Tail::new(&ledger.redactor)), ledger };
        Ok(Self { args, stdin: stdin.into(), stdout: stdout.into(), stderr: stderr.into() })
    }

    pub fn connect(&self, wasi: &mut WasiCtxBuilder) {
        wasi.args(&self.args).stdin(MemoryInputPipe::new(self.stdin.clone()));
        wasi.stdout(Capture(self.stdout.clone())).stderr(Capture(self.stderr.clone()));
    }

    async fn outcome(&self, status: i32) -> Returned {
        let stdout = self.stdout.take();
        if status == 0 {
            return Ok(vec![Content::of_bytes(stdout)].into());
        }
        let mut tail = Tail::new(&self.stderr.ledger.redactor);
        let stdout = offload::by_size(stdout.len(), move || {
            tail.push(&stdout);
            tail.finish()
        });
        let (stdout, stderr) = (stdout.await, lock(&self.stderr.tail).finish());
        let mut message = format!("the program exited with status {status}");
        for (name, text) in [("stderr", stderr), ("stdout", stdout)] {
            if !text.is_empty() {
                message += &format!("\n{name}: {text}");
            }
        }
        Err(Failure::tool_error(message))
    }
}

/// The operator gets its start, as printed text. The model gets its end, if the program fails.
struct Stderr {
    ledger: Arc<Ledger>,
    tail: Mutex<Tail>,
}

impl Sink for Stderr {
    fn write(&self, bytes: &[u8]) -> Result<(), Failure> {
        lock(&self.tail).push(bytes);
        self.ledger.write(bytes)
    }
}

/// The end of a stream. Secrets are masked before it is cut, or half of one could be left.
struct Tail {
    redacting: RedactingStream,
    bytes: Vec<u8>,
}

impl Tail {
    fn new(redactor: &Arc<Redactor>) -> Self {
        Self { redacting: redactor.stream(), bytes: Vec::new() }
    }

    fn push(&mut self, more: &[u8]) {
        self.bytes.extend(self.redacting.push(more));
        self.bytes.drain(..self.bytes.len().saturating_sub(2 * TAIL_BYTES));
    }

    fn finish(&mut self) -> String {
        self.bytes.extend(self.redacting.finish());
        clip_start(String::from_utf8_lossy(&self.bytes).trim_end(), TAIL_BYTES).into_owned()
    }
}
