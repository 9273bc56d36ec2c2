//! Widens a policy by what a request asks for beyond it.
//!
//! Lists grow, amounts rise, and what is missing is added. Any other value of the operator's stays.

use toml::{Table, Value};

use super::InstallError;
use super::draft::Draft;
use super::request::{entries, is_same_folder, parse_toml, tool_settings};
use crate::policy::http::{HttpRule, rule_for};
use crate::policy::{Limits, Policy};
use crate::toolbox::inspect::rule_meets;

pub(super) struct Widened {
    pub draft: Draft,
    /// Each value that stays, though the request has another.
    kept: Vec<String>,
}

impl Widened {
    /// The draft, once the operator has heard of what stays.
    pub fn explained(self) -> Draft {
        for what in self.kept {
            tracing::info!("the request differs in {what}; yours stays as it is");
        }
        self.draft
    }
}

/// `policy` is `text`, parsed, and `asked` is `request`.
pub(super) fn widen(
    text: &str,
    policy: &Policy,
    mut request: Table,
    asked: &Policy,
) -> Result<Widened, InstallError> {
    let (written, widened) = (parse_toml(text)?, Widened { draft: Draft::of(text)?, kept: vec![] });
    let mut editor = Editor { policy, written: &written, asked, widened };
    editor.limits(&mut request);
    editor.state(&mut request);
    editor.dirs(&mut request);
    editor.http(&mut request);
    editor.env(&mut request);
    editor.calls(&mut request);
    editor.tools(&mut request);
    if policy.has_tmp {
        request.remove("tmp");
    }
    // An empty `[state]` or `[tmp]` is a grant. Any other empty table or list says nothing.
    request.retain(|key, value| key == "state" || key == "tmp" || !is_empty(value));
    editor.widened.draft.add(&request);
    Ok(editor.widened)
}

/// Each method edits what the policy has, and leaves in the request only what is new.
struct Editor<'a> {
    policy: &'a Policy,
    /// The same as plain data, which shows which keys the operator wrote.
    written: &'a Table,
    asked: &'a Policy,
    widened: Widened,
}

impl Editor<'_> {
    fn limits(&mut self, request: &mut Table) {
        let Some(limits) = request.get_mut("limits").and_then(Value::as_table_mut) else { return };
        for key in keys(self.written.get("limits")) {
            let Some(value) = limits.remove(key) else { continue };
            let (has, wants) = (amount(&self.policy.limits, key), amount(&self.asked.limits, key));
            if wants > has {
                self.widened.draft.update(&table("limits", table(key, value)));
            } else if wants < has {
                self.widened.kept.push(format!("`limits.{key}`"));
            }
        }
    }

    fn state(&mut self, request: &mut Table) {
        let Some(has) = self.policy.state_size() else { return };
        let Some(state) = request.remove("state") else { return };
        if state.get("size").is_some() && self.asked.state_size() > Some(has) {
            self.widened.draft.update(&table("state", state));
        } else if self.asked.state_size() != Some(has) {
            self.widened.kept.push("`state.size`".into());
        }
    }

    fn dirs(&mut self, request: &mut Table) {
        let mut new = Vec::new();
        for (entry, asked) in entries(request, "dirs").iter().zip(&self.asked.dirs) {
            let Some(index) = self.policy.dirs.iter().position(|dir| dir.mount == asked.mount)
            else {
                new.push(entry.clone());
                continue;
            };
            let known = &self.policy.dirs[index];
            if !is_same_folder(&known.path, &asked.path) {
                self.widened.kept.push(format!("the folder at `{}`", known.mount));
            } else if asked.write && !known.write {
                self.widened.draft.update_entry("dirs", index, &table("write", true));
            }
        }
        request.insert("dirs".into(), new.into());
    }

    fn http(&mut self, request: &mut Table) {
        let rules = &self.policy.http;
        let (mut new, mut count) = (Vec::new(), rules.len());
        let after = with_added(rules, &self.asked.http);
        for (entry, asked) in entries(request, "http").iter().zip(&self.asked.http) {
            let known = rule_for(rules, &asked.prefix);
            let Some(index) = rules.iter().position(|rule| Some(rule) == known) else {
                new.push(entry.clone());
                continue;
            };
            let (known, written) = (&rules[index], &entries(self.written, "http")[index]);
            let changes = self.rule_changes(known, written, asked, entry);
            // A rule that is added may take the place of the one that meets this request now.
            if rule_meets(known, asked) && rule_for(&after, &asked.prefix) == Some(known) {
                continue;
            }
            if known.ties_with(asked) {
                self.widened.draft.update_entry("http", index, &changes);
            } else {
                // Only the narrowest rule applies, so it must carry what the wider one has.
                let mut narrower = written.clone();
                narrower["url"] = entry["url"].clone();
                self.widened.draft.add(&table("http", vec![narrower]));
                self.widened.draft.update_entry("http", count, &changes);
                count += 1;
            }
        }
        request.insert("http".into(), new.into());
    }

    /// What to add to the rule `known`. Each rule comes parsed, and as plain data.
    fn rule_changes(
        &mut self,
        known: &HttpRule,
        written: &Value,
        asked: &HttpRule,
        entry: &Value,
    ) -> Table {
        let mut changes = Table::new();
        let mut methods: Vec<_> =
            asked.methods.iter().filter(|method| !known.methods.contains(method)).collect();
        if !methods.is_empty() {
            if written.get("methods").is_none() {
                methods.splice(..0, &known.methods);
            }
            let names: Vec<_> = methods.iter().map(|method| method.as_str()).collect();
            changes.insert("methods".into(), names.into());
        }
        for key in ["headers", "query", "path_secrets"] {
            let mut missing = Table::new();
            for name in keys(entry.get(key)) {
                let is_same = |own: &&str| {
                    *own == name || (key == "headers" && own.eq_ignore_ascii_case(name))
                };
                let value = &entry[key][name];
                match keys(written.get(key)).find(is_same) {
                    None => missing.extend(table(name, value.clone())),
                    Some(own) if written[key][own] == *value => {}
                    Some(own) => {
                        self.widened.kept.push(format!("`{key}.{own}` for {}", known.prefix.url));
                    }
                }
            }
            if !missing.is_empty() {
                changes.insert(key.into(), missing.into());
            }
        }
        if entry.get("private").and_then(Value::as_bool) == Some(true) {
            changes.insert("private".into(), true.into());
        }
        if asked.labels.sensitive == Some(true) && known.labels.sensitive.is_none() {
            changes.insert("sensitive".into(), true.into());
        }
        changes
    }

    fn env(&mut self, request: &mut Table) {
        let Some(env) = request.get_mut("env").and_then(Value::as_table_mut) else { return };
        for name in keys(self.written.get("env")) {
            if env.remove(name).is_some_and(|value| value != self.written["env"][name]) {
                self.widened.kept.push(format!("`env.{name}`"));
            }
        }
    }

    fn calls(&mut self, request: &mut Table) {
        let (Some(has), Some(asked)) = (&self.policy.calls, &self.asked.calls) else { return };
        let Some(calls) = request.remove("calls") else { return };
        let mut changes = table("tools", has.lacks(asked));
        match calls.get("max") {
            Some(max) if asked.max > has.max => changes.extend(table("max", max.clone())),
            _ if asked.max != has.max => self.widened.kept.push("`calls.max`".into()),
            _ => {}
        }
        self.widened.draft.update(&table("calls", changes));
    }

    fn tools(&mut self, request: &mut Table) {
        let written = |tool: &str, key: &str| self.written.get("tools")?.get(tool)?.get(key);
        for (tool, settings) in tool_settings(request) {
            for (key, value) in std::mem::take(settings) {
                // A tool's own key would override the operator's default for every tool. That is
                // harmless only for `approval`, which a request can only turn on.
                let default = written("*", &key).filter(|_| key != "approval");
                match written(tool, &key).or(default) {
                    None => settings.extend(table(&key, value)),
                    Some(own) if *own == value => {}
                    Some(_) => self.widened.kept.push(format!("`{key}` for `{tool}`")),
                }
            }
        }
        if let Some(tools) = request.get_mut("tools").and_then(Value::as_table_mut) {
            tools.retain(|_, settings| !is_empty(settings));
        }
    }
}

/// The rules, and those of `asked` that they neither meet nor can be widened to.
fn with_added(rules: &[HttpRule], asked: &[HttpRule]) -> Vec<HttpRule> {
    let is_added = |asked: &&HttpRule| {
        rule_for(rules, &asked.prefix)
            .is_none_or(|known| !rule_meets(known, asked) && !known.ties_with(asked))
    };
    rules.iter().chain(asked.iter().filter(is_added)).cloned().collect()
}

/// How much the key of `[limits]` allows, in a unit of its own.
fn amount(limits: &Limits, key: &str) -> Option<u128> {
    Some(match key {
        "fuel" => limits.fuel.into(),
        "memory" => limits.memory.into(),
        "timeout" => limits.timeout.as_nanos(),
        "output" => limits.output.into(),
        "disk" => limits.disk.into(),
        "http_requests" => limits.http_requests.into(),
        "http_bytes" => limits.http_bytes.into(),
        "calls_per_minute" => limits.calls_per_minute?.get().into(),
        _ => return None,
    })
}

fn table(key: &str, value: impl Into<Value>) -> Table {
    Table::from_iter([(key.to_owned(), value.into())])
}

fn keys(table: Option<&Value>) -> impl Iterator<Item = &str> {
    table.and_then(Value::as_table).into_iter().flat_map(Table::keys).map(String::as_str)
}

fn is_empty(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_table().is_some_and(Table::is_empty)
}
