//! Asks the operator before anything is written.

use anyhow::{Result, ensure};

use crate::cli::approve::{ask, has_a_person};
use crate::cli::error::with_hint;
use crate::cli::terminal::{self, Question};

pub(super) fn need_a_person(yes: bool) -> Result<()> {
    ensure!(
        yes || has_a_person(),
        with_hint("there is no terminal to ask on, so nothing was changed", "pass `--yes`")
    );
    Ok(())
}

/// The end of input is no.
pub(in crate::cli) async fn confirm(question: &str, default: bool) -> bool {
    let choices = if default { "[Y/n]" } else { "[y/N]" };
    let prompt = format!("{} {choices} ", terminal::one_line(question));
    loop {
        match ask(&Question::begin(), &prompt).await.as_deref() {
            Some("") => return default,
            Some("y" | "yes") => return true,
            Some("n" | "no") | None => return false,
            Some(_) => {}
        }
    }
}
