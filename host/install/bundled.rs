//! A Wassette policy that came with a plugin from a registry. It is only a request.
//!
//! It is kept hidden in the plugins folder under the plugin's name and digest, so it can never be
//! taken for another version's.

use std::error::Error;
use std::path::PathBuf;

use toml::Table;

use super::add::Download;
use super::staged::FolderLock;
use super::{InstallError, PluginFolder, request, wassette};
use crate::policy::Policy;
use crate::tool::text::with_causes;
use crate::toolbox::Inspection;
use crate::util::paths_in;

const EXTENSION: &str = ".yaml";
const DIGEST_DIGITS: usize = 64;

impl PluginFolder {
    pub(super) fn bundled_file(&self, name: &str, digest: &str) -> PathBuf {
        self.plugins.join(format!(".{name}.{digest}{EXTENSION}"))
    }

    /// The text of a registry's policy layer. One that cannot be offered is left out with a warning,
    /// since the plugin runs without it.
    pub(super) fn accept_bundled(&self, layer: Vec<u8>) -> Option<String> {
        let checked = self.check_bundled(layer).map_err(|fault| with_causes(&*fault));
        if let Err(fault) = &checked {
            let hint = tracing::field::display("write the plugin's policy yourself");
            tracing::warn!(hint, "the policy that comes with it is left out: {fault}");
        }
        checked.ok()
    }

    fn check_bundled(&self, layer: Vec<u8>) -> Result<String, Box<dyn Error>> {
        let text = wassette::text_of(layer)?;
        request::checked(&wassette::convert(&text, &*self.variables)?.to_string(), &[])?;
        Ok(text)
    }

    /// Stores a download's bundled policy, if it has one.
    pub(super) fn keep_bundled(
        &self,
        lock: &FolderLock,
        name: &str,
        download: &Download,
    ) -> Result<(), InstallError> {
        let Some(text) = &download.bundled_policy else { return Ok(()) };
        let path = self.bundled_file(name, &download.file.digest);
        if std::fs::read(&path).is_ok_and(|stored| stored == text.as_bytes()) {
            return Ok(());
        }
        lock.stage(text.as_bytes(), &path)?.commit()
    }

    /// The bundled policy of this version of an installed plugin, in our keys.
    pub(super) fn bundled_request(
        &self,
        name: &str,
        digest: &str,
    ) -> Result<Option<Table>, InstallError> {
        let path = self.bundled_file(name, digest);
        if !path.exists() {
            return Ok(None);
        }
        self.convert_file(&path).map(Some)
    }

    /// Reports on an installed plugin, with what its bundled policy asks for.
    pub async fn inspect(&self, name: &str) -> Result<Inspection, InstallError> {
        let mut inspection = self.toolbox.inspect(name).await?;
        if let Some(request) = self.bundled_request(name, &inspection.sha256)? {
            // The report tells of a policy that is invalid.
            let policy = self.policy(name).unwrap_or_default();
            inspection.add_request(Policy::parse(&request.to_string(), "".as_ref()), &policy);
        }
        Ok(inspection)
    }

    /// Deletes the plugin's bundled policies, but for that of the version `kept`.
    pub(super) fn delete_bundled(&self, lock: &FolderLock, name: &str, kept: Option<&str>) {
        let prefix = format!(".{name}.");
        for path in paths_in(&self.plugins) {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let digest = file.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(EXTENSION));
            if digest.is_some_and(|digest| digest.len() == DIGEST_DIGITS) && digest != kept {
                // One that stays is never read.
                let _ = lock.delete(&path);
            }
        }
    }
}
