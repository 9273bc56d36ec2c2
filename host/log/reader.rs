//! Reads a log a line at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::format::{Line, StoredEntry, VERSION};
use super::{LogError, Record};

const MAX_LINE_BYTES: u64 = 256 << 20;
const OPENING: &[u8] = br#"{"type":"start""#;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The records of a log, in order. It holds one line in memory at a time.
///
/// A line that is torn or damaged is passed over, and the first ten get a warning.
pub struct Reader {
    path: PathBuf,
    input: BufReader<File>,
    text: Vec<u8>,
    line_number: u64,
    warnings_left: u8,
    /// A line has been passed over.
    pub(super) is_damaged: bool,
}

impl Reader {
    /// Opens a log of this or any earlier release.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LogError> {
        let path = path.as_ref();
        let input =
            open_past_byte_order_mark(path).map_err(|cause| LogError::reading(path, cause))?;
        let mut lines = input.buffer().trim_ascii_start().split(|&byte| byte == b'\n');
        let first = lines.next().unwrap_or_default();
        // Rotation by copying leaves any event first, and a full disk may tear the opening.
        let is_ours = first.iter().zip(OPENING).all(|(a, b)| a == b)
            || first.starts_with(br#"{"type":"call_"#)
            || serde_json::from_slice::<Line>(first).is_ok();
        if !is_ours {
            return Err(LogError::NotALog(path.into()));
        }
        Ok(Self {
            path: path.into(),
            input,
            text: Vec::new(),
            line_number: 0,
            warnings_left: 10,
            is_damaged: false,
        })
    }

    /// The last record as it stands in the file, with any field that this release does not know.
    #[cfg(feature = "cli")]
    pub(crate) fn last_line(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.text.trim_ascii())
    }

    pub(super) fn without_warnings(self) -> Self {
        Self { warnings_left: 0, ..self }
    }

    /// `None` at the end of the file.
    pub(super) fn next_line(&mut self) -> Result<Option<Line>, LogError> {
        while self.read_text().map_err(|cause| LogError::reading(&self.path, cause))? {
            match Line::parse(&self.text) {
                Ok(Line { entry: StoredEntry::Start { format, .. }, .. }) if format > VERSION => {
                    return Err(LogError::NewerFormat { path: self.path.clone(), format });
                }
                Ok(line) => return Ok(Some(line)),
                Err(_) if self.text.trim_ascii().is_empty() => {}
                Err(_) if self.warnings_left == 0 => self.is_damaged = true,
                Err(_) => {
                    self.is_damaged = true;
                    self.warnings_left -= 1;
                    let (path, line) = (self.path.display(), self.line_number);
                    tracing::warn!(
                        "{path}:{line}: this line is cut short or damaged, and is passed over"
                    );
                }
            }
        }
        Ok(None)
    }

    /// Reads one line into `text`. False at the end of the file.
    fn read_text(&mut self) -> io::Result<bool> {
        self.text.clear();
        self.line_number += 1;
        let length = self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.text)?;
        if length as u64 == MAX_LINE_BYTES {
            self.input.skip_until(b'\n')?;
        }
        Ok(length > 0)
    }
}

impl Iterator for Reader {
    type Item = Result<Record, LogError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.next_line().transpose()?.map(Record::from))
    }
}

fn open_past_byte_order_mark(path: &Path) -> io::Result<BufReader<File>> {
    let mut input = BufReader::with_capacity(1 << 16, File::open(path)?);
    if input.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
        input.consume(BYTE_ORDER_MARK.len());
    }
    Ok(input)
}
