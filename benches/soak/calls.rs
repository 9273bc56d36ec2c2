//! Makes 100,000 good and hostile calls in one process, 64 at a time, and fails on a wrong result
//! or on growth in memory or descriptors.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use toolcell::{CallOptions, CancellationToken, Toolbox};

use crate::support::{Project, Usage};

const ROUNDS: usize = 10;
const CALLS_PER_ROUND: usize = 10_000;
const IN_FLIGHT: usize = 64;
/// The first rounds fill the pool and the allocator's arenas.
const WARM_ROUNDS: usize = 2;
const MEMORY_SLACK_MIB: usize = 32;

/// The tool, its arguments, and the text or error code that must come back.
fn case(n: usize, server: &str) -> (&'static str, Value, String) {
    let file = |operation: &str, path: &str| json!({"operation": operation, "path": path});
    let (tool, arguments, expected) = match n % 40 {
        1 => ("hostile__spin", json!({}), "fuel_exhausted"),
        3 => ("hostile__grow", json!({}), "memory_exceeded"),
        5 => ("hasty__sleep", json!({}), "timeout"),
        7 => ("hostile__sleep", json!({}), "cancelled"),
        9 => ("hostile__leak_pollables", json!({}), "limit_exceeded"),
        11 => ("hostile__text", json!({"bytes": 100_000}), "limit_exceeded"),
        13 => ("hostile__nest", json!({"depth": 1000}), "invalid_output"),
        15 => ("hostile__exit", json!({"status": 1}), "tool_crashed"),
        17 => ("hostile__file", file("read", "../outside"), "permission_denied"),
        19 => ("hostile__file", file("keep_open", "note"), "limit_exceeded"),
        21 => ("hostile__file", file("fill_by_stream", "large"), "limit_exceeded"),
        23 => ("hostile__fetch", json!({"url": format!("{server}/closed")}), "permission_denied"),
        25 => (
            "hostile__fetch",
            json!({"url": format!("{server}/open"), "with": {"times": 9}}),
            "limit_exceeded",
        ),
        27 => ("hostile__print", json!({"text": "x".repeat(4096), "times": 50}), "done"),
        29 => ("hostile__hoard_requests", json!({"part": "host", "bytes": 100}), "limit_exceeded"),
        31 => ("hostile__echo", json!({"text": 5}), "invalid_arguments"),
        33 | 35 => ("hostile__file", file("read", "note"), "a note"),
        37 | 39 => ("hostile__count", json!({}), "1"),
        _ => return ("hostile__echo", json!({"text": n.to_string()}), n.to_string()),
    };
    (tool, arguments, expected.into())
}

/// The kind of outcome, once it has been checked.
async fn call(toolbox: Toolbox, (tool, arguments, expected): (&str, Value, String)) -> String {
    let cancel = CancellationToken::new();
    let call = toolbox.call_with(tool, arguments, CallOptions::default().cancel(cancel.clone()));
    let interrupt = async {
        if expected == "cancelled" {
            tokio::time::sleep(Duration::from_millis(5)).await;
            cancel.cancel();
        }
    };
    let (report, ()) = tokio::join!(call, interrupt);
    let (kind, got) = match &report.result {
        Ok(output) => ("ok", output.text()),
        Err(error) => (error.error_code.as_str(), error.error_code.to_string()),
    };
    assert_eq!(got, expected, "{report:#?}");
    kind.into()
}

/// Unlike the tests' server, this one keeps nothing, so it cannot grow. It closes each connection.
async fn serve() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let app = axum::Router::new().fallback(async || ([("connection", "close")], "fine"));
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

pub async fn soak() {
    let server = serve().await;
    let policy = format!(
        "limits = {{ fuel = 20_000_000, memory = '8MiB', output = '64KiB', disk = '32KiB', http_requests = 2 }}
        dirs = [{{ path = '../data', write = true }}]
        http = [{{ url = '{server}/open', headers.key = '${{KEY}}' }}]"
    );
    let project = Project::with(&["hostile"]).policy("hostile", &policy);
    let project = project.plugin("hasty", "hostile").policy("hasty", "limits.timeout = '10ms'");
    project.write("data/note", "a note");
    project.write("outside", "");
    let toolbox =
        project.builder().variables(|_| Some("hidden-value".into())).build().await.unwrap();

    let (start, mut outcomes, mut usages) = (Instant::now(), BTreeMap::new(), Vec::new());
    println!("  calls  seconds  resident MiB  descriptors  threads");
    for round in 1..=ROUNDS {
        let numbers = (round - 1) * CALLS_PER_ROUND..round * CALLS_PER_ROUND;
        let calls = numbers.map(|n| tokio::spawn(call(toolbox.clone(), case(n, &server))));
        let mut calls = stream::iter(calls).buffer_unordered(IN_FLIGHT);
        while let Some(outcome) = calls.next().await {
            *outcomes.entry(outcome.expect("a right result")).or_insert(0) += 1;
        }
        // The last connections close meanwhile.
        tokio::time::sleep(Duration::from_millis(100)).await;
        let usage @ Usage { resident_mib, descriptors, threads, .. } = Usage::now();
        let (made, seconds) = (round * CALLS_PER_ROUND, start.elapsed().as_secs_f64());
        println!("{made:7}  {seconds:7.1}  {resident_mib:12}  {descriptors:11}  {threads:7}");
        usages.push(usage);
    }
    println!("peak resident: {} MiB\n{outcomes:#?}", Usage::now().peak_resident_mib);
    let warm = usages[WARM_ROUNDS - 1];
    for usage in &usages[WARM_ROUNDS..] {
        assert!(usage.resident_mib <= warm.resident_mib + MEMORY_SLACK_MIB, "memory grew");
        assert!(usage.descriptors <= warm.descriptors, "descriptors grew");
    }
}
