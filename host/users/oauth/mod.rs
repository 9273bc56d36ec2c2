//! Checks an identity provider's access tokens.

mod keys;
mod signatures;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use jsonwebtoken::dangerous::insecure_decode;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Header, TokenData, Validation, get_current_timestamp};
use serde_json::Value;

use self::keys::KeySet;
pub(super) use self::keys::Keys;
use super::file::OAuthEntry;
use crate::mcp::sign_in::Refused;
use crate::util::lock;

/// OpenID Connect's limit.
const MAX_SUBJECT_BYTES: usize = 255;
/// Room for about a thousand groups.
const MAX_TOKEN_BYTES: usize = 64 << 10;
/// How far the issuer's clock may be ahead of ours.
const CLOCK_SKEW_SECONDS: u64 = 30;
/// Of the tokens that are remembered, so that a signature is checked once and not for each request.
const MAX_REMEMBERED_BYTES: usize = 32 << 20;

pub(super) struct Verifier {
    pub keys: Arc<Keys>,
    audience: String,
    groups_claim: String,
    remembered: Mutex<Remembered>,
}

#[derive(Default)]
struct Remembered {
    by_digest: HashMap<[u8; 32], Arc<Identity>>,
    bytes: usize,
}

/// What a valid token says.
pub(super) struct Identity {
    /// `ISSUER#SUB`.
    pub name: String,
    pub groups: Vec<String>,
    expires: u64,
    /// It is checked again when the issuer's keys are no longer these.
    checked_with: Arc<KeySet>,
}

impl Verifier {
    pub fn new(entry: &OAuthEntry, keys: Arc<Keys>) -> Self {
        signatures::install();
        let (audience, groups_claim) = (entry.audience.clone(), entry.groups_claim.clone());
        Self { keys, audience, groups_claim, remembered: Mutex::default() }
    }

    pub fn is_for(&self, entry: &OAuthEntry) -> bool {
        self.keys.issuer == entry.resource.issuer
            && self.audience == entry.audience
            && self.groups_claim == entry.groups_claim
    }

    /// `digest` is the token's.
    pub async fn verify(&self, token: &str, digest: [u8; 32]) -> Result<Arc<Identity>, Refused> {
        if let Some(known) = lock(&self.remembered).by_digest.get(&digest)
            && get_current_timestamp() < known.expires
            && Arc::ptr_eq(&known.checked_with, &self.keys.held())
        {
            return Ok(known.clone());
        }
        if token.len() > MAX_TOKEN_BYTES {
            return Err(Refused::Malformed("it is over 64 KiB".into()));
        }
        let unchecked = match insecure_decode::<Value>(token) {
            Ok(unchecked) => unchecked,
            // That is `{"` in base64.
            Err(error) if token.starts_with("eyJ") => {
                return Err(Refused::Malformed(error.to_string()));
            }
            Err(_) => return Err(Refused::UnknownToken),
        };
        // Another issuer's token is no reason to fetch keys.
        if unchecked.claims["iss"] != *self.keys.issuer {
            return Err(Refused::WrongIssuer(unchecked.claims["iss"].to_string()));
        }
        let mut checked = self.check(token, &unchecked);
        if matches!(checked, Err(Refused::BadSignature)) {
            self.keys.look_for_new_ones().await;
            checked = self.check(token, &unchecked);
        }
        let identity = Arc::new(checked?);
        let mut remembered = lock(&self.remembered);
        if remembered.bytes > MAX_REMEMBERED_BYTES {
            *remembered = Remembered::default();
        }
        remembered.bytes += token.len();
        remembered.by_digest.insert(digest, identity.clone());
        Ok(identity)
    }

    fn check(&self, token: &str, unchecked: &TokenData<Value>) -> Result<Identity, Refused> {
        let (keys, rules) = (self.keys.held(), self.rules(&unchecked.header));
        for key in keys.fitting(&unchecked.header) {
            let error = match jsonwebtoken::decode::<Value>(token, key, &rules) {
                Ok(checked) => return self.identity(&checked, keys.clone()),
                Err(error) => error,
            };
            return Err(match error.kind() {
                ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => continue,
                ErrorKind::ExpiredSignature => Refused::Expired,
                ErrorKind::ImmatureSignature => Refused::NotYetValid,
                ErrorKind::InvalidAudience => {
                    Refused::WrongAudience(unchecked.claims["aud"].to_string())
                }
                _ => Refused::Malformed(error.to_string()),
            });
        }
        Err(Refused::BadSignature)
    }

    /// A token may name its algorithm, since [`signatures`] has only those with public keys.
    fn rules(&self, header: &Header) -> Validation {
        let mut rules = Validation::new(header.alg);
        rules.set_issuer(&[&self.keys.issuer]);
        rules.set_audience(&[&self.audience]);
        rules.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
        rules.validate_nbf = true;
        rules.leeway = CLOCK_SKEW_SECONDS;
        // This takes the leeway back from `exp`: a client mends an early refusal by itself.
        rules.reject_tokens_expiring_in_less_than = CLOCK_SKEW_SECONDS + 1;
        rules
    }

    fn identity(
        &self,
        token: &TokenData<Value>,
        checked_with: Arc<KeySet>,
    ) -> Result<Identity, Refused> {
        let (claims, kind) =
            (&token.claims, token.header.typ.as_deref().unwrap_or("").to_lowercase());
        // The issuer signs other things too, such as a `logout+jwt`.
        if kind.ends_with("+jwt") && kind.trim_start_matches("application/") != "at+jwt" {
            return Err(Refused::Malformed(format!("its `typ` is {kind}")));
        }
        if !claims["cnf"].is_null() {
            return Err(Refused::Malformed(
                "its `cnf` binds it to a key, so it is no bearer token".into(),
            ));
        }
        let subject = claims["sub"].as_str().unwrap_or_default();
        if subject.is_empty() || subject.len() > MAX_SUBJECT_BYTES {
            return Err(Refused::Malformed("its `sub` is empty, or over 255 bytes".into()));
        }
        // Some providers write a list of one as a string.
        let groups = match &claims[&self.groups_claim] {
            Value::Array(groups) => groups.as_slice(),
            one => std::slice::from_ref(one),
        };
        Ok(Identity {
            name: format!("{}#{subject}", self.keys.issuer),
            groups: groups.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            expires: claims["exp"].as_f64().unwrap_or_default() as u64,
            checked_with,
        })
    }
}
