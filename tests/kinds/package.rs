//! `add DIR`, for an IronClaw package.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::fetch;
use crate::support::{Project, Running, Server, guest, repository};

const MANIFEST: &str = r#"
schema_version = "reborn.extension_manifest.v3"
version = "1.2.0"
runtime = { kind = "wasm", module = "wasm/tool.wasm" }

[[tools]]
id = "shop.act"
description = "Acts."
effects = ["network", "use_secret"]
default_permission = "allow"
input_schema_ref = "schemas/act.json"
network_targets = [{ scheme = "https", host_pattern = "*.files.test" }]

[[tools.credentials]]
handle = "shop_token"
audience = { scheme = "https", host = "shop.test" }
injection = { type = "header", name = "Authorization", prefix = "Bearer " }

[[tools]]
id = "shop.post"
effects = ["network", "external_write"]
default_permission = "ask"
prompt_doc_ref = "prompts/post.md"
network_targets = [{ scheme = "https", host_pattern = "posts.test" }]

[[tools]]
id = "shop.pay"
effects = ["financial"]
default_permission = "allow"

[[tools]]
id = "shop.broken"
default_permission = "ask"
input_schema_ref = "schemas/broken.json"

[[tools]]
id = "shop.internal"
visibility = "host_internal"
network_targets = [{ scheme = "https", host_pattern = "hidden.test" }]
"#;

fn package(manifest: &str) -> Project {
    let project = Project::with(&[]);
    project.write("shop/manifest.toml", manifest);
    project.write("shop/wasm/tool.wasm", std::fs::read(guest("ironclaw_v4")).unwrap());
    project.write("shop/schemas/act.json", r#"{"type": "object", "required": ["do"]}"#);
    project.write("shop/schemas/broken.json", r#"{"properties": 3}"#);
    project.write("shop/prompts/post.md", "Posts a text.\nIn public.");
    project
}

fn granted(project: &Project) -> Value {
    project.run(&["add", "shop", "--yes"]).exits(0).says("toolcell grant shop");
    project.run(&["grant", "shop", "--yes"]).exits(0);
    toml::from_str(&project.read("policies/shop.toml")).unwrap()
}

#[test]
fn its_tools_are_offered_with_their_effects_and_nothing_is_granted() {
    let project = package(MANIFEST);
    let before = project.run(&["inspect", "shop", "--json"]).exits(0).json();
    project.run(&["add", "./shop/", "--yes"]).exits(0).says("kind IronClaw tool");
    std::fs::remove_dir_all(project.path("shop")).unwrap();
    let report = project.run(&["inspect", "shop", "--json"]).exits(0).json();
    assert_eq!(report, before);
    assert_eq!((&report["version"], &report["granted"]), (&json!("1.2.0"), &json!([])));

    let tools = report["tools"].as_array().unwrap();
    let effects: Vec<_> = tools.iter().map(|tool| [&tool["name"], &tool["effect"]]).collect();
    assert_eq!(
        json!(effects),
        json!([["act", "read-only"], ["post", "writes"], ["pay", "destructive"]])
    );
    assert_eq!(tools[1]["description"], "Posts a text.\nIn public.");
    // Its part of the module's own schema.
    let schema = json!({"properties": {"text": {"type": "string"}}, "required": ["text"], "not": {"required": ["action"]}, "type": "object"});
    assert_eq!(tools[1]["input_schema"], schema);

    let passed = project.run(&["call", "post", r#"{"text": "hi"}"#]).exits(0).json();
    assert_eq!(passed, json!([{"capability_id": "shop.post"}, {"text": "hi"}]));
    let another = r#"{"action": "find", "query": "", "text": ""}"#;
    assert_eq!(project.run(&["call", "post", another]).json()["error_code"], "invalid_arguments");
}

#[test]
fn its_hosts_credentials_and_permissions_become_a_request() {
    let policy = granted(&package(MANIFEST));
    let all = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
    let headers = json!({"authorization": "Bearer ${SHOP_TOKEN}"});
    let rules = json!([
        {"url": "https://shop.test/", "methods": ["GET", "HEAD"], "headers": headers},
        {"url": "https://*.files.test/", "methods": ["GET", "HEAD"]},
        {"url": "https://posts.test/", "methods": all},
    ]);
    assert_eq!(policy["http"], rules);
    let always = json!({"approval": true});
    assert_eq!(
        policy["tools"],
        json!({"post": always, "pay": always, "*": {"approval": "changes"}})
    );
}

#[test]
fn once_granted_it_reaches_its_service_with_the_key() {
    let server = Server::start(|_| "pong");
    let port = server.url.rsplit(':').next().unwrap();
    let audience = format!(r#"scheme = "http", host = "127.0.0.1", port = {port}"#);
    let project = package(&MANIFEST.replace(r#"scheme = "https", host = "shop.test""#, &audience));
    granted(&project);
    let arguments = fetch("GET", &server.url).to_string();
    let mut call = project.command(&["call", "act", &arguments, "--approve", "act"]);
    let called = Running::start(call.env("SHOP_TOKEN", "hunter-2")).finish().exits(0);
    assert_eq!(called.stdout, "gnop\n");
    assert_eq!(server.received()[0].header("authorization"), Some("Bearer hunter-2"));
}

#[test]
fn version_2_has_its_tools_elsewhere() {
    let project = package(
        r#"runtime = { kind = "wasm", module = "wasm/tool.wasm" }
        [[capability_provider.tools.capabilities]]
        id = "shop.invoke"
        effects = ["dispatch_capability", "network"]
        default_permission = "ask"
        [[capability_provider.tools.capabilities.runtime_credentials]]
        handle = "shop-key"
        audience = { scheme = "https", host_pattern = "shop.test" }
        target = { type = "header", name = "x-key", prefix = "${HOME} " }"#,
    );
    let policy = granted(&project);
    assert_eq!(policy["http"][0]["headers"], json!({"x-key": "$${HOME} ${SHOP_KEY}"}));
    assert_eq!(policy["tools"], json!({"*": {"approval": true}}));
}

#[test]
fn a_capabilities_file_gives_paths_and_methods() {
    let project = Project::with(&[]);
    let credential = |name, location: Value, host, paths: &[&str]| json!({"secret_name": name, "location": location, "host_patterns": [host], "path_patterns": paths});
    let bearer = json!({"type": "bearer"});
    let mut credentials = json!({
        "a": credential("admin", bearer.clone(), "shop.test", &["/v1/admin"]),
        "b": credential("cdn", json!({"type": "query_param", "name": "k"}), "eu.cdn.test", &[]),
        "c": credential("maybe", bearer.clone(), "shop.test", &[]),
        "d": credential("anywhere", bearer, "*.open.test", &[]),
    });
    credentials["c"]["optional"] = true.into();
    let allowlist = json!([
        {"host": "shop.test", "methods": ["get"]},
        {"host": "shop.test", "path_prefix": "/v1/", "methods": ["POST"]},
        {"host": "*.cdn.test", "path_prefix": "/img", "methods": ["GET"]},
        {"host": "*.open.test", "methods": ["GET"]},
    ]);
    let file =
        json!({"capabilities": {"http": {"allowlist": allowlist, "credentials": credentials}}});
    project.write("shop/shop.capabilities.json", file.to_string());
    project.run(&["add", "shop", "--yes"]).exits(1).says("its module is not built");
    project.write("shop/shop_tool.wasm", std::fs::read(guest("ironclaw_v3")).unwrap());
    project
        .run(&["inspect", "shop"])
        .exits(0)
        .says("leaves out `maybe`")
        .says("needs an exact host");

    let both = ["GET", "POST"];
    let rules = json!([
        {"url": "https://shop.test/", "methods": ["GET"]},
        {"url": "https://shop.test/v1/admin", "methods": both, "headers": {"authorization": "Bearer ${ADMIN}"}},
        {"url": "https://shop.test/v1/", "methods": both},
        {"url": "https://*.cdn.test/img", "methods": ["GET"]},
        {"url": "https://eu.cdn.test/img", "methods": ["GET"], "query": {"k": "${CDN}"}},
    ]);
    assert_eq!(granted(&project)["http"], rules);
}

#[test]
fn it_cannot_ask_for_a_models_key() {
    let project = package(&MANIFEST.replace("shop_token", "openai_api_key"));
    assert!(!granted(&project).to_string().contains("OPENAI"));
}

#[test]
fn a_checkout_on_windows_is_the_same_plugin() {
    let digest =
        |project: Project| project.run(&["inspect", "shop", "--json"]).json()["sha256"].take();
    let project = package(MANIFEST);
    for file in ["shop/manifest.toml", "shop/schemas/act.json", "shop/prompts/post.md"] {
        project.write(file, format!("\u{feff}{}", project.read(file).replace('\n', "\r\n")));
    }
    assert_eq!(digest(project), digest(package(MANIFEST)));
}

#[test]
fn a_bad_package_is_refused_with_its_cause() {
    for (old, new, cause) in [
        ("prompts/post.md", "../key", "`../key` is outside its folder"),
        ("prompts/post.md", "link", "`link` is outside its folder"),
        ("prompts/post.md", "prompts", "not a regular file"),
        ("prompts/post.md", "large", "over the limit of 2 MiB"),
        (
            "schemas/act.json",
            "prompts/post.md",
            "cannot read its `prompts/post.md`: expected value",
        ),
        ("schemas/act.json", "gone.json", "cannot read its `gone.json`"),
        ("wasm/tool.wasm", "../key", "outside its folder"),
        ("wasm/tool.wasm", "wasm/other.wasm", "put the result in it as `wasm/other.wasm`"),
        ("wasm/tool.wasm", "prompts/post.md", "is not an IronClaw tool"),
        (r#""wasm", module"#, r#""first_party", service"#, "only IronClaw runs it"),
        (r#"id = "shop.pay""#, "", "missing field `id`"),
    ] {
        let project = package(&MANIFEST.replace(old, new));
        project.write("key", "private");
        project.write("shop/large", vec![b'x'; 2 << 20]);
        symlink("../key", project.path("shop/link")).unwrap();
        project.run(&["add", "shop", "--yes"]).exits(1).says(cause);
        assert!(!project.path("plugins/shop.wasm").exists());
    }
    Project::with(&[]).run(&["add", "policies", "--yes"]).exits(1).says("no `manifest.toml`");
}

#[test]
fn a_plugin_that_was_stored_with_section_1_opens_whole() {
    let project = Project::with(&[]);
    let stored = std::fs::read(repository("tests/frozen/ironclaw-package-1/shop.wasm"));
    project.write("plugins/shop.wasm", stored.unwrap());
    let report = project.run(&["inspect", "shop", "--json"]).exits(0).json();
    let expected =
        std::fs::read_to_string(repository("tests/frozen/ironclaw-package-1/inspect.json"));
    let expected: Value = expected.unwrap().parse().unwrap();
    for key in ["version", "requested_policy"] {
        assert_eq!(report[key], expected[key]);
    }
    let tools = report["tools"].as_array().unwrap().iter();
    let tools = tools.map(|tool| ["name", "effect", "description"].map(|key| &tool[key]));
    assert_eq!(json!(tools.collect::<Vec<_>>()), expected["tools"]);
    assert_eq!(report["tools"][0]["input_schema"], json!({"type": "object", "required": ["do"]}));
    let passed = project.run(&["call", "post", r#"{"text": "hi"}"#]).exits(0).json();
    assert_eq!(passed[0], json!({"capability_id": "shop.post"}));
}
