//! `serve --print-config`.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::{ServeArgs, users};
use crate::approver::Program;
use crate::cli::approver_flag;
use crate::cli::setup::Setup;
use crate::log::runs_folder;
use crate::util::TOKEN_VARIABLE;

/// Clients start a server in a folder and an environment of their own, so every path is absolute.
pub(super) fn client_settings(setup: &Setup, args: &ServeArgs) -> Result<serde_json::Value> {
    if let Some(address) = &args.http {
        let users = users::source(setup, args, None)?;
        if let Some(url) = users.as_ref().map(|it| it.oauth_resource()).transpose()?.flatten() {
            return Ok(json!({"type": "http", "url": url}));
        }
        let mut settings = json!({"type": "http", "url": format!("http://{address}/mcp")});
        if users.is_some() || (setup.variables)(TOKEN_VARIABLE).is_some() {
            settings["headers"] = json!({"Authorization": format!("Bearer ${{{TOKEN_VARIABLE}}}")});
        }
        return Ok(settings);
    }
    let absolute = |path: &Path| {
        anyhow::Ok(
            std::path::absolute(path)?.to_str().context("a path is not valid text")?.to_owned(),
        )
    };
    let mut words = Vec::new();
    if let Some(project) = &setup.project {
        words.extend(["dev".into(), absolute(&project.folder)?]);
    }
    words.extend(["serve".into(), "--plugins".into(), absolute(&setup.plugins)?]);
    if let Some(policies) = &setup.args.policies {
        words.extend(["--policies".into(), absolute(policies)?]);
    }
    if let Some(state) = &setup.args.state {
        words.extend(["--state".into(), absolute(state)?]);
    }
    if args.calling.log.is_none() {
        words.extend(["--log".into(), absolute(&runs_folder()?.join(""))?]);
    }
    // Some clients hand a model all of `structuredContent`, which is never cut.
    words.push("--text-only".into());
    if setup.is_guarded(&args.calling)? {
        words.push("--guard".into());
    }
    // Every other flag that is left takes a value.
    let mut given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    while let Some(word) = given.next() {
        let (flag, value) = match word.split_once('=') {
            // The command, and under `dev` its folder.
            _ if !word.starts_with('-') => continue,
            _ if ["--print-config", "--text-only", "--guard", "--keep-log"].contains(&&*word) => {
                continue;
            }
            _ if word == "--record" => {
                words.push(word);
                continue;
            }
            Some((flag, value)) => (flag.to_owned(), value.to_owned()),
            None => (word, given.next().unwrap_or_default()),
        };
        match &*flag {
            "--plugins" | "--policies" | "--state" => {}
            "--env-file" | "--ca-file" | "--log" => words.extend([flag, absolute(value.as_ref())?]),
            "--approver" if !approver_flag::is_url(&value) => {
                let command = Program::new(&value)?.with_absolute_paths();
                words.extend([flag, command.context("a path is not valid text")?]);
            }
            _ => words.extend([flag, value]),
        }
    }
    Ok(json!({"command": absolute(&std::env::current_exe()?)?, "args": words}))
}
