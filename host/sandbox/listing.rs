//! A copy of what `describe` returns, in a custom section, so that a plugin can be listed with nothing
//! compiled. It is as untrusted as the plugin, and is compared with `describe` before the first call.

use super::binary::{self, OUR_INTERFACE};
use super::exports::manifest;
use super::linked::listed_imports;
use crate::tool::manifest::Manifest;

const SECTION: &str = "toolcell:manifest";
/// No more than `describe` may return.
const MAX_BYTES: usize = 4 << 20;

/// `None` if the plugin has no such section, or one that cannot be used. `describe` then has the say.
pub(super) fn read(wasm: &[u8]) -> Option<Manifest> {
    binary::check_kind(wasm).ok()?;
    let names = binary::outer_names(wasm);
    if !names.exports.iter().any(|name| name.starts_with(OUR_INTERFACE)) {
        return None;
    }
    let json = binary::custom_sections(wasm, SECTION).last().filter(|json| json.len() <= MAX_BYTES);
    let manifest = manifest(serde_json::from_slice(json?).ok()?).ok()?;
    manifest.check().ok()?;
    Some(Manifest { imports: listed_imports(names.imports.into_iter()), ..manifest })
}

/// The component with this section at its end, unless that is what it already says.
#[cfg(feature = "cli")]
pub(super) fn add(mut wasm: Vec<u8>, declaration: &super::exports::Declaration) -> Vec<u8> {
    use wasm_encoder::{ComponentSection, CustomSection};

    let json = serde_json::to_vec(declaration).expect("a manifest is plain JSON");
    if binary::custom_sections(&wasm, SECTION).last() != Some(&json) {
        CustomSection { name: SECTION.into(), data: json.into() }.append_to_component(&mut wasm);
    }
    wasm
}

/// Whether a plugin describes itself as it was listed.
pub(super) fn is_true_to(listed: &Manifest, described: &Manifest) -> bool {
    let claims = |manifest: &Manifest| {
        serde_json::json!([manifest.version, manifest.tools, manifest.requested_policy])
    };
    claims(listed) == claims(described)
}
