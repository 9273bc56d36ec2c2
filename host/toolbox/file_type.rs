//! Which files are plugins, by the endings of their names.

use std::path::{Path, PathBuf};

use crate::service::openapi::Syntax;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FileType {
    Wasm,
    OpenApi(Syntax),
    Mcp,
}

/// Of several files with one name, the first here is the plugin.
const ENDINGS: [(&str, FileType); 5] = [
    (".wasm", FileType::Wasm),
    (".openapi.json", FileType::OpenApi(Syntax::Json)),
    (".openapi.yaml", FileType::OpenApi(Syntax::Yaml)),
    (".openapi.yml", FileType::OpenApi(Syntax::Yaml)),
    (".mcp.json", FileType::Mcp),
];
/// Outside a plugins folder, a description needs no `.openapi` in its name.
const PLAIN_ENDINGS: [(&str, FileType); 3] = [
    (".json", FileType::OpenApi(Syntax::Json)),
    (".yaml", FileType::OpenApi(Syntax::Yaml)),
    (".yml", FileType::OpenApi(Syntax::Yaml)),
];

impl FileType {
    /// The name and the type of a file that the operator has pointed to, if its ending tells them.
    pub fn of(file: &Path) -> Option<(String, Self)> {
        split(file, &ENDINGS).or_else(|| split(file, &PLAIN_ENDINGS))
    }

    /// Where a plugin of this type is installed.
    #[cfg(feature = "cli")]
    pub fn path(self, folder: &Path, name: &str) -> PathBuf {
        let ending = ENDINGS.iter().find(|(_, known)| *known == self).map(|(ending, _)| *ending);
        folder.join(format!("{name}{}", ending.unwrap_or_default()))
    }
}

fn split(file: &Path, endings: &[(&str, FileType)]) -> Option<(String, FileType)> {
    let file_name = file.file_name()?.to_string_lossy();
    endings.iter().find_map(|(ending, file_type)| {
        let name = file_name.strip_suffix(ending).filter(|name| !name.is_empty())?;
        Some((name.into(), *file_type))
    })
}

/// The name of the plugin in this file, or `None` if a plugins folder's file of this name is none.
pub(crate) fn plugin_name(file: &Path) -> Option<String> {
    split(file, &ENDINGS).map(|(name, _)| name)
}

/// The files in `folder` that have this plugin's name. The first is the plugin.
pub(crate) fn plugin_files(folder: &Path, name: &str) -> impl Iterator<Item = PathBuf> {
    let paths = ENDINGS.iter().map(move |(ending, _)| folder.join(format!("{name}{ending}")));
    paths.filter(|path| path.symlink_metadata().is_ok())
}

/// The file in `folder` that holds the plugin of this name, or else where a `.wasm` file would.
pub(crate) fn plugin_path(folder: &Path, name: &str) -> PathBuf {
    plugin_files(folder, name).next().unwrap_or_else(|| folder.join(format!("{name}.wasm")))
}
