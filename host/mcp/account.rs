//! What the server keeps for one user, or for all clients together where there are no users.

use std::sync::{Arc, OnceLock};

use rmcp::model::Extensions;
use tokio::sync::Semaphore;

use super::Server;
use super::call::ClientState;
use crate::toolbox::{Entrance, User};
use crate::util::lock;

/// For each user. Of the largest size, that is a quarter of the room for all.
const MAX_UPLOADS: usize = 2;

/// It lasts until the process ends, so that signing in anew makes the guard forget nothing.
#[derive(Default)]
pub(super) struct Account {
    user: Option<String>,
    /// Stands for all of its clients that come without an MCP session.
    sessionless_client: OnceLock<ClientState>,
    /// Stands for those whose earlier calls this process may not have seen, so that the guard takes
    /// everything as read.
    unknown_client: OnceLock<ClientState>,
    pub load: Arc<Load>,
}

/// What one user holds of the HTTP server's bounds.
pub(super) struct Load {
    /// Each connection on which a call waits for its reply holds a clone.
    pub calls: Arc<()>,
    /// Each body that is being read, or waits to be, holds a clone.
    pub bodies: Arc<()>,
    /// A permit for each large body that is being read.
    pub uploads: Arc<Semaphore>,
}

impl Default for Load {
    fn default() -> Self {
        let uploads = Semaphore::new(MAX_UPLOADS).into();
        Self { calls: Arc::default(), bodies: Arc::default(), uploads }
    }
}

/// In a request's extensions, whom it comes from.
#[derive(Clone)]
pub(super) struct SignedIn {
    pub user: Arc<User>,
    pub account: Arc<Account>,
}

impl SignedIn {
    pub fn of(extensions: &Extensions) -> Option<&Self> {
        extensions.get::<http::request::Parts>()?.extensions.get()
    }
}

impl Account {
    pub fn sessionless_client(&self, server: &Server) -> &ClientState {
        self.sessionless_client.get_or_init(|| server.new_client(self.user.clone()))
    }

    pub fn unknown_client(&self, server: &Server) -> &ClientState {
        self.unknown_client.get_or_init(|| {
            let client = server.new_client(self.user.clone());
            client.session.reads().assume_all();
            client
        })
    }
}

impl Server {
    pub(super) fn signed_in(&self, user: Arc<User>) -> SignedIn {
        let new =
            |load| Arc::new(Account { user: Some(user.name.clone()), load, ..Account::default() });
        let mut accounts = lock(&self.accounts);
        let account = match accounts.get(&user.name) {
            Some(account) => account.clone(),
            // An identity provider may let anyone register, so nothing is kept for one who has no
            // tools, and the load of all those counts as one user's.
            None if user.patterns().is_empty() => {
                let account = new(self.shared_account.load.clone());
                // Tools given while its body comes must not count, or the guard would forget their reads.
                return SignedIn {
                    user: User { tools: Vec::new(), ..User::clone(&user) }.into(),
                    account,
                };
            }
            None => accounts.entry(user.name.clone()).or_insert(new(Arc::default())).clone(),
        };
        SignedIn { user, account }
    }
}

/// Waits until the user has been removed. Without one it waits for ever.
pub(super) async fn removal(user: Option<&User>) {
    match user {
        Some(user) => user.removed.cancelled().await,
        None => std::future::pending().await,
    }
}
