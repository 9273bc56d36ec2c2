//! The bounds on how many calls run, wait and start.

use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, poll};
use serde_json::json;
use toolcell::{
    Approval, ApprovalRequest, Approver, CallOptions, CancellationToken, Runtime, Toolbox,
};

use super::{error_of, fails, hostile, mentions, report};
use crate::support::Project;
use crate::support::Wat;

/// One call runs and one waits. `spin` holds its place until it is cancelled.
async fn narrow(project: &Project) -> Toolbox {
    Wat { call: "(loop $again (br $again))", ..Wat::default() }.install(project, "spin");
    project.write(
        "policies/spin.toml",
        "limits = { fuel = 9_000_000_000_000_000_000, timeout = '1h' }",
    );
    Wat::default().install(project, "quick");
    let runtime = Runtime::builder().no_cache().max_concurrent(1).max_queued(1).build();
    project.builder().runtime(&runtime).build().await.unwrap()
}

#[tokio::test]
async fn a_full_queue_refuses_and_a_waiting_call_runs_in_its_turn() {
    let project = Project::with(&[]);
    let (toolbox, cancel) = (narrow(&project).await, CancellationToken::new());
    let options = CallOptions::default().cancel(cancel.clone());
    let mut running = Box::pin(toolbox.call_with("spin__run", "{}", options));
    let mut waiting = Box::pin(toolbox.call("quick__run", "{}"));
    assert!(poll!(&mut running).is_pending() && poll!(&mut waiting).is_pending());
    assert!(fails(&toolbox, "quick__run", json!({}), "rate_limited").await.retryable);
    cancel.cancel();
    error_of(&running.await, "cancelled");
    assert_eq!(waiting.await.unwrap().text(), "ok");
}

#[tokio::test]
async fn time_that_runs_out_in_the_queue_is_rate_limited() {
    let project = Project::with(&[]).policy("quick", "limits.timeout = '30ms'");
    let toolbox = narrow(&project).await;
    let mut running = Box::pin(toolbox.call("spin__run", "{}"));
    assert!(poll!(&mut running).is_pending());
    let late = report(&toolbox, "quick__run", json!({})).await;
    assert!(error_of(&late, "rate_limited").retryable && !late.started);
    // Dropping a call frees its place too.
    drop(running);
    let options = CallOptions::default().deadline(Instant::now() + Duration::from_millis(30));
    error_of(&toolbox.call_with("spin__run", "{}", options).await, "timeout");
}

#[tokio::test]
async fn calls_per_minute_counts_the_plugins_valid_calls() {
    let project = hostile("limits.calls_per_minute = 2");
    let toolbox = project.toolbox().await;
    fails(&toolbox, "echo", json!({}), "invalid_arguments").await;
    toolbox.call("count", "{}").await.unwrap();
    toolbox.call("surroundings", "{}").await.unwrap();
    toolbox.reload().await;
    let error = fails(&toolbox, "count", json!({}), "rate_limited").await;
    assert!(error.retryable);
    mentions(&error.message, "`calls_per_minute`; wait");
}

#[tokio::test]
async fn arguments_are_at_most_4_mib() {
    let project = hostile("");
    let toolbox = project.toolbox().await;
    let sized = |bytes: usize| json!({"text": "x".repeat(bytes - r#"{"text":""}"#.len())});
    toolbox.call("echo", sized(4 << 20)).await.unwrap();
    mentions(
        &fails(&toolbox, "echo", sized((4 << 20) + 1), "limit_exceeded").await.message,
        "4 MiB",
    );
}

#[tokio::test]
async fn a_callers_deadline_that_has_passed_or_passes_in_the_queue_is_a_timeout_and_nothing_runs() {
    let project = Project::with(&[]);
    let toolbox = narrow(&project).await;
    let within = |time| CallOptions::default().deadline(Instant::now() + time);
    let passed = toolbox.call_with("quick__run", "{}", within(Duration::ZERO)).await;
    let mut running = Box::pin(toolbox.call("spin__run", "{}"));
    assert!(poll!(&mut running).is_pending());
    let queued = toolbox.call_with("quick__run", "{}", within(Duration::from_millis(30))).await;
    for report in [passed, queued] {
        assert!(error_of(&report, "timeout").retryable && !report.started);
    }
}

struct Silent;

#[toolcell::async_trait]
impl Approver for Silent {
    async fn approve(&self, _: &ApprovalRequest) -> Approval {
        std::future::pending().await
    }
}

#[tokio::test]
async fn calls_that_await_approval_keep_nobody_out_and_past_their_bound_the_oldest_gives_way() {
    let project = Project::with(&[]).policy("asking", "tools.run.approval = true");
    Wat::default().install(&project, "asking");
    let toolbox = narrow(&project).await;
    let session = toolbox.session().approver(Silent);
    fails(&toolbox, "asking__run", json!({}), "approval_denied").await;
    let mut waiting = FuturesUnordered::new();
    let ended = loop {
        let (session, number) = (&session, waiting.len());
        waiting.push(async move { (number, session.call("asking__run", "{}").await) });
        tokio::task::yield_now().await;
        if let Poll::Ready(Some(ended)) = poll!(waiting.next()) {
            break ended;
        }
    };
    assert_eq!((ended.0, waiting.len()), (0, 2048));
    mentions(&ended.1.unwrap_err().message, "wait for approval are at the limit of 64 MiB");
    assert_eq!(toolbox.call("quick__run", "{}").await.unwrap().text(), "ok");
}
