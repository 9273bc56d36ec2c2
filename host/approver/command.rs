//! An approver that is a program: the question goes to its input, and its output is the answer.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::{MAX_ANSWER_BYTES, NoAnswer};
use crate::process::Process;

type IsWithheld = dyn Fn(&str) -> bool + Send + Sync;

pub(crate) struct Program {
    file: PathBuf,
    arguments: Vec<String>,
    /// Tells which of the environment's values it must not inherit.
    is_withheld: Box<IsWithheld>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BadCommand {
    #[error("`--approver` is empty, or has a quote that is not closed")]
    Words,
    #[error("there is no program `{0}` for `--approver`")]
    NotFound(String),
}

impl Program {
    /// `line` is a file, or words that are quoted as for a shell.
    pub fn new(line: &str) -> Result<Self, BadCommand> {
        let words =
            if Path::new(line).is_file() { Some(vec![line.into()]) } else { shlex::split(line) };
        let words = words.unwrap_or_default();
        let (name, arguments) = words.split_first().ok_or(BadCommand::Words)?;
        let file = find(name).ok_or_else(|| BadCommand::NotFound(name.clone()))?;
        Ok(Self { file, arguments: arguments.into(), is_withheld: Box::new(|_| false) })
    }

    pub fn withholding(self, is_withheld: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { is_withheld: Box::new(is_withheld), ..self }
    }

    /// The program, and what its arguments name, such as its script.
    pub fn files(&self) -> Vec<PathBuf> {
        let named = self.arguments.iter().filter_map(|word| existing(flag_and_value(word).1));
        named.chain([self.file.clone()]).collect()
    }

    /// The same command, as it can be run from any folder.
    pub fn with_absolute_paths(&self) -> Option<String> {
        let mut words = vec![self.file.to_str()?.to_owned()];
        for word in &self.arguments {
            let (flag, value) = flag_and_value(word);
            words.push(
                existing(value).map_or(word.clone(), |path| format!("{flag}{}", path.display())),
            );
        }
        shlex::try_join(words.iter().map(String::as_str)).ok()
    }

    pub(super) async fn ask(&self, question: String) -> Result<Vec<u8>, NoAnswer> {
        let is_withheld = |value: &OsString| value.to_str().is_some_and(&self.is_withheld);
        let mut command = Command::new(&self.file);
        command.args(&self.arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.env_clear().envs(std::env::vars_os().filter(|(_, value)| !is_withheld(value)));
        let mut process = Process::spawn(&mut command)?;
        let mut input = process.child.stdin.take().expect("it is piped");
        let output = process.child.stdout.take().expect("it is piped");

        let write = async move {
            // It may answer without reading.
            let _ = input.write_all(question.as_bytes()).await;
            Ok(())
        };
        let read = async move {
            let mut reply = Vec::new();
            output.take(MAX_ANSWER_BYTES as u64 + 1).read_to_end(&mut reply).await?;
            if reply.len() > MAX_ANSWER_BYTES { Err(NoAnswer::TooLong) } else { Ok(reply) }
        };
        // Dropping the process ends any child of its own that would keep the pipes open.
        let wait = async move {
            let status = process.child.wait().await?;
            drop(process);
            if status.success() { Ok(()) } else { Err(NoAnswer::Exit(status)) }
        };
        let ((), reply, ()) = tokio::try_join!(write, read, wait)?;
        Ok(reply)
    }
}

/// `--queue=tickets` as `--queue=` and `tickets`. Any other word is all value.
fn flag_and_value(word: &str) -> (&str, &str) {
    let flag_end = word.find('=').filter(|_| word.starts_with('-'));
    word.split_at(flag_end.map_or(0, |at| at + 1))
}

fn existing(word: &str) -> Option<PathBuf> {
    std::path::absolute(word).ok().filter(|path| path.exists())
}

/// A bare name is looked for on `PATH`, and then in the working folder.
fn find(name: &str) -> Option<PathBuf> {
    let on_path = if name.contains(std::path::is_separator) {
        None
    } else {
        crate::process::on_path(name.as_ref(), None)
    };
    on_path.or_else(|| existing(name).filter(|path| path.is_file()))
}
