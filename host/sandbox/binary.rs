//! What a plugin's bytes say before they are compiled.

use wasmparser::{Parser, Payload};

use crate::backend::PluginError;
use crate::tool::text::clip;

pub(super) const OUR_INTERFACE: &str = "toolcell:plugin/tools@";

/// Refuses what cannot be a plugin, and says what it is instead.
pub(super) fn check_kind(wasm: &[u8]) -> Result<(), PluginError> {
    if wasm.is_empty() {
        return Err(PluginError::Empty);
    }
    if Parser::is_core_wasm(wasm) {
        return Err(if is_extism(wasm) { PluginError::Extism } else { PluginError::CoreModule });
    }
    if !Parser::is_component(wasm) {
        return Err(PluginError::NotWasm);
    }
    outer_names(wasm).into_iter().try_for_each(check_version)
}

fn check_version(name: &str) -> Result<(), PluginError> {
    let shown = || clip(name, 100).into_owned();
    if name.starts_with("wasi:") && name.contains("@0.3.") {
        return Err(PluginError::NewerWasi(shown()));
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

fn is_extism(module: &[u8]) -> bool {
    payloads(module).any(|payload| {
        let Payload::ImportSection(imports) = payload else { return false };
        let mut imports = imports.into_imports().map_while(Result::ok);
        imports.any(|import| {
            import.module.starts_with("extism:") || import.name.starts_with("extism_")
        })
    })
}

/// The first names that the outermost component imports and exports.
fn outer_names(component: &[u8]) -> Vec<&str> {
    let (mut names, mut depth) = (Vec::new(), 0_usize);
    for payload in payloads(component) {
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth = depth.saturating_sub(1),
            Payload::ComponentImportSection(imports) if depth == 1 => {
                names.extend(
                    imports
                        .into_iter()
                        .map_while(Result::ok)
                        .take(1024)
                        .map(|import| import.name.name),
                );
            }
            Payload::ComponentExportSection(exports) if depth == 1 => {
                names.extend(
                    exports
                        .into_iter()
                        .map_while(Result::ok)
                        .take(1024)
                        .map(|export| export.name.name),
                );
            }
            _ => {}
        }
        names.truncate(4096);
    }
    names
}

pub(super) fn custom_sections<'a>(wasm: &'a [u8], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    payloads(wasm).filter_map(move |payload| match payload {
        Payload::CustomSection(section) if section.name() == name => Some(section.data()),
        _ => None,
    })
}
