//! The samples that use folders and state.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{failure, json_of, open, samples};
use crate::support::mentions;

#[tokio::test]
async fn sql_reads_a_real_database_and_cannot_change_it() {
    let project = samples(&["sql"], "");
    let (toolbox, before) =
        (open(&project).await, std::fs::read(project.path("data/shop/shop.db")).unwrap());
    mentions(
        &toolbox.call("get_database_schema", "{}").await.unwrap().text(),
        "CREATE TABLE products",
    );
    let query = json!({"sql": "SELECT name, price FROM products ORDER BY id DESC", "max_rows": 1});
    let output = toolbox.call("run_sql_query", query).await.unwrap().text();
    assert_eq!(output, r#"{"columns":["name","price"],"rows":[["龙井茶",22.0]],"truncated":true}"#);
    let odd = json_of(
        &toolbox,
        "run_sql_query",
        json!({"sql": "SELECT value, x'00', 1e999 FROM json_each('[7]')"}),
    )
    .await;
    assert_eq!(odd["rows"], json!([[7, "[1 bytes]", "inf"]]));

    for (sql, code) in [
        ("DELETE FROM orders", "read_only"),
        ("ATTACH ':memory:' AS other", "read_only"),
        ("PRAGMA user_version = 1", "read_only"),
        ("SELECT 1; DROP TABLE orders", "invalid_sql+"),
        ("SELECT nothing_here", "invalid_sql+"),
    ] {
        assert_eq!(failure(&toolbox, "run_sql_query", json!({"sql": sql})).await, code, "{sql}");
    }
    assert_eq!(std::fs::read(project.path("data/shop/shop.db")).unwrap(), before);
    project.write("data/shop/shop.db-wal", "changes that the file lacks");
    assert_eq!(
        failure(&toolbox, "run_sql_query", json!({"sql": "SELECT 1"})).await,
        "database_busy+"
    );
}

#[tokio::test]
async fn sql_keeps_every_digit_of_an_integer_or_refuses_it() {
    let project = samples(&["sql"], "");
    let toolbox = open(&project).await;
    let query = async |sql| toolbox.call("run_sql_query", json!({"sql": sql})).await;
    let exact = "SELECT 9007199254740993, 9223372036854775807, -9223372036854775808, \
        '89014103211118510720' AS \"89014103211118510720\", 0.50000000000000000000000 \
        -- 89014103211118510720";
    mentions(
        &query(exact).await.unwrap().text(),
        r#"[[9007199254740993,9223372036854775807,-9223372036854775808,"89014103211118510720",0.5]]"#,
    );
    for sql in ["SELECT 9223372036854775808", "SELECT 1 WHERE 'it''s'=89014103211118510720"] {
        let error = query(sql).await.unwrap_err();
        assert_eq!((error.error_code.as_str(), error.retryable), ("invalid_sql", true));
        mentions(&error.message, "put it in quotes");
    }
}

#[tokio::test]
async fn files_are_written_listed_read_and_searched() {
    let project = samples(&["files"], "");
    let toolbox = open(&project).await;
    let plan = json!({"path": "plans/a.md", "content": "one\nTwo 伞\nthree\n"});
    toolbox.call("write_file", plan.clone()).await.unwrap();
    assert_eq!(failure(&toolbox, "write_file", plan).await, "already_exists+");
    let welcome = project.path("data/files/welcome.txt");
    std::fs::set_permissions(&welcome, PermissionsExt::from_mode(0o700)).unwrap();
    toolbox
        .call("write_file", json!({"path": "welcome.txt", "content": "Hi", "overwrite": true}))
        .await
        .unwrap();
    assert_eq!(
        (
            welcome.metadata().unwrap().permissions().mode() & 0o777,
            &*project.read("data/files/welcome.txt")
        ),
        (0o700, "Hi")
    );
    project.write("data/files/photo.jpg", b"\xff\xd8");

    let listed = json_of(&toolbox, "list_files", json!({"recursive": true})).await;
    assert_eq!(
        listed["entries"].as_array().unwrap()[1..3],
        [json!({"path": "/files/plans/"}), json!({"path": "/files/plans/a.md", "bytes": 18})]
    );
    let read = toolbox
        .call("read_file", json!({"path": "/files/plans/a.md", "first_line": 2, "max_lines": 1}))
        .await;
    assert_eq!(read.unwrap().text(), "Two 伞\n[The file goes on; read from first_line 3]");
    let found = json_of(&toolbox, "search_files", json!({"query": "TWO"})).await;
    assert_eq!(
        found,
        json!({"matches": [{"path": "/files/plans/a.md", "line": 2, "text": "Two 伞"}], "truncated": false, "files_skipped": 1})
    );

    for (path, code) in [
        ("missing", "not_found+"),
        ("plans", "not_a_file+"),
        ("photo.jpg", "not_text"),
        ("/etc/passwd", "outside_folders+"),
        ("../shop/shop.sql", "permission_denied"),
    ] {
        assert_eq!(failure(&toolbox, "read_file", json!({"path": path})).await, code, "{path}");
    }
}

#[tokio::test]
async fn notes_last_between_processes() {
    let project = samples(&["notes"], "");
    project.run(&["call", "save_note", r#"{"title": "../茶", "text": "Green"}"#]).exits(0);
    let toolbox = open(&project).await;
    let title = json!({"title": "../茶"});
    assert_eq!(toolbox.call("read_note", title.clone()).await.unwrap().text(), "Green");
    assert_eq!(
        json_of(&toolbox, "list_notes", json!({"query": "green"})).await,
        json!({"titles": ["../茶"]})
    );
    toolbox.call("delete_note", title.clone()).await.unwrap();
    assert_eq!(failure(&toolbox, "read_note", title).await, "not_found+");
}
