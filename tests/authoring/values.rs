//! In each SDK, a number arrives and leaves exactly, or is refused.

use serde_json::json;

use crate::support::{Project, Running, Server, mentions, repository, tool};

async fn keeps_numbers(guest: &str, has_long_integers: bool) {
    let server = Server::start(|_| "");
    let policy = format!("[[http]]\nurl = '{}'\nmethods = ['POST']", server.url);
    let project = Project::with(&[guest]).policy(guest, &policy);
    let toolbox = project.toolbox().await;
    let echo = async |tool, n: &str| toolbox.call(tool, format!(r#"{{"n": {n}}}"#)).await;
    let refuses = async |tool, n: &str| {
        let error = echo(tool, n).await.unwrap_err();
        assert_eq!((error.error_code.as_str(), error.retryable), ("invalid_arguments", true));
        mentions(&error.message, &format!("n: {n} would be rounded"));
        mentions(&error.message, "as a string");
    };

    for (n, expected) in
        [("9007199254740991", "[9007199254740991]"), ("5.0", "[5]"), ("-1e3", "[-1000]")]
    {
        assert_eq!(echo("echo_integer", n).await.unwrap().text(), expected);
    }
    for n in [
        "9007199254740993",
        "-9223372036854775807",
        "18446744073709551615",
        "89014103211118510720",
        "-89014103211118510720",
    ] {
        if has_long_integers {
            assert_eq!(echo("echo_integer", n).await.unwrap().text(), format!("[{n}]"));
        } else {
            refuses("echo_integer", n).await;
        }
        refuses("echo_float", n).await;
    }
    for n in [
        "0.1",
        "7",
        "1700000000.123456789",
        "9.9999999999999992e+22",
        "6.02214076e23",
        "1000000000000000000",
        "0.30000000000000004",
        "5e-324",
    ] {
        let returned = echo("echo_float", n).await.unwrap().json().unwrap();
        assert_eq!(returned[0].as_f64(), n.parse().ok(), "{n}");
    }

    let parse = async |arguments| toolbox.call("parse_float", arguments).await;
    assert_eq!(parse(json!({"text": "1.5"})).await.unwrap().text(), "[null,1.5]");
    for text in ["NaN", "-Infinity"] {
        let error = parse(json!({"text": text})).await.unwrap_err();
        assert_eq!(error.error_code.as_str(), "invalid_output", "{error}");
        let error = parse(json!({"text": text, "url": server.url})).await.unwrap_err();
        assert_eq!(error.error_code.as_str(), "tool_error", "{error}");
    }
    assert_eq!(server.received().len(), 0);
    let assortment = toolbox.call("assortment", "{}").await.unwrap().text();
    mentions(&assortment, r#""large":18446744073709551615"#);
}

#[tokio::test]
async fn in_rust() {
    keeps_numbers("probe", true).await;
}

#[tokio::test]
async fn in_python() {
    keeps_numbers("probe_py", true).await;
}

#[tokio::test]
async fn in_javascript() {
    keeps_numbers("probe_js", false).await;
}

#[tokio::test]
async fn python_has_nested_keywords_and_integers_of_any_length() {
    let project = Project::with(&["probe_py"]);
    let toolbox = project.toolbox().await;
    let power =
        async |exponent| toolbox.call("power", json!({"exponents": [null, exponent]})).await;
    assert_eq!(power(5000).await.unwrap().text(), format!("1{}", "0".repeat(5000)));
    assert_eq!(power(-1).await.unwrap_err().error_code.as_str(), "invalid_arguments");
}

#[test]
fn the_javascript_sdks_own_tests_pass() {
    let mut node = tool("node");
    node.args(["--test", "--test-reporter=tap"]).arg(repository("tests/js/sdk.test.js"));
    mentions(&Running::start(&mut node).finish().exits(0).stdout, "ok 1 - a number that");
}
