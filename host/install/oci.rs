//! A plugin's bytes, from an OCI registry.

use docker_credential::{CredentialRetrievalError as Fault, DockerCredential};
use oci_client::client::{
    Certificate, CertificateEncoding, ClientConfig, ClientProtocol, current_platform_resolver,
};
use oci_client::manifest::{ImageIndexEntry, OciDescriptor, WASM_LAYER_MEDIA_TYPE};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use sha2::{Digest, Sha256};

use super::FetchError;
use super::download::{SILENCE, collect};
use super::origin::Fetched;

const WASM_LAYERS: [&str; 4] = [
    "application/wasm",
    WASM_LAYER_MEDIA_TYPE,
    "application/vnd.wasm.component.v1",
    "application/vnd.bytecodealliance.wasm.component.layer.v0+wasm",
];
/// Those that Wassette reads, the most specific first.
const POLICY_LAYERS: [&str; 4] = [
    "application/vnd.wasm.policy.v1+yaml",
    "application/vnd.wassette.policy+yaml",
    "application/x-yaml",
    "text/yaml",
];

pub(super) async fn pull(
    reference: &Reference,
    authorities: Option<&[u8]>,
) -> Result<Fetched, FetchError> {
    let (client, login) = (client(reference, authorities)?, stored_login(reference.registry()));
    let (manifest, _) = client.pull_image_manifest(reference, &login).await?;
    let layers = || manifest.layers.iter();
    let code: Vec<_> = layers().filter(|layer| WASM_LAYERS.contains(&&*layer.media_type)).collect();
    let [code] = code[..] else {
        return Err(FetchError::NotAnArtifact);
    };
    let mut fetched = Fetched { plugin: pull_layer(&client, reference, code).await?, policy: None };
    let of_type = |media_type| layers().find(|layer| layer.media_type == media_type);
    if let Some(layer) = POLICY_LAYERS.into_iter().find_map(of_type) {
        fetched.policy = Some(pull_layer(&client, reference, layer).await?);
    }
    Ok(fetched)
}

/// The digest of the manifest in an index that is likeliest to hold a component.
fn choose_manifest(entries: &[ImageIndexEntry]) -> Option<String> {
    let wasm = entries.iter().filter_map(|entry| {
        let platform = entry.platform.as_ref()?;
        platform.architecture.to_string().starts_with("wasm").then_some((platform, entry))
    });
    if let Some((_, entry)) = wasm.min_by_key(|(platform, _)| platform.os.to_string() != "wasip2") {
        return Some(entry.digest.clone());
    }
    // Some builders give a component their own machine's platform, or none. Its layers will tell.
    current_platform_resolver(entries).or_else(|| Some(entries.first()?.digest.clone()))
}

async fn pull_layer(
    client: &Client,
    reference: &Reference,
    layer: &OciDescriptor,
) -> Result<Vec<u8>, FetchError> {
    if layer.urls.is_some() {
        return Err(FetchError::ForeignLayer);
    }
    let bytes =
        collect(layer.size.try_into().ok(), client.pull_blob_stream(reference, layer).await?)
            .await?;
    if layer.digest != format!("sha256:{}", hex::encode(Sha256::digest(&bytes))) {
        return Err(FetchError::WrongLayerDigest);
    }
    Ok(bytes)
}

fn client(reference: &Reference, authorities: Option<&[u8]>) -> Result<Client, FetchError> {
    crate::egress::base_client::choose_tls_provider();
    let trusted =
        authorities.map(|pem| Certificate { encoding: CertificateEncoding::Pem, data: pem.into() });
    let mut config = ClientConfig {
        extra_root_certificates: trusted.into_iter().collect(),
        connect_timeout: Some(SILENCE),
        read_timeout: Some(SILENCE),
        platform_resolver: Some(Box::new(choose_manifest)),
        ..ClientConfig::default()
    };
    let address: url::Url = format!("http://{}", reference.registry()).parse()?;
    if crate::util::is_loopback(&address) {
        // As in Docker, a registry on loopback speaks plain HTTP.
        if authorities.is_none() {
            config.protocol = ClientProtocol::Http;
        }
        // Naming a proxy, for hosts that are then exempt, is the one way to turn the system's off.
        (config.http_proxy, config.no_proxy) =
            (Some(address.into()), Some("*,0.0.0.0/0,::/0".into()));
    }
    Ok(config.try_into()?)
}

fn stored_login(registry: &str) -> RegistryAuth {
    let fault = match docker_credential::get_credential(login_key(registry)) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            return RegistryAuth::Basic(user, password);
        }
        Err(Fault::ConfigNotFound | Fault::ConfigReadError | Fault::NoCredentialConfigured) => {
            return RegistryAuth::Anonymous;
        }
        Ok(DockerCredential::IdentityToken(_)) => "is an identity token, which is not supported",
        Err(_) => "cannot be read",
    };
    tracing::info!("Docker's login for `{registry}` {fault}; going on without one");
    RegistryAuth::Anonymous
}

/// The name under which Docker keeps a registry's login.
fn login_key(registry: &str) -> &str {
    match registry {
        "docker.io" | "index.docker.io" | "registry-1.docker.io" => "https://index.docker.io/v1/",
        other => other,
    }
}

#[test]
fn docker_hubs_login_goes_to_no_look_alike() {
    assert_eq!(
        ["docker.io", "notdocker.io"].map(login_key),
        ["https://index.docker.io/v1/", "notdocker.io"]
    );
}
