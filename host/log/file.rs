//! Opens a log's file for appending.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::Reader;
use crate::util::{LockableFile, create_private_dir, private_file};

/// Opens the file and writes `lines`. A file that holds anything but a log is left alone.
pub(super) fn open(path: &Path, lines: &[u8]) -> io::Result<LockableFile> {
    let path = std::path::absolute(path)?;
    // Another process may make the file first.
    let file = create(&path, lines).or_else(|_| extend(&path, lines))?;
    // The lock tells whoever wants to resume this run that it is still going.
    let _ = file.try_lock_shared();
    Ok(LockableFile(file))
}

/// A new file appears with its first lines in it.
fn create(path: &Path, lines: &[u8]) -> io::Result<File> {
    let folder = path.parent().filter(|_| !path.exists()).ok_or(io::ErrorKind::AlreadyExists)?;
    create_private_dir(folder)?;
    let mut file = tempfile::Builder::new().append(true).tempfile_in(folder)?;
    file.as_file_mut().write_all(lines)?;
    Ok(file.persist_noclobber(path)?)
}

/// Starts on a new line, in case the last one is torn.
fn extend(path: &Path, lines: &[u8]) -> io::Result<File> {
    let mut file = private_file().append(true).open(path)?;
    let (metadata, mut last) = (file.metadata()?, *b"\n");
    if metadata.is_file() && metadata.len() > 0 {
        Reader::open(path).map_err(io::Error::other)?;
        let mut old = File::open(path)?;
        old.seek(SeekFrom::End(-1))?;
        old.read_exact(&mut last)?;
    }
    file.write_all(&[if last == *b"\n" { &b""[..] } else { b"\n" }, lines].concat())?;
    Ok(file)
}
