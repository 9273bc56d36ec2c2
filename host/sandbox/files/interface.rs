//! `wasi:filesystem`, with each operation sent through its check and on to wasmtime.

use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, HostDescriptor, MetadataHashValue, NewTimestamp, OpenFlags,
    PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::Location;
use super::checks::{Checked, Fd, Listing, borrow};
use super::quota::ENTRY_BYTES;

impl preopens::Host for Checked<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let roots = preopens::Host::get_directories(&mut self.wasi)?;
        for (mount, (fd, path)) in roots.iter().enumerate() {
            self.files.locations.insert(fd.rep(), Location { mount, path: path.clone() });
        }
        Ok(roots)
    }
}

impl types::Host for Checked<'_> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        self.wasi.convert_error_code(error)
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        self.wasi.filesystem_error_code(error)
    }
}

impl types::HostDirectoryEntryStream for Checked<'_> {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let listing = self.wasi.table.get_mut::<Listing>(&Resource::new_borrow(stream.rep()))?;
        Ok(listing.entries.pop_front())
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.files.listed_bytes -=
            self.wasi.table.delete::<Listing>(Resource::new_own(stream.rep()))?.bytes;
        Ok(())
    }
}

/// Operations that change nothing, and tell nothing of a folder whose files were never opened.
macro_rules! unchecked {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)+) => {
        $(async fn $name(&mut self, fd: Fd, $($argument: $type),*) -> $result {
            self.wasi.$name(fd, $($argument),*).await
        })+
    };
}

impl HostDescriptor for Checked<'_> {
    unchecked! {
        advise(offset: u64, length: u64, advice: Advice) -> FsResult<()>;
        sync() -> FsResult<()>;
        sync_data() -> FsResult<()>;
        get_flags() -> FsResult<DescriptorFlags>;
        get_type() -> FsResult<DescriptorType>;
        read(length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)>;
        is_same_object(other: Fd) -> wasmtime::Result<bool>;
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        self.locate(&fd, "")?;
        self.wasi.stat(fd).await
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        self.locate(&fd, "")?;
        self.wasi.metadata_hash(fd).await
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        self.wasi.read_via_stream(fd, offset)
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        HostDescriptor::drop(&mut self.wasi, fd)
    }

    async fn open_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
        how: OpenFlags,
        access: DescriptorFlags,
    ) -> FsResult<Fd> {
        self.open(fd, follow, path, how, access).await
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let listing = self.list(fd).await?;
        self.files.listed_bytes += listing.bytes;
        Ok(Resource::new_own(self.wasi.table.push(listing)?.rep()))
    }

    async fn stat_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        let location = self.locate(&fd, &path)?;
        let result = self.wasi.stat_at(fd, follow, path).await;
        self.confined(&location, result)
    }

    async fn metadata_hash_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        let location = self.locate(&fd, &path)?;
        let result = self.wasi.metadata_hash_at(fd, follow, path).await;
        self.confined(&location, result)
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        let location = self.locate(&fd, &path)?;
        let result = self.wasi.readlink_at(fd, path).await;
        self.confined(&location, result)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.write_stream(fd, Some(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.write_stream(fd, None)
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let (location, file) = (self.locate(&fd, "")?, self.file(&fd));
        let meter = self.approved("write to", &location, &bytes).await?;
        meter.charge_write(&*file?, Some(offset), bytes.len() as u64)?;
        self.wasi.write(fd, bytes, offset).await
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        let (location, file) = (self.locate(&fd, "")?, self.file(&fd));
        let meter = self.approved("resize", &location, &[]).await?;
        meter.charge_write(&*file?, Some(size), 0)?;
        self.wasi.set_size(fd, size).await
    }

    async fn set_times(
        &mut self,
        fd: Fd,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        self.change("set the times of", &fd, "", 0).await?;
        self.wasi.set_times(fd, accessed, modified).await
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        // Setting times opens the file on some systems, which a FIFO would block.
        let kind = self.stat_at(borrow(&fd), follow, path.clone()).await?.type_;
        let location = self.change("set the times of", &fd, &path, 0).await?;
        self.refuse_special(&location, kind)?;
        self.wasi.set_times_at(fd, follow, path, accessed, modified).await
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        // Libraries make every parent of a path without looking first, and that changes nothing.
        if self.stat_at(borrow(&fd), PathFlags::empty(), path.clone()).await.is_ok() {
            return Err(ErrorCode::Exist.into());
        }
        self.change("make the folder", &fd, &path, ENTRY_BYTES).await?;
        self.wasi.create_directory_at(fd, path).await
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let location = self.change("delete the folder", &fd, &path, 0).await?;
        let result = self.wasi.remove_directory_at(fd, path).await;
        self.confined(&location, result)
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let location = self.change("delete", &fd, &path, 0).await?;
        let result = self.wasi.unlink_file_at(fd, path).await;
        self.confined(&location, result)
    }

    async fn rename_at(
        &mut self,
        fd: Fd,
        path: String,
        new_fd: Fd,
        new_path: String,
    ) -> FsResult<()> {
        self.movable("rename", &fd, &path, &new_fd, &new_path).await?;
        let location = self.locate(&new_fd, &new_path)?;
        self.writable(&location)?.charge(0, 0)?;
        let result = self.wasi.rename_at(fd, path, new_fd, new_path).await;
        self.confined(&location, result)
    }

    async fn link_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
        new_fd: Fd,
        new_path: String,
    ) -> FsResult<()> {
        let linked = self.movable("link", &fd, &path, &new_fd, &new_path).await?;
        let location = self.locate(&new_fd, &new_path)?;
        self.writable(&location)?.charge(0, ENTRY_BYTES.saturating_add(linked.size))?;
        let result = self.wasi.link_at(fd, follow, path, new_fd, new_path).await;
        self.confined(&location, result)
    }

    /// Another program would follow the link with its own rights.
    async fn symlink_at(&mut self, fd: Fd, _target: String, path: String) -> FsResult<()> {
        let location = self.locate(&fd, &path)?;
        Err(self.deny(&format!("make the symbolic link `{}`", location.path), None))
    }
}
