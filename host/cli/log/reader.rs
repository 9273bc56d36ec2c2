//! Reads a log a line at a time. A torn or damaged line is passed over.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::entry::{Entry, FORMAT, Line};
use crate::cli::terminal;

const MAX_LINE_BYTES: u64 = 256 << 20;
const OPENING: &[u8] = br#"{"type":"start""#;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct Reader {
    path: PathBuf,
    input: BufReader<File>,
    text: Vec<u8>,
    number: u64,
    warnings_left: u8,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let cannot = || format!("cannot read `{}`", path.display());
        let mut input = BufReader::with_capacity(1 << 16, File::open(path).with_context(cannot)?);
        if input.fill_buf().with_context(cannot)?.starts_with(BYTE_ORDER_MARK) {
            input.consume(BYTE_ORDER_MARK.len());
        }
        let first = input
            .buffer()
            .trim_ascii_start()
            .split(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default();
        // Rotation by copying leaves any event first, and a full disk may tear the opening.
        let is_ours = first.iter().zip(OPENING).all(|(a, b)| a == b)
            || first.starts_with(br#"{"type":"call_"#)
            || serde_json::from_slice::<Line<'_>>(first).is_ok();
        ensure!(is_ours, "`{}` is not a toolcell log", path.display());
        Ok(Self { path: path.into(), input, text: Vec::new(), number: 0, warnings_left: 10 })
    }

    pub fn quiet(self) -> Self {
        Self { warnings_left: 0, ..self }
    }

    /// The line that was read last, as it stands in the file.
    pub fn last_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.text.trim_ascii())
    }

    fn read(&mut self) -> Result<Option<Line<'static>>> {
        loop {
            self.text.clear();
            self.number += 1;
            match self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.text)? as u64
            {
                0 => return Ok(None),
                MAX_LINE_BYTES => drop(self.input.skip_until(b'\n')?),
                _ => {}
            }
            match serde_json::from_slice(&self.text) {
                Ok(Line { entry: Entry::Start { format, .. }, .. }) if format > FORMAT => {
                    anyhow::bail!(
                        "its format is {format}, and this toolcell reads up to {FORMAT}\nhint: upgrade toolcell"
                    )
                }
                Ok(line) => return Ok(Some(line)),
                Err(_) if self.warnings_left == 0 || self.text.trim_ascii().is_empty() => {}
                Err(_) => {
                    self.warnings_left -= 1;
                    terminal::warning(&format!(
                        "{}:{}: this line is cut short or damaged, and is passed over",
                        self.path.display(),
                        self.number
                    ));
                }
            }
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Line<'static>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().with_context(|| format!("cannot read `{}`", self.path.display())).transpose()
    }
}
