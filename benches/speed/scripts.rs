//! What a script costs, and each call that it makes.

use std::time::Instant;

use serde_json::json;
use toolcell::Session;

use crate::support::{Project, repository};
use crate::table::{ROUND, at_most, compare, percentile};

const CALLS: usize = 200;
const ADD: &str = r#"{"a": 2, "b": 3}"#;

/// The sample under its own policy.
pub fn with_python(project: Project) -> Project {
    let policy = std::fs::read_to_string(repository("policies/python.toml")).unwrap();
    project.plugin("python", "python").policy("python", &policy)
}

pub fn run() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let project = with_python(Project::with(&["fixture", "probe_py"]));
    let session = runtime.block_on(project.toolbox()).session();
    // On a worker, as a server runs it.
    let time = |tool: &'static str, arguments: String| {
        let session = session.clone();
        let round = async move { median_time_of(&session, tool, &arguments).await };
        runtime.block_on(runtime.spawn(round)).unwrap()
    };
    let script = |code: &str| time("run_python", json!({"code": code}).to_string());

    let times = compare(
        "An empty script",
        "µs",
        vec![
            ("run_python", Box::new(|| script(""))),
            ("a small Python tool", Box::new(|| time("probe_py__add", ADD.into()))),
        ],
    );
    at_most("ratio", times[0].to(&times[1]), 3.0);

    let each = |code: &str| (script(code) - script("")) / CALLS as f64;
    let in_turn = format!("for n in range({CALLS}): tools.fixture__add(a=2, b=3)");
    let at_once = format!("gather(tools.fixture__add(a=2, b=3) for n in range({CALLS}))");
    let times = compare(
        &format!("A small Rust tool, each of {CALLS} calls"),
        "µs",
        vec![
            ("called directly", Box::new(|| time("fixture__add", ADD.into()))),
            ("from a script, in turn", Box::new(|| each(&in_turn))),
            ("from a script, by gather", Box::new(|| each(&at_once))),
        ],
    );
    at_most("µs added in turn", times[1].median() - times[0].median(), 200.0);
    at_most("µs added by gather", times[2].median() - times[0].median(), 200.0);
}

async fn median_time_of(session: &Session, tool: &str, arguments: &str) -> f64 {
    let (round, mut samples) = (Instant::now(), Vec::new());
    while round.elapsed() < ROUND {
        let start = Instant::now();
        session.call(tool, arguments).await.unwrap();
        samples.push(start.elapsed().as_secs_f64() * 1e6);
    }
    percentile(&mut samples, 0.5)
}
