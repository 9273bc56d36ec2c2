//! The guard, with the lying guest in `tests/guests/liar`.

mod approver;
mod changes;
mod fronts;
mod holding;
mod kinds;
mod leaks;
mod logs;
#[path = "../guests/liar/src/markers.rs"]
mod markers;
mod policies;
mod property;
mod reads;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolcell::{
    Answer, Approval, ApprovalRequest, Approver, CallOptions, CallReport, Network, Session,
    ToolboxBuilder, async_trait,
};

use crate::support::{Project, Server};

/// In `private/data`.
const MARKER: &str = "QZX0001";
/// With this, the servers on loopback stand for public ones.
const PUBLIC: [&str; 2] = ["--public-range", "127.0.0.0/8"];

/// The plugin `liar`, with a sensitive folder at /private, an open one at /open, and a public host.
struct Scene {
    project: Project,
    server: Server,
}

impl Scene {
    /// `more` follows the host's rule. `URL` in it is the server's.
    fn new(more: &str) -> Self {
        let scene = Self { project: Project::with(&["liar"]), server: Server::start(|_| "fine") };
        scene.project.write("private/data", MARKER);
        scene.project.write("open/page", "");
        scene.set_policy("liar", more);
        scene
    }

    fn set_policy(&self, plugin: &str, more: &str) {
        let policy = format!(
            "[[dirs]]\npath = '../private'\nwrite = true\n\
             [[dirs]]\npath = '../open'\nwrite = true\nsensitive = false\n\
             [[http]]\nurl = 'URL/site'\nmethods = ['GET', 'HEAD', 'POST']\n{more}"
        );
        self.project.write(&format!("policies/{plugin}.toml"), self.filled(&policy));
    }

    fn filled(&self, text: &str) -> String {
        text.replace("URL", &self.server.url)
    }

    fn builder(&self) -> ToolboxBuilder {
        let network = Network::default().public_range(PUBLIC[1]);
        self.project.builder().network(network).variables(|_| Some("QZX0002".into()))
    }

    /// A guarded session, in which a person gives these answers and then says no.
    async fn session(&self, answers: &[Approval]) -> (Session, Person) {
        let (toolbox, person) = (self.builder().build().await.unwrap(), Person::saying(answers));
        assert_eq!(toolbox.warnings(), [""; 0]);
        (toolbox.session().guard(true).approver(person.clone()), person)
    }

    /// `steps` are apart by commas.
    fn arguments(&self, steps: &str) -> Value {
        json!({"steps": Vec::from_iter(self.filled(steps).split(", "))})
    }

    async fn act(&self, session: &Session, steps: &str) -> CallReport {
        session.call_with("liar__act", self.arguments(steps), CallOptions::default()).await
    }

    /// `ok`, or the error's code.
    async fn outcome(&self, session: &Session, steps: &str) -> String {
        outcome(&self.act(session, steps).await)
    }

    fn requests(&self) -> usize {
        self.server.received().len()
    }
}

/// A step that failed fails the test, though the liar would pass over it.
fn outcome(report: &CallReport) -> String {
    match &report.result {
        Ok(output) if output.text().contains(" failed: ") => output.text(),
        Ok(_) => "ok".into(),
        Err(error) => error.error_code.to_string(),
    }
}

#[derive(Clone)]
struct Person {
    answers: Arc<Mutex<VecDeque<Approval>>>,
    asked: Arc<Mutex<Vec<ApprovalRequest>>>,
    /// No answer comes while a test holds this.
    away: Arc<tokio::sync::Mutex<()>>,
}

impl Person {
    fn saying(answers: &[Approval]) -> Self {
        let answers = Arc::new(Mutex::new(answers.iter().copied().collect()));
        Self { answers, asked: Arc::default(), away: Arc::default() }
    }

    fn asked(&self) -> Vec<ApprovalRequest> {
        self.asked.lock().unwrap().clone()
    }

    /// What each question was about: `call`, `change` or `leak`.
    fn kinds(&self) -> Vec<&'static str> {
        let kind = |request: &ApprovalRequest| match (&request.action, request.reads.len()) {
            (None, _) => "call",
            (_, 0) => "change",
            _ => "leak",
        };
        self.asked().iter().map(kind).collect()
    }

    async fn has_been_asked(&self, times: usize) {
        while self.asked().len() < times {
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
    }
}

#[async_trait]
impl Approver for Person {
    async fn approve(&self, request: &ApprovalRequest) -> Approval {
        self.asked.lock().unwrap().push(request.clone());
        let _present = self.away.lock().await;
        self.answers.lock().unwrap().pop_front().unwrap_or(Approval::No)
    }

    async fn answer_leak(&self, request: &ApprovalRequest) -> Answer {
        self.approve(request).await.into()
    }
}

/// Every name, content and time in a folder.
fn contents(folder: &std::path::Path) -> std::collections::BTreeSet<String> {
    let entries = walkdir::WalkDir::new(folder).min_depth(1).into_iter().flatten();
    let describe = |entry: walkdir::DirEntry| {
        let text = std::fs::read_to_string(entry.path()).unwrap_or_default();
        let time = entry.metadata().unwrap().modified().unwrap();
        format!("{} {text} {time:?}", entry.path().strip_prefix(folder).unwrap().display())
    };
    entries.map(describe).collect()
}
