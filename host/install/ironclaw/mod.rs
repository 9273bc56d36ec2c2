//! An IronClaw package, which is a folder, as one plugin file. All of the folder is untrusted.

mod capabilities;
mod files;
mod manifest;
mod request;

use std::path::Path;

use self::capabilities::Capabilities;
pub(crate) use self::files::PackageError;
use self::files::PackageFiles;
use self::manifest::Manifest;
use self::request::Request;
use super::{FetchError, download};
use crate::sandbox::ironclaw::package::Package;

const MANIFEST: &str = "manifest.toml";
const CAPABILITIES: &str = ".capabilities.json";

/// The package's module, with what the package says of it appended.
pub(super) fn pack(folder: &Path) -> Result<Vec<u8>, FetchError> {
    let files = PackageFiles::open(folder)?;
    let manifest = files.has(MANIFEST).then(|| files.toml::<Manifest>(MANIFEST)).transpose()?;
    let capabilities = files.only_one(CAPABILITIES)?;
    let capabilities = capabilities.map(|name| files.json::<Capabilities>(&name)).transpose()?;

    let (mut package, mut request) = (Package::default(), Request::default());
    let module = match (&manifest, &capabilities) {
        (Some(manifest), _) => {
            let module = manifest.module()?.to_owned();
            package.version = manifest.version.clone();
            package.tools = manifest.tools(&files)?;
            request = manifest.request();
            module
        }
        (None, Some(capabilities)) => {
            package.version = capabilities.version.clone();
            files.only_one(".wasm")?.ok_or(PackageError::NotBuilt("NAME.wasm".into()))?
        }
        (None, None) => return Err(PackageError::NotAPackage.into()),
    };
    // It has paths and methods, where a manifest has only hosts.
    if let Some(http) = capabilities.as_ref().and_then(Capabilities::http) {
        (request.routes, request.credentials) = (http.routes(), http.credentials());
    }
    package.rules = request.to_rules()?;

    if !files.has(&module) {
        return Err(PackageError::NotBuilt(module).into());
    }
    let mut wasm = download::from_file(&files.path(&module)?)?;
    if !crate::sandbox::ironclaw::is_exported_by(&wasm) {
        return Err(PackageError::NotATool(module).into());
    }
    package.append_to(&mut wasm);
    Ok(wasm)
}
