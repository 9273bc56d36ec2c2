//! `toolcell grant --from`.

use serde_json::{Value, json};

use crate::support::{Project, Ran, Running, Server};

fn convert(project: &Project, permissions: &str) -> Ran {
    let head = "\u{feff}$schema: policy.json\nversion: \"1.0\"\ndescription: A test\npermissions:";
    project.write("policy.yaml", format!("{head}{permissions}\n").replace('\n', "\r\n"));
    project.run(&["grant", "hostile", "--from", "policy.yaml", "--yes"])
}

#[test]
fn a_converted_policy_grants_what_it_did() {
    let (project, server) = (Project::with(&["hostile"]), Server::start(|_| "hello"));
    project.write("work/file", "");
    let work = project.path("work").display().to_string();
    let permissions = format!(
        "
  storage:
    allow:
      - uri: fs://{work}
        access: [read, write]
    deny: null
  network:
    allow:
      - host: {}/
      - host: '*.a.test'
  environment:
    allow:
      - key: API_KEY
  resources:
    limits:
      memory: 512Mi",
        server.url
    );
    convert(&project, &permissions).exits(0);
    let policy: Value = toml::from_str(&project.read("policies/hostile.toml")).unwrap();
    assert_eq!(policy["dirs"], json!([{"path": work, "mount": work, "write": true}]));
    assert_eq!(
        policy["env"],
        json!({"API_KEY": {"value": "${API_KEY}", "optional": true, "secret": true}})
    );
    assert_eq!(
        (&policy["limits"]["memory"], &policy["http"][2]["url"]),
        (&json!("512Mi"), &json!("https://*.a.test"))
    );
    let arguments = json!({"url": server.url, "with": {"method": "DELETE"}}).to_string();
    assert_eq!(
        Running::start(&mut project.command(&["call", "fetch", &arguments]))
            .finish()
            .exits(0)
            .json()["body"],
        "hello"
    );
}

#[test]
fn what_cannot_be_enforced_is_refused_by_name() {
    let project = Project::with(&["hostile"]);
    for (permissions, name) in [
        (" {network: {deny: [{host: a.test}]}}", "permissions.network.deny"),
        (" {network: {allow: [{cidr: 192.0.2.0/24}]}}", "cidr"),
        (" {resources: {limits: {cpu: 500m}}}", "permissions.resources.limits.cpu"),
        (" {runtime: {docker: {}}}", "permissions.runtime"),
        (" {storage: {allow: [{uri: 'fs://work/*.txt', access: [read]}]}}", "pattern"),
        (" {storage: {allow: [{uri: 'fs://work', access: [write]}]}}", "`access`"),
        (" [", "cannot convert"),
    ] {
        convert(&project, permissions).exits(2).says(name);
    }
    project.write("empty.yaml", "");
    project.run(&["grant", "hostile", "--from", "empty.yaml"]).exits(2).says("it is not a policy");
    convert(&project, " {}").exits(0).says("nothing to add");
    assert!(!project.path("policies/hostile.toml").exists());
}

#[test]
fn a_short_variable_is_no_secret_and_an_unset_one_is_absent() {
    let project = Project::with(&["fixture"]);
    project.write("keys.env", "DEBUG=1\nPADDED='  12345  '\nKEY=abcdef\n");
    let keys = "[{key: DEBUG}, {key: PADDED}, {key: KEY}, {key: LATER}]";
    project.write(
        "p.yaml",
        format!("version: '1.0'\npermissions: {{environment: {{allow: {keys}}}}}"),
    );
    let run = |args: &[&str]| project.run(&[args, &["--env-file", "keys.env"]].concat()).exits(0);
    run(&["grant", "fixture", "--from", "p.yaml", "--yes"])
        .says("DEBUG is too short to be a secret")
        .says("LATER is not set");
    assert_eq!(run(&["call", "add", "a=100", "b=23"]).json(), json!({"sum": 123}));
    for (name, seen) in
        [("DEBUG", "1"), ("PADDED", "  12345  "), ("KEY", "******"), ("LATER", "unset")]
    {
        assert_eq!(run(&["call", "setting", &format!("name={name}")]).stdout, format!("{seen}\n"));
    }
}

#[test]
fn memory_is_read_in_either_spelling() {
    for (resources, memory) in
        [("memory: 512", "512MiB"), ("memory: 512, limits: {memory: 1Gi}", "1Gi")]
    {
        let project = Project::with(&["hostile"]);
        convert(&project, &format!(" {{resources: {{{resources}, cpu: null, io: null}}}}"))
            .exits(0);
        let policy: Value = toml::from_str(&project.read("policies/hostile.toml")).unwrap();
        assert_eq!(policy, json!({"limits": {"memory": memory}}));
    }
}
