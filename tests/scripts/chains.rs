//! Plugins that are built from other tools, in each SDK.

use serde_json::{Value, json};
use toolcell::Effect;

use crate::support::{Project, Running, mentions, repository};

pub(super) fn relay(names: &[&str], arguments: Value) -> Value {
    json!({"names": names, "arguments": arguments.to_string()})
}

async fn calls_others(guest: &str) {
    let project = Project::with(&["fixture"])
        .plugin("outer", guest)
        .policy("outer", "[calls]\ntools = ['fixture__a*', 'fixture__wait_for', 'echo', 'fixture__fail', 'destroy']")
        .policy("fixture", "[[dirs]]\npath = '../out'\nwrite = true");
    project.write("out/calls", "");
    let toolbox = project.toolbox().await;
    let call = async |names, arguments| toolbox.call("relay", relay(names, arguments)).await;

    let results = call(&["fixture__add", "fixture__add"], json!({"a": 2, "b": 3})).await.unwrap();
    assert_eq!(results.json().unwrap(), json!([{"sum": 5}, {"sum": 5}]));
    assert_eq!(
        call(&["echo"], json!({"text": "西"})).await.unwrap().json().unwrap(),
        json!(["西"])
    );
    let callable = toolbox.call("callable", "{}").await.unwrap().json().unwrap();
    let names: Vec<_> = callable.as_object().unwrap().keys().collect();
    assert_eq!(
        names,
        ["fixture__add", "allocate", "append", "destroy", "echo", "fixture__fail", "wait_for"]
    );
    assert_eq!(callable["echo"], json!(["text"]));

    let failing = json!({"code": "sold_out", "retryable": true});
    let passed_on = call(&["fixture__fail"], failing).await.unwrap_err();
    assert_eq!(
        passed_on.to_json(),
        r#"{"error_code":"sold_out","message":"it failed as asked","retryable":true}"#
    );
    let unapproved = call(&["destroy"], json!({"target": "it"})).await.unwrap_err();
    assert_eq!(unapproved.error_code.as_str(), "approval_denied");

    let denied = toolbox.call_with("relay", relay(&["spin"], json!({})), Default::default()).await;
    assert_eq!(denied.result.unwrap_err().error_code.as_str(), "permission_denied");
    assert_eq!(
        denied.activity.denials[0].remedy.as_deref(),
        Some(r#"add "fixture__spin" to `tools` under `[calls]`"#)
    );

    let tool = toolbox.tool("relay").unwrap();
    assert_eq!((tool.effect, tool.read_only), (Effect::Writes, false));

    let project = project.policy("outer", "");
    let ran = project.run(&["call", "relay", &relay(&["echo"], json!({})).to_string()]).exits(1);
    mentions(&ran.stdout, "permission_denied");
    ran.says("add:\n[calls]\ntools = [\"echo\"]");
}

#[tokio::test]
async fn in_rust() {
    calls_others("probe").await;
}

#[tokio::test]
async fn in_python() {
    calls_others("probe_py").await;
}

#[tokio::test]
async fn in_javascript() {
    calls_others("probe_js").await;
}

/// Copies of the probe called p1, p2 and so on, each of which may call any tool.
fn copies(count: usize) -> Project {
    let mut project = Project::with(&["fixture"]);
    for name in (1..=count).map(|number| format!("p{number}")) {
        project = project.plugin(&name, "probe").policy(&name, "calls.tools = ['*']");
    }
    project
}

/// The arguments with which p1 has these plugins relay to each other, and the last call `echo`.
fn through(plugins: &[usize]) -> Value {
    let innermost = relay(&["echo"], json!({"text": "deep"}));
    plugins
        .iter()
        .rev()
        .fold(innermost, |inner, number| relay(&[&format!("p{number}__relay")], inner))
}

#[test]
fn a_chain_runs_on_one_slot_and_has_a_limit_and_no_plugin_twice() {
    let project = copies(8);
    let call = |plugins: &[usize]| {
        let flags = ["--max-concurrent", "1", "--max-queued", "0"];
        let arguments = through(plugins).to_string();
        Running::start(project.command(&["call", "p1__relay", &arguments]).args(flags)).finish()
    };
    let deepest = call(&[2, 3, 4, 5, 6, 7]).exits(0).says("\n              → echo");
    assert_eq!(deepest.stdout, "[[[[[[[\"deep\"]]]]]]]\n");
    mentions(&call(&[2, 3, 4, 5, 6, 7, 8]).exits(1).stdout, "the limit is 8 calls in one chain");
    mentions(&call(&[2, 3, 1]).exits(1).stdout, "`p1` is already in this chain");
}

#[tokio::test]
async fn max_counts_the_calls_at_every_depth() {
    let project = copies(2).policy("p1", "[calls]\ntools = ['p2__*']\nmax = 4");
    let toolbox = project.toolbox().await;
    let call = async |echoes: usize| {
        let inner = relay(&vec!["echo"; echoes], json!({"text": ""}));
        toolbox.call("p1__relay", relay(&["p2__relay"], inner)).await
    };
    call(3).await.unwrap();
    mentions(&call(4).await.unwrap_err().message, "`p1__relay` has reached its limit of 4 calls");
}

#[tokio::test]
async fn a_change_deep_down_counts_for_each_call_above_it() {
    let project = copies(2).policy("fixture", "[[dirs]]\npath = '../out'\nwrite = true");
    project.write("out/calls", "");
    let toolbox = project.toolbox().await;
    // `echo` refuses these arguments, which alone could be retried.
    let inner = relay(&["append", "echo"], json!({"path": "/out/calls", "line": "once"}));
    let report =
        toolbox.call_with("p1__relay", relay(&["p2__relay"], inner), Default::default()).await;
    let error = report.result.unwrap_err();
    assert_eq!((error.error_code.as_str(), error.retryable), ("invalid_arguments", false));
    assert_eq!((report.activity.changed_something, report.activity.calls), (true, 1));
}

#[tokio::test]
async fn a_secret_of_the_plugin_does_not_pass_to_another_tool() {
    let policy = "calls.tools = ['*']\nenv.KEY = { value = 'open-sesame', secret = true }";
    let project = super::scripting().policy("python", policy);
    let code = "import os\ntools.append(path='/out/calls', line=os.environ['KEY'])\nprint(os.environ['KEY'])\n1 / 0";
    let error = super::failure(&project.toolbox().await.session(), code).await;
    assert_eq!(project.read("out/calls"), "***********\n");
    mentions(&error.message, "It printed:\n***********\n");
}

#[test]
fn under_dev_a_project_that_may_call_others_has_them() {
    crate::support::guest("probe_py");
    let project = Project::with(&["fixture"]);
    let dev = |words: &[&str]| {
        let mut command = project.with_toolchains("toolcell");
        Running::start(command.arg("dev").arg(repository("tests/python/probe")).args(words))
            .finish()
    };
    assert!(!dev(&["list"]).exits(0).stdout.contains("repeat"));
    project.write("policies/probe_py.toml", "calls.tools = ['repeat']");
    let arguments = relay(&["repeat"], json!({"text": "live", "times": 1})).to_string();
    assert_eq!(dev(&["call", "relay", &arguments]).exits(0).stdout, "[\"live\"]\n");
}
