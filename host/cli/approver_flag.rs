//! From `--approver` to the program or the address that it names.

use std::sync::Arc;

use anyhow::{Context, Result};
use url::Url;

use super::flags::CallingArgs;
use super::setup::{Setup, read_ca_file};
use crate::ToolboxBuilder;
use crate::approver::{Destination, ExternalApprover, Program, Webhook};
use crate::users::Users;
use crate::util::{APPROVER_TOKEN_VARIABLE, TOKEN_VARIABLE};

pub(super) fn is_url(approver: &str) -> bool {
    ["http://", "https://"].iter().any(|scheme| approver.to_lowercase().starts_with(scheme))
}

/// Does nothing without the flag. A program inherits no token that clients sign in with.
pub(super) fn add_to(
    builder: ToolboxBuilder,
    setup: &Setup,
    args: &CallingArgs,
    users: Option<Arc<Users>>,
) -> Result<ToolboxBuilder> {
    let Some(approver) = &args.approver else { return Ok(builder) };
    let (destination, files) = if is_url(approver) {
        let url = Url::parse(approver).context("`--approver` is not a valid URL")?;
        let token = (setup.variables)(APPROVER_TOKEN_VARIABLE);
        let authorities = read_ca_file(args.ca_file.as_deref())?;
        (Destination::Webhook(Webhook::new(url, token, authorities.as_deref())?), Vec::new())
    } else {
        let shared = (setup.variables)(TOKEN_VARIABLE);
        let is_token = move |text: &str| {
            shared.as_deref() == Some(text) || users.as_ref().is_some_and(|it| it.has_token(text))
        };
        let program = Program::new(approver)?.withholding(is_token);
        let files = program.files();
        (Destination::Program(program), files)
    };
    Ok(builder.external_approver(ExternalApprover::new(destination), files))
}
