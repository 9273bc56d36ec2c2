//! The command line: it parses flags, calls the library, and prints. No other module prints.

mod agent_args;
mod answer;
mod approve;
mod approver_flag;
mod args;
mod authoring;
mod bridge;
mod call;
mod call_printer;
mod chat;
mod check;
pub(crate) mod env_file;
mod error;
mod flags;
mod install;
mod library_messages;
mod list;
mod log;
mod logged_agent;
mod nesting;
mod pairs;
mod parameters;
mod run;
mod serve;
mod setup;
mod signals;
mod status;
mod stderr;
mod table;
mod terminal;
mod usage;

use std::path::PathBuf;

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command};
use self::status::Status;

/// Runs the command in the process's arguments, and exits.
pub fn main() -> ! {
    let cli = Cli::parse();
    let ended = match cli.command {
        Command::Compile => Ok(compile_for_parent()),
        Command::Completions { shell } => Ok(completions(shell)),
        _ => start(cli),
    };
    stderr::exit(match ended {
        Ok(status) => status as i32,
        Err(error) => {
            terminal::error(error::describe(error));
            2
        }
    })
}

fn start(mut cli: Cli) -> anyhow::Result<Status> {
    // `dev` is another command, on a project in place of the plugins folder.
    let mut project = None;
    if let Command::Dev(dev) = cli.command {
        (project, cli.command) = (Some(dev.folder), dev.command.unwrap_or_default().into());
    }
    // Any other command is in the foreground, where a slow reader such as a pager must lose nothing.
    if matches!(cli.command, Command::Serve(_) | Command::Bridge(_)) {
        stderr::stop_waiting_for_reader()?;
    }
    library_messages::show();
    setup::raise_open_file_limit();
    let runtime = tokio::runtime::Runtime::new()?;
    let ended = runtime.block_on(dispatch(cli, project));
    // A thread may be stuck on a dead disk or a silent terminal; the exit does not wait for it.
    runtime.shutdown_background();
    ended
}

async fn dispatch(cli: Cli, project: Option<PathBuf>) -> anyhow::Result<Status> {
    let mut setup = setup::Setup::new(cli.folders)?;
    if let Some(folder) = project {
        setup.project = Some(authoring::LiveProject::open(&setup, folder)?.into());
    }
    let looks_at_the_folder = matches!(
        cli.command,
        Command::Inspect(_)
            | Command::Add(_)
            | Command::Grant(_)
            | Command::Remove(_)
            | Command::Build(_)
    );
    let ended = match cli.command {
        Command::Run(args) => run::run(&setup, args).await,
        Command::Chat(args) => chat::chat(&setup, args).await,
        Command::Serve(args) => serve::serve(&setup, args).await,
        Command::Bridge(args) => bridge::bridge(&setup, args).await,
        Command::Call(args) => call::call(&setup, args).await,
        Command::List(args) => list::list(&setup, args).await,
        Command::Check(args) => check::check(&setup, args).await,
        Command::Inspect(args) => install::inspect(&setup, args).await,
        Command::Add(args) => install::add(&setup, args).await,
        Command::Grant(args) => install::grant(&setup, args).await,
        Command::Remove(args) => install::remove(&setup, args),
        Command::Sync(args) => install::sync(&setup, args).await,
        Command::Log(args) => log::log(args),
        Command::Replay(args) => log::replay(&setup, args).await,
        Command::New(args) => authoring::new(args),
        Command::Build(args) => authoring::build(&setup, args).await,
        Command::Compile | Command::Completions { .. } | Command::Dev(_) => {
            unreachable!("they are dealt with before the runtime starts")
        }
    };
    // Only now, since the command may have added the plugin that a policy was waiting for.
    if looks_at_the_folder {
        setup.warn_of_stray_policies();
    }
    ended
}

fn completions(shell: clap_complete::Shell) -> Status {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "toolcell", &mut script);
    terminal::out(&String::from_utf8_lossy(&script));
    Status::Done
}

fn compile_for_parent() -> Status {
    match crate::sandbox::child::compile_for_parent() {
        Ok(()) => Status::Done,
        Err(cause) => {
            eprintln!("{cause}");
            Status::Failed
        }
    }
}
