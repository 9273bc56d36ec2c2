//! The official servers, and the official SDK's stateless revision, on both transports.

use serde_json::json;
use toolcell::{Content, Toolbox};

use super::{TRANSPORTS, Transport, run_with, verdict};
use crate::support::{Project, Served, mentions, repository};

fn official(name: &str) -> String {
    let path =
        repository(&format!("node_modules/@modelcontextprotocol/server-{name}/dist/index.js"));
    path.display().to_string()
}

fn script(name: &str) -> String {
    Served::script(name).display().to_string()
}

/// Adds the server that `node` runs with these arguments for each transport.
async fn added(
    project: &Project,
    transport: Transport,
    stdio: &[&str],
    http: &[&str],
) -> (Toolbox, Option<Served>) {
    let served = (transport == Transport::Http).then(|| Served::node(http));
    let url = served.as_ref().map(|served| format!("{}/mcp", served.url));
    let place = url.as_deref().map_or_else(|| [&["--", "node"], stdio].concat(), |url| vec![url]);
    run_with(project, &[&["add", "--mcp", "--name", "server", "--yes"], &place[..]].concat(), &[])
        .exits(0);
    let node = crate::support::tool("node");
    let path =
        node.get_envs().find(|(name, _)| *name == "PATH").unwrap().1.unwrap().display().to_string();
    let builder = project.builder().variables(move |_| Some(path.clone()));
    (builder.build().await.unwrap(), served)
}

#[tokio::test]
async fn the_filesystem_server_works_and_its_destructive_tools_ask() {
    for transport in TRANSPORTS {
        let project = Project::with(&[]);
        project.write("shared/note.txt", "Two tins.");
        let (server, folder) =
            (official("filesystem"), project.path("shared").display().to_string());
        let (toolbox, _served) = added(
            &project,
            transport,
            &[&server, &folder],
            &[&script("bridge.js"), &server, &folder],
        )
        .await;
        let note = format!("{folder}/note.txt");
        let read = toolbox.call("read_text_file", json!({"path": note})).await.unwrap();
        assert_eq!(read.json(), Some(json!({"content": "Two tins."})), "{transport:?}");

        let outside =
            toolbox.call("read_text_file", json!({"path": project.path("policies/server.toml")}));
        let outside = outside.await.unwrap_err();
        assert_eq!(verdict(&outside), ("tool_error", false));
        mentions(&outside.message, "outside allowed directories");

        let write = json!({"path": note, "content": "None left."});
        let unasked = toolbox.call("write_file", write.clone()).await.unwrap_err();
        assert_eq!(verdict(&unasked), ("approval_denied", false));
        assert_eq!(project.read("shared/note.txt"), "Two tins.");
        run_with(
            &project,
            &["call", "write_file", &write.to_string(), "--approve", "write_file"],
            &[],
        )
        .exits(0);
        assert_eq!(project.read("shared/note.txt"), "None left.");
    }
}

#[tokio::test]
async fn the_everything_server_works() {
    for transport in TRANSPORTS {
        let (project, server) = (Project::with(&[]), official("everything"));
        let (toolbox, _served) =
            added(&project, transport, &[&server, "stdio"], &[&server, "streamableHttp"]).await;
        let call = async |tool, arguments| toolbox.call(tool, arguments).await.unwrap();
        let echoes = (0..20).map(|number| call("echo", json!({"message": format!("茶 {number}")})));
        for (number, echo) in futures_util::future::join_all(echoes).await.iter().enumerate() {
            assert_eq!(echo.text(), format!("Echo: 茶 {number}"));
        }
        let image = call("get-tiny-image", json!({})).await.content;
        assert!(
            matches!(&image[1], Content::Blob { media_type, bytes } if media_type == "image/png" && bytes.starts_with(b"\x89PNG"))
        );
        let weather = call("get-structured-content", json!({"location": "Chicago"})).await;
        assert!(weather.json().unwrap()["temperature"].is_number() && weather.content.len() == 1);
        let slow =
            call("trigger-long-running-operation", json!({"duration": 0.2, "steps": 2})).await;
        mentions(&slow.text(), "completed");
        let wrong = toolbox.call("get-sum", json!({"a": 1})).await.unwrap_err();
        assert_eq!(verdict(&wrong), ("invalid_arguments", true));
        // It offers these only to a client that would answer them.
        assert!(toolbox.tools().iter().all(|tool| !tool.name.contains("sampling")));

        if transport == Transport::Stdio {
            let ran =
                run_with(&project, &["call", "get-env"], &[("CLOUD_KEY", "not for a server")]);
            assert_eq!(Vec::from_iter(ran.exits(0).json().as_object().unwrap().keys()), ["PATH"]);
        }
    }
}

#[tokio::test]
async fn a_server_that_speaks_only_the_stateless_revision_works() {
    for transport in TRANSPORTS {
        let (project, server) = (Project::with(&[]), script("stateless.js"));
        let (toolbox, _served) = added(&project, transport, &[&server], &[&server, "http"]).await;
        for region in ["north", " Skåne\n"] {
            let greeting = toolbox.call("greet", json!({"region": region})).await.unwrap();
            assert_eq!(greeting.text(), format!("Hello, {region}"));
        }
    }
}
