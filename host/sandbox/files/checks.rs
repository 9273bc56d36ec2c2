//! The checks that stand before file operations.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemCtxView};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode, HostDescriptor,
    HostDirectoryEntryStream as _, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynOutputStream, FsError, FsResult};

use super::held_stream::HeldStream;
use super::quota::{ENTRY_BYTES, Full, Meter, MeteredStream};
use super::{Files, Location};
use crate::activity::Ledger;
use crate::backend::TMP_PREFIX;
use crate::guard::Stopped;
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

impl From<Stopped> for FsError {
    fn from(_: Stopped) -> Self {
        ErrorCode::Access.into()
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
        let mount = &self.files.mounts[base.mount];
        if let Some(guard) = mount.guard() {
            guard.read()?;
        }
        if mount.is_lasting() {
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

    fn refuse_read_only(&self, location: &Location) -> FsResult<()> {
        let Some(grant) = self.files.mounts[location.mount].read_only() else { return Ok(()) };
        let what = format!("change `{}`, which is read-only", location.path);
        Err(self.deny(&what, Some(grant.remedy(grant.labels))))
    }

    /// The meter for a change at `location`, if its grant allows changes.
    pub fn writable(&self, location: &Location) -> FsResult<&Meter> {
        self.refuse_read_only(location)?;
        if self.files.mounts[location.mount].is_lasting() {
            self.ledger.note_file_written(&location.path);
        }
        Ok(&self.files.meters[location.mount])
    }

    /// The same, once the guard has let the change pass. `verb` tells a person what it is.
    pub async fn approved(
        &mut self,
        verb: &str,
        location: &Location,
        content: &[u8],
    ) -> FsResult<&Meter> {
        self.pass_guard(verb, location, content).await?;
        self.writable(location)
    }

    async fn pass_guard(
        &mut self,
        verb: &str,
        location: &Location,
        content: &[u8],
    ) -> FsResult<()> {
        self.refuse_read_only(location)?;
        if let Some(guard) = self.files.mounts[location.mount].guard()
            && let Some(release) =
                guard.hold(verb, &location.path, || Bytes::copy_from_slice(content))
        {
            release.await.map_err(|_| Stopped)?;
        }
        Ok(())
    }

    /// Checks and charges a change that adds `growth` bytes.
    pub async fn change(
        &mut self,
        verb: &str,
        fd: &Fd,
        path: &str,
        growth: u64,
    ) -> FsResult<Location> {
        let location = self.locate(fd, path)?;
        self.approved(verb, &location, &[]).await?.charge(0, growth)?;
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
        mut how: OpenFlags,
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
            match found {
                None if how.contains(OpenFlags::CREATE) => {
                    self.approved("create", &location, &[]).await?.charge(0, ENTRY_BYTES)?;
                }
                Some(_) if how.contains(OpenFlags::TRUNCATE) => {
                    self.approved("overwrite", &location, &[]).await?.charge(0, 0)?;
                }
                // A database opens its file for writing, and may then only read. The file may have
                // come or gone by now, and opening it must still change nothing.
                _ => {
                    self.writable(&location)?;
                    if how.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE) {
                        return Err(ErrorCode::Exist.into());
                    }
                    how &= !(OpenFlags::CREATE | OpenFlags::TRUNCATE);
                }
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
        let location = self.locate(&fd, "")?;
        let meter = self.writable(&location)?.clone();
        let file = self.file(&fd)?;
        let stream = match offset {
            Some(offset) => self.wasi.write_via_stream(fd, offset)?,
            None => self.wasi.append_via_stream(fd)?,
        };
        let inner = self.wasi.table.delete(stream)?;
        let mut stream: DynOutputStream = Box::new(MeteredStream { inner, meter, file, offset });
        if let Some(guard) = self.files.mounts[location.mount].guard() {
            stream = Box::new(HeldStream::new(stream, guard.clone(), location.path));
        }
        Ok(self.wasi.table.push(stream)?)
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
        verb: &str,
        from: &Fd,
        path: &str,
        to: &Fd,
        new_path: &str,
    ) -> FsResult<DescriptorStat> {
        let (source, target) = (self.locate(from, path)?, self.locate(to, new_path)?);
        self.refuse_read_only(&source)?;
        self.refuse_read_only(&target)?;
        // Each mount has its own quota and its own rights.
        if source.mount != target.mount {
            return Err(ErrorCode::CrossDevice.into());
        }
        // A yes for one of the two files must not cover the other. And the wait comes before the look
        // for links, which would be stale after it.
        let both =
            Location { mount: target.mount, path: format!("{} to {}", source.path, target.path) };
        self.pass_guard(verb, &both, &[]).await?;
        self.writable(&source)?;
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
