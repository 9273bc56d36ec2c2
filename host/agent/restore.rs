//! Takes up a conversation that another process left off. Nothing is run again.

use super::conversation::interrupted;
use super::dispatch::for_model;
use super::{Agent, Message, Turn};
use crate::tool::{ErrorCode, Output, Tool, ToolError};

pub(crate) enum Past {
    Question(String),
    NewTools,
    /// With one fate for each call.
    Turn(Turn, Vec<Fate>),
}

#[derive(Clone)]
pub(crate) enum Fate {
    NotStarted,
    Started,
    Finished(Result<Output, ToolError>),
}

impl Agent {
    pub(crate) fn restore(&mut self, tools: Vec<Tool>, past: Vec<Past>) {
        self.dispatcher.set_tools(tools);
        for step in past {
            match step {
                Past::Question(text) => {
                    self.close_last_exchange();
                    self.history.push(Message::User(text));
                    self.dispatcher.forget_failures();
                }
                Past::NewTools => self.drop_signed_reasoning(),
                Past::Turn(turn, _) if turn.is_empty() => {}
                Past::Turn(turn, fates) => self.restore_turn(turn, fates),
            }
        }
    }

    fn restore_turn(&mut self, turn: Turn, fates: Vec<Fate>) {
        let results = turn.calls.iter().zip(fates).map(|(call, fate)| {
            let result = match fate {
                Fate::Finished(result) => result,
                Fate::NotStarted => Err(ToolError::retryable(
                    ErrorCode::CANCELLED,
                    "the run ended, so this call was not run",
                )),
                Fate::Started => Err(interrupted()),
            };
            self.dispatcher.remember(call, &result);
            for_model(call, result, &self.dispatcher.pager)
        });
        let results: Vec<_> = results.collect();
        self.history.push(Message::Assistant(turn));
        self.history.extend((!results.is_empty()).then_some(Message::Results(results)));
    }
}
