//! The checks that stand before file operations.

use std::collections::VecDeque;
use std::sync::Arc;

use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemCtxView};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode, HostDescriptor,
    HostDirectoryEntryStream as _, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynOutputStream, FsError, FsResult};

use super::quota::{ENTRY_BYTES, Full, Meter, MeteredStream};
use super::{Files, Location};
use crate::activity::Ledger;
use crate::backend::TMP_PREFIX;
use crate::tool::text::{clip, size};

const MAX_LISTED_BYTES: usize = 32 << 20;
const MAX_PATH_BYTES: usize = 4096;

pub(super) type Fd = Resource<Descriptor>;

pub(super) struct Checked<'a> {
    pub wasi: WasiFilesystemCtxView<'a>,
    pub files: &'a mut Files,
    pub ledger: &'a Arc<Ledger>,
}

/// A folder's entries, in place of wasmtime's own iterator, whose size cannot be seen.
pub(super) struct Listing {
    pub entries: VecDeque<DirectoryEntry>,
    pub bytes: usize,
}

impl From<Full> for FsError {
    fn from(_: Full) -> Self {
        ErrorCode::Quota.into()
    }
}

pub(super) fn borrow<T: 'static>(resource: &Resource<T>) -> Resource<T> {
    Resource::new_borrow(resource.rep())
}

impl Checked<'_> {
    /// Where `path` is, from `fd`. An empty path is `fd` itself.
    pub fn locate(&self, fd: &Fd, path: &str) -> FsResult<Location> {
        let base = self.files.locations.get(&fd.rep()).ok_or(ErrorCode::BadDescriptor)?;
        if path.len() > MAX_PATH_BYTES {
            return Err(ErrorCode::NameTooLong.into());
        }
        if self.files.mounts[base.mount].is_lasting() {
            self.ledger.note_file_use();
            // A grant may hold the system's temporary folder, on a disk that ignores case.
            if path.to_lowercase().contains(TMP_PREFIX) {
                return Err(self.deny("reach another call's /tmp", None));
            }
        }
        let path = match path {
            "" | "." => base.path.clone(),
            _ => format!("{}/{path}", clip(base.path.trim_end_matches('/'), MAX_PATH_BYTES)),
        };
        Ok(Location { mount: base.mount, path })
    }

    pub fn deny(&self, what: &str, remedy: Option<String>) -> FsError {
        self.ledger.deny(what, remedy);
        ErrorCode::NotPermitted.into()
    }

    /// Records wasmtime's refusal of a path that leaves the folder.
    pub fn confined<T>(&self, location: &Location, result: FsResult<T>) -> FsResult<T> {
        if result
            .as_ref()
            .is_err_and(|error| error.downcast_ref() == Some(&ErrorCode::NotPermitted))
        {
            self.ledger
                .deny(&format!("reach `{}`, which is outside its folders", location.path), None);
        }
        result
    }

    /// The meter for a change at `location`, if its grant allows changes.
    pub fn writable(&self, location: &Location) -> FsResult<&Meter> {
        let mount = &self.files.mounts[location.mount];
        if let Some(grant) = mount.read_only() {
            let remedy = format!(
                "replace the grant at line {} with:\n{}",
                grant.line,
                grant.writable_lines()
            );
            return Err(
                self.deny(&format!("change `{}`, which is read-only", location.path), Some(remedy))
            );
        }
        if mount.is_lasting() {
            self.ledger.note_file_written(&location.path);
        }
        Ok(&self.files.meters[location.mount])
    }

    /// Checks and charges a change that adds `growth` bytes.
    pub fn change(&self, fd: &Fd, path: &str, growth: u64) -> FsResult<Location> {
        let location = self.locate(fd, path)?;
        self.writable(&location)?.charge(0, growth)?;
        Ok(location)
    }

    pub fn refuse_special(&self, location: &Location, kind: DescriptorType) -> FsResult<()> {
        if is_plain(kind) || kind == DescriptorType::SymbolicLink {
            return Ok(());
        }
        Err(self.deny(&format!("use `{}`, which is a special file", location.path), None))
    }

    pub fn file(&self, fd: &Fd) -> FsResult<Arc<std::fs::File>> {
        match self.wasi.table.get(fd)? {
            Descriptor::File(file) => Ok(file.file.clone()),
            Descriptor::Dir(_) => Err(ErrorCode::BadDescriptor.into()),
        }
    }

    pub async fn open(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
        how: OpenFlags,
        access: DescriptorFlags,
    ) -> FsResult<Fd> {
        let location = self.locate(&fd, &path)?;
        // Opening a FIFO blocks a thread for good, so its type is looked at first.
        let found = self.wasi.stat_at(borrow(&fd), follow, path.clone()).await;
        let found = match self.confined(&location, found) {
            Err(error) if error.downcast_ref() == Some(&ErrorCode::NoEntry) => None,
            found => Some(found?.type_),
        };
        if let Some(kind) = found {
            self.refuse_special(&location, kind)?;
        }
        if !self.ledger.may_open() {
            return Err(ErrorCode::Quota.into());
        }
        if how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE)
            || access.contains(DescriptorFlags::WRITE)
        {
            let meter = self.writable(&location)?;
            match found {
                None if how.contains(OpenFlags::CREATE) => meter.charge(0, ENTRY_BYTES)?,
                Some(_) if how.contains(OpenFlags::TRUNCATE) => meter.charge(0, 0)?,
                _ => {}
            }
        }
        let opened = self.wasi.open_at(fd, follow, path, how, access).await;
        let opened = self.confined(&location, opened)?;
        match self.wasi.table.get(&opened)? {
            Descriptor::File(file) => self.ledger.track(&file.file),
            Descriptor::Dir(dir) => self.ledger.track(&dir.dir),
        }
        self.files.locations.insert(opened.rep(), location);
        Ok(opened)
    }

    /// `offset` is `None` to append.
    pub fn write_stream(
        &mut self,
        fd: Fd,
        offset: Option<u64>,
    ) -> FsResult<Resource<DynOutputStream>> {
        let meter = self.writable(&self.locate(&fd, "")?)?.clone();
        let file = self.file(&fd)?;
        let stream = match offset {
            Some(offset) => self.wasi.write_via_stream(fd, offset)?,
            None => self.wasi.append_via_stream(fd)?,
        };
        let inner = self.wasi.table.delete(stream)?;
        let metered: DynOutputStream = Box::new(MeteredStream { inner, meter, file, offset });
        Ok(self.wasi.table.push(metered)?)
    }

    pub async fn list(&mut self, fd: Fd) -> FsResult<Listing> {
        self.locate(&fd, "")?;
        let stream = self.wasi.read_directory(fd).await?;
        let mut listing = Listing { entries: VecDeque::new(), bytes: 0 };
        let listed = loop {
            match self.wasi.read_directory_entry(borrow(&stream)).await {
                Ok(Some(entry)) => {
                    listing.bytes += size_of::<DirectoryEntry>() + entry.name.len();
                    listing.entries.push_back(entry);
                }
                Ok(None) => break Ok(listing),
                // An entry that vanished, or whose name WASI cannot hold, is not in the listing.
                Err(error)
                    if matches!(
                        error.downcast_ref(),
                        Some(ErrorCode::NoEntry | ErrorCode::IllegalByteSequence)
                    ) => {}
                Err(error) => break Err(error),
            }
            if self.files.listed_bytes + listing.bytes > MAX_LISTED_BYTES {
                let limit = size(MAX_LISTED_BYTES as u64);
                self.ledger.note_over_quota(format!(
                    "the tool reached the limit of {limit} of open folder listings"
                ));
                break Err(ErrorCode::Quota.into());
            }
        };
        self.wasi.table.delete(stream)?;
        listed
    }

    /// Checks a rename or a hard link, and returns what would move.
    pub async fn movable(
        &mut self,
        from: &Fd,
        path: &str,
        to: &Fd,
        new_path: &str,
    ) -> FsResult<DescriptorStat> {
        let (source, target) = (self.locate(from, path)?, self.locate(to, new_path)?);
        self.writable(&source)?;
        self.writable(&target)?;
        // Each mount has its own quota and its own rights.
        if source.mount != target.mount {
            return Err(ErrorCode::CrossDevice.into());
        }
        // A trailing slash would look through a link at what it points to.
        let path = path.trim_end_matches('/');
        let found = self.wasi.stat_at(borrow(from), PathFlags::empty(), path.into()).await;
        let found = self.confined(&source, found)?;
        // A relative link that is moved, alone or inside its folder, may come to point outside.
        let mut unchecked = vec![(path.to_owned(), found.type_)];
        while let Some((path, kind)) = unchecked.pop() {
            if !is_plain(kind) {
                let what = format!(
                    "move or link `{}`, which is or holds a link or special file",
                    source.path
                );
                return Err(self.deny(&what, None));
            }
            if kind == DescriptorType::Directory {
                let dir = self
                    .open(
                        borrow(from),
                        PathFlags::empty(),
                        path.clone(),
                        OpenFlags::DIRECTORY,
                        DescriptorFlags::READ,
                    )
                    .await?;
                let listing = self.list(borrow(&dir)).await;
                self.wasi.table.delete(dir)?;
                let inner = listing?
                    .entries
                    .into_iter()
                    .filter(|entry| entry.type_ != DescriptorType::RegularFile);
                unchecked
                    .extend(inner.map(|entry| (format!("{path}/{}", entry.name), entry.type_)));
            }
        }
        Ok(found)
    }
}

fn is_plain(kind: DescriptorType) -> bool {
    matches!(kind, DescriptorType::RegularFile | DescriptorType::Directory)
}
