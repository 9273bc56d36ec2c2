//! TypeScript as people write it, in `tests/js/sales`.

use serde_json::json;

use crate::sandbox::{error_of, fails, report};
use crate::support::{Project, Running, Server, guest, mentions, repository, tool};

/// The plugin under the policy that it asks for, and these lines.
fn sales(more: &str) -> Project {
    let asked = std::fs::read_to_string(repository("tests/js/sales/policy.toml")).unwrap();
    Project::with(&["sales"]).policy("sales", &format!("{asked}\n{more}"))
}

fn natively(script: &str, argument: &str) -> String {
    Running::start(tool("node").args(["-e", script, argument])).finish().exits(0).stdout
}

#[tokio::test]
async fn it_totals_a_csv_file_of_30000_rows_in_a_granted_folder() {
    let server = Server::start(|_| r#"{"rate": 2}"#);
    let grants = |access| {
        let url = &server.url;
        format!(
            "[[dirs]]\npath = '../data'\n{access}\n[env]\nRATES_URL = '{url}'\n[[http]]\nurl = '{url}'"
        )
    };
    let project = sales(&grants("write = true"));
    let rows = ["north,1.5,\"a, b\"\r\n", "East,2,é\r\n"].concat().repeat(15_000);
    project.write("data/sales.csv", format!("\u{feff}region,amount,note\r\n{rows}"));
    let (toolbox, file) = (project.toolbox().await, json!({"file": "/data/sales.csv"}));
    let result = toolbox.call("total_sales", file.clone()).await.unwrap().json();
    assert_eq!(result, Some(json!({"rows": 30000, "saved": "/data/totals.csv"})));
    assert_eq!(project.read("data/totals.csv"), "East,60000\r\nnorth,45000");
    assert_eq!(server.received()[0].uri, "/rates/eur");

    let outside = json!({"file": "/data/../policies/sales.toml"});
    fails(&toolbox, "total_sales", outside, "permission_denied").await;
    let error = fails(&toolbox, "total_sales", json!({"file": "/etc/hosts"}), "tool_error").await;
    mentions(&error.message, "ENOENT: no granted folder holds this path");
    let project = project.policy("sales", &grants(""));
    project.write("data/sales.csv", "region,amount\nnorth,1");
    fails(&project.toolbox().await, "total_sales", file, "permission_denied").await;
}

#[test]
fn tsc_infers_the_arguments_from_either_kind_of_schema() {
    guest("sales");
    let mut tsc = tool("npx");
    tsc.args(["--no", "--", "tsc", "--strict"]).current_dir(repository("tests/js/sales"));
    Running::start(&mut tsc).finish().exits(0);
}

#[tokio::test]
async fn files_and_sorting_give_what_nodejs_gives() {
    let project = sales("");
    project.write("native/.keep", "");
    std::fs::remove_file(project.path("native/.keep")).unwrap();
    let toolbox = project.toolbox().await;
    let texts: Vec<_> =
        (' '..='~').flat_map(|c| [format!("{c}b"), format!("a{c}"), c.into()]).collect();
    for (name, here, there) in [
        ("files", json!({"root": "/tmp"}), json!({"root": project.path("native")})),
        ("sort", json!({"texts": texts}), json!({"texts": texts})),
    ] {
        let folder = json!(repository("tests/js/sales"));
        let script = format!(
            "process.chdir({folder}); console.log = () => {{}};
            const load = require('node:module').createRequire(process.cwd() + '/');
            load('./everyday.ts');
            load('./.toolcell/sdk/index.js').call('{name}', JSON.parse(process.argv[1]))
                .then((result) => process.stdout.write(JSON.stringify(result)))"
        );
        assert_eq!(
            toolbox.call(name, here).await.unwrap().text(),
            natively(&script, &there.to_string())
        );
    }
}

#[tokio::test]
async fn what_a_plugin_lacks_fails_and_says_so() {
    let project = sales("");
    let toolbox = project.toolbox().await;
    let of_intl = ["intl", "number", "date", "compare", "upper", "normalize", "letters"];
    let of_nodejs = ["process", "stream", "module", "option", "field"];
    for (cases, cause) in [(&of_intl[..], "`Intl`"), (&of_nodejs, "is a Node.js API that")] {
        for what in cases {
            let error = fails(&toolbox, "lacking", json!({"what": what}), "tool_error").await;
            mentions(&error.message, cause);
            mentions(&error.message, "a plugin does not have");
        }
    }
}

#[tokio::test]
async fn each_call_gets_its_own_random_numbers() {
    let project = sales("");
    let toolbox = project.toolbox().await;
    let dice = async || toolbox.call("dice", "{}").await.unwrap().json().unwrap();
    let (first, second) = (dice().await, dice().await);
    assert_eq!(first[0], second[0]);
    assert!(first[1] != second[1] && first[1] != first[2]);
    assert!((0.0..1.0).contains(&first[1].as_f64().unwrap()));
}

#[tokio::test]
async fn a_stack_trace_has_the_authors_lines_and_the_cause() {
    let project = sales("");
    let toolbox = project.toolbox().await;
    let in_a_package = report(&toolbox, "misread", json!({})).await.activity.printed;
    mentions(&in_a_package, "    at the package csv-parse\n    at run (everyday.ts:");
    let report = report(&toolbox, "stumble", json!({})).await;
    assert_eq!(error_of(&report, "tool_error").message, "Error: no settings");
    let source = std::fs::read_to_string(repository("tests/js/sales/everyday.ts")).unwrap();
    let frame = |function: &str, code: &str| {
        let line = source.lines().position(|line| line.contains(code)).unwrap() + 1;
        format!("    at {function} (everyday.ts:{line})\n")
    };
    let caller = frame("run", r#"settings("{")"#);
    let (effect, cause) = report.activity.printed.split_once("Caused by: SyntaxError").unwrap();
    assert_eq!(
        effect,
        format!("Error: no settings\n{}{caller}", frame("settings", "throw new Error"))
    );
    assert!(cause.ends_with(&(frame("settings", "JSON.parse") + &caller)), "{cause}");
}
