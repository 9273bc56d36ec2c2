//! `toolcell chat`.

use std::io::IsTerminal;

use anyhow::{Context, Result};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use super::agent_args::AgentArgs;
use super::answer::answer;
use super::error::describe;
use super::list;
use super::logged_agent::LoggedAgent;
use super::setup::Setup;
use super::signals::on_interrupt;
use super::status::Status;
use super::terminal::{self, counted};
use crate::agent::{Agent, ModelError, Stop};
use crate::toolbox::default_log_dir;
use crate::util::create_private_dir;

const HELP: &str = "\
/tools lists the tools, and /reload reads their folder again
/usage counts tokens, /compact sums up the conversation, and /clear forgets it
Ctrl-C cancels a turn, and /quit or Ctrl-D ends the chat";

pub(super) async fn chat(setup: &Setup, args: AgentArgs) -> Result<Status> {
    let mut logged = LoggedAgent::start(setup, &args, "chat", false).await?;
    let is_interactive = std::io::stdin().is_terminal();
    let mut editor = DefaultEditor::with_config(Config::builder().auto_add_history(false).build())?;
    let history = default_log_dir()
        .filter(|dir| is_interactive && logged.log.is_some() && create_private_dir(dir).is_ok());
    let history = history.map(|dir| dir.join("history"));
    if let Some(path) = &history {
        // There is none at first, and a chat works without it.
        let _ = editor.load_history(path);
    }
    terminal::note(format!("{}; {HELP}", counted(logged.agent.tools().len() as u64, "tool")));

    let mut status = Status::Done;
    while let Some(line) = read_line(&mut editor, is_interactive).await? {
        if logged.log.as_ref().is_none_or(|log| !log.would_redact(&line)) {
            let _ = editor.add_history_entry(&line);
            if let Some(path) = &history {
                let _ = editor.append_history(path);
            }
        }
        match line.trim() {
            "" => {}
            "/quit" | "/exit" => break,
            "/tools" => terminal::out(&list::table(logged.agent.tools())),
            "/reload" => {
                logged.reload().await;
                terminal::note(format!(
                    "reloaded; {}",
                    counted(logged.agent.tools().len() as u64, "tool")
                ));
            }
            "/usage" => show_usage(&mut logged),
            "/clear" | "/compact" => {
                let done = if line.trim() == "/clear" {
                    clear(&mut logged.agent)
                } else {
                    compact(&mut logged.agent).await?
                };
                match done {
                    Ok(note) => terminal::note(note),
                    Err(error) => {
                        terminal::error(describe(error));
                        if !is_interactive {
                            status = Status::Failed;
                        }
                    }
                }
            }
            line if looks_like_a_command(line) => terminal::note(HELP),
            prompt => {
                let stop = answer(&mut logged.agent, Some(prompt), true)
                    .await?
                    .map(|outcome| outcome.stop);
                if stop == Ok(Stop::TokenBudget) || (stop == Ok(Stop::Cancelled) && !is_interactive)
                {
                    status = Status::Failed;
                    break;
                }
                // A person has seen the error and gone on; a script has only the exit status.
                if stop != Ok(Stop::Answered) && !is_interactive {
                    status = Status::Failed;
                }
            }
        }
    }
    logged.show_totals();
    Ok(status)
}

fn show_usage(logged: &mut LoggedAgent) {
    let (tokens, limit) = logged.agent.size_and_limit();
    let limit = limit.map(|limit| format!(", of at most {limit}")).unwrap_or_default();
    terminal::out_line(&format!("so far: {}", logged.totals()));
    terminal::out_line(&format!("the conversation now: about {tokens} tokens{limit}"));
}

fn clear(agent: &mut Agent) -> Result<String, ModelError> {
    agent.clear().map(|()| "the model starts afresh".into())
}

/// The inner result is what to tell the user.
async fn compact(agent: &mut Agent) -> Result<Result<String, ModelError>> {
    let (from, _) = agent.size_and_limit();
    let cancel = on_interrupt()?;
    let _stop_listening = cancel.drop_guard_ref();
    Ok(match cancel.run_until_cancelled(agent.compact()).await {
        Some(Ok(true)) => Ok(format!(
            "compacted the conversation from about {from} tokens to {}",
            agent.size_and_limit().0
        )),
        Some(Ok(false)) => Ok("there is nothing to compact yet".into()),
        Some(Err(error)) => Err(error),
        None => Err(ModelError::Failed("cancelled".into())),
    })
}

fn looks_like_a_command(line: &str) -> bool {
    line.strip_prefix('/').is_some_and(|word| word.chars().all(char::is_alphabetic))
}

/// `None` at the end of input.
async fn read_line(editor: &mut DefaultEditor, is_interactive: bool) -> Result<Option<String>> {
    if !is_interactive {
        // Once a turn has taken over the signals, they no longer end the process by themselves.
        let interrupted = on_interrupt()?;
        let _stop_listening = interrupted.drop_guard_ref();
        let read = tokio::task::spawn_blocking(|| std::io::stdin().lines().next());
        let line = interrupted.run_until_cancelled(read).await.transpose()?.flatten();
        return line.transpose().context("cannot read standard input");
    }
    match tokio::task::block_in_place(|| editor.readline("> ")) {
        Ok(line) => Ok(Some(line)),
        Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
        Err(ReadlineError::Eof) => Ok(None),
        Err(error) => Err(error).context("cannot read from the terminal"),
    }
}
