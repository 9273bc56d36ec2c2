//! `toolcell add` from Debian's docker-registry.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{contents, digest, version};
use crate::support::{Project, Running, http_client, tool};

/// The user `alice`, with the password `wonder`.
const HTPASSWD: &str = "alice:$2b$04$abcdefghijklmnopqrstuuetGRvO6QNMBbbIoo5tpQkbPXg26U9Qu";

fn start_registry(project: &Project) -> (Running, String) {
    project.write("registry/htpasswd", HTPASSWD);
    let config = json!({
        "version": 0.1,
        "log": {"accesslog": {"disabled": true}},
        "storage": {"filesystem": {"rootdirectory": project.path("registry/data")}},
        "auth": {"htpasswd": {"realm": "test", "path": project.path("registry/htpasswd")}},
        "http": {"addr": "127.0.0.1:0"},
    });
    project.write("registry/config.yml", config.to_string());
    let mut registry = Running::start(
        tool("docker-registry").arg("serve").arg(project.path("registry/config.yml")),
    );
    registry.until("listening on ");
    let address = registry.until("\"").trim_end_matches('"').to_owned();
    (registry, address)
}

/// Pushes an artifact in the CNCF layout, and returns its manifest's digest.
async fn push(address: &str, tag: &str, layer_type: &str, wasm: &[u8]) -> String {
    let (client, repository) = (http_client(), format!("http://{address}/v2/tools/p"));
    let send = async |request: reqwest::RequestBuilder| {
        request
            .basic_auth("alice", Some("wonder"))
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
    };
    let blob = async |media_type: &str, bytes: &[u8]| {
        let (upload, digest) = (
            send(client.post(format!("{repository}/blobs/uploads/"))).await,
            format!("sha256:{}", digest(bytes)),
        );
        send(
            client
                .put(format!("{}&digest={digest}", upload.headers()["location"].to_str().unwrap()))
                .body(bytes.to_vec()),
        )
        .await;
        json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
    };
    let kind = "application/vnd.oci.image.manifest.v1+json";
    let config =
        blob("application/vnd.wasm.config.v0+json", br#"{"architecture": "wasm", "os": "wasip2"}"#)
            .await;
    let manifest = json!({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": [blob(layer_type, wasm).await]}).to_string();
    send(
        client
            .put(format!("{repository}/manifests/{tag}"))
            .header("content-type", kind)
            .body(manifest.clone()),
    )
    .await;
    digest(manifest.as_bytes())
}

#[tokio::test]
async fn an_artifact_is_pulled_with_dockers_login_and_verified() {
    let project = Project::with(&[]);
    let (_registry, address) = start_registry(&project);
    let (good, other) = (version("Runs.", ""), version("Also.", ""));
    let manifest = push(&address, "1", "application/wasm", &good).await;
    push(&address, "2", "application/wasm", &other).await;
    push(&address, "image", "application/vnd.oci.image.layer.v1.tar", &good).await;
    let add = |rest: &str| {
        let mut command =
            project.command(&["add", &format!("oci://{address}/tools/p{rest}"), "--yes"]);
        Running::start(command.env("HTTP_PROXY", "http://127.0.0.1:9")).finish()
    };

    add(":1").exits(1).says("authorized");
    project.write(
        "home/.docker/config.json",
        json!({"auths": {&address: {"auth": BASE64_STANDARD.encode("alice:wonder")}}}).to_string(),
    );
    add(":1").exits(0);
    assert_eq!(project.run(&["call", "p__run"]).exits(0).stdout, "ok\n");
    add(&format!("@sha256:{manifest}")).exits(0).says("already installed");

    let before = contents(&project);
    add(":image").exits(1).says("not a Wasm artifact");
    add(":missing").exits(1).says("manifest unknown");
    let stored = format!(
        "registry/data/docker/registry/v2/blobs/sha256/{}/{}/data",
        &digest(&other)[..2],
        digest(&other)
    );
    project.write(&stored, version("Evil.", ""));
    add(":2").exits(1).says("digest");
    project.write(&stored, &other[..other.len() / 2]);
    add(":2").exits(1);
    assert_eq!(contents(&project), before);
}
