//! An identity provider's public side on loopback, with tokens that the `jose` package signs.

use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Running, Server, repository, tool};

pub const AUDIENCE: &str = "https://tools.example.com/mcp";

pub struct Issuer {
    /// It has a path, so that its metadata is in the last place to be tried.
    pub url: String,
    /// The public keys that it serves. While this is `None`, it is down.
    pub published: Arc<Mutex<Option<Vec<Value>>>>,
    keys: Vec<Value>,
    server: Server,
}

impl Issuer {
    /// With one key, `first`.
    pub fn start() -> Self {
        let published = Arc::new(Mutex::new(None));
        let keys = published.clone();
        let server = Server::start(move |request| {
            let origin = format!("http://{}", request.header("host").unwrap());
            let document = match (request.uri.path(), &*keys.lock().unwrap()) {
                (_, None) => return Err(StatusCode::BAD_GATEWAY),
                ("/team/.well-known/openid-configuration", _) => {
                    json!({"issuer": format!("{origin}/team"), "jwks_uri": format!("{origin}/keys")})
                }
                ("/keys", keys) => json!({"keys": keys}),
                _ => return Err(StatusCode::NOT_FOUND),
            };
            Ok(document.to_string())
        });
        let mut issuer =
            Self { url: format!("{}/team", server.url), published, keys: Vec::new(), server };
        let first = issuer.new_key("first", "RS256");
        issuer.publish(&[first]);
        issuer
    }

    /// Returns its public part.
    pub fn new_key(&mut self, kid: &str, alg: &str) -> Value {
        self.add_key(json!({"kid": kid, "alg": alg}))
    }

    pub fn add_key(&mut self, key: Value) -> Value {
        self.keys.push(key);
        let mut made = self.jose(Vec::new());
        self.keys = made["keys"].as_array().unwrap().clone();
        made["published"][self.keys.len() - 1].take()
    }

    pub fn publish(&self, keys: &[Value]) {
        *self.published.lock().unwrap() = Some(keys.into());
    }

    /// The `[oauth]` table of a users file.
    pub fn table(&self) -> String {
        format!("[oauth]\nissuer = '{}'\naudience = '{AUDIENCE}'\n", self.url)
    }

    /// Each is good for an hour and signed by `first`, but for the `claims`, `kid` and `header` that
    /// it names. A claim that is null is left out.
    pub fn sign(&self, tokens: impl IntoIterator<Item = Value>) -> Vec<String> {
        let complete = |mut token: Value| {
            let mut claims =
                json!({"iss": self.url, "aud": AUDIENCE, "sub": "alice", "exp": now() + 3600});
            let all = claims.as_object_mut().unwrap();
            all.extend(token["claims"].as_object().cloned().unwrap_or_default());
            all.retain(|_, value| !value.is_null());
            token["claims"] = claims;
            token["kid"] = token["kid"].as_str().unwrap_or("first").into();
            token
        };
        serde_json::from_value(
            self.jose(tokens.into_iter().map(complete).collect())["tokens"].take(),
        )
        .unwrap()
    }

    pub fn token(&self, claims: Value) -> String {
        self.sign([json!({"claims": claims})]).remove(0)
    }

    pub fn key_fetches(&self) -> usize {
        self.server.received().iter().filter(|request| request.uri.path() == "/keys").count()
    }

    fn jose(&self, tokens: Vec<Value>) -> Value {
        let mut node = Running::start(tool("node").arg(repository("tests/js/sign_tokens.js")));
        node.send(&json!({"keys": self.keys, "tokens": tokens}).to_string());
        node.finish().exits(0).json()
    }
}

/// In seconds, as a token has it.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}
