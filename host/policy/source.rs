//! `source`: where `toolcell sync` gets a plugin's file.

use super::reader::{Item, Result};
use super::{Pin, Template};

const SCHEMES: [&str; 5] = ["oci", "https", "http", "sample", "mcp"];

/// Its variables are looked up only when the file is fetched, so a plugin runs without them.
pub(super) fn read(item: Item<'_>, pin: &Pin) -> Result<Template> {
    let source = Template::read_path(item)?;
    if source.text.trim().is_empty() {
        return Err(item.fault("is empty"));
    }
    if let Some((scheme, rest)) = source.text.split_once("://") {
        if !scheme.contains("${") && !SCHEMES.contains(&scheme) {
            let forms =
                "must be a path, or start with `https://`, `oci://`, `sample://` or `mcp://`";
            return Err(item.fault(forms));
        }
        if scheme == "mcp" && !rest.is_empty() {
            return Err(
                item.fault("can have nothing after `mcp://`; `[service]` says where the server is")
            );
        }
    }
    if pin.digests().is_empty() {
        return Err(item.fault("needs `sha256`, or whoever holds the source could choose the code"));
    }
    Ok(source)
}
