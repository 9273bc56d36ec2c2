//! From `--approver` to the program or the address that it names.

use anyhow::{Context, Result};
use url::Url;

use super::flags::CallingArgs;
use super::setup::{Setup, read_ca_file};
use crate::ToolboxBuilder;
use crate::approver::{Destination, ExternalApprover, Program, Webhook};
use crate::util::APPROVER_TOKEN_VARIABLE;

pub(super) fn is_url(approver: &str) -> bool {
    ["http://", "https://"].iter().any(|scheme| approver.to_lowercase().starts_with(scheme))
}

/// Does nothing without the flag. A program does not inherit a variable whose value `is_token`.
pub(super) fn add_to(
    builder: ToolboxBuilder,
    setup: &Setup,
    args: &CallingArgs,
    is_token: impl Fn(&str) -> bool + Send + Sync + 'static,
) -> Result<ToolboxBuilder> {
    let Some(approver) = &args.approver else { return Ok(builder) };
    let (destination, files) = if is_url(approver) {
        let url = Url::parse(approver).context("`--approver` is not a valid URL")?;
        let token = (setup.variables)(APPROVER_TOKEN_VARIABLE);
        let authorities = read_ca_file(args.ca_file.as_deref())?;
        (Destination::Webhook(Webhook::new(url, token, authorities.as_deref())?), Vec::new())
    } else {
        let program = Program::new(approver)?.withholding(is_token);
        let files = program.files();
        (Destination::Program(program), files)
    };
    Ok(builder.external_approver(ExternalApprover::new(destination), files))
}
