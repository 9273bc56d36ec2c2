//! What a plugin's bytes say before they are compiled.

use wasmparser::{Parser, Payload};

use super::ironclaw;
use crate::backend::{PluginError, Unsupported};
use crate::tool::text::clip;

pub(super) const OUR_INTERFACE: &str = "toolcell:plugin/tools@";
const MAX_NAMES: usize = 2048;

/// Refuses what cannot be a plugin, and says what it is instead. A module is looked at later, where
/// it is compiled.
pub(super) fn check_kind(wasm: &[u8]) -> Result<(), PluginError> {
    if wasm.is_empty() {
        return Err(PluginError::Empty);
    }
    if Parser::is_core_wasm(wasm) {
        return Ok(());
    }
    if !Parser::is_component(wasm) {
        return Err(PluginError::NotWasm);
    }
    let Names { imports, exports } = outer_names(wasm);
    if !exports.iter().any(|name| name.starts_with(OUR_INTERFACE)) {
        check_host(&imports, &exports)?;
    }
    imports.into_iter().chain(exports).try_for_each(check_version)
}

/// Refuses a component that was made for another kind of host.
fn check_host(imports: &[&str], exports: &[&str]) -> Result<(), Unsupported> {
    let has = |names: &[&str], start| names.iter().any(|name| name.starts_with(start));
    if has(exports, "act:") {
        return Err(Unsupported::Act);
    }
    if has(exports, "wasmcp:") || has(imports, "wasmcp:") && has(exports, "wasi:") {
        return Err(Unsupported::Wasmcp);
    }
    if ["fermyon:spin/", "spin:"].iter().any(|spin| has(imports, spin) || has(exports, spin)) {
        return Err(Unsupported::Spin);
    }
    match exports.iter().find(|name| ironclaw::is_unknown_version(name)) {
        Some(name) => Err(Unsupported::OtherIronClaw(clip(name, 100).into_owned())),
        None => Ok(()),
    }
}

fn check_version(name: &str) -> Result<(), PluginError> {
    let shown = || clip(name, 100).into_owned();
    if name.starts_with("wasi:") && name.contains("@0.3.") {
        return Err(Unsupported::NewerWasi(shown()).into());
    }
    match name.strip_prefix(OUR_INTERFACE) {
        Some(version) if !version.starts_with("0.1.") => Err(PluginError::NewerInterface(shown())),
        _ => Ok(()),
    }
}

/// What can be read; the compiler reports a file that is damaged.
fn payloads(wasm: &[u8]) -> impl Iterator<Item = Payload<'_>> {
    Parser::new(0).parse_all(wasm).map_while(Result::ok)
}

#[derive(Default)]
pub(super) struct Names<'a> {
    pub imports: Vec<&'a str>,
    pub exports: Vec<&'a str>,
}

/// The first names that the outermost component imports and exports.
pub(super) fn outer_names(component: &[u8]) -> Names<'_> {
    let (mut names, mut depth) = (Names::default(), 0_usize);
    for payload in payloads(component) {
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth = depth.saturating_sub(1),
            Payload::ComponentImportSection(imports) if depth == 1 => {
                let imports = imports.into_iter().map_while(Result::ok);
                let room = MAX_NAMES - names.imports.len();
                names.imports.extend(imports.take(room).map(|import| import.name.name));
            }
            Payload::ComponentExportSection(exports) if depth == 1 => {
                let exports = exports.into_iter().map_while(Result::ok);
                let room = MAX_NAMES - names.exports.len();
                names.exports.extend(exports.take(room).map(|export| export.name.name));
            }
            _ => {}
        }
    }
    names
}

pub(super) fn custom_sections<'a>(wasm: &'a [u8], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    payloads(wasm).filter_map(move |payload| match payload {
        Payload::CustomSection(section) if section.name() == name => Some(section.data()),
        _ => None,
    })
}

pub(super) fn largest_code_section(wasm: &[u8]) -> Option<&[u8]> {
    let sections = payloads(wasm).filter_map(|payload| match payload {
        Payload::CodeSectionStart { range, .. } => wasm.get(range),
        _ => None,
    });
    sections.max_by_key(|code| code.len())
}
