//! `serve --users`.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::ServeArgs;
use crate::Toolbox;
use crate::cli::error::with_hint;
use crate::cli::setup::{Setup, read_ca_file, read_env_file, variables};
use crate::cli::terminal;
use crate::log::Log;
use crate::mcp::sign_in::Directory;
use crate::tool::text::clip;
use crate::users::{Source, Users};
use crate::util::TOKEN_VARIABLE;

/// `None` without the flag.
pub(super) fn source(setup: &Setup, args: &ServeArgs, log: Option<&Log>) -> Result<Option<Source>> {
    let Some(file) = &args.users else { return Ok(None) };
    ensure!(
        (setup.variables)(TOKEN_VARIABLE).is_none(),
        with_hint(
            format!("`{TOKEN_VARIABLE}` cannot be used beside `--users`"),
            "unset it, and give its holder a table under `[users]`"
        )
    );
    let env_file = setup.args.env_file.clone();
    Ok(Some(Source {
        file: file.clone(),
        env_file: env_file.clone(),
        variables: Box::new(move || Ok(variables(read_env_file(env_file.as_deref())?))),
        authorities: read_ca_file(args.calling.ca_file.as_deref())?,
        log: log.cloned(),
    }))
}

/// Now, and after each change to the file. A misspelt tool would otherwise just be missing.
pub(super) async fn warn_of_unused_patterns(users: Arc<Users>, toolbox: Toolbox) -> Option<()> {
    let mut changes = users.changes();
    loop {
        let (users, tools) = (users.clone(), toolbox.tools());
        let unused =
            tokio::task::spawn_blocking(move || users.unused_patterns(&tools)).await.ok()?;
        if !unused.is_empty() {
            let names = format!("`{}`", unused.join("`, `"));
            terminal::warning(with_hint(
                format!("in the users file, no tool on offer fits {}", clip(&names, 500)),
                "a pattern must fit a long name, which is PLUGIN__TOOL",
            ));
        }
        changes.changed().await.ok()?;
    }
}
