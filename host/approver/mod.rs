//! `--approver`: puts each question of approval to a program or an address of the operator's.

mod command;
pub(crate) mod message;
mod webhook;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;

pub(crate) use self::command::Program;
pub(crate) use self::webhook::Webhook;
use crate::util::lock;
use crate::{Answer, Approval, ApprovalRequest, Approver, offload};

pub(crate) const ANSWER_WAIT: Duration = Duration::from_mins(10);
const MAX_ANSWER_BYTES: usize = 64 << 10;
/// For each user. Every open question is a process or a connection, and a model can ask for thousands.
const MAX_OPEN_QUESTIONS: usize = 8;

pub(crate) enum Destination {
    Program(Program),
    Webhook(Webhook),
}

pub(crate) struct ExternalApprover {
    destination: Destination,
    open_by_user: Mutex<HashMap<Option<String>, Arc<Semaphore>>>,
}

/// Why the approver gave neither a yes nor a no.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoAnswer {
    #[error("it could not be run: {0}")]
    CannotRun(#[from] io::Error),
    #[error("it ended with {0}")]
    Exit(std::process::ExitStatus),
    #[error("{0}")]
    Request(#[from] crate::egress::base_client::RequestError),
    #[error("its answer is over 64 KiB")]
    TooLong,
    #[error("its answer is not an object such as {{\"approve\": true}}: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("its answer has no `{0}`, which this question needs")]
    Lacks(&'static str),
    #[error("it was silent for ten minutes")]
    Silent,
}

impl ExternalApprover {
    pub fn new(destination: Destination) -> Self {
        Self { destination, open_by_user: Mutex::default() }
    }

    async fn ask(&self, request: &ApprovalRequest) -> Result<Answer, NoAnswer> {
        let open = lock(&self.open_by_user)
            .entry(request.user.clone())
            .or_insert_with(|| Semaphore::new(MAX_OPEN_QUESTIONS).into())
            .clone();
        let _turn = open.acquire().await;
        let owned = request.clone();
        let question = offload::by_size(request.bytes(), move || message::question(&owned)).await?;
        let asking = async {
            match &self.destination {
                Destination::Program(program) => program.ask(question).await,
                Destination::Webhook(webhook) => webhook.ask(question).await,
            }
        };
        let reply = tokio::time::timeout(ANSWER_WAIT, asking).await.or(Err(NoAnswer::Silent))??;
        message::answer(&reply, request.is_leak())
    }
}

#[async_trait::async_trait]
impl Approver for ExternalApprover {
    async fn approve(&self, request: &ApprovalRequest) -> Approval {
        self.answer(request).await.approval
    }

    async fn answer(&self, request: &ApprovalRequest) -> Answer {
        self.ask(request).await.unwrap_or_else(|why| {
            tracing::warn!(
                "`{}` is denied, since the approver gave no answer: {why}",
                request.tool
            );
            let reason = Some("the approver gave no answer".into());
            Answer { reason, ..Approval::Unavailable.into() }
        })
    }

    async fn answer_leak(&self, request: &ApprovalRequest) -> Answer {
        self.answer(request).await
    }
}
