//! `serve --users`: who may sign in, as a file says it now.

mod file;
mod oauth;
mod roster;

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio::sync::{Mutex, watch};

use self::file::UsersFile;
use self::roster::Roster;
use crate::Tool;
use crate::backend::Stamp;
use crate::log::Log;
use crate::mcp::sign_in::{Directory, ProtectedResource, Refused};
use crate::policy::{PolicyError, Variables};
use crate::toolbox::User;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// An editor may empty the file, or move it away, before it writes the new one.
const SETTLE_TIME: Duration = Duration::from_millis(100);
const MAX_SETTLE_ROUNDS: usize = 10;
const SAFE_TOKEN_BYTES: usize = 16;

type ReadVariables = dyn Fn() -> anyhow::Result<Arc<Variables>> + Send + Sync;

/// Where the users come from.
pub(crate) struct Source {
    pub file: PathBuf,
    /// It may hold their tokens, so a change to it counts too.
    pub env_file: Option<PathBuf>,
    pub variables: Box<ReadVariables>,
    /// Certificate authorities for the identity provider, in PEM.
    pub authorities: Option<Vec<u8>>,
    /// It is told the tokens, so that it masks them.
    pub log: Option<Log>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum UsersError {
    #[error("cannot read the users file `{}`: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{0:#}")]
    EnvFile(anyhow::Error),
    #[error("{}", fault.in_file(&file.display().to_string()))]
    Invalid { file: PathBuf, fault: PolicyError },
}

pub(crate) struct Users {
    source: Source,
    roster: ArcSwap<Roster>,
    /// Those of the files when they were last read.
    stamps: ArcSwap<Stamps>,
    /// Held while they are read.
    last_read: Mutex<LastRead>,
    changed: watch::Sender<()>,
}

type Stamps = [Option<Stamp>; 2];

struct LastRead {
    /// The latest text that was TOML, whether or not it was valid.
    toml: String,
    /// A file could not be read. That may pass with no change to it, as when no descriptor is left.
    must_retry: bool,
}

impl Source {
    fn stamps(&self) -> Stamps {
        [Some(&self.file), self.env_file.as_ref()].map(|path| Stamp::of(path?).ok())
    }

    fn text(&self) -> Result<String, UsersError> {
        let unreadable = |cause| UsersError::Unreadable { file: self.file.clone(), cause };
        let bytes = std::fs::read(&self.file).map_err(unreadable)?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    fn parse(&self, text: &str) -> Result<UsersFile, UsersError> {
        let variables = (self.variables)().map_err(UsersError::EnvFile)?;
        UsersFile::parse(text, &*variables)
            .map_err(|fault| UsersError::Invalid { file: self.file.clone(), fault })
    }

    fn is_readable(&self) -> bool {
        self.text().is_ok() && (self.variables)().is_ok()
    }

    /// The address that OAuth clients must use, if the file has `[oauth]`.
    pub fn oauth_resource(&self) -> Result<Option<String>, UsersError> {
        Ok(self.parse(&self.text()?)?.oauth.map(|oauth| oauth.resource.identifier))
    }
}

impl Users {
    /// The file must be valid now. From then on it is watched.
    pub fn open(source: Source) -> Result<Arc<Self>, UsersError> {
        let stamps = ArcSwap::from_pointee(source.stamps());
        let toml = source.text()?;
        let file = source.parse(&toml)?;
        let last_read = Mutex::new(LastRead { toml, must_retry: false });
        let (roster, changed) = Default::default();
        let users = Arc::new(Self { source, roster, stamps, last_read, changed });
        users.warn_of_slips(&file);
        users.apply(file);
        tokio::spawn(watch(Arc::downgrade(&users)));
        Ok(users)
    }

    pub fn has_token(&self, token: &str) -> bool {
        self.roster.load().has_token(token.trim())
    }

    /// The names and patterns in the file that fit none of these tools.
    pub fn unused_patterns(&self, tools: &[Tool]) -> Vec<String> {
        let roster = self.roster.load_full();
        let is_unused = |pattern: &&String| !tools.iter().any(|tool| tool.is_named_by(pattern));
        BTreeSet::from_iter(roster.file.patterns()).into_iter().filter(is_unused).cloned().collect()
    }

    fn is_current(&self) -> bool {
        self.source.stamps() == **self.stamps.load()
    }

    async fn catch_up(&self) {
        if self.is_current() {
            return;
        }
        let mut last_read = self.last_read.lock().await;
        if self.is_current() {
            return;
        }
        let mut stamps = self.source.stamps();
        for _ in 0..MAX_SETTLE_ROUNDS {
            tokio::time::sleep(SETTLE_TIME).await;
            if std::mem::replace(&mut stamps, self.source.stamps()) == stamps {
                break;
            }
        }
        self.reload(&mut last_read);
        self.stamps.store(stamps.into());
    }

    fn reload(&self, last_read: &mut LastRead) {
        let text = match self.source.text() {
            Err(UsersError::Unreadable { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
                Ok(String::new())
            }
            text => text,
        };
        let toml = text.as_ref().ok().filter(|text| text.parse::<toml::Table>().is_ok());
        let effect = if toml.is_some() {
            "no change but a removal"
        } else {
            "nothing in it, not even a removal,"
        };
        if let Some(toml) = toml {
            last_read.toml.clone_from(toml);
        }
        let parsed = text.and_then(|text| self.source.parse(&text));
        last_read.must_retry =
            matches!(parsed, Err(UsersError::Unreadable { .. } | UsersError::EnvFile(_)));
        match parsed {
            Ok(file) => {
                tracing::info!("read the users in `{}` again", self.source.file.display());
                self.warn_of_slips(&file);
                self.apply(file);
            }
            Err(error) => {
                // A token that cannot be looked up may have been withdrawn.
                let variables = (self.source.variables)();
                let variables =
                    variables.unwrap_or_else(|_| Arc::new(|name| std::env::var(name).ok()));
                self.apply(
                    self.roster.load().file.clone().outdated_by(&last_read.toml, &*variables),
                );
                tracing::warn!(
                    "{error}; until that is mended, nobody new is let in, and {effect} takes effect"
                );
            }
        }
    }

    fn warn_of_slips(&self, file: &UsersFile) {
        let path = self.source.file.display();
        if file.users.is_empty() && file.oauth.is_none() {
            tracing::warn!("`{path}` is missing or has no users, so nobody is let in");
        }
        if let Some((name, _)) =
            file.users.iter().find(|(_, user)| user.token.len() < SAFE_TOKEN_BYTES)
        {
            tracing::warn!(
                "in `{path}`, the token of `{name}` is short enough to guess; take one from `openssl rand -hex 32`"
            );
        }
    }

    fn apply(&self, file: UsersFile) {
        if let Some(log) = &self.source.log {
            file.users.values().for_each(|user| log.hide(&user.token));
        }
        let next = self.roster.load().followed_by(file, self.source.authorities.as_deref());
        self.roster.store(next.into());
        self.changed.send_replace(());
    }
}

/// Each request looks at the file too. This is for the calls and streams of a user who sends none.
async fn watch(users: Weak<Users>) -> Option<()> {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let users = users.upgrade()?;
        users.catch_up().await;
        let mut last_read = users.last_read.lock().await;
        if last_read.must_retry && users.source.is_readable() {
            users.reload(&mut last_read);
        }
    }
}

#[async_trait::async_trait]
impl Directory for Users {
    async fn sign_in(&self, token: &str) -> Result<Arc<User>, Refused> {
        self.catch_up().await;
        self.roster.load_full().sign_in(token).await
    }

    async fn resource(&self) -> Option<ProtectedResource> {
        self.catch_up().await;
        Some(self.roster.load().file.oauth.as_ref()?.resource.clone())
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }
}
