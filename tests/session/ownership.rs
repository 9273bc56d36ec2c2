//! What one conversation has been given or granted, no other can use.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::json;
use toolcell::agent::Agent;
use toolcell::{Approval, ApprovalRequest, Approver, Pager};

use super::fronts::{Obedient, have_called};
use super::split_page;
use crate::mcp::client::{
    CURRENT, OLDER, answering, call, call_as_written, is_question, outcome, serve_http,
};
use crate::mcp::http_client::Http;
use crate::support::Project;

struct Always(Arc<AtomicUsize>);

#[toolcell::async_trait]
impl Approver for Always {
    async fn approve(&self, _: &ApprovalRequest) -> Approval {
        self.0.fetch_add(1, Relaxed);
        Approval::YesForRun
    }
}

#[tokio::test]
async fn always_holds_for_its_own_session_or_for_the_toolboxs_own_calls() {
    let (project, asked) = (Project::with(&["fixture"]), Arc::<AtomicUsize>::default());
    let toolbox = project.builder().approver(Always(asked.clone())).build().await.unwrap();
    let target = r#"{"target": "it"}"#;
    for _ in 0..2 {
        let mut agent = Agent::new(toolbox.clone(), Obedient);
        let session = toolbox.session().caller("model");
        for _ in 0..3 {
            have_called(&mut agent, "destroy", target).await.unwrap();
            session.clone().call("destroy", target).await.unwrap();
            toolbox.call("destroy", target).await.unwrap();
        }
    }
    assert_eq!(asked.load(Relaxed), 2 + 2 + 1);
}

#[tokio::test]
async fn an_http_session_cannot_read_or_confirm_anothers_cut_result() {
    let project = Project::with(&["fixture"]);
    let (_server, address) = serve_http(&project, &["--max-result", "256"]);
    let mut clients = Vec::new();
    for revision in [OLDER, OLDER, CURRENT] {
        let client = Http::connect(&address, revision).await;
        let long = call("repeat", json!({"text": "x", "times": 300}));
        let page = outcome(&client.request("tools/call", long).await);
        clients.push((client, split_page(&page).unwrap().1.to_owned()));
    }
    // All have the same text, so an id that followed from the text would work for each.
    for (reader, (client, _)) in clients.iter().enumerate() {
        for (owner, (_, next)) in clients.iter().enumerate() {
            let read =
                outcome(&client.request("tools/call", call_as_written(Pager::TOOL, next)).await);
            assert_eq!(
                read == "invalid_arguments",
                reader != owner,
                "{reader} read {owner}: {read}"
            );
        }
    }
}

#[tokio::test]
async fn a_ticket_is_good_only_for_the_caller_that_got_it() {
    let project = Project::with(&["fixture"]);
    let (_server, address) = serve_http(&project, &[]);
    let destroy = call("destroy", json!({"target": "it"}));
    let owner = Http::connect(&address, CURRENT).await;
    let question = owner.request("tools/call", destroy.clone()).await;
    let answer = answering(&question, destroy, "accept");

    let mut other = Http::connect(&address, CURRENT).await;
    other.name = "other";
    assert!(is_question(&other.request("tools/call", answer.clone()).await));
    let in_a_session = Http::connect(&address, OLDER).await;
    assert_eq!(
        outcome(&in_a_session.request("tools/call", answer.clone()).await),
        "approval_denied"
    );
    assert_eq!(outcome(&owner.request("tools/call", answer).await), "destroyed it");
}
