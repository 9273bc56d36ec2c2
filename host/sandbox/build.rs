//! The last step of `toolcell build`.

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::code::Wasm;
use super::linked::Exports;
use super::{Runtime, instance, listing};
use crate::backend::{PluginError, Source};

/// The plugin with a copy of its manifest, from which it can be listed. Any other kind of file comes
/// back as it is.
pub(crate) async fn with_listing(runtime: &Runtime, wasm: Vec<u8>) -> Result<Vec<u8>, PluginError> {
    let bytes = Bytes::from(wasm);
    let plain = Wasm::alone(runtime, Source::Bytes(bytes.clone())).await?;
    let Exports::Plugin(plugin) = plain.load_code().await?.code.exports else {
        return Ok(bytes.into());
    };
    let listed = listing::add(bytes.into(), &instance::declaration(runtime, &plugin).await?);

    // A custom section changes no code, so none is compiled again.
    let digest = hex::encode(Sha256::digest(&listed));
    let (from, to) = (plain.code_key()?, Wasm { digest, ..plain }.code_key()?);
    let runtime = runtime.clone();
    tokio::task::spawn_blocking(move || runtime.0.cache.rename(&from, &to)).await?;
    Ok(listed)
}
