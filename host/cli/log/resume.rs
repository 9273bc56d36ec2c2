//! A conversation, as its log has it. Nothing here grants anything.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::entry::Entry;
use super::reader::Reader;
use super::runs;
use crate::Tool;
use crate::agent::{CallState, Step};

pub(in crate::cli) struct Resumed {
    pub path: PathBuf,
    pub run: String,
    pub system: Option<String>,
    pub tools: Vec<Tool>,
    pub past: Vec<Step>,
}

impl Resumed {
    /// The last conversation in the file, and a lock that keeps others from going on with it too.
    pub fn read(run: &str) -> Result<(Self, File)> {
        let path = runs::find(run)?;
        let lock =
            File::open(&path).with_context(|| format!("cannot read `{}`", path.display()))?;
        ensure!(
            !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)),
            "`{run}` is still being written by another process"
        );
        let mut last = None;
        for line in Reader::open(&path)?.quiet() {
            let line = line?;
            if let Entry::Session { system, tools, .. } = line.entry {
                last = Some(Self {
                    path: path.clone(),
                    run: line.run.into(),
                    system,
                    tools: tools.into(),
                    past: Vec::new(),
                });
            }
        }
        let mut resumed = last.with_context(|| format!("`{run}` holds no conversation"))?;
        for line in Reader::open(&path)? {
            let line = line?;
            if line.run == resumed.run {
                resumed.follow(line.entry);
            }
        }
        Ok((resumed, lock))
    }

    fn follow(&mut self, entry: Entry<'_>) {
        match entry {
            Entry::Session { tools, .. } if *tools != self.tools => {
                self.tools = tools.into();
                self.past.push(Step::ToolsChanged);
            }
            Entry::User { text } => self.past.push(Step::Question(text.into())),
            Entry::Turn { turn } => {
                let fates = vec![CallState::NotStarted; turn.calls.len()];
                self.past.push(Step::Turn(turn.into_owned(), fates));
            }
            Entry::CallStarted { call } => self.settle(&call.id, CallState::Started),
            Entry::CallFinished(finished) => {
                self.settle(&finished.call.id, CallState::Finished(finished.result()))
            }
            _ => {}
        }
    }

    /// Ids are unique only within a turn.
    fn settle(&mut self, id: &str, fate: CallState) {
        if let Some(Step::Turn(turn, fates)) = self.past.last_mut()
            && let Some(position) = turn.calls.iter().position(|call| call.id == id)
        {
            fates[position] = fate;
        }
    }
}
