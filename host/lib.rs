//! Runs a language model's tools as sandboxed WebAssembly.
//!
//! A [`Toolbox`] loads a folder of plugins and runs each call in a new instance, under the limits
//! and grants of the plugin's policy. Every call ends in an [`Output`] or a [`ToolError`].
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let toolbox = toolcell::Toolbox::open("plugins").await?;
//! let output = toolbox.call("calculate", r#"{"expression": "2^100"}"#).await?;
//! println!("{}", output.text());
//! # Ok(()) }
//! ```
//!
//! Calls need a Tokio runtime with its timers and I/O on. Warnings go to `tracing`.

#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "the commands use them")
)]

#[cfg(feature = "agent")]
pub mod agent;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "mcp")]
pub mod mcp;
mod policy;
mod sandbox;
mod tool;
mod toolbox;

pub use async_trait::async_trait;
pub use sandbox::{Activity, Denial, HttpExchange, Network, Runtime, RuntimeBuilder};
pub use tokio_util::sync::CancellationToken;
pub use tool::{Content, Effect, ErrorCode, Format, Output, Pager, Tool, ToolError};
pub use toolbox::{
    Approval, ApprovalRequest, Approver, Arguments, CallInfo, CallOptions, CallReport, Changes,
    Event, EventSink, LoadError, Toolbox, ToolboxBuilder,
};

/// An embedder's own choice is left in place.
fn choose_tls_provider() {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// The start of every HTTP client.
fn http_client() -> reqwest::ClientBuilder {
    choose_tls_provider();
    reqwest::Client::builder().user_agent(concat!("toolcell/", env!("CARGO_PKG_VERSION")))
}

/// A client for an address that the operator chose. It honours `HTTPS_PROXY`, except to loopback.
#[cfg(feature = "agent")]
fn operator_client(
    url: &url::Url,
    authorities: Option<&[u8]>,
) -> reqwest::Result<reqwest::ClientBuilder> {
    let authorities = reqwest::Certificate::from_pem_bundle(authorities.unwrap_or_default())?;
    let client = http_client()
        .connect_timeout(std::time::Duration::from_secs(15))
        .tls_certs_merge(authorities);
    Ok(if is_loopback(url) { client.no_proxy() } else { client })
}

#[cfg(any(feature = "agent", feature = "mcp"))]
fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        Some(url::Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
        None => false,
    }
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x700C_CE11);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
