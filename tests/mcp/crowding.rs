//! Clients that do not leave keep no other client out.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

use super::client::{
    OLDER, call, http_outcome, listening, outcome, post_call, request_text, serve_http,
};
use super::http_client::Http;
use crate::support::{BINARY, Project, Running, eventually, http_client, mentions};

const STALLED: &[u8] = b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{";

fn serve_96_connections(project: &Project) -> (Running, String) {
    let mut command = project.with_toolchains("sh");
    command.args([
        "-c",
        r#"ulimit -n 256 && exec "$0" serve --http 0 --client-timeout 1h"#,
        BINARY,
    ]);
    listening(&mut command)
}

#[tokio::test]
async fn idle_connections_give_way_before_the_descriptors_run_out() {
    let project = Project::with(&["fixture"]);
    let (server, address) = serve_96_connections(&project);
    let echo = async || {
        http_outcome(post_call(&http_client(), &address, "echo", json!({"text": "in"}))).await
    };
    assert_eq!(echo().await, "in");
    let mut sending = TcpStream::connect(&address).unwrap();
    let mut status_after = |text: &str| {
        let mut reply = [0; 1000];
        sending.write_all(text.as_bytes()).unwrap();
        let length = sending.read(&mut reply).unwrap();
        String::from_utf8_lossy(&reply[..length]).into_owned()
    };
    let head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n";
    mentions(&status_after(head), "100 Continue");
    let mut idle: Vec<_> = (0..200).map(|_| TcpStream::connect(&address).unwrap()).collect();
    assert_eq!(echo().await, "in");
    mentions(&status_after("{}"), "HTTP/1.1 4");

    idle.extend((0..100).map(|_| TcpStream::connect(&address).unwrap()));
    for stream in &mut idle[200..] {
        let _ = stream.write_all(STALLED);
    }
    assert_eq!(echo().await, "in");
    server.signal(rustix::process::Signal::KILL);
    assert!(!server.finish().stderr.contains("warning"));
}

#[test]
fn stalled_uploads_give_way_beside_connections_in_steady_use() {
    let project = Project::with(&[]);
    let (_server, address) = serve_96_connections(&project);
    let connect = || TcpStream::connect(&address).unwrap();
    let is_healthy = |mut stream: &TcpStream| {
        let mut reply = [0; 1000];
        stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").is_ok()
            && stream.read(&mut reply).is_ok()
            && reply.starts_with(b"HTTP/1.1 200")
    };
    let stalled = [(); 40].map(|()| connect());
    for mut stream in &stalled {
        stream.write_all(STALLED).unwrap();
    }
    let steady = [(); 56].map(|()| connect());
    std::thread::scope(|scope| {
        let newcomer = scope.spawn(|| {
            let stream = connect();
            stream.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
            is_healthy(&stream)
        });
        while !newcomer.is_finished() {
            for stream in &steady {
                is_healthy(stream);
            }
        }
        assert!(newcomer.join().unwrap());
    });
}

#[tokio::test]
async fn the_idlest_session_gives_way_to_a_new_one() {
    let project = Project::with(&["fixture"]);
    let (_server, address) = serve_http(&project, &[]);
    let (active, idle) =
        (Http::connect(&address, OLDER).await, Http::connect(&address, OLDER).await);
    for left in 0..1023 {
        Http::connect(&address, OLDER).await;
        if left == 500 {
            active.request("ping", json!({})).await;
        }
    }
    let mut new = Http::connect(&address, OLDER).await;
    new.decide = |_| "accept";
    assert_eq!(
        outcome(&new.request("tools/call", call("destroy", json!({"target": "it"}))).await),
        "destroyed it"
    );
    for (client, status) in [(active, 200), (idle, 404)] {
        assert_eq!(
            client.post(request_text(1, "ping", json!({}), None)).send().await.unwrap().status(),
            status
        );
    }
}

#[tokio::test]
async fn a_client_learns_that_its_session_has_ended_however_many_came_since() {
    let project = Project::with(&["fixture"]);
    let (_server, address) = serve_http(&project, &[]);
    let early = Http::connect(&address, OLDER).await;
    for _ in 0..5000 {
        Http::connect(&address, OLDER).await;
    }
    let reply = early.post(request_text(1, "ping", json!({}), None)).send().await.unwrap();
    assert_eq!(reply.status(), 404);
}

#[tokio::test]
async fn a_deleted_sessions_calls_stop() {
    let project = Project::with(&["fixture"]).policy("fixture", "limits.timeout = '1h'");
    let (_server, address) = serve_http(&project, &["--log", "run.jsonl"]);
    let client = Http::connect(&address, OLDER).await;
    let waiting =
        request_text(1, "tools/call", call("wait", json!({"milliseconds": 3_600_000})), None);
    let _open = client.post(waiting).send().await.unwrap();
    eventually("the call's start", || project.read("run.jsonl").contains("call_started"));
    let delete = http_client()
        .delete(format!("http://{address}/mcp"))
        .header("mcp-session-id", client.session.unwrap());
    delete.send().await.unwrap().error_for_status().unwrap();
    eventually("the call's end", || project.read("run.jsonl").contains("call_finished"));
    mentions(&project.read("run.jsonl"), r#""error_code":"cancelled""#);
}

#[tokio::test]
async fn a_body_that_stalls_gives_its_room_to_one_that_waits() {
    let project = Project::with(&["fixture"]);
    let (_server, address) = serve_http(&project, &["--client-timeout", "1h"]);
    let head =
        format!("POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n", 8 << 20);
    let _stalled = [(); 10].map(|()| {
        let mut stream = TcpStream::connect(&address).unwrap();
        stream.write_all((head.clone() + &" ".repeat(7 << 20)).as_bytes()).unwrap();
        stream
    });
    let large = post_call(
        &http_client(),
        &address,
        "repeat",
        json!({"text": "x".repeat(1 << 20), "times": 0}),
    );
    assert_eq!(http_outcome(large).await, "");
}

#[tokio::test]
async fn only_a_calls_arguments_may_hold_very_many_values() {
    let project = Project::with(&["fixture"]);
    let (_server, address) = serve_http(&project, &[]);
    let client = Http::connect(&address, OLDER).await;
    let values = vec![0; 100_000];
    let reading = json!({"unit": "celsius", "values": values, "note": null});
    let reply = client.request("tools/call", call("nested", json!({"reading": reading}))).await;
    assert_eq!(reply["result"]["structuredContent"], reading);
    let refused =
        client.post(request_text(1, "ping", json!({"_meta": reading}), None)).send().await.unwrap();
    assert_eq!(refused.status(), 413);
    mentions(&refused.text().await.unwrap(), "20,000 values");
}
