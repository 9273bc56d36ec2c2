//! GitHub's own description.

use serde_json::{Value, json};

use super::{EVERY_METHOD, all_of, verdict};
use crate::support::{Project, Server, mentions, repository};

#[tokio::test]
async fn a_policy_for_one_repositorys_issues_offers_just_those() {
    let file = repository("node_modules/@octokit/openapi/generated/api.github.com.json");
    let text = std::fs::read_to_string(file).unwrap();
    let server = Server::start(|_| ([("content-type", "application/json")], "[]"));
    let url = &server.url;
    let policy = format!(
        "[service]\nurl = '{url}'\n[[http]]\nurl = '{url}/repos/octo/hello/issues'\n{EVERY_METHOD}"
    );
    let project = Project::with(&[]).policy("github", &policy);
    project.write("plugins/github.openapi.json", &text);
    let toolbox = project.toolbox().await;

    let description: Value = text.parse().unwrap();
    let operations = |prefix: &str| {
        let paths = description["paths"].as_object().unwrap().iter();
        let paths = paths.filter(|(path, _)| format!("{path}/").starts_with(prefix));
        let operations = paths.flat_map(|(_, item)| item.as_object().unwrap().values());
        Vec::from_iter(operations.filter_map(|operation| operation["operationId"].as_str()))
    };
    let issues = operations("/repos/{owner}/{repo}/issues/");
    let offered = Vec::from_iter(toolbox.tools().into_iter().map(|tool| tool.own_name));
    assert_eq!(offered, Vec::from_iter(issues.iter().map(|id| id.replace('/', "_"))));

    let list = toolbox.tool("issues_list-for-repo").unwrap();
    mentions(
        list.input_schema["properties"]["owner"]["description"].as_str().unwrap(),
        "only: octo.",
    );
    let open = json!({"owner": "octo", "repo": "hello", "state": "open", "labels": "bug,ui"});
    assert_eq!(toolbox.call(&list.name, open).await.unwrap().json(), Some(json!([])));
    let other = toolbox.call(&list.name, json!({"owner": "octo", "repo": "secrets"})).await;
    assert_eq!(verdict(&other.unwrap_err()), ("permission_denied", false));
    let deleted = toolbox.call("repos_delete", json!({"owner": "octo", "repo": "hello"})).await;
    assert_eq!(deleted.unwrap_err().error_code.as_str(), "unknown_tool");
    let sent = Vec::from_iter(server.received().iter().map(|request| request.uri.to_string()));
    assert_eq!(sent, ["/repos/octo/hello/issues?state=open&labels=bug%2Cui"]);

    let all = project.policy("github", &all_of(url)).toolbox().await;
    assert!(operations("/").len() > 1000);
    assert_eq!(all.tools().len(), operations("/").len());
}
