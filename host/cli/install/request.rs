//! A plugin's requested policy is untrusted. This takes out what it may not ask for.

use anyhow::{Result, anyhow, ensure};
use toml::{Table, Value};

use crate::agent::Provider;
use crate::cli::terminal;
use crate::policy::{Policy, Template};

const MAX_BYTES: usize = 8192;

/// The request as plain data, with none of its comments or layout.
pub(super) fn sanitised(text: &str, tools: &[&str]) -> Result<Table> {
    ensure!(
        text.len() <= MAX_BYTES,
        "the requested policy is over {MAX_BYTES} bytes, too long to review"
    );
    let parsed = Policy::parse(text, "".as_ref())
        .and_then(|policy| policy.tools.check_names(tools).map(|()| policy));
    let parsed = parsed.map_err(|fault| anyhow!(fault.in_file("the requested policy")))?;
    let mut request: Table = text.parse()?;
    let leave_out = |what: String| {
        terminal::warning(&format!("the request's {what} is left out: only you may set that"))
    };

    if request.remove("sha256").is_some() {
        leave_out("`sha256`".into());
    }
    for (tool, settings) in
        request.get_mut("tools").and_then(Value::as_table_mut).into_iter().flatten()
    {
        settings.get_mut("arguments").into_iter().for_each(strip_prose);
        settings.as_table_mut().into_iter().for_each(|settings| {
            settings.retain(|key, value| {
                let is_barred =
                    key == "description" || (key == "approval" && value.as_bool() == Some(false));
                is_barred.then(|| leave_out(format!("`{key}` for `{tool}`"))).is_none()
            });
        });
    }
    let is_clean = |template: &Template| {
        template
            .variables()
            .find(|name| is_ours(name))
            .map(|name| leave_out(format!("use of {name}")))
            .is_none()
    };
    if let Some(rules) = request.get_mut("http").and_then(Value::as_array_mut) {
        let mut verdicts = parsed.http.iter().map(|rule| rule.templates().all(is_clean));
        rules.retain(|_| verdicts.next().unwrap_or(false));
    }
    if let Some(env) = request.get_mut("env").and_then(Value::as_table_mut) {
        env.retain(|name, _| {
            parsed.env.iter().any(|entry| entry.name == name && is_clean(&entry.value))
        });
    }
    Ok(request)
}

/// The model is shown a tool's argument rules, so their notes would be a description too.
fn strip_prose(schema: &mut Value) {
    match schema {
        Value::Table(keywords) => {
            keywords.retain(|key, value| {
                !(value.is_str() && ["description", "title", "$comment"].contains(&key))
            });
            keywords.iter_mut().for_each(|(_, value)| strip_prose(value));
        }
        Value::Array(items) => items.iter_mut().for_each(strip_prose),
        _ => {}
    }
}

/// Windows reads variables in any case.
fn is_ours(variable: &str) -> bool {
    let variable = variable.to_ascii_uppercase();
    variable.starts_with("TOOLCELL_") || Provider::key_variables().any(|key| key == variable)
}

/// Takes out what the operator's policy has already decided.
pub(super) fn drop_settled(request: &mut Table, policy: &Policy, policy_text: &str) -> Result<()> {
    let asked =
        Policy::parse(&request.to_string(), "".as_ref()).map_err(|fault| anyhow!(fault.cause))?;
    if let Some(rules) = request.get_mut("http").and_then(Value::as_array_mut) {
        let mut is_new =
            asked.http.iter().map(|rule| !policy.http.iter().any(|known| known.ties_with(rule)));
        rules.retain(|_| is_new.next().unwrap_or(false));
    }
    if let Some(dirs) = request.get_mut("dirs").and_then(Value::as_array_mut) {
        let mut mounts = asked.dirs.iter().map(|dir| &dir.mount);
        dirs.retain_mut(|dir| {
            let mount = mounts
                .next()
                .filter(|mount| !policy.dirs.iter().any(|known| known.mount == **mount));
            // It would otherwise follow the host path, which may yet change.
            dir.as_table_mut()
                .zip(mount)
                .map(|(dir, mount)| dir.insert("mount".into(), mount.as_str().into()))
                .is_some()
        });
    }
    // A tool's own key would override the operator's default for every tool.
    let own: Table = policy_text.parse()?;
    let is_default =
        |key: &str| own.get("tools").and_then(|tools| tools.get("*")?.get(key)).is_some();
    for (_, settings) in
        request.get_mut("tools").and_then(Value::as_table_mut).into_iter().flatten()
    {
        settings
            .as_table_mut()
            .into_iter()
            .for_each(|settings| settings.retain(|key, _| key == "approval" || !is_default(key)));
    }
    Ok(())
}
