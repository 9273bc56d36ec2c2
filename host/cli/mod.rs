//! The command line. This is the only module that prints.

mod agent_args;
mod answer;
mod approve;
mod args;
mod authoring;
mod call;
mod chat;
mod check;
mod compile;
mod install;
mod list;
mod log;
mod progress;
mod run;
mod serve;
mod session;
mod setup;
mod staged;
mod terminal;

use clap::{CommandFactory, Parser};
use tokio_util::sync::CancellationToken;

use self::args::{Cli, Command};

/// How a command ended, unless its usage or configuration was wrong: that is an `Err`, and exits 2.
#[derive(Clone, Copy, PartialEq)]
enum Status {
    Done = 0,
    Failed = 1,
}

impl Status {
    fn failed(message: &str) -> Self {
        terminal::error(message);
        Self::Failed
    }
}

/// Runs the command in the process's arguments, and exits.
pub fn main() -> ! {
    let cli = Cli::parse();
    let ended = match cli.command {
        Command::Compile { compact } => Ok(compile_for_parent(compact)),
        Command::Completions { shell } => Ok(completions(shell)),
        _ => start(cli),
    };
    std::process::exit(match ended {
        Ok(status) => status as i32,
        Err(error) => {
            terminal::error(&format!("{error:#}"));
            2
        }
    })
}

fn start(cli: Cli) -> anyhow::Result<Status> {
    terminal::show_library_warnings();
    setup::raise_open_file_limit();
    let runtime = tokio::runtime::Runtime::new()?;
    let ended = runtime.block_on(dispatch(cli));
    // A thread may be stuck on a dead disk or a silent terminal; the exit does not wait for it.
    runtime.shutdown_background();
    ended
}

async fn dispatch(cli: Cli) -> anyhow::Result<Status> {
    let setup = setup::Setup::new(cli.folders)?;
    match cli.command {
        Command::Run(args) => run::run(&setup, args).await,
        Command::Chat(args) => chat::chat(&setup, args).await,
        Command::Serve(args) => serve::serve(&setup, args).await,
        Command::Call(args) => call::call(&setup, args).await,
        Command::List(args) => list::list(&setup, args).await,
        Command::Check(args) => check::check(&setup, args).await,
        Command::Inspect(args) => install::inspect(&setup, args).await,
        Command::Add(args) => install::add(&setup, args).await,
        Command::Grant(args) => install::grant(&setup, args).await,
        Command::Remove(args) => install::remove(&setup, args),
        Command::Log(args) => log::log(args),
        Command::Replay(args) => log::replay(&setup, args).await,
        Command::New(args) => authoring::new(args),
        Command::Build(args) => authoring::build(&setup, args).await,
        Command::Compile { .. } | Command::Completions { .. } => {
            unreachable!("they need no runtime")
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Status {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "toolcell", &mut script);
    terminal::out(&String::from_utf8_lossy(&script));
    Status::Done
}

fn compile_for_parent(compact: bool) -> Status {
    match compile::compile_for_parent(compact) {
        Ok(()) => Status::Done,
        Err(cause) => {
            eprintln!("{cause:#}");
            Status::Failed
        }
    }
}

/// A token that the next Ctrl-C or SIGTERM cancels.
fn on_interrupt() -> anyhow::Result<CancellationToken> {
    #[cfg(unix)]
    let interrupted = {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        async move {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        }
    };
    #[cfg(not(unix))]
    let interrupted = tokio::signal::ctrl_c();
    let token = CancellationToken::new();
    let guard = token.clone().drop_guard();
    tokio::spawn(token.clone().run_until_cancelled_owned(async move {
        let _ = interrupted.await;
        drop(guard);
    }));
    Ok(token)
}
