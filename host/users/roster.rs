//! Who is let in under one version of the users file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::file::{OAuthEntry, UsersFile};
use super::oauth::{Keys, Verifier};
use crate::mcp::sign_in::Refused;
use crate::toolbox::{ToolList, User};
use crate::util::lock;

#[derive(Default)]
pub(super) struct Roster {
    pub file: UsersFile,
    /// By their tokens' digests, so that the time of a search tells nothing of a token.
    by_token: HashMap<[u8; 32], Arc<User>>,
    oauth: Option<OAuth>,
    /// The latest issuer's. They outlast a file that is away for a moment, since it may be down.
    keys: Option<Arc<Keys>>,
}

#[derive(Clone)]
struct OAuth {
    verifier: Arc<Verifier>,
    everyone: Arc<ToolList>,
    groups: HashMap<String, Arc<ToolList>>,
    /// The names of those who have signed in and had tools.
    known: Arc<Mutex<HashSet<String>>>,
    removed: CancellationToken,
}

impl Roster {
    /// The roster that takes this one's place. Those who stay keep their calls, under their new
    /// tools. The calls of the rest are cancelled.
    pub fn followed_by(&self, file: UsersFile, authorities: Option<&[u8]>) -> Self {
        let by_token = self.next_listed_users(&file);
        let is_same = |old: &&OAuth| file.oauth.as_ref().is_some_and(|it| old.verifier.is_for(it));
        let staying = self.oauth.as_ref().filter(is_same);
        if let (Some(old), None) = (&self.oauth, staying) {
            old.removed.cancel();
        }
        let oauth = file.oauth.as_ref().map(|entry| {
            let oauth = match staying {
                Some(old) => old.clone(),
                None => OAuth::new(Verifier::new(entry, self.keys_for(entry, authorities))),
            };
            oauth.with_tools(&entry.tools, &file.groups)
        });
        let keys = oauth.as_ref().map(|oauth| &oauth.verifier.keys).or(self.keys.as_ref()).cloned();
        Self { file, by_token, oauth, keys }
    }

    fn next_listed_users(&self, file: &UsersFile) -> HashMap<[u8; 32], Arc<User>> {
        let (mut gone, mut by_token) = (self.by_token.clone(), HashMap::new());
        for (name, entry) in &file.users {
            let digest = digest(&entry.token);
            let is_same_user = gone.get(&digest).is_some_and(|old| old.name == *name);
            let old = if is_same_user { gone.remove(&digest) } else { None };
            let user = User {
                name: name.clone(),
                tools: vec![updated(old.as_ref().map(|old| old.tools[0].clone()), &entry.tools)],
                sees_all_metrics: entry.metrics,
                removed: old.map(|old| old.removed.clone()).unwrap_or_default(),
            };
            by_token.insert(digest, Arc::new(user));
        }
        for user in gone.values() {
            user.removed.cancel();
        }
        by_token
    }

    fn keys_for(&self, entry: &OAuthEntry, authorities: Option<&[u8]>) -> Arc<Keys> {
        let issuer = &entry.resource.issuer;
        match &self.keys {
            Some(keys) if keys.issuer == *issuer => keys.clone(),
            _ => Keys::start(issuer, authorities),
        }
    }

    pub fn has_token(&self, token: &str) -> bool {
        self.by_token.contains_key(&digest(token))
    }

    pub async fn sign_in(&self, token: &str) -> Result<Arc<User>, Refused> {
        let digest = digest(token);
        if let Some(user) = self.by_token.get(&digest) {
            return Ok(user.clone());
        }
        let oauth = self.oauth.as_ref().ok_or(Refused::UnknownToken)?;
        let identity = oauth.verifier.verify(token, digest).await?;
        let of_groups = identity.groups.iter().filter_map(|name| oauth.groups.get(name));
        let user = User {
            name: identity.name.clone(),
            tools: of_groups.chain([&oauth.everyone]).cloned().collect(),
            sees_all_metrics: false,
            removed: oauth.removed.clone(),
        };
        let mut known = lock(&oauth.known);
        if !known.contains(&user.name) {
            if self.file.is_outdated {
                return Err(Refused::InvalidUsersFile);
            }
            if !user.patterns().is_empty() {
                known.insert(user.name.clone());
            }
        }
        Ok(user.into())
    }
}

impl OAuth {
    fn new(verifier: Verifier) -> Self {
        let (everyone, groups, known, removed) = Default::default();
        Self { verifier: verifier.into(), everyone, groups, known, removed }
    }

    fn with_tools(
        mut self,
        of_everyone: &[String],
        groups: &BTreeMap<String, Vec<String>>,
    ) -> Self {
        self.everyone.set(of_everyone.into());
        let mut gone = std::mem::take(&mut self.groups);
        for (name, tools) in groups {
            self.groups.insert(name.clone(), updated(gone.remove(name), tools));
        }
        for list in gone.values() {
            list.set(Vec::new());
        }
        self
    }
}

/// The list that calls under way already have, or else a new one.
fn updated(old: Option<Arc<ToolList>>, patterns: &[String]) -> Arc<ToolList> {
    let list = old.unwrap_or_default();
    list.set(patterns.into());
    list
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}
