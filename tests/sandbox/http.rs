//! Guests that ask for more of the network than they are granted. Every name leads to loopback.

use std::convert::Infallible;
use std::io::ErrorKind::WouldBlock;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde_json::json;
use toolcell::Network;

use super::watched::Watched;
use super::{error_of, fails, hostile, mentions, report, rule};
use crate::support::alone;
use crate::support::{Received, Server};

/// A resolver that answers loopback for every name, and the names that it was asked.
pub fn loopback_names() -> (Network, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let network = Network::default().resolver(move |name| {
        log.lock().unwrap().push(name);
        async { Ok(vec![Ipv4Addr::LOCALHOST.into()]) }
    });
    (network, asked)
}

pub fn port(server: &Server) -> &str {
    server.url.rsplit(':').next().unwrap()
}

/// It closes each connection, so that descriptors can be counted.
fn server() -> Server {
    Server::start(|request| ([("connection", "close")], reply(request)))
}

fn reply(request: &Received) -> Response {
    let endless = |pause: Duration, chunk: &'static [u8]| {
        let next = move |()| async move {
            tokio::time::sleep(pause).await;
            Some((Ok::<_, Infallible>(chunk), ()))
        };
        Body::from_stream(stream::unfold((), next)).into_response()
    };
    match request.uri.path() {
        "/endless" => endless(Duration::ZERO, &[b'x'; 1 << 16]),
        "/drip" => endless(Duration::from_millis(20), b"x"),
        "/v1/redirect" => {
            (StatusCode::FOUND, [("location", request.uri.query().unwrap())]).into_response()
        }
        _ => "fine".into_response(),
    }
}

#[test]
fn sockets_and_name_lookups_are_denied() {
    alone(async {
        let (tcp, udp) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let (tcp_address, udp_address) = (tcp.local_addr().unwrap(), udp.local_addr().unwrap());
        let project = hostile(&rule(&format!("http://{tcp_address}")));
        let host = Watched::new(project.builder()).await;
        let name = format!("localhost:{}", tcp_address.port());
        for (kind, address) in
            [("tcp", json!(tcp_address)), ("udp", json!(udp_address)), ("dns", json!(name))]
        {
            host.fails("socket", json!({"kind": kind, "address": address}), "permission_denied")
                .await;
        }
        tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
        assert_eq!(tcp.accept().unwrap_err().kind(), WouldBlock);
        assert_eq!(udp.recv(&mut [0; 8]).unwrap_err().kind(), WouldBlock);
    });
}

#[test]
fn no_spelling_gets_past_a_rule() {
    alone(async {
        let (granted, other) = (server(), server());
        let (port, other_port) = (port(&granted), port(&other));
        let project = hostile(&(rule(&format!("http://*.a.test:{port}/v1/")) + "private = true"));
        let (network, asked) = loopback_names();
        let host = Watched::new(project.builder().network(network)).await;

        let hosts = [
            "a.test",
            "evila.test",
            "x.a.test.evil.test",
            "x.a.test..",
            ".a.test",
            "127.0.0.1",
            "x.a.test@evil.test",
            "user@x.a.test",
        ];
        let paths = [
            "/",
            "/v10",
            "/V1/",
            "//v1/",
            "/v1%2Fx",
            "/v1/../x",
            "/v1/./x",
            "/v1/%2e%2E/x",
            "/v1/..%2fx",
            "/v1/%252e%252e/x",
            "/v1/..;/x",
            "/v1/a\\b",
            "/v1/a%5Cb",
            "/x/../v1/",
            "/x?/v1/",
        ];
        let urls = hosts.iter().map(|host| format!("http://{host}:{port}/v1/"));
        let urls = urls.chain(paths.iter().map(|path| format!("http://x.a.test:{port}{path}")));
        let services =
            [format!("https://x.a.test:{port}/v1/"), format!("http://x.a.test:{other_port}/v1/")];
        for url in urls.chain(services) {
            host.fails("fetch", json!({"url": url}), "permission_denied").await;
        }
        let url = format!("http://X.A.Test.:{port}/v1/a%2Fb?q=../1");
        for method in ["POST", "DELETE", "CONNECT", "TRACE", "get"] {
            host.fails(
                "fetch",
                json!({"url": url, "with": {"method": method}}),
                "permission_denied",
            )
            .await;
        }
        let renamed = json!({"url": url, "with": {"headers": {"Host": "evil.test"}}});
        mentions(&host.fails("fetch", renamed, "tool_error").await.message, "Forbidden");
        assert_eq!((granted.received().len(), other.received().len()), (0, 0));
        assert_eq!(*asked.lock().unwrap(), [""; 0]);

        let with = json!({"headers": {"X-HTTP-Method-Override": "DELETE"}});
        host.call("fetch", json!({"url": url, "with": with})).await.result.unwrap();
        let request = &granted.received()[0];
        assert_eq!(request.uri, "/v1/a%2Fb?q=../1");
        assert_eq!(request.header("host"), Some(&*format!("x.a.test:{port}")));
        assert_eq!(request.header("x-http-method-override"), None);
        assert_eq!(*asked.lock().unwrap(), ["x.a.test"]);
    });
}

#[test]
fn each_hop_of_a_redirect_is_checked() {
    alone(async {
        let (granted, other) = (server(), server());
        let project = hostile(&rule(&format!("{}/v1", granted.url)));
        let host = Watched::new(project.builder()).await;
        let via = |to: &str, follow: bool| json!({"url": format!("{}/v1/redirect?{to}/v1/end", granted.url), "with": {"follow": follow}});
        let reply =
            async |arguments| host.call("fetch", arguments).await.result.unwrap().json().unwrap();
        assert_eq!(reply(via(&other.url, false)).await["status"], 302);
        assert_eq!(reply(via(&granted.url, true)).await["body"], "fine");
        host.fails("fetch", via(&other.url, true), "permission_denied").await;
        assert!(other.received().is_empty());
    });
}

#[test]
fn a_wildcard_or_a_name_does_not_reach_a_private_address() {
    alone(async {
        let server = server();
        let port = port(&server);
        let project = hostile(
            &(rule(&format!("http://*:{port}")) + &rule(&format!("http://named.test:{port}"))),
        );
        let host = Watched::new(project.builder().network(loopback_names().0)).await;
        for name in [
            "named.test",
            "any.test",
            "localhost",
            "a.localhost",
            "127.0.0.1",
            "127.1",
            "2130706433",
            "0x7f.0.0.1",
            "[::ffff:127.0.0.1]",
        ] {
            let error = host
                .fails(
                    "fetch",
                    json!({"url": format!("http://{name}:{port}/")}),
                    "permission_denied",
                )
                .await;
            mentions(&error.message, "not a public address");
        }
        assert!(server.received().is_empty());
    });
}

#[test]
fn requests_and_their_bytes_are_counted() {
    alone(async {
        let server = server();
        let limits = "limits = { http_requests = 3, http_bytes = '200kB' }";
        let project = hostile(&format!("{limits}\n{}methods = ['GET', 'POST']", rule(&server.url)));
        let host = Watched::new(project.builder()).await;
        let flood = json!({"url": format!("{}/", server.url), "with": {"times": 100}});
        mentions(
            &host.fails("fetch", flood, "limit_exceeded").await.message,
            "`http_requests` limit of 3",
        );
        let upload = json!({"url": format!("{}/", server.url), "with": {"method": "POST", "body_bytes": 80_000, "times": 3}});
        let download = json!({"url": format!("{}/endless", server.url)});
        for arguments in [upload, download] {
            mentions(
                &host.fails("fetch", arguments, "limit_exceeded").await.message,
                "`http_bytes`",
            );
        }
        let sizes: Vec<_> = server.received().iter().map(|request| request.body.len()).collect();
        assert_eq!(sizes, [0, 0, 0, 80_000, 80_000, 0]);
    });
}

#[test]
fn the_guests_own_timeouts_only_shorten_a_wait() {
    alone(async {
        let server = server();
        let project = hostile(&format!("limits.timeout = '500ms'\n{}", rule(&server.url)));
        let host = Watched::new(project.builder()).await;
        let drip = |timeout: Option<u64>| json!({"url": format!("{}/drip", server.url), "with": {"timeout_ns": timeout}});
        host.fails("fetch", drip(Some(u64::MAX)), "timeout").await;
        host.fails("fetch", drip(None), "timeout").await;
        host.fails("fetch", drip(Some(0)), "tool_error").await;
    });
}

#[tokio::test]
async fn a_timeout_is_retryable_only_if_nothing_was_changed() {
    let server = server();
    let policy =
        format!("limits.timeout = '500ms'\n{}methods = ['GET', 'POST']", rule(&server.url));
    let project = hostile(&policy);
    let toolbox = project.toolbox().await;
    for (method, retryable) in [("GET", true), ("POST", false)] {
        for then in ["claim_timeout", "sleep"] {
            let arguments = json!({"url": format!("{}/", server.url), "with": {"method": method, "then": then}});
            let report = report(&toolbox, "fetch", arguments).await;
            assert_eq!(error_of(&report, "timeout").retryable, retryable, "{method} {then}");
            assert_eq!(report.activity.changed_something, !retryable);
        }
    }
    let project =
        project.plugin("fixture", "fixture").policy("fixture", "limits.timeout = '500ms'\n[state]");
    toolbox.reload().await;
    let append = json!({"path": "/state/log", "line": "paid", "wait": 60_000});
    assert!(!fails(&toolbox, "append", append, "timeout").await.retryable);
    assert_eq!(project.read("state/fixture/log"), "paid\n");
}
