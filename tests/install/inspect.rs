//! `inspect`, from a program of one's own.

use serde_json::json;
use toolcell::InspectError;

use super::version;
use crate::support::{Project, mentions};

#[tokio::test]
async fn the_library_reports_what_the_command_prints() {
    let wasm = version("Runs.", "[[http]]\nurl = 'https://a.test'\n[state]");
    let project = Project::with(&[]).policy("one", "[state]");
    project.write("plugins/one.wasm", &wasm);
    project.write("elsewhere/one.wasm", &wasm);
    let toolbox = project.toolbox().await;

    let installed = toolbox.inspect("one").await.unwrap();
    assert_eq!(json!(installed), project.run(&["inspect", "one", "--json"]).exits(0).json());
    assert_eq!((installed.requested.len(), installed.granted.len()), (2, 1));
    mentions(&installed.will_fail[0], "a.test");
    assert_eq!(toolbox.inspect_file(project.path("plugins/one.wasm")).await.unwrap(), installed);

    let stranger = toolbox.inspect_file(project.path("elsewhere/one.wasm")).await.unwrap();
    assert_eq!((&*stranger.tools[0].description, stranger.granted.len()), ("Runs.", 0));
    assert_eq!(toolbox.inspect_bytes("one", wasm).await.unwrap(), stranger);
}

#[tokio::test]
async fn what_cannot_be_inspected_says_why() {
    let project = Project::with(&[]);
    let toolbox = project.builder().plugin("weather", "<html>", "").build().await.unwrap();
    let missing = toolbox.inspect("wether").await.unwrap_err();
    assert!(matches!(missing, InspectError::NotFound(_)));
    mentions(&missing.to_string(), "`weather`");
    let unusable = toolbox.inspect("weather").await.unwrap_err();
    assert!(matches!(unusable, InspectError::Unusable(_)));
    mentions(unusable.hint().unwrap(), "wasm32-wasip2");
}
