//! `toolcell grant`, where the policy has a part of what is asked.

use serde_json::{Value, json};

use super::grant::{asking, written};
use crate::support::{Running, mentions};

/// Grants `request` on top of `own`. Every new line must be shown, and nothing be left to add.
fn widened(own: &str, request: &str) -> Value {
    let project = asking(request).policy("p", own);
    let shown = project.run(&["grant", "p", "--yes"]).exits(0).stderr;
    let text = project.read("policies/p.toml");
    for line in text.lines().filter(|line| !line.is_empty() && !own.lines().any(|old| old == *line))
    {
        mentions(&shown, &format!("+ {line}\n"));
    }
    assert_eq!(text.matches('#').count(), own.matches('#').count(), "{text}");
    project.run(&["grant", "p", "--yes"]).exits(0).says("nothing to add");
    written(&project)
}

#[test]
fn a_rule_gains_methods_and_keeps_its_own() {
    let request = "[[http]]\nurl = 'https://a.test/v1/'\nmethods = ['GET', 'POST']";
    for (own, methods) in [
        (
            "[[http]]\nurl = 'https://a.test/v1'\nmethods = ['GET'] # reads\n",
            json!(["GET", "POST"]),
        ),
        ("# Mine.\n[[http]]\nurl = 'https://a.test/v1'\n", json!(["GET", "HEAD", "POST"])),
        (
            "http = [{ url = 'https://a.test/v1', methods = ['put'] }]",
            json!(["put", "GET", "POST"]),
        ),
    ] {
        let expected = json!({
            "http": [{"url": "https://a.test/v1", "methods": methods}],
            "tools": {"*": {"approval": "changes"}},
        });
        assert_eq!(widened(own, request), expected);
    }
}

#[test]
fn a_rule_gains_headers_and_parameters_and_keeps_its_values() {
    let own = "[[http]]\nurl = 'https://a.test'\nheaders.accept = 'mine'\n";
    let request = "[[http]]\nurl = 'https://a.test'\nprivate = true\nquery.key = '${A_KEY}'\n\
                   headers = { Accept = 'theirs', X-New = 'new' }";
    let rule = json!({
        "url": "https://a.test", "private": true, "query": {"key": "${A_KEY}"},
        "headers": {"accept": "mine", "X-New": "new"},
    });
    assert_eq!(widened(own, request), json!({"http": [rule]}));
}

#[test]
fn a_narrower_rule_takes_nothing_away_from_the_wider_one() {
    let own = "[[http]]\nurl = 'https://a.test'\nheaders.K = '${A_KEY}'\n";
    let request = "[[http]]\nurl = 'https://a.test/items'\nmethods = ['POST']\n\
                   [[http]]\nurl = 'https://a.test/pages'\nmethods = ['GET']";
    let headers = json!({"K": "${A_KEY}"});
    let rules = json!([
        {"url": "https://a.test", "headers": headers},
        {"url": "https://a.test/items", "headers": headers, "methods": ["GET", "HEAD", "POST"]},
    ]);
    assert_eq!(widened(own, request)["http"], rules);
}

#[test]
fn an_added_rule_hides_nothing_that_was_asked_for() {
    let own = "[[http]]\nurl = 'https://*.a.test/v1'\nmethods = ['GET', 'POST']\n";
    let request = "[[http]]\nurl = 'https://api.a.test'\n\
               [[http]]\nurl = 'https://api.a.test/v1'\nmethods = ['POST']";
    let narrowest = json!({"url": "https://api.a.test/v1", "methods": ["GET", "POST"]});
    assert!(widened(own, request)["http"].as_array().unwrap().contains(&narrowest));
}

#[test]
fn amounts_rise_and_never_fall() {
    let own = "[limits]\ntimeout = '40s' # slow\nmemory = '1GiB'\n[state]\nsize = '1MiB'\n";
    let request =
        "limits = { timeout = '2m', memory = '512MiB', http_requests = 99 }\nstate.size = '2MiB'";
    let limits = json!({"timeout": "2m", "memory": "1GiB", "http_requests": 99});
    assert_eq!(widened(own, request), json!({"limits": limits, "state": {"size": "2MiB"}}));

    let unmet = asking(request).policy("p", own).run(&["inspect", "p"]).exits(0).stdout;
    mentions(&unmet, "whatever needs to use 2m of time");
    mentions(&unmet, "whatever needs to keep more than 1 MiB of state");
}

#[test]
fn a_value_of_the_operators_stays_with_a_note() {
    let own = "env.UNITS = 'metric'\ntools.run.enabled = false\n";
    let project = asking("env.UNITS = 'imperial'\ntools.run.enabled = true").policy("p", own);
    project.run(&["grant", "p", "--yes"]).exits(0).says("`env.UNITS`").says("`enabled` for `run`");
    assert_eq!(project.read("policies/p.toml"), own);
}

#[test]
fn a_folder_becomes_writable_only_if_it_is_named_or_a_person_agrees() {
    let own = "[[dirs]]\npath = '../work'\nmount = '/data'\n";
    let project =
        asking("dirs = [{ path = 'any', mount = '/data', write = true }]").policy("p", own);
    project.run(&["grant", "p", "--yes"]).exits(0).says("stays read-only").says("--dir /data=");
    project.run(&["grant", "p", "--yes", "--dir", "/data=other"]).exits(2).says("another folder");
    assert_eq!(project.read("policies/p.toml"), own);

    let writable = json!([{"path": "../work", "mount": "/data", "write": true}]);
    project.run(&["grant", "p", "--yes", "--dir", "/data=work"]).exits(0).says("+ write = true");
    assert_eq!(written(&project)["dirs"], writable);

    project.write("policies/p.toml", own);
    let mut grant = Running::on_terminal(project.command(&["grant", "p"]));
    grant.until("May it write there too? [y/N]");
    grant.send("y\n").until("Ask you before each call that does? [Y/n]");
    mentions(&grant.send("\n").until("Write this policy? [y/N]"), "+ approval = \"changes\"");
    grant.send("y\n");
    grant.finish().exits(0);
    assert_eq!(written(&project)["dirs"], writable);
}
