//! An agent with its toolbox and its log, for `run` and `chat`.

use anyhow::Result;

use super::agent_args::AgentArgs;
use super::call_printer::{CallPrinter, Show};
use super::setup::{Setup, is_folder, new_log};
use super::terminal::{self, DIM, counted};
use crate::Toolbox;
use crate::agent::{Agent, Totals};
use crate::log::{self, Conversation, Log, LogError};

pub(super) struct LoggedAgent {
    pub agent: Agent,
    pub log: Option<Log>,
    toolbox: Toolbox,
    /// It holds the lock on a resumed run.
    _resumed: Option<Conversation>,
}

impl LoggedAgent {
    /// Starts a conversation, or takes up the one that `--resume` names.
    /// With `lists_calls`, the agent keeps every call and its result to the end.
    pub async fn start(
        setup: &Setup,
        args: &AgentArgs,
        command: &str,
        lists_calls: bool,
    ) -> Result<Self> {
        let mut resumed = match &args.resume {
            Some(run) => Some(Conversation::open(log::find_conversation(run)?)?),
            None => None,
        };
        let log = choose_log(args, resumed.as_ref())?.map(|log| log.command(command));
        let printer = CallPrinter::new(&setup.policies, Show::Calls);
        let builder = setup.calling_from_terminal(&args.calling, log.as_ref())?.own_events(printer);
        let model = args.model(setup).await?;
        if let Some(log) = &log {
            model.secrets().for_each(|secret| log.hide(secret));
        }
        let toolbox = setup.load(builder).await?;

        let model_name = model.to_string();
        let mut agent = args.agent(toolbox.clone(), model);
        agent.all_calls = lists_calls.then(Vec::new);
        if let Some(conversation) = &mut resumed {
            agent = agent.restore(conversation);
            conversation.free_steps();
            if conversation.model() != model_name {
                agent.forget_window();
            }
        }
        if let Some(log) = &log {
            agent = agent.log(log, model_name);
        }
        if let Some(limit) = agent.searches_above() {
            let tools = agent.tools().len();
            let message = format!(
                "the model will search for tools, since there are {tools} and `--search-above` is {limit}"
            );
            terminal::note(message);
        }
        Ok(Self { agent, log, toolbox, _resumed: resumed })
    }

    pub async fn reload(&mut self) {
        self.toolbox.reload().await;
        self.agent.refresh_tools();
    }

    /// Such as `2 rounds, 1 call, 220 tokens (200 in, 20 out)`.
    pub fn totals(&self) -> String {
        let Totals { rounds, calls, usage } = self.agent.totals();
        let (rounds, calls) = (counted(rounds, "round"), counted(calls, "call"));
        format!("{rounds}, {calls}, {}", super::usage::total(usage))
    }

    pub fn show_totals(&self) {
        let run = match &self.log {
            Some(log) if self.agent.totals() != Totals::default() => {
                format!("; run {}", terminal::one_line(log.run()))
            }
            _ => String::new(),
        };
        terminal::status(format!("{DIM}{}{run}{DIM:#}", self.totals()));
    }
}

fn choose_log(args: &AgentArgs, resumed: Option<&Conversation>) -> Result<Option<Log>, LogError> {
    if args.no_log {
        return Ok(None);
    }
    Ok(Some(match (&args.calling.log, resumed) {
        (Some(folder), Some(resumed)) if is_folder(folder) => {
            crate::util::create_private_dir(folder)
                .map_err(|cause| LogError::writing(folder, cause))?;
            resumed.log_to(Log::in_folder(folder).path())?
        }
        (Some(path), Some(resumed)) => resumed.log_to(path)?,
        (None, Some(resumed)) => resumed.log(),
        (Some(path), None) => new_log(path),
        (None, None) => Log::in_runs_folder()?,
    }))
}
