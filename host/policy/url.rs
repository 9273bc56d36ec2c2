//! The `url` of a rule or of `[service]`, which may hold variables.

use super::reader::{Item, Result};
use super::settings::look_up;
use super::target::{Target, UrlError};
use super::{Template, Variables};

/// While a variable is unset, the URL's text is a path under this host. So URLs that start alike
/// can still be compared, and the tools can be listed. A call needs the variable.
const UNSET: &str = "https://unset.invalid/";

/// The URL as it is written, and what it stands for now.
pub(super) fn read(item: Item<'_>, variables: &Variables) -> Result<(Template, Target)> {
    let template = Template::read_path(item)?;
    // A policy that is only looked at has `${NAME}` for each variable's value.
    let value = |name: &str| look_up(variables, name).filter(|value| !value.starts_with("${"));
    let as_a_path = |_| format!("{UNSET}{}", template.text.trim().replace('*', "%2A"));
    let text = template.expand(&value).unwrap_or_else(as_a_path);
    let target = parse(&text).map_err(|fault| item.fault(describe(&template, &fault)))?;
    Ok((template, target))
}

pub(super) fn parse(text: &str) -> std::result::Result<Target, UrlError> {
    let target = Target::parse(text.trim())?;
    if text.contains(['?', '#']) {
        return Err(UrlError::Query);
    }
    let name = target.host().strip_prefix("*.").unwrap_or(target.host());
    if (name.contains('*') && target.host() != "*") || target.url.path().contains('*') {
        return Err(UrlError::MisplacedWildcard);
    }
    Ok(target)
}

/// A fault, with the variables whose values may be its cause.
pub(super) fn describe(template: &Template, fault: &UrlError) -> String {
    match Vec::from_iter(template.variables()).join("`, `").as_str() {
        "" => fault.to_string(),
        names => format!("{fault}; it is made from `{names}`"),
    }
}

/// Whether a variable was unset when this was read.
pub(super) fn is_unset(target: &Target) -> bool {
    target.url.as_str().starts_with(UNSET)
}
