//! Has jsonwebtoken check signatures with ring, which TLS uses already.
//!
//! Its own providers are Cargo features, and if we chose one, a program that embeds us and has chosen
//! the other would panic. This one is installed only by the command line.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::{ErrorKind, Result};
use jsonwebtoken::signature::{self, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use ring::signature::{self as scheme, RsaPublicKeyComponents, UnparsedPublicKey};

static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::InvalidAlgorithm.into()),
    verifier_factory: verifier,
    key_utils: KeyUtils::new_unimplemented(),
};

pub(super) fn install() {
    let _ = RING.install_default();
}

struct PublicKey {
    algorithm: Algorithm,
    key: DecodingKey,
}

fn verifier(&algorithm: &Algorithm, key: &DecodingKey) -> Result<Box<dyn JwtVerifier>> {
    if key.family() != algorithm.family() {
        return Err(ErrorKind::InvalidAlgorithm.into());
    }
    Ok(Box::new(PublicKey { algorithm, key: key.clone() }))
}

impl JwtVerifier for PublicKey {
    fn algorithm(&self) -> Algorithm {
        self.algorithm
    }
}

impl Verifier<Vec<u8>> for PublicKey {
    /// HMAC is left out on purpose: whoever can read its key can sign with it.
    fn verify(
        &self,
        message: &[u8],
        signature: &Vec<u8>,
    ) -> std::result::Result<(), signature::Error> {
        let verdict = match self.key.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                let padding = match self.algorithm {
                    Algorithm::RS256 => &scheme::RSA_PKCS1_2048_8192_SHA256,
                    Algorithm::RS384 => &scheme::RSA_PKCS1_2048_8192_SHA384,
                    Algorithm::RS512 => &scheme::RSA_PKCS1_2048_8192_SHA512,
                    Algorithm::PS256 => &scheme::RSA_PSS_2048_8192_SHA256,
                    Algorithm::PS384 => &scheme::RSA_PSS_2048_8192_SHA384,
                    Algorithm::PS512 => &scheme::RSA_PSS_2048_8192_SHA512,
                    _ => return Err(signature::Error::new()),
                };
                // Some providers write the modulus with a zero before it, which ring refuses.
                let n = n.strip_prefix(&[0]).unwrap_or(n);
                RsaPublicKeyComponents { n, e: e.as_slice() }.verify(padding, message, signature)
            }
            DecodingKeyKind::SecretOrDer(point) => {
                let curve: &dyn scheme::VerificationAlgorithm = match self.algorithm {
                    Algorithm::ES256 => &scheme::ECDSA_P256_SHA256_FIXED,
                    Algorithm::ES384 => &scheme::ECDSA_P384_SHA384_FIXED,
                    Algorithm::EdDSA => &scheme::ED25519,
                    _ => return Err(signature::Error::new()),
                };
                UnparsedPublicKey::new(curve, point).verify(message, signature)
            }
        };
        verdict.map_err(|_| signature::Error::new())
    }
}
