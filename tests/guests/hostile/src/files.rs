//! File operations on raw WASI, so that paths reach the host exactly as they are written.

use schemars::JsonSchema;
use serde::Deserialize;
use toolcell_sdk::{Result, tool};
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, NewTimestamp, OpenFlags, PathFlags};

const BLOCK: [u8; 4096] = [b'x'; 4096];

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Read,
    Write,
    Truncate,
    Touch,
    Remove,
    MakeFolder,
    Rename,
    Link,
    Symlink,
    FillByWrites,
    FillByStream,
    FillByAppends,
    FillBySize,
    FillByHole,
    FillByFiles,
    FillByFolders,
    NestFolders,
    KeepOpen,
    KeepStreams,
    KeepListings,
}

/// Does one thing to `path` in the first granted folder. `to` is in the last.
#[tool]
fn file(operation: Operation, path: String, to: Option<String>) -> Result<String> {
    let folders = get_directories();
    let (root, last) = folders.first().zip(folders.last()).ok_or("there is no folder")?;
    let (root, last, to) = (&root.0, &last.0, to.unwrap_or_default());
    let follow = PathFlags::SYMLINK_FOLLOW;
    let open = |how| root.open_at(follow, &path, how, DescriptorFlags::READ);
    let create = |path: &str| root.open_at(follow, path, OpenFlags::CREATE, DescriptorFlags::WRITE);
    match operation {
        Operation::Read => {
            return Ok(String::from_utf8(open(OpenFlags::empty())?.read(4096, 0)?.0)?);
        }
        Operation::Write => _ = create(&path)?.write(b"written", 0)?,
        Operation::Truncate => _ = open(OpenFlags::TRUNCATE)?,
        Operation::Touch => {
            root.set_times_at(follow, &path, NewTimestamp::Now, NewTimestamp::Now)?
        }
        Operation::Remove => root.unlink_file_at(&path)?,
        Operation::MakeFolder => root.create_directory_at(&path)?,
        Operation::Rename => root.rename_at(&path, last, &to)?,
        Operation::Link => root.link_at(PathFlags::empty(), &path, last, &to)?,
        Operation::Symlink => root.symlink_at(&to, &path)?,
        Operation::FillByWrites => {
            let file = create(&path)?;
            repeat(|n| Ok(file.write(&BLOCK, n * 4096)?))?;
        }
        Operation::FillByStream => {
            let stream = create(&path)?.write_via_stream(0)?;
            repeat(|_| Ok(stream.blocking_write_and_flush(&BLOCK)?))?;
        }
        Operation::FillByAppends => {
            let stream = create(&path)?.append_via_stream()?;
            repeat(|_| Ok(stream.blocking_write_zeroes_and_flush(4096)?))?;
        }
        Operation::FillBySize => create(&path)?.set_size(1 << 30)?,
        Operation::FillByHole => _ = create(&path)?.write(b"x", 1 << 30)?,
        Operation::FillByFiles => repeat(|n| Ok(create(&format!("{path}{n}"))?))?,
        Operation::FillByFolders => {
            repeat(|n| Ok(root.create_directory_at(&format!("{path}{n}"))?))?
        }
        Operation::NestFolders => {
            root.create_directory_at(&path)?;
            let mut folder = open(OpenFlags::DIRECTORY)?;
            for _ in 0..3000 {
                folder.create_directory_at(&path)?;
                folder =
                    folder.open_at(follow, &path, OpenFlags::DIRECTORY, DescriptorFlags::READ)?;
            }
        }
        Operation::KeepOpen => repeat(|_| Ok(open(OpenFlags::empty()).map(std::mem::forget)?))?,
        Operation::KeepStreams => {
            repeat(|_| Ok(open(OpenFlags::empty())?.read_via_stream(0).map(std::mem::forget)?))?;
        }
        Operation::KeepListings => repeat(|_| keep_listing(root))?,
    }
    Ok("done".into())
}

fn keep_listing(folder: &Descriptor) -> Result<()> {
    Ok(folder.read_directory().map(std::mem::forget)?)
}

/// Stops at last, so that a broken quota fails a test and does not fill the disk.
fn repeat<T>(step: impl Fn(u64) -> Result<T>) -> Result<()> {
    (0..5000).try_for_each(|n| step(n).map(drop))
}
