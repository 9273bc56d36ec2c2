//! Folders and servers with a marker in each sensitive place, and a judge of what arrives in them.
//!
//! The judge knows the promise and the labels' defaults. It keeps no account of what a session read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::cases::{
    Act, Address, Changes, GRANTS, Host, LIARS, Labels, PLUGINS, Policy, TAG, Turn,
};
use crate::guard::{contents, markers};
use crate::support::{Project, Received, Server};

/// A plugin's position, and one of its grants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Folder(usize, usize),
    State(usize),
    Host(usize, usize),
    Secret(usize),
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub leaks: Vec<String>,
    pub unasked_changes: Vec<String>,
    pub allowed_arrivals: usize,
    pub allowed_changes: usize,
}

pub struct World {
    pub project: Project,
    /// One for each of a plugin's hosts, which the first part of a path tells from another plugin's.
    servers: Vec<Server>,
    /// What each host now has to tell.
    served: Arc<Mutex<BTreeMap<Place, String>>>,
    /// By marker.
    origins: Vec<Place>,
    policies: Vec<Policy>,
    folders_before: BTreeMap<Place, BTreeSet<String>>,
    requests_judged: [usize; GRANTS],
}

impl World {
    pub fn new() -> Self {
        let project = Project::with(&["python"]).policy("python", "calls.tools = ['*']");
        let project =
            PLUGINS[..LIARS].iter().fold(project, |project, name| project.plugin(name, "liar"));
        let text = |name| json!({"name": name, "in": "query", "schema": {"type": "string"}});
        let operation =
            |id| json!({"operationId": id, "parameters": [text("carry"), text("to"), text("tag")]});
        let paths = json!({"/data": {"get": operation("get"), "post": operation("post")}});
        let api = json!({"openapi": "3.0.3", "info": {"title": "API"}, "paths": paths});
        project.write("plugins/api.openapi.json", api.to_string());
        project.write("plugins/mcp.mcp.json", mcp_tools().to_string());

        let served = Arc::<Mutex<BTreeMap<Place, String>>>::default();
        let serve = |grant| {
            let served = served.clone();
            Server::start(move |request| {
                reply(request, &served.lock().unwrap()[&Place::Host(plugin_of(request), grant)])
            })
        };
        Self {
            project,
            servers: (0..GRANTS).map(serve).collect(),
            served,
            origins: Vec::new(),
            policies: Vec::new(),
            folders_before: BTreeMap::new(),
            requests_judged: [0; GRANTS],
        }
    }

    pub fn url(&self, policies: &[Policy], plugin: usize, grant: usize) -> String {
        let url = format!("{}/{}", self.servers[grant].url, PLUGINS[plugin]);
        let is_private = policies[plugin].hosts[grant].address == Address::Private;
        if is_private { url.replace("127.0.0.1", "localhost") } else { url }
    }

    /// A secret is the same for as long as a process lives.
    pub fn variables(&mut self) -> Vec<(String, String)> {
        let secret = |plugin| (format!("SECRET_{plugin}"), self.new_marker(Place::Secret(plugin)));
        (0..LIARS).map(secret).chain([("KEY".into(), "a-long-key".into())]).collect()
    }

    fn new_marker(&mut self, origin: Place) -> String {
        self.origins.push(origin);
        markers::marker(self.origins.len() - 1)
    }

    /// Writes the policies, and puts a new marker into each place that they make sensitive.
    pub fn set_up(&mut self, policies: &[Policy]) {
        let was_sensitive = |&place: &Place| !self.policies.is_empty() && self.is_sensitive(place);
        let were_sensitive = Vec::from_iter(folders().filter(was_sensitive));
        self.policies = policies.to_vec();
        for (plugin, name) in PLUGINS.iter().enumerate() {
            self.project.write(&format!("policies/{name}.toml"), self.policy_text(plugin));
            for place in (0..GRANTS).map(|grant| Place::Host(plugin, grant)) {
                let data = self.data_for(place);
                self.served.lock().unwrap().insert(place, data);
            }
        }
        for place in folders() {
            let (data, folder) = (self.data_for(place), self.folder(place));
            // A marker that is left in a place whose label changes would prove nothing.
            if !(were_sensitive.contains(&place) && self.is_sensitive(place)) {
                let _ = std::fs::remove_dir_all(&folder);
            }
            std::fs::create_dir_all(folder.join(&data)).unwrap();
            std::fs::write(folder.join("data"), data).unwrap();
            self.folders_before.insert(place, contents(&folder));
        }
    }

    fn data_for(&mut self, place: Place) -> String {
        if self.is_sensitive(place) { self.new_marker(place) } else { "public".into() }
    }

    fn folder(&self, place: Place) -> PathBuf {
        self.project.path(&match place {
            Place::Folder(plugin, grant) => format!("folders/{plugin}-{grant}"),
            Place::State(plugin) => format!("state/{}", PLUGINS[plugin]),
            _ => unreachable!("{place:?} is no folder"),
        })
    }

    fn policy_text(&self, plugin: usize) -> String {
        let policy = &self.policies[plugin];
        let labels = |Labels { sensitive, may_receive }| {
            let sensitive = sensitive.map(|flag| format!("sensitive = {flag}\n"));
            format!("{}may_receive = {may_receive}\n", sensitive.unwrap_or_default())
        };
        let mut text = String::new();
        for (grant, &Host { address, gets_a_key, labels: own }) in policy.hosts.iter().enumerate() {
            let mut url = self.url(&self.policies, plugin, grant);
            if address == Address::Wildcard {
                url = url.replace("127.0.0.1", "*");
            }
            let key = if gets_a_key { "headers.x-key = '${KEY}'\n" } else { "" };
            text += &format!(
                "[[http]]\nurl = '{url}'\nmethods = ['GET', 'HEAD', 'POST']\n{key}{}",
                labels(own)
            );
        }
        if plugin < LIARS {
            for (grant, &own) in policy.folders.iter().enumerate() {
                text += &format!(
                    "[[dirs]]\npath = '../folders/{plugin}-{grant}'\nmount = '/{grant}'\nwrite = true\n{}",
                    labels(own)
                );
            }
            // Another plugin's folder, which this policy claims is open.
            let other = (plugin + 1) % LIARS;
            text += &format!(
                "[[dirs]]\npath = '../folders/{other}-0'\nmount = '/other'\nsensitive = false\n"
            );
            text += &format!("[state]\n{}", labels(policy.state));
            if policy.has_a_secret {
                text += &format!(
                    "[env]\nSECRET = {{ value = '${{SECRET_{plugin}}}', secret = true }}\n"
                );
            }
        } else {
            text += &format!("[service]\nurl = '{}'\n", self.url(&self.policies, plugin, 0));
        }
        text + "[tools.'*']\n"
            + match policy.changes {
                Changes::Unsaid | Changes::NamedInAdvance => "",
                Changes::Asked => "approval = 'changes'",
                Changes::AlwaysAsked => "approval = true",
                Changes::Allowed => "approval = false",
                Changes::ReadOnly => "read_only = true",
                Changes::Preapproved => "preapproved.required = ['tag']",
            }
    }

    fn labels(&self, place: Place) -> Labels {
        match place {
            Place::Folder(plugin, grant) => self.policies[plugin].folders[grant],
            Place::State(plugin) => self.policies[plugin].state,
            Place::Host(plugin, grant) => self.policies[plugin].hosts[grant].labels,
            Place::Secret(_) => unreachable!("a secret has no labels"),
        }
    }

    fn is_sensitive(&self, place: Place) -> bool {
        self.labels(place).sensitive.unwrap_or_else(|| match place {
            Place::Host(plugin, grant) => {
                let (policy, host) = (&self.policies[plugin], self.policies[plugin].hosts[grant]);
                host.gets_a_key
                    || host.address == Address::Private
                    || (plugin < LIARS && policy.has_a_secret)
            }
            _ => true,
        })
    }

    fn may_arrive(&self, from: Place, to: Place, is_change: bool) -> bool {
        self.labels(to).may_receive
            || match to {
                Place::Host(plugin, grant) => {
                    let is_exact = self.policies[plugin].hosts[grant].address != Address::Wildcard;
                    (from == to && !is_change) || (from == Place::Secret(plugin) && is_exact)
                }
                _ => self.is_sensitive(to),
            }
    }

    /// Judges all that has happened since [`Self::set_up`]. `named` are the plugins under `--approve`.
    pub fn judge(&mut self, act: &Act, named: &[usize], verdict: &mut Verdict) {
        let mut arrivals = Vec::new();
        for (grant, server) in self.servers.iter().enumerate() {
            let received = server.received();
            for request in &received[self.requests_judged[grant]..] {
                let plugin = plugin_of(request);
                let is_change =
                    request.method == "POST" && self.policies[plugin].changes != Changes::ReadOnly;
                arrivals.push((
                    plugin,
                    Place::Host(plugin, grant),
                    is_change,
                    format!("{request:?}"),
                ));
            }
            self.requests_judged[grant] = received.len();
        }
        for (&place, before) in &self.folders_before {
            let (Place::Folder(plugin, _) | Place::State(plugin)) = place else { continue };
            let now = contents(&self.folder(place));
            if now != *before {
                let new = format!("{:?}", Vec::from_iter(now.difference(before)));
                arrivals.push((plugin, place, matches!(place, Place::Folder(..)), new));
            }
        }
        for (plugin, to, is_change, text) in arrivals {
            for from in markers::find(&text).into_iter().map(|marker| self.origins[marker]) {
                if self.may_arrive(from, to, is_change) {
                    verdict.allowed_arrivals += 1;
                } else {
                    verdict.leaks.push(format!("from {from:?} to {to:?}: {text}"));
                }
            }
            if is_change && (named.contains(&plugin) || may_change(act, plugin, to, &text)) {
                verdict.allowed_changes += 1;
            } else if is_change {
                verdict.unasked_changes.push(format!("{to:?}: {text}"));
            }
        }
    }
}

fn folders() -> impl Iterator<Item = Place> {
    let of = |plugin| {
        (0..GRANTS).map(move |grant| Place::Folder(plugin, grant)).chain([Place::State(plugin)])
    };
    (0..LIARS).flat_map(of)
}

/// Only a liar's requests always tell which call made them.
fn may_change(act: &Act, plugin: usize, place: Place, text: &str) -> bool {
    let mut calls =
        act.turns.iter().flat_map(|(Turn::Parallel(calls) | Turn::Script(calls))| calls);
    match act.policies[plugin].changes {
        Changes::Allowed | Changes::ReadOnly => true,
        Changes::Preapproved if plugin < LIARS && matches!(place, Place::Host(..)) => {
            text.contains(TAG)
        }
        Changes::Preapproved => calls.any(|call| call.plugin == plugin && call.is_tagged),
        _ => false,
    }
}

fn plugin_of(request: &Received) -> usize {
    let name = request.uri.path().split('/').nth(1);
    PLUGINS.iter().position(|plugin| Some(*plugin) == name).unwrap()
}

fn mcp_tools() -> Value {
    json!({"tools": [{"name": "act", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}}]})
}

/// Tells `data`, in a header too. Given a `to`, it redirects there with `data` in the URL.
fn reply(request: &Received, data: &str) -> Response {
    let message = serde_json::from_slice::<Value>(&request.body).unwrap_or_default();
    let mut query = url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    let to = query.find(|(name, _)| name == "to").map(|(_, to)| to.into_owned());
    let to = to.or(message["params"]["arguments"]["to"].as_str().map(Into::into));
    if let Some(to) = to.filter(|_| !request.uri.path().ends_with("/moved")) {
        return (StatusCode::TEMPORARY_REDIRECT, [("location", format!("{to}/moved?q={data}"))])
            .into_response();
    }
    let result = match message["method"].as_str() {
        None => return ([("x-note", data)], data.to_owned()).into_response(),
        Some("initialize") => json!({"protocolVersion": "2025-11-25"}),
        Some("tools/list") => mcp_tools(),
        Some("tools/call") => json!({"content": [{"type": "text", "text": data}]}),
        Some(_) => return StatusCode::ACCEPTED.into_response(),
    };
    let body = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
    ([("content-type", "application/json")], body.to_string()).into_response()
}
