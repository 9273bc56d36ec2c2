//! Valid WebAssembly that this host does not run.

/// What a file is, and the way forward, in one sentence that calls it "it".
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unsupported {
    #[error(
        "it is an ACT component, which needs WASI 0.3; run it with ACT's own host, or move its tools into a project from `toolcell new`"
    )]
    Act,
    #[error(
        "it is a wasmcp component, which is a part of an MCP server; compose it with `wasmcp`, or move its tools into a project from `toolcell new`"
    )]
    Wasmcp,
    #[error(
        "it is a Spin application, which answers requests and has no tools; run it with `spin up`, or move its work into a project from `toolcell new`"
    )]
    Spin,
    #[error(
        "it is an HTTP handler, which answers requests and has no tools; run it with `wasmtime serve`, or move its work into a project from `toolcell new`"
    )]
    HttpHandler,
    #[error(
        "it is a WASI 0.3 component (it uses `{0}`), and this host runs 0.1 and 0.2; build it for `wasm32-wasip2`"
    )]
    NewerWasi(String),
    #[error(
        "it is an async component, as for WASI 0.3, and this host runs 0.1 and 0.2; build it for `wasm32-wasip2`, without async"
    )]
    Async,
    #[error(
        "it is built for `wasi_unstable`, which came before WASI 0.1; build it for `wasm32-wasip1`"
    )]
    OlderWasi,
    #[error(
        "it is an IronClaw tool for `{0}`, and this host knows 0.3 and 0.4; build it against one of those"
    )]
    OtherIronClaw(String),
    #[error(
        "it needs Wasm exceptions, which this host leaves off; use a release that was built without them"
    )]
    Exceptions,
    #[error("it needs Wasm {0}, which this host leaves off; build it without that")]
    Feature(&'static str),
    #[error(
        "it is a library with no entry point: a core WebAssembly module that has no `_start` and no function that uses Extism's interface; build it as a WASI program, or call it from a project from `toolcell new`"
    )]
    Library,
    #[error(
        "it is a core module for `{0}` that is not yet a component; make it one with `wasm-tools component new`"
    )]
    Unwrapped(String),
    #[error(
        "it is an Extism plugin that needs the host function `{0}`, which only the application that it was made for has; build it without that"
    )]
    ExtismHostFunction(String),
    #[error(
        "it needs `{0}`, a host function or value that only the host it was made for has; build it for plain WASI, as `wasm32-wasip1` is"
    )]
    HostFunction(String),
}
