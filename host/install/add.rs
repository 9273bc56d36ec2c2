//! Installs or updates a plugin, pinned by its digest.

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::draft::Draft;
use super::staged::Staged;
use super::{FetchError, InstallError, Origin, PluginFolder, changes};
use crate::backend::Source;
use crate::policy::{Pin, Policy};
use crate::toolbox::Inspection;
use crate::toolbox::folder::check_name;
use crate::toolbox::kinds::{self, PluginFile};

/// A plugin that has been fetched and opened, and is not on the disk.
pub(crate) struct Download {
    bytes: Bytes,
    pub file: PluginFile,
}

/// What installing a [`Download`] would do.
pub(crate) struct AddPlan<'a> {
    pub inspection: Inspection,
    /// How it differs from the installed version, if there is one.
    pub changes: Option<Vec<String>>,
    /// What the policy that is there would let the new code do. A policy may outlive its plugin.
    pub inherited_grants: Vec<String>,
    folder: &'a PluginFolder,
    name: &'a str,
    download: &'a Download,
    policy: Policy,
    policy_text: String,
}

impl PluginFolder {
    pub fn check_new_name(name: &str) -> Result<(), InstallError> {
        check_name(name).map_err(|fault| InstallError::Name { name: name.into(), fault })
    }

    /// A file that does not have the digest `sha256` is never opened.
    pub async fn download(
        &self,
        origin: &Origin,
        sha256: Option<&str>,
        authorities: Option<&[u8]>,
    ) -> Result<Download, FetchError> {
        let bytes = Bytes::from(origin.fetch(authorities).await?);
        if let Some(expected) = sha256 {
            let digest = hex::encode(Sha256::digest(&bytes));
            if !digest.eq_ignore_ascii_case(expected.trim().trim_start_matches("sha256:")) {
                return Err(FetchError::WrongDigest { digest, expected: expected.into() });
            }
        }
        let file =
            kinds::open(&self.runtime, Source::Bytes(bytes.clone()), &Pin::default()).await?;
        Ok(Download { bytes, file })
    }

    /// `None` if this very file is installed and pinned already.
    pub async fn plan_add<'a>(
        &'a self,
        name: &'a str,
        download: &'a Download,
    ) -> Result<Option<AddPlan<'a>>, InstallError> {
        Self::check_new_name(name)?;
        let (policy, policy_text) = (self.policy(name)?, self.policy_text(name)?);
        let (new, pin) = (&download.file, &policy.pin);
        let old = self.open(&self.plugin_file(name), pin).await.ok();
        if !pin.digests().is_empty() && old.as_ref().is_some_and(|old| old.digest == new.digest) {
            return Ok(None);
        }
        let mut inherited_grants = policy.grants();
        let mut tools = new.backend.manifest().tool_names().into_iter().chain(["*"]);
        if tools.any(|tool| policy.tools.approval(tool) == Some(false)) {
            inherited_grants.push("run without approval".into());
        }
        Ok(Some(AddPlan {
            inspection: self.toolbox.report_on(name, new, &policy),
            changes: old
                .map(|old| changes::between(old.backend.manifest(), new.backend.manifest())),
            inherited_grants,
            folder: self,
            name,
            download,
            policy,
            policy_text,
        }))
    }
}

impl Download {
    /// Whether the plugin asks for anything beyond the default policy.
    pub fn asks_for_grants(&self) -> bool {
        let request = self.file.backend.manifest().requested_policy.as_deref().unwrap_or_default();
        Policy::parse(request, "".as_ref()).is_ok_and(|request| !request.allowances().is_empty())
    }
}

impl AddPlan<'_> {
    /// Refuses a plan that must not be committed. Only a person can hand grants to new code.
    pub fn check(&self, a_person_decides: bool) -> Result<(), InstallError> {
        if !a_person_decides && !self.inherited_grants.is_empty() {
            return Err(InstallError::HasGrants(self.name.into()));
        }
        self.download.file.check_policy(&self.policy).map_err(|fault| {
            let file = self.folder.policy_file(self.name).display().to_string();
            InstallError::OutdatedPolicy { file, fault }
        })
    }

    /// Both files are written before either is put in place. The pin goes first, so that at no moment
    /// can the new code run under a policy that was not meant for it.
    pub fn commit(self) -> Result<(), InstallError> {
        let Self { folder, name, download, policy_text, .. } = self;
        folder.check_unchanged(name, &policy_text)?;
        let path = folder.policy_file(name);
        let plugin = Staged::write(&download.bytes, &folder.plugin_file(name))?;
        let old_policy =
            if path.exists() { Some(Staged::write(policy_text.as_bytes(), &path)?) } else { None };
        let pinned = Draft::of(&policy_text)?.pinned(&download.file.digest);
        Staged::write(pinned.to_string().as_bytes(), &path)?.commit()?;

        let installed = plugin.commit();
        if installed.is_err() {
            // The first error is the one to report, whatever comes of putting the policy back.
            match old_policy {
                Some(old) => drop(old.commit()),
                None => drop(std::fs::remove_file(&path)),
            }
        }
        installed
    }
}
