//! Small helpers that modules at every level use.

use std::fs::{DirBuilder, File, OpenOptions};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The variable that holds the HTTP server's bearer token.
pub(crate) const TOKEN_VARIABLE: &str = "TOOLCELL_TOKEN";
/// The variable that holds the bearer token for an `--approver` at a URL.
pub(crate) const APPROVER_TOKEN_VARIABLE: &str = "TOOLCELL_APPROVER_TOKEN";

/// Locks a mutex whose data stays usable whatever a holder did before it panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file whose lock, if it has one, ends when this is dropped.
///
/// Closing the file is not enough: a child that another thread is starting holds a copy of it, and
/// so the lock, until its program runs.
pub(crate) struct LockableFile(pub File);

impl Deref for LockableFile {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Drop for LockableFile {
    fn drop(&mut self) {
        // If this fails, the lock still ends when the last copy is closed.
        let _ = self.0.unlock();
    }
}

/// Makes a folder and its missing parents, for this user alone.
pub(crate) fn create_private_dir(path: &Path) -> std::io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Options that make a missing file, for this user alone.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).clone()
}

/// What is in a folder, or nothing if it cannot be read.
pub(crate) fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// How many files and sockets the process may have open.
pub(crate) fn descriptor_limit() -> usize {
    #[cfg(unix)]
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let limit: Option<u64> = None;
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

/// Whether the URL names this machine.
#[cfg(any(feature = "agent", feature = "mcp"))]
pub(crate) fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        Some(url::Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
        None => false,
    }
}

/// Property tests run the same cases every time.
#[cfg(test)]
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x700C_CE11);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

/// For `skip_serializing_if`.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
