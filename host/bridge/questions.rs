//! Puts questions of approval to the client, in the JSON that `--approver` gets.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::Bridge;
use super::message::Reply;
use crate::approver::{ANSWER_WAIT, message};
use crate::util::lock;
use crate::{Answer, Approval, ApprovalRequest, Approver, offload};

#[derive(Default)]
pub(super) struct Questions {
    /// One is asked at a time, since the client may be asking a person.
    turn: tokio::sync::Mutex<()>,
    asked: AtomicU64,
    open: Mutex<Option<OpenQuestion>>,
}

struct OpenQuestion {
    number: u64,
    answer: oneshot::Sender<Box<RawValue>>,
}

impl Questions {
    /// A late answer, whose call has stopped waiting, must not count for the next question.
    pub fn answer(&self, number: u64, answer: Box<RawValue>) {
        if let Some(open) = lock(&self.open).take_if(|open| open.number == number) {
            let _ = open.answer.send(answer);
        }
    }
}

/// Asks whoever made one call.
pub(super) struct ClientApprover {
    pub bridge: Arc<Bridge>,
    pub call: u64,
}

impl ClientApprover {
    /// `None` if the client has no function for this kind of question, or that is silent.
    async fn ask(&self, request: &ApprovalRequest) -> Option<Answer> {
        let questions = &self.bridge.questions;
        let _turn = questions.turn.lock().await;
        let owned = request.clone();
        let write = move || RawValue::from_string(message::question(&owned)?);
        let question = offload::by_size(request.bytes(), write).await.ok()?;
        let (number, (answer, answered)) =
            (questions.asked.fetch_add(1, Relaxed), oneshot::channel());
        *lock(&questions.open) = Some(OpenQuestion { number, answer });
        self.bridge.send(&Reply::Question { id: self.call, number, question });
        let answer = tokio::time::timeout(ANSWER_WAIT, answered).await.ok()?.ok()?;
        message::answer(answer.get().as_bytes(), request.is_leak()).ok()
    }
}

#[async_trait::async_trait]
impl Approver for ClientApprover {
    async fn approve(&self, request: &ApprovalRequest) -> Approval {
        self.answer(request).await.approval
    }

    async fn answer(&self, request: &ApprovalRequest) -> Answer {
        self.ask(request).await.unwrap_or_else(|| {
            let reason = Some("no `approve` function answered".into());
            Answer { reason, ..Approval::Unavailable.into() }
        })
    }

    async fn answer_leak(&self, request: &ApprovalRequest) -> Answer {
        self.ask(request).await.unwrap_or(Approval::Unavailable.into())
    }
}
