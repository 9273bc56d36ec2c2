//! Granted requests: HTTPS, kept connections, proxies and ranges.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::body::Body;
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::http::{loopback_names, port};
use super::watched::Watched;
use super::{error_of, fails, hostile, mentions, report, rule};
use crate::support::alone;
use crate::support::{Running, Server, Usage};

/// An HTTPS server for `localhost` and `api.test`, under an authority of its own.
struct Secure {
    port: u16,
    authority: String,
    connections: Arc<AtomicUsize>,
}

impl Secure {
    async fn start() -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let names = CertificateParams::new(["localhost".into(), "api.test".into()]).unwrap();
        let chain = vec![names.signed_by(&key, &authority).unwrap().der().clone()];
        #[allow(deprecated, reason = "it is the provider that the host uses")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider);
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(chain, key.serialize_der().try_into().unwrap());
        let tls = TlsAcceptor::from(Arc::new(config.unwrap()));

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, connections) =
            (listener.local_addr().unwrap().port(), Arc::<AtomicUsize>::default());
        let count = connections.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                count.fetch_add(1, SeqCst);
                let Ok(socket) = tls.accept(socket).await else { continue };
                let reply = hyper::service::service_fn(|_| async {
                    http::Response::builder().body(Body::from("secure"))
                });
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(socket), reply),
                );
            }
        });
        Self { port, authority: authority.pem(), connections }
    }
}

#[tokio::test]
async fn https_checks_the_name_and_keeps_its_connection_between_calls() {
    let server = Secure::start().await;
    let project = hostile(&(rule(&format!("https://*.test:{}", server.port)) + "private = true"));
    let network = loopback_names().0.trust(server.authority);
    let toolbox = project.builder().network(network).build().await.unwrap();
    let at = |name: &str| json!({"url": format!("https://{name}:{}/", server.port)});
    for _ in 0..5 {
        assert_eq!(
            toolbox.call("fetch", at("api.test")).await.unwrap().json().unwrap()["body"],
            "secure"
        );
    }
    assert_eq!(server.connections.load(SeqCst), 1);

    let misnamed = report(&toolbox, "fetch", at("other.test")).await;
    mentions(&error_of(&misnamed, "tool_error").message, "TlsCertificateError");
    mentions(misnamed.activity.requests[0].error.as_ref().unwrap(), "not valid for name");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_authority_is_trusted_only_through_ca_file() {
    let server = Secure::start().await;
    let url = format!("https://localhost:{}/", server.port);
    let (project, arguments) = (hostile(&rule(&url)), json!({"url": url}).to_string());
    project.write("ca.pem", server.authority.replace('\n', "\r\n"));
    project.write("empty.pem", "");
    project.run(&["call", "fetch", &arguments]).exits(1).says("certificate");
    let trusting = |file| project.run(&["call", "fetch", &arguments, "--ca-file", file]);
    assert_eq!(trusting("ca.pem").exits(0).json()["body"], "secure");
    trusting("empty.pem").exits(2).says("no certificate");
}

#[tokio::test]
async fn a_connection_kept_for_one_plugin_does_not_let_another_past_the_guard() {
    let server = Server::start(|_| "inside");
    let url = format!("http://inside.test:{}/", port(&server));
    let project = hostile(&rule(&url))
        .plugin("trusted", "hostile")
        .policy("trusted", &(rule(&url) + "private = true"));
    let toolbox = project.builder().network(loopback_names().0).build().await.unwrap();
    toolbox.call("trusted__fetch", json!({"url": url})).await.unwrap();
    fails(&toolbox, "hostile__fetch", json!({"url": url}), "permission_denied").await;
    assert_eq!(server.received().len(), 1);
}

#[test]
fn a_wildcard_cannot_fill_the_process_with_kept_connections() {
    alone(async {
        let server = Server::start(|_| "fine");
        let project =
            hostile(&(rule(&format!("http://*.test:{}", port(&server))) + "private = true"));
        let host = Watched::new(project.builder().network(loopback_names().0)).await;
        for n in 0..150 {
            let url = format!("http://host{n}.test:{}/", port(&server));
            host.toolbox.call("fetch", json!({"url": url})).await.unwrap();
        }
        // Both ends of each connection are in this process.
        let kept = (Usage::now().descriptors - host.before.descriptors) / 2;
        assert!(kept < 40, "{kept}");
    });
}

#[tokio::test]
async fn a_proxy_gets_checked_names_unresolved_and_no_secret_in_clear() {
    let (proxy, direct) = (Server::start(|_| "by proxy"), Server::start(|_| "direct"));
    let port = port(&direct);
    let policy = [
        rule(&format!("http://*:{port}/open")),
        rule(&format!("https://api.test:{port}")),
        rule(&format!("{}/keyed", direct.url)),
    ];
    let project = hostile(&(policy.concat() + "headers.key = '${KEY}'"));
    let (network, asked) = loopback_names();
    let builder = project.builder().network(network.proxy(&proxy.url));
    let toolbox = builder.variables(|_| Some("hidden-value".into())).build().await.unwrap();
    let body = async |url: String| {
        toolbox.call("fetch", json!({"url": url})).await.unwrap().json().unwrap()["body"].take()
    };
    assert_eq!(body(format!("http://api.test:{port}/open")).await, "by proxy");
    assert_eq!(body(format!("{}/keyed", direct.url)).await, "direct");
    for url in [format!("http://api.test:{port}/closed"), format!("{}/open", direct.url)] {
        fails(&toolbox, "fetch", json!({"url": url}), "permission_denied").await;
    }
    // This proxy makes no tunnel, but it is asked for one.
    fails(&toolbox, "fetch", json!({"url": format!("https://api.test:{port}/")}), "tool_error")
        .await;
    let seen: Vec<_> = proxy
        .received()
        .iter()
        .map(|request| format!("{} {}", request.method, request.uri))
        .collect();
    assert_eq!(
        seen,
        [format!("GET http://api.test:{port}/open"), format!("CONNECT api.test:{port}")]
    );
    assert_eq!(*asked.lock().unwrap(), [""; 0]);
}

#[test]
fn a_proxy_comes_from_its_flag_and_never_from_the_environment() {
    let (proxy, direct) = (Server::start(|_| "by proxy"), Server::start(|_| "direct"));
    let project = hostile(&rule(&direct.url));
    let arguments = json!({"url": format!("{}/", direct.url)}).to_string();
    let mut command = project.command(&["call", "fetch", &arguments]);
    command.env("HTTP_PROXY", &proxy.url).env("ALL_PROXY", &proxy.url);
    assert_eq!(Running::start(&mut command).finish().exits(0).json()["body"], "direct");
    let through = |url| project.run(&["call", "fetch", &arguments, "--proxy", url]);
    assert_eq!(through(&proxy.url).exits(0).json()["body"], "by proxy");
    through("not a URL").exits(2).says("the proxy must be a URL");
}

#[tokio::test]
async fn a_declared_range_counts_as_public() {
    let server = Server::start(|_| "fine");
    let project = hostile(&rule(&format!("http://*:{}", port(&server))));
    let arguments = json!({"url": format!("{}/", server.url)}).to_string();
    let declaring = |range| project.run(&["call", "fetch", &arguments, "--public-range", range]);
    assert_eq!(declaring("127.0.0.0/8").exits(0).json()["body"], "fine");
    assert_eq!(declaring("127.0.1.0/24").exits(1).json()["error_code"], "permission_denied");
    declaring("everything").exits(2).says("not an address range");

    let network = loopback_names().0.public_range("127.0.0.0/8");
    let toolbox = project.builder().network(network).build().await.unwrap();
    toolbox
        .call("fetch", json!({"url": format!("http://mapped.test:{}/", port(&server))}))
        .await
        .unwrap();
    assert_eq!(server.received().len(), 2);
}
