//! Installs or updates a plugin, pinned by its digest.

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::draft::Draft;
use super::folder::Reviewed;
use super::staged::{FolderLock, Staged};
use super::{FetchError, InstallError, Origin, PluginFolder, changes, wassette};
use crate::backend::Source;
use crate::policy::{Pin, Policy};
use crate::tool::manifest::Kind;
use crate::tool::text::with_causes;
use crate::toolbox::Inspection;
use crate::toolbox::file_type::FileType;
use crate::toolbox::folder::check_name;
use crate::toolbox::kinds::{self, PluginFile};

/// A plugin that has been fetched and opened, and is not in the plugins folder.
pub(crate) struct Download {
    pub(super) bytes: Bytes,
    pub(super) file_type: FileType,
    pub file: PluginFile,
    /// The text of a Wassette policy that came with it.
    pub(super) bundled_policy: Option<String>,
    /// A build has none, and nor has what a server listed.
    pub origin: Option<Origin>,
}

/// What installing a [`Download`] would do.
pub(crate) struct AddPlan<'a> {
    pub inspection: Inspection,
    /// This very file is installed and pinned already, so a commit only tidies up.
    pub is_installed: bool,
    /// How it differs from the installed version, if there is one.
    pub changes: Option<Vec<String>>,
    /// What the policy that is there would let the new code do. A policy may outlive its plugin.
    pub inherited_grants: Vec<String>,
    folder: &'a PluginFolder,
    name: &'a str,
    download: &'a Download,
    /// What governs it, less its pin. For a server it may say more than the policy that is there.
    policy_text: String,
    policy: Policy,
    reviewed: Reviewed,
    /// The digest of the installed file, if the policy allows it.
    old_digest: Option<String>,
    /// What the policy's `source` becomes.
    pub(super) source: Option<String>,
}

impl PluginFolder {
    pub fn check_new_name(name: &str) -> Result<(), InstallError> {
        check_name(name).map_err(|fault| InstallError::Name { name: name.into(), fault })
    }

    /// If any `digests` are given, a file that has none of them is never opened.
    pub async fn download(
        &self,
        name: &str,
        origin: Origin,
        digests: &[String],
        authorities: Option<&[u8]>,
    ) -> Result<Download, FetchError> {
        let fetched = origin.fetch(authorities).await?;
        let file_type = origin.file_type(&fetched.plugin);
        let download = self.open_download(name, file_type, fetched.plugin.into(), digests).await?;
        let bundled_policy = fetched.policy.and_then(|layer| self.accept_bundled(layer));
        Ok(Download { bundled_policy, origin: Some(origin), ..download })
    }

    pub(super) async fn open_download(
        &self,
        name: &str,
        file_type: FileType,
        bytes: Bytes,
        digests: &[String],
    ) -> Result<Download, FetchError> {
        let digest = hex::encode(Sha256::digest(&bytes));
        let is_its = |given: &String| {
            digest.eq_ignore_ascii_case(given.trim().trim_start_matches("sha256:"))
        };
        if !digests.is_empty() && !digests.iter().any(is_its) {
            return Err(FetchError::WrongDigest { digest, expected: digests.join(" or ") });
        }
        let source = Source::Bytes(bytes.clone());
        let file = kinds::open_as(file_type, &self.runtime, name, source, &Pin::default()).await?;
        Ok(Download { bytes, file_type, file, bundled_policy: None, origin: None })
    }

    /// Opens the operator's own build.
    pub async fn open_build(&self, name: &str, wasm: Vec<u8>) -> Result<Download, InstallError> {
        let bytes = Bytes::from(wasm);
        let source = Source::Bytes(bytes.clone());
        let file = self.toolbox.open_plugin(name, name, Ok(source), &Pin::default()).await?;
        Ok(Download { bytes, file_type: FileType::Wasm, file, bundled_policy: None, origin: None })
    }

    /// Whether the policy of this name allows only other files than `build`.
    pub fn is_pinned_against(&self, name: &str, build: &Download) -> Result<bool, InstallError> {
        match self.policy(name) {
            Ok(policy) => Ok(!policy.pin.allows(&build.file.digest)),
            // An author may mend a policy later, unless it could hold a pin.
            Err(_) if !self.policy_text(name)?.contains("sha256") => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Puts a build in the folder, and leaves its policy alone, which must allow it.
    pub fn copy_in(&self, name: &str, build: &Download) -> Result<(), InstallError> {
        let lock = self.lock(name)?;
        if self.is_pinned_against(name, build)? {
            return Err(InstallError::ChangedMeanwhile(self.policy_file(name)));
        }
        let path = build.file_type.path(&self.plugins, name);
        if std::fs::read(&path).is_ok_and(|installed| installed == build.bytes) {
            return Ok(());
        }
        lock.stage(&build.bytes, &path)?.commit()
    }

    pub async fn plan_add<'a>(
        &'a self,
        name: &'a str,
        download: &'a Download,
    ) -> Result<AddPlan<'a>, InstallError> {
        Self::check_new_name(name)?;
        let (reviewed, _) = self.review(name)?;
        let policy_text = match &download.origin {
            Some(Origin::Sample(sample)) if !self.policy_file(name).exists() => {
                sample.policy_text()?
            }
            _ => reviewed.policy_text.clone(),
        };
        self.plan_add_under(name, download, reviewed, policy_text).await
    }

    pub(super) async fn plan_add_under<'a>(
        &'a self,
        name: &'a str,
        download: &'a Download,
        reviewed: Reviewed,
        policy_text: String,
    ) -> Result<AddPlan<'a>, InstallError> {
        let policy = self.parse_policy(&policy_text).map_err(InstallError::InvalidDraft)?;
        let (new, pin) = (&download.file, &policy.pin);
        // Hashed apart from opening, so that a version which fails to load just now stays allowed.
        let old_digest = self.allowed_digest(name, pin).await;
        let old = self.open(name, pin).await.ok();

        let mut inherited_grants = policy.grants();
        let mut tools = new.backend.manifest().tool_names().into_iter().chain(["*"]);
        if tools.any(|tool| policy.tools.is_exempt(tool)) {
            inherited_grants.push("run without approval".into());
        }
        let mut inspection = self.toolbox.report_on(name, new, &policy);
        if let Some(request) = download.bundled_request(self) {
            inspection.add_request(Policy::parse(&request, "".as_ref()), &policy);
        }
        Ok(AddPlan {
            inspection,
            is_installed: !pin.digests().is_empty()
                && old_digest.as_ref() == Some(&new.digest)
                && policy_text == reviewed.policy_text,
            changes: old
                .map(|old| changes::between(old.backend.manifest(), new.backend.manifest())),
            inherited_grants,
            source: self.source_for(name, &new.digest, download.origin.as_ref(), &policy),
            folder: self,
            name,
            download,
            policy_text,
            policy,
            reviewed,
            old_digest,
        })
    }
}

impl Download {
    /// Whether the plugin asks for anything beyond the default policy.
    pub fn asks_for_grants(&self, folder: &PluginFolder) -> bool {
        let manifest = self.file.backend.manifest();
        manifest.kind == Kind::OpenApi
            || manifest
                .requested_policy
                .clone()
                .into_iter()
                .chain(self.bundled_request(folder))
                .any(|request| {
                    Policy::parse_requested(&request)
                        .is_ok_and(|asked| !asked.allowances().is_empty())
                })
    }

    /// The bundled policy, as the text of one of ours.
    fn bundled_request(&self, folder: &PluginFolder) -> Option<String> {
        let converted = wassette::convert(self.bundled_policy.as_ref()?, &*folder.variables);
        Some(converted.ok()?.to_string())
    }
}

impl AddPlan<'_> {
    /// Refuses a plan that must not be committed. Grants go to new code only if the operator
    /// vouches for it: in person, by its digest, or by building it.
    pub fn check(&self, is_vouched_for: bool) -> Result<(), InstallError> {
        if !is_vouched_for && !self.inherited_grants.is_empty() {
            return Err(InstallError::HasGrants(self.name.into()));
        }
        self.download.file.backend.check_policy(&self.policy).map_err(|fault| {
            let file = self.folder.policy_file(self.name).display().to_string();
            InstallError::OutdatedPolicy { file, fault }
        })
    }

    /// A sample under the policy that came with it, or with an earlier version of it.
    pub fn is_sample_with_own_policy(&self) -> bool {
        matches!(self.download.origin, Some(Origin::Sample(_)))
            && (self.has_new_policy() || self.is_from_its_source())
    }

    fn is_from_its_source(&self) -> bool {
        let source = self.policy.source.as_ref();
        source.is_some_and(|source| self.folder.origin_of(source).ok() == self.download.origin)
    }

    /// What the policy's `source` becomes, unless it stays as it is.
    pub fn new_source(&self) -> Option<&str> {
        let old = self.policy.source.as_ref().map(|source| source.text.as_str());
        self.source.as_deref().filter(|&new| Some(new) != old)
    }

    pub fn has_new_policy(&self) -> bool {
        self.policy_text != self.reviewed.policy_text
    }

    pub fn commit(self) -> Result<(), InstallError> {
        let Self { folder, name, download, .. } = self;
        let digest = &download.file.digest;
        let lock = folder.lock_unchanged(name, &self.reviewed)?;
        if let Some(Origin::Sample(sample)) = &download.origin {
            sample.copy_data(&self.policy, &folder.policies)?;
        }
        // The request goes first, so that the new version is never without it.
        folder.keep_bundled(&lock, name, download)?;
        if !self.is_installed {
            if let Err(error) = self.swap(&lock) {
                folder.delete_bundled(&lock, name, self.old_digest.as_deref());
                return Err(error);
            }
        } else {
            self.tidy_policy(&lock)?;
        }
        folder.delete_bundled(&lock, name, Some(digest));
        Ok(())
    }

    /// For a file that is installed already.
    fn tidy_policy(&self, lock: &FolderLock) -> Result<(), InstallError> {
        let has_more_digests = self.policy.pin.digests().len() > 1;
        if !has_more_digests && self.new_source().is_none() {
            return Ok(());
        }
        let text = self.pinned(&[&self.download.file.digest])?;
        let policy_file = self.folder.policy_file(self.name);
        let written = lock.stage(text.as_bytes(), &policy_file).and_then(Staged::commit);
        if has_more_digests {
            written?;
            tracing::info!("the policy's `sha256` now names this file alone");
        } else if let Err(error) = written {
            // The plugin is installed as was asked, so a read-only folder is no failure.
            tracing::warn!("its `source` is not recorded: {}", with_causes(&error));
        }
        Ok(())
    }

    /// Pins both versions, replaces the file, and pins the new one. So wherever the process is
    /// killed, the file that is there loads, and no other code does.
    fn swap(&self, lock: &FolderLock) -> Result<(), InstallError> {
        let (policy_file, new) = (self.folder.policy_file(self.name), &*self.download.file.digest);
        let mut both: Vec<_> = self.old_digest.as_deref().into_iter().chain([new]).collect();
        both.dedup();
        // All is written before anything is put in place, so a full disk changes nothing.
        let old_file = self.folder.plugin_file(self.name);
        let new_file = self.download.file_type.path(&self.folder.plugins, self.name);
        let plugin = lock.stage(&self.download.bytes, &new_file)?;
        let pin_both = lock.stage(self.pinned(&both)?.as_bytes(), &policy_file)?;
        let pin_new = lock.stage(self.pinned(&[new])?.as_bytes(), &policy_file)?;
        let mut old_policy = None;
        if policy_file.exists() {
            old_policy = Some(lock.stage(self.reviewed.policy_text.as_bytes(), &policy_file)?);
        }

        pin_both.commit()?;
        if let Err(error) = plugin.commit() {
            // The first error is the one to report, whatever comes of putting the policy back.
            let _ = match old_policy {
                Some(old) => old.commit(),
                None => lock.delete(&policy_file),
            };
            return Err(error);
        }
        self.folder.delete_other_versions(lock, self.name, &old_file, &new_file)?;
        if let Err(error) = pin_new.commit() {
            let hint = tracing::field::display("run this command again");
            tracing::warn!(hint, "the old version is still pinned too: {}", with_causes(&error));
        }
        Ok(())
    }

    /// The policy's text with this pin, and the new source.
    fn pinned(&self, digests: &[&str]) -> Result<String, InstallError> {
        Ok(Draft::of(&self.policy_text)?
            .pinned(digests)
            .with_source(self.source.as_deref())
            .to_string())
    }
}
