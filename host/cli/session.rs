//! An agent with its toolbox and its log, new or resumed.

use anyhow::{Context, Result, ensure};

use super::agent_args::AgentArgs;
use super::answer::answer;
use super::log::{Entry, Log, Resumed, default_path, new_run_id};
use super::progress::{Progress, Show};
use super::setup::Setup;
use crate::Toolbox;
use crate::agent::{Agent, Outcome};

pub(super) struct Session {
    pub agent: Agent,
    pub log: Option<Log>,
    toolbox: Toolbox,
    model: String,
    system: Option<String>,
    _resuming: Option<std::fs::File>,
}

impl Session {
    pub async fn start(setup: &Setup, args: &AgentArgs, command: &'static str) -> Result<Self> {
        let (resumed, lock) = args.resume.as_deref().map(Resumed::read).transpose()?.unzip();
        let log = (!args.no_log).then(|| open_log(args, resumed.as_ref(), command)).transpose()?;
        let progress = Progress { policies: setup.policies.clone(), show: Show::Calls };
        let builder = setup.attended(&args.calling, log.as_ref())?.events(progress);
        let model = args.model(setup).await?;
        let (toolbox, name) = (setup.load(builder).await?, model.to_string());

        let system = args.system.clone().or_else(|| resumed.as_ref()?.system.clone());
        let mut agent = system.iter().fold(args.agent(toolbox.clone(), model), Agent::system);
        if let Some(Resumed { tools, past, .. }) = resumed {
            agent.take_up(crate::agent::Transcript { tools, steps: past, ..Default::default() });
        }
        if let Some(log) = log.clone() {
            log.hide_secrets_of(&toolbox, setup);
            agent = agent.journal(move |message| log.message(message));
        }
        let session = Self { agent, log, toolbox, model: name, system, _resuming: lock };
        session.log_tools().map(|()| session)
    }

    /// With no prompt, it goes on with the last question. See [`answer`] for the two errors.
    pub async fn ask(
        &mut self,
        prompt: Option<&str>,
        show_text: bool,
    ) -> Result<Result<Outcome, String>> {
        let ended = answer(&mut self.agent, prompt, show_text).await?;
        let entry = Entry::Ended { stop: stop_name(&ended), error: ended.clone().err() };
        // The answer stands; a log that has just failed will say so at the next question.
        let _ = self.log.as_ref().map(|log| log.write(entry));
        Ok(ended)
    }

    pub async fn reload(&mut self) -> Result<()> {
        self.toolbox.reload().await;
        self.agent.refresh_tools();
        self.log_tools()
    }

    fn log_tools(&self) -> Result<()> {
        let entry = Entry::Session {
            model: self.model.clone(),
            system: self.system.clone(),
            tools: self.agent.tools().into(),
        };
        Ok(self.log.as_ref().map_or(Ok(()), |log| log.hold(entry))?)
    }
}

pub(super) fn stop_name(ended: &Result<Outcome, String>) -> String {
    ended.as_ref().map_or("model_error".into(), |outcome| {
        serde_json::json!(outcome.stop).as_str().unwrap_or_default().into()
    })
}

/// A resumed run goes on in its own file, or in a copy of it, so that it can be resumed again.
fn open_log(args: &AgentArgs, resumed: Option<&Resumed>, command: &'static str) -> Result<Log> {
    let run = resumed.map_or_else(new_run_id, |resumed| resumed.run.clone());
    let path = match (&args.calling.log, resumed) {
        (Some(copy), Some(resumed))
            if copy.canonicalize().ok() != resumed.path.canonicalize().ok() =>
        {
            ensure!(
                !copy.exists(),
                "`{}` exists, and a resumed run needs a new log or its own",
                copy.display()
            );
            std::fs::copy(&resumed.path, copy)
                .with_context(|| format!("cannot write `{}`", copy.display()))?;
            copy.clone()
        }
        (Some(path), _) | (None, Some(Resumed { path, .. })) => path.clone(),
        (None, None) => default_path(&run)?,
    };
    Ok(Log::new(&path, run, command))
}
