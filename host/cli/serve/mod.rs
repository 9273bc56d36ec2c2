//! `toolcell serve`.

mod config;
mod users;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::json;
use tokio::net::TcpListener;

use self::config::client_settings;
use super::call_printer::{CallPrinter, Show};
use super::error::with_hint;
use super::flags::{CallingArgs, PagingArgs};
use super::setup::{Setup, is_folder, open_log};
use super::signals::on_interrupt;
use super::status::Status;
use super::{approver_flag, terminal};
use crate::log::{Log, LogError, runs_folder};
use crate::mcp::{HttpOptions, Metrics, Server};
use crate::users::Users;
use crate::util::TOKEN_VARIABLE;

#[derive(Parser)]
pub(super) struct ServeArgs {
    /// Serve Streamable HTTP at ADDR/mcp; a bare port is on loopback, and any other address needs --users, or a bearer token in TOOLCELL_TOKEN
    #[arg(long, value_name = "ADDR", value_parser = address)]
    http: Option<String>,
    /// Print the settings for an MCP client, and exit
    #[arg(long)]
    print_config: bool,
    /// Keep a log in your state folder, where `toolcell log` finds it
    #[arg(long, conflicts_with = "log")]
    keep_log: bool,
    #[command(flatten)]
    paging: PagingArgs,
    /// With more tools than this, offer a search in place of the list [default: off]
    #[arg(long, value_name = "N")]
    search_above: Option<usize>,
    /// Send no `outputSchema` or `structuredContent`, so that --max-result holds in every client
    #[arg(long)]
    text_only: bool,
    /// Who may sign in, and with which tools; the file is read again as it changes
    #[arg(long, value_name = "FILE", requires = "http", help_heading = "HTTP")]
    users: Option<PathBuf>,
    /// A name that `Host` may hold, beside localhost and bare addresses; repeatable
    #[arg(long, value_name = "NAME", requires = "http", help_heading = "HTTP")]
    allow_host: Vec<String>,
    /// A web origin that requests may come from, beside those on loopback; repeatable
    #[arg(long, value_name = "URL", requires = "http", help_heading = "HTTP")]
    allow_origin: Vec<url::Url>,
    /// Keep no sessions, as suits replicas; older clients are then not asked for approval
    #[arg(long, requires = "http", help_heading = "HTTP")]
    stateless: bool,
    /// How long a client may be slow or idle
    #[arg(long, default_value = "10s", value_name = "TIME", help_heading = "HTTP")]
    client_timeout: humantime::Duration,
    /// How long running calls get to finish after SIGTERM
    #[arg(long, default_value = "45s", value_name = "TIME", help_heading = "HTTP")]
    drain_timeout: humantime::Duration,
    #[command(flatten)]
    calling: CallingArgs,
}

fn address(text: &str) -> Result<String, &'static str> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let port: u16 = port.parse().map_err(|_| "write it as PORT or HOST:PORT")?;
    Ok(format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host }))
}

pub(super) async fn serve(setup: &Setup, args: ServeArgs) -> Result<Status> {
    if args.print_config {
        terminal::out(&format!(
            "{:#}\n",
            json!({"mcpServers": {"toolcell": client_settings(setup, &args)?}})
        ));
        return Ok(Status::Done);
    }
    let stop = on_interrupt()?;
    let printer = CallPrinter::new(&setup.policies, Show::Diagnostics);
    let log = choose_log(&args)?;
    #[cfg(unix)]
    if let Some(log) = &log {
        reopen_on_hangup(log.clone())?;
    }
    let mut builder = setup.calling(&args.calling, log.as_ref())?.own_events(printer).watch(true);
    let users = users::source(setup, &args, log.as_ref())?.map(Users::open).transpose()?;
    if let Some(file) = &args.users {
        builder = builder.keep_private(file);
    }
    builder = approver_flag::add_to(builder, setup, &args.calling, users.clone())?;
    let mut http = None;
    if let Some(address) = &args.http {
        let metrics = Metrics::default();
        builder = builder.own_events(metrics.clone());
        let options = http_options(setup, &args, users.clone(), log).metrics(metrics);
        http = Some((listen(address, &options).await?, options));
    }

    let (toolbox, loading) = builder.start()?;
    let mut server = Server::new(toolbox.clone())
        .max_result(args.paging.max_result.unwrap_or(crate::Pager::DEFAULT_LIMIT))
        .text_only(args.text_only);
    if let Some(tools) = args.search_above {
        server = server.search_above(tools);
    }
    let mut serving = match http {
        Some((listener, options)) => tokio::spawn(server.http(listener, options, stop)),
        None => tokio::spawn(server.stdio(stop)),
    };
    let ended = tokio::select! {
        ended = &mut serving => ended,
        loaded = tokio::spawn(loading) => {
            loaded??;
            setup.warn_if_empty(&toolbox);
            if let Some(users) = users {
                tokio::spawn(users::warn_of_unused_patterns(users, toolbox));
            }
            serving.await
        }
    };
    Ok(match ended? {
        Ok(()) => Status::Done,
        Err(error) => Status::failed(error.to_string()),
    })
}

fn choose_log(args: &ServeArgs) -> Result<Option<Log>, LogError> {
    let folder = match &args.calling.log {
        Some(path) if is_folder(path) => path.clone(),
        None if args.keep_log => runs_folder()?,
        _ => return open_log(&args.calling, "serve"),
    };
    Ok(Some(Log::daily_in(&folder)?.command("serve")))
}

/// For logrotate.
#[cfg(unix)]
fn reopen_on_hangup(log: Log) -> std::io::Result<()> {
    let mut hangups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            if let Err(error) = log.reopen() {
                terminal::error(error.to_string());
            }
        }
    });
    Ok(())
}

async fn listen(address: &str, options: &HttpOptions) -> Result<TcpListener> {
    let cannot = || format!("cannot listen on `{address}`");
    let addresses: Vec<_> = tokio::net::lookup_host(address).await.with_context(cannot)?.collect();
    ensure!(
        options.needs_a_token() || addresses.iter().all(|address| address.ip().is_loopback()),
        with_hint(
            format!("`{address}` is beyond loopback, so it needs a bearer token"),
            format!("set `{TOKEN_VARIABLE}` to a long random text, or pass `--users FILE`")
        )
    );
    let listener = TcpListener::bind(&addresses[..]).await.with_context(cannot)?;
    terminal::note(format!("listening on http://{}/mcp", listener.local_addr()?));
    Ok(listener)
}

fn http_options(
    setup: &Setup,
    args: &ServeArgs,
    users: Option<Arc<Users>>,
    log: Option<Log>,
) -> HttpOptions {
    let mut options = HttpOptions::default()
        .stateless(args.stateless)
        .client_timeout(*args.client_timeout)
        .drain_timeout(*args.drain_timeout);
    if let Some(token) = (setup.variables)(TOKEN_VARIABLE) {
        options = options.token(token);
    }
    if let Some(users) = users {
        options.users = Some(users);
    }
    options.log = log;
    for name in &args.allow_host {
        options = options.allow_host(name);
    }
    for origin in &args.allow_origin {
        options = options.allow_origin(origin.clone());
    }
    options
}
