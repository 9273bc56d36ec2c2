//! Python as people write it, in `tests/python/orders`.

use std::time::Duration;

use serde_json::{Value, json};
use toolcell::Toolbox;

use crate::sandbox::{error_of, fails, report};
use crate::support::{Project, Running, Server, guest, mentions, repository, tool};

/// The plugin under the policy that it asks for, and these lines.
fn orders(more: &str) -> Project {
    let asked = std::fs::read_to_string(repository("tests/python/orders/policy.toml")).unwrap();
    Project::with(&["orders"]).policy("orders", &format!("{asked}\n{more}"))
}

async fn text(toolbox: &Toolbox, tool: &str, arguments: Value) -> String {
    toolbox.call(tool, arguments).await.unwrap().text()
}

/// Runs a script on this machine's Python, with the plugin's own openpyxl.
fn natively(project: &Project, script: &str) -> String {
    guest("orders");
    let mut python = tool("python");
    python.env("PYTHONPATH", repository("tests/python/orders/.toolcell/packages"));
    python.args(["-c", script]).current_dir(project.path("data"));
    Running::start(&mut python).finish().exits(0).stdout
}

#[tokio::test]
async fn it_prices_a_workbook_of_30000_rows_with_a_key_that_the_host_adds() {
    let server = Server::start(|request| match request.uri.path() {
        "/prices/茶" | "/prices/%E8%8C%B6" => r#"{"price": "0.10"}"#,
        _ => r#"{"price": "2.50"}"#,
    });
    let project = orders(&format!(
        "[[dirs]]\npath = '../data'\nwrite = true\n[env]\nPRICES_URL = '{0}'\n\
         [[http]]\nurl = '{0}/prices/'\nheaders = {{ Authorization = 'Bearer ${{KEY}}' }}",
        server.url
    ));
    project.write("data/.keep", "");
    let write = "import datetime, openpyxl
book = openpyxl.Workbook()
book.active.append(['sku', 'count', 'day', 'customer', 'note'])
for n in range(30000):
    book.active.append([['mug', '茶'][n % 2], 2, datetime.date(2026, 1, 1 + n % 28), f'c{n}', 'x'])
book.save('orders.xlsx')";
    natively(&project, write);
    let toolbox = project.builder().variables(|_| Some("the-shops-key".into())).build().await;
    let toolbox = toolbox.unwrap();

    let job = |target| json!({"job": {"source": "/data/orders.xlsx", "target": target, "discount": {"percent": 50}}});
    let summary = toolbox.call("price_orders", job("/data/costs.xlsx")).await.unwrap().json();
    let latest = "2026-01-28T00:00:00";
    let expected =
        json!({"rows": 30000, "total": "39000.000", "latest": latest, "discount": {"percent": 50}});
    assert_eq!(summary, Some(expected));
    let read = "import openpyxl; print(list(openpyxl.load_workbook('costs.xlsx').active.values))";
    assert_eq!(natively(&project, read), "[('mug', 30000, 37500), ('茶', 30000, 1500)]\n");
    let keys: Vec<_> =
        server.received().iter().map(|got| got.headers["authorization"].clone()).collect();
    assert_eq!(keys, ["Bearer the-shops-key"; 2]);

    let error = fails(&toolbox, "price_orders", job("/data/costs"), "invalid_arguments").await;
    assert_eq!((&*error.message, error.retryable), ("job: target: must end in .xlsx", true));
}

#[tokio::test]
async fn each_client_sends_under_the_policy_and_raises_its_own_errors() {
    let server = Server::start(|request| {
        let status = axum::http::StatusCode::from_u16(201).unwrap();
        (status, format!("{} {}", request.header("x-word").unwrap(), request.json()["text"]))
    });
    // It accepts connections, and never reads them.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("http://{}", silent.local_addr().unwrap());
    let rule = |url: &str| format!("[[http]]\nurl = '{url}'\nmethods = ['GET', 'POST']\n");
    let tls = server.url.replace("http:", "https:");
    let project =
        orders(&[&format!("{}/in", server.url), &silent, &tls].map(|url| rule(url)).concat());
    let toolbox = project.toolbox().await;
    for (client, timed_out, failed) in [
        ("httpx", "ReadTimeout", "ReadError"),
        ("requests", "ReadTimeout", "ConnectionError"),
        ("urllib", "TimeoutError", "URLError"),
    ] {
        let to = |url: String| json!({"client": client, "url": url});
        assert_eq!(text(&toolbox, "send", to(format!("{}/in", server.url))).await, r#"201 w "西""#);
        let slow = json!({"client": client, "url": silent, "timeout": 0.05});
        assert_eq!(text(&toolbox, "send", slow).await, timed_out);

        let denied = report(&toolbox, "send", to(format!("{}/out", server.url))).await;
        assert_eq!(denied.result.unwrap().text(), failed);
        mentions(&denied.activity.denials[0].what, "/out");
        assert_eq!(denied.activity.printed, "");
        // The server speaks no TLS, but the request has reached the host as HTTPS.
        let secure = report(&toolbox, "send", to(format!("{tls}/"))).await;
        assert_eq!(secure.activity.requests[0].url, format!("{tls}/"));
    }
    assert_eq!(server.received().len(), 3);

    let racing = tokio::time::timeout(
        Duration::from_mins(1),
        text(&toolbox, "race", json!({"url": silent})),
    );
    assert_eq!(racing.await.unwrap(), r#"["EARLY","LATE"]"#);
}

#[tokio::test]
async fn anything_can_be_imported_inside_a_function() {
    let project = orders("");
    let toolbox = project.toolbox().await;
    assert_eq!(text(&toolbox, "lazy", json!({})).await, r#"["HELLO!","8e","True","0.29.0"]"#);
    let summer = text(&toolbox, "local_time", json!({"zone": "Europe/Berlin"})).await;
    assert_eq!(summer, "2026-07-01T14:00:00+02:00");
    let winter = text(&toolbox, "local_time", json!({"zone": "America/Nuuk", "month": 1})).await;
    assert_eq!(winter, "2026-01-01T10:00:00-02:00");

    let guide = std::fs::read_to_string(repository("docs/python.md")).unwrap();
    let missing = toolbox.call("import_all", "{}").await.unwrap().json().unwrap();
    let for_other_systems = ["idlelib", "msvcrt", "nt", "turtledemo", "winreg", "winsound"];
    for name in missing.as_array().unwrap().iter().map(|name| name.as_str().unwrap()) {
        assert!(
            for_other_systems.contains(&name) || guide.contains(&format!("`{name}`")),
            "{name}"
        );
    }
}

#[tokio::test]
async fn tempfile_works_with_tmp_and_says_so_without() {
    let project = orders("");
    let toolbox = project.toolbox().await;
    let scratch = async || toolbox.call("scratch", "{}").await.unwrap().json().unwrap();
    let (first, second) = (scratch().await, scratch().await);
    assert_eq!(second.as_array().unwrap().len(), 1, "/tmp was not empty: {second}");
    assert_ne!(first, second);

    let project = Project::with(&["orders"]);
    let refused = report(&project.toolbox().await, "scratch", json!({})).await;
    mentions(&refused.activity.printed, "hint: the plugin's policy needs `[tmp]`");
}

#[tokio::test]
async fn a_model_may_hold_itself_and_none() {
    let project = orders("");
    let leaf = |name| json!({"name": name, "sizes": [1, null], "children": []});
    let arguments = json!({"trees": [leaf("a"), leaf("b")]});
    let tree = project.toolbox().await.call("mirror", arguments).await.unwrap().json();
    assert_eq!(
        tree,
        Some(json!({"name": "root", "sizes": [], "children": [leaf("b"), leaf("a")]}))
    );
}

#[tokio::test]
async fn a_traceback_has_the_authors_lines_and_the_cause() {
    let project = orders("");
    let report = report(&project.toolbox().await, "stumble", json!({"text": "{"})).await;
    assert_eq!(error_of(&report, "tool_error").message, "LookupError: no settings");
    let source = std::fs::read_to_string(repository("tests/python/orders/everyday.py")).unwrap();
    let frame = |code: &str| {
        let line = source.lines().position(|line| line.trim() == code).unwrap() + 1;
        format!("  File \"everyday.py\", line {line}, in stumble\n    {code}\n")
    };
    let printed = &report.activity.printed;
    let (cause, effect) = printed.split_once("was the direct cause").unwrap();
    mentions(cause, &frame("json.loads(text)"));
    mentions(cause, "JSONDecodeError: Expecting property name");
    mentions(effect, &frame(r#"raise LookupError("no settings") from error"#));
    assert_eq!(printed.matches("File ").count(), 2, "{printed}");
}

#[tokio::test]
async fn a_models_numbers_keep_their_kinds() {
    let project = orders("");
    let toolbox = project.toolbox().await;
    let arguments = |extra: &str, tags: &str| {
        let reading = r#""at": [1, 2.5], "exact": 0.12345678901234567890123, "key": "k""#;
        format!(r#"{{"reading": {{{reading}, "extra": {extra}}}, "tags": {tags}}}"#)
    };
    let doubled = toolbox.call("double", arguments(r#"{"a": 2.50, "b": 1e-7}"#, "[]")).await;
    let expected =
        r#"{"at":[1.0,2.5],"exact":"0.12345678901234567890123","extra":{"a":5.0,"b":2e-07}}"#;
    assert_eq!(doubled.unwrap().text(), expected);
    for refused in [arguments(r#"{"a": 1e-999}"#, "[]"), arguments("{}", r#"["a", "b"]"#)] {
        let error = toolbox.call("double", refused).await.unwrap_err();
        assert_eq!(error.error_code.as_str(), "invalid_arguments");
    }
}

#[tokio::test]
async fn the_projects_data_files_are_not_in_the_plugin() {
    let project = orders("");
    let report = report(&project.toolbox().await, "peek", json!({})).await;
    mentions(&error_of(&report, "tool_error").message, "FileNotFoundError");
    mentions(&report.activity.printed, "hint: a tool cannot read the project's data files");
}
