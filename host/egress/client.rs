//! A toolbox's connections, and the check on the addresses that they go to.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::Semaphore;
use url::Origin;

use crate::policy::address::is_public;
use crate::policy::target::Target;
use crate::util::lock;

const IDLE_TIME: Duration = Duration::from_secs(30);
const IDLE_PER_HOST: usize = 8;
/// A wildcard allows any number of hosts, and each kept connection takes a descriptor.
const WILDCARD_HOSTS_KEPT: usize = 32;
/// The system's resolver cannot be cancelled, so slow look-ups could take every blocking thread.
static LOOKUPS: Semaphore = Semaphore::const_new(64);

type Resolver = dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> + Send + Sync;

/// How plugins' requests reach the network. By default: directly, with the system's resolver and
/// certificate authorities. Proxy settings in the environment are not read.
#[derive(Clone, Default)]
#[must_use]
pub struct Network {
    proxy: Option<String>,
    authorities: Vec<Vec<u8>>,
    public_ranges: Vec<String>,
    resolver: Option<Arc<Resolver>>,
}

impl Network {
    /// Sends requests through this HTTP or HTTPS proxy. Names are then checked and not resolved,
    /// so keeping plugins from private addresses by name is the proxy's job.
    pub fn proxy(mut self, url: impl Into<String>) -> Self {
        self.proxy = Some(url.into());
        self
    }

    /// Trusts the certificate authorities in this PEM text, beside the system's.
    pub fn trust(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.authorities.push(pem.into());
        self
    }

    /// Counts a range such as `198.18.0.0/15` as public, for networks whose DNS maps public names
    /// to reserved addresses.
    pub fn public_range(mut self, cidr: impl Into<String>) -> Self {
        self.public_ranges.push(cidr.into());
        self
    }

    /// Looks names up with this function. Its answers are checked like the system's.
    pub fn resolver<F>(mut self, resolve: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<Vec<IpAddr>>> + Send + 'static,
    {
        self.resolver = Some(Arc::new(move |name| Box::pin(resolve(name))));
        self
    }
}

/// Why a [`Network`] cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NetworkError {
    /// The URL may hold a password, so it is not repeated.
    #[error("the proxy must be a URL such as `http://proxy.example:3128`")]
    Proxy,
    #[error("the CA file holds no certificate in PEM form")]
    NoCertificate,
    #[error("`{0}` is not an address range such as `198.18.0.0/15`")]
    Range(String),
}

/// How a request leaves. Each has its own pool, so that no connection outlives the check that allowed it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    PublicOnly,
    AnyAddress,
    Proxy,
}

/// The connection pools that all of a toolbox's calls share.
#[derive(Default)]
pub(crate) struct Client {
    proxy: Option<reqwest::Proxy>,
    authorities: Vec<reqwest::Certificate>,
    public_ranges: Arc<[IpNet]>,
    resolver: Option<Arc<Resolver>>,
    /// By route, and by whether connections are kept. Reading the system's certificates is slow,
    /// so each is made on first use.
    pools: [[OnceLock<reqwest::Result<reqwest::Client>>; 2]; 3],
    /// The hosts under wildcard rules whose connections are kept, and their last use.
    kept: Mutex<HashMap<Origin, Instant>>,
}

impl Client {
    pub fn new(network: Network) -> Result<Self, NetworkError> {
        let mut authorities = Vec::new();
        for pem in &network.authorities {
            let found =
                reqwest::Certificate::from_pem_bundle(pem).ok().filter(|found| !found.is_empty());
            authorities.extend(found.ok_or(NetworkError::NoCertificate)?);
        }
        let ranges = network.public_ranges.into_iter();
        let ranges = ranges.map(|text| text.parse().map_err(|_| NetworkError::Range(text)));
        Ok(Self {
            proxy: network.proxy.as_deref().map(parse_proxy).transpose()?,
            authorities,
            public_ranges: ranges.collect::<Result<_, _>>()?,
            resolver: network.resolver,
            pools: Default::default(),
            kept: Mutex::default(),
        })
    }

    /// Whether the host is non-public by its very name, with no look-up.
    pub fn is_known_private(&self, target: &Target) -> bool {
        match target.address() {
            Some(address) => !is_public(address, &self.public_ranges),
            None => target.host().rsplit('.').next() == Some("localhost"),
        }
    }

    /// False behind a proxy, which does not tell.
    pub(super) fn came_from_public(&self, reply: &reqwest::Response) -> bool {
        let peer = reply.remote_addr().filter(|_| !self.has_proxy());
        peer.is_some_and(|peer| is_public(peer.ip(), &self.public_ranges))
    }

    pub(super) fn has_proxy(&self) -> bool {
        self.proxy.is_some()
    }

    /// Whether a connection to this host, which a wildcard allowed, may stay open afterwards.
    pub(super) fn may_keep(&self, target: &Target) -> bool {
        let (mut kept, origin) = (lock(&self.kept), target.url.origin());
        // The pool looks for idle connections once in each idle time.
        kept.retain(|_, used| used.elapsed() < 2 * IDLE_TIME);
        let fits = kept.len() < WILDCARD_HOSTS_KEPT || kept.contains_key(&origin);
        if fits {
            kept.insert(origin, Instant::now());
        }
        fits
    }

    pub(super) fn pool(
        &self,
        route: Route,
        keep: bool,
    ) -> Result<&reqwest::Client, &reqwest::Error> {
        self.pools[route as usize][usize::from(keep)]
            .get_or_init(|| self.build(route, keep))
            .as_ref()
    }

    fn build(&self, route: Route, keep: bool) -> reqwest::Result<reqwest::Client> {
        let public_ranges = (route == Route::PublicOnly).then(|| self.public_ranges.clone());
        let mut builder = super::base_client::builder()
            .no_proxy()
            // The guest follows redirects itself, so that each hop is checked.
            .redirect(reqwest::redirect::Policy::none())
            // An embedder's build may have these features on, and they would hide the true size.
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate()
            .pool_idle_timeout(IDLE_TIME)
            .pool_max_idle_per_host(if keep { IDLE_PER_HOST } else { 0 })
            .tls_certs_merge(self.authorities.clone())
            .dns_resolver(CheckedResolver { resolver: self.resolver.clone(), public_ranges });
        if let Some(proxy) = self.proxy.clone().filter(|_| route == Route::Proxy) {
            builder = builder.proxy(proxy);
        }
        builder.build()
    }
}

fn parse_proxy(text: &str) -> Result<reqwest::Proxy, NetworkError> {
    match url::Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            reqwest::Proxy::all(url).map_err(|_| NetworkError::Proxy)
        }
        _ => Err(NetworkError::Proxy),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the name has no public address")]
pub(super) struct NotPublic;

/// The connector uses only what this returns, so the addresses checked are those connected to.
struct CheckedResolver {
    resolver: Option<Arc<Resolver>>,
    /// `None` lets every address through.
    public_ranges: Option<Arc<[IpNet]>>,
}

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (resolver, public_ranges) = (self.resolver.clone(), self.public_ranges.clone());
        Box::pin(async move {
            let mut addresses = match (name.as_str(), resolver) {
                ("localhost", _) => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
                (name, Some(resolver)) => resolver(name.to_owned()).await?,
                (name, None) => look_up(name.to_owned()).await?,
            };
            if let Some(ranges) = public_ranges.filter(|_| !addresses.is_empty()) {
                addresses.retain(|&address| is_public(address, &ranges));
                if addresses.is_empty() {
                    return Err(NotPublic.into());
                }
            }
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

async fn look_up(name: String) -> io::Result<Vec<IpAddr>> {
    let permit = LOOKUPS.acquire().await.map_err(io::Error::other)?;
    let found = tokio::task::spawn_blocking(move || {
        let _held_to_the_end = permit;
        (name, 0).to_socket_addrs()
    });
    Ok(found.await??.map(|address| address.ip()).collect())
}
