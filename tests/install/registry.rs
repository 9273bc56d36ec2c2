//! `toolcell add` from Debian's docker-registry.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{contents, digest, version};
use crate::support::{Project, Running, http_client, mentions, tool};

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

fn log_in(project: &Project, address: &str) {
    let login = json!({"auths": {address: {"auth": BASE64_STANDARD.encode("alice:wonder")}}});
    project.write("home/.docker/config.json", login.to_string());
}

async fn send(request: reqwest::RequestBuilder) -> reqwest::Response {
    request.basic_auth("alice", Some("wonder")).send().await.unwrap().error_for_status().unwrap()
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    let digest = format!("sha256:{}", digest(bytes));
    json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
}

async fn push_blob(address: &str, media_type: &str, bytes: &[u8]) -> Value {
    let upload =
        send(http_client().post(format!("http://{address}/v2/tools/p/blobs/uploads/"))).await;
    let location = upload.headers()["location"].to_str().unwrap();
    let url = format!("{location}&digest=sha256:{}", digest(bytes));
    send(http_client().put(url).body(bytes.to_vec())).await;
    descriptor(media_type, bytes)
}

async fn push_manifest(address: &str, tag: &str, manifest: Value) -> Value {
    let (kind, text) = (manifest["mediaType"].as_str().unwrap(), manifest.to_string());
    let put = http_client().put(format!("http://{address}/v2/tools/p/manifests/{tag}"));
    send(put.header("content-type", kind).body(text.clone())).await;
    descriptor(kind, text.as_bytes())
}

/// Pushes an artifact in the CNCF layout, and returns its manifest's descriptor.
async fn push(address: &str, tag: &str, layers: &[(&str, &[u8])]) -> Value {
    let config = br#"{"architecture": "wasm", "os": "wasip2"}"#;
    let config = push_blob(address, "application/vnd.wasm.config.v0+json", config).await;
    let mut pushed = Vec::new();
    for (media_type, bytes) in layers {
        pushed.push(push_blob(address, media_type, bytes).await);
    }
    let kind = "application/vnd.oci.image.manifest.v1+json";
    let manifest =
        json!({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": pushed});
    push_manifest(address, tag, manifest).await
}

#[tokio::test]
async fn an_artifact_is_pulled_with_dockers_login_and_verified() {
    let project = Project::with(&[]);
    let (_registry, address) = start_registry(&project);
    let (good, other) = (version("Runs.", ""), version("Also.", ""));
    let manifest = push(&address, "1", &[("application/wasm", &good)]).await;
    push(&address, "2", &[("application/wasm", &other)]).await;
    push(&address, "image", &[("application/vnd.oci.image.layer.v1.tar", &good)]).await;
    let add = |rest: &str| {
        let mut command =
            project.command(&["add", &format!("oci://{address}/tools/p{rest}"), "--yes"]);
        Running::start(command.env("HTTP_PROXY", "http://127.0.0.1:9")).finish()
    };

    add(":1").exits(1).says("authorized");
    log_in(&project, &address);
    add(":1").exits(0);
    let clone = super::sync::clone_of(&project);
    clone.run(&["sync"]).exits(1).says("authorized");
    log_in(&clone, &address);
    clone.run(&["sync"]).exits(0).says(&format!("from `oci://{address}/tools/p:1`"));
    assert_eq!(contents(&clone), contents(&project));
    assert_eq!(project.run(&["call", "p__run"]).exits(0).stdout, "ok\n");
    add(&format!("@{}", manifest["digest"].as_str().unwrap())).exits(0).says("already installed");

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

#[tokio::test]
async fn other_tools_layer_types_and_an_index_of_only_wasm_are_read() {
    let project = Project::with(&[]);
    let (_registry, address) = start_registry(&project);
    log_in(&project, &address);
    let installs = |tag: &str, wasm: &[u8]| {
        project.run(&["add", &format!("oci://{address}/tools/p:{tag}"), "--yes"]).exits(0);
        assert_eq!(std::fs::read(project.path("plugins/p.wasm")).unwrap(), wasm);
    };
    let mut entries = Vec::new();
    for (os, layer_type) in [
        ("wasip1", "application/vnd.wasm.component.v1"),
        ("wasip2", "application/vnd.bytecodealliance.wasm.component.layer.v0+wasm"),
        ("unknown", "application/vnd.wasm.content.layer.v1+wasm"),
    ] {
        let wasm = version(os, "");
        let mut entry = push(&address, os, &[(layer_type, &wasm)]).await;
        installs(os, &wasm);
        let architecture = if os == "unknown" { os } else { "wasm" };
        entry["platform"] = json!({"architecture": architecture, "os": os});
        entries.push(entry);
    }
    let kind = "application/vnd.oci.image.index.v1+json";
    for (entries, chosen) in
        [(&entries[..], "wasip2"), (&entries[..1], "wasip1"), (&entries[2..], "unknown")]
    {
        let index = json!({"schemaVersion": 2, "mediaType": kind, "manifests": entries});
        push_manifest(&address, "index", index).await;
        installs("index", &version(chosen, ""));
    }
}

#[tokio::test]
async fn a_bundled_policy_is_a_request_of_that_version_alone() {
    let project = Project::with(&[]);
    let (_registry, address) = start_registry(&project);
    log_in(&project, &address);
    let policy = "version: '1.0'
permissions:
  network: {allow: [{host: 'https://a.test'}]}
  storage: {allow: [{uri: 'fs:///data', access: [read]}]}
  environment: {allow: [{key: OPENAI_API_KEY}]}
  resources: {memory: 512}";
    let add = async |tag: &str, policy: &str| {
        let wasm = version(tag, "[state]");
        let bundled = ("application/vnd.wasm.policy.v1+yaml", policy.as_bytes());
        push(&address, tag, &[bundled, ("application/wasm", &wasm)]).await;
        let source = format!("oci://{address}/tools/p:{tag}");
        project.run(&["add", &source, "--yes", "--sha256", &digest(&wasm)]).exits(0)
    };
    add("1", policy).await.says("to https://a.test").says("toolcell grant p");
    let report = project.run(&["inspect", "p", "--json"]).exits(0).json();
    assert_eq!(report["granted"], json!([]));
    mentions(&report["requested"].to_string(), "https://a.test");

    project
        .run(&["grant", "p", "--yes"])
        .exits(0)
        .says("OPENAI_API_KEY is left out")
        .says("--dir /data=");
    let written: Value = toml::from_str(&project.read("policies/p.toml")).unwrap();
    assert_eq!(written["http"][0]["url"], "https://a.test");
    assert_eq!((&written["limits"]["memory"], &written["state"]), (&json!("512MiB"), &json!({})));
    assert_eq!((written.get("dirs"), written.get("env")), (None, None));

    add("2", "version: '1.0'\npermissions: {ipc: {}}").await.says("is left out: `permissions.ipc`");
    assert_eq!(contents(&project).len(), 2);
    let invalid =
        "version: '1.0'\npermissions: {storage: {allow: [{uri: 'fs://../data', access: [read]}]}}";
    add("4", invalid).await.says("is left out");
    project.run(&["grant", "p", "--yes"]).exits(0);
    add("3", policy).await;
    project.run(&["remove", "p"]).exits(0);
    assert_eq!(contents(&project), []);
}
