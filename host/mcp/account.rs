//! What the server keeps for one user, or for all clients together where there are no users.

use std::sync::{Arc, OnceLock};

use rmcp::model::Extensions;

use super::Server;
use super::call::ClientState;
use crate::toolbox::{Entrance, User};
use crate::util::lock;

/// It lasts until the process ends, so that signing in anew makes the guard forget nothing.
#[derive(Default)]
pub(super) struct Account {
    /// Stands for all of its clients that come without an MCP session.
    sessionless_client: OnceLock<ClientState>,
    /// Stands for those whose earlier calls this process may not have seen, so that the guard takes
    /// everything as read.
    unknown_client: OnceLock<ClientState>,
    /// Each connection on which a call waits for its reply holds a clone.
    pub calls: Arc<()>,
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
        self.sessionless_client.get_or_init(|| server.new_client())
    }

    pub fn unknown_client(&self, server: &Server) -> &ClientState {
        self.unknown_client.get_or_init(|| {
            let client = server.new_client();
            client.session.reads().assume_all();
            client
        })
    }
}

impl Server {
    pub(super) fn signed_in(&self, user: Arc<User>) -> SignedIn {
        let mut accounts = lock(&self.accounts);
        let account = match accounts.get(&user.name) {
            Some(account) => account.clone(),
            // An identity provider may let anyone register, so nothing is kept for one who has no tools.
            None if user.patterns().is_empty() => Arc::default(),
            None => accounts.entry(user.name.clone()).or_default().clone(),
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
