//! MCP over HTTP, on a client that is cheap enough to leave the cores to the server.

use std::cell::RefCell;
use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::time::Instant;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::servers::{self, IN_FLIGHT, add, check};
use crate::support::{Project, Running, eventually};
use crate::table::{Contender, ROUND, at_least, compare};

pub fn start(mut command: Command) -> (Running, SocketAddr) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let server = Running::start(command.arg(address.port().to_string()));
    eventually("the server", || std::net::TcpStream::connect(address).is_ok());
    (server, address)
}

fn request(address: SocketAddr, token: Option<&String>) -> String {
    let bearer =
        token.map(|token| format!("authorization: Bearer {token}\r\n")).unwrap_or_default();
    let mut params = add();
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let body =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string();
    format!(
        "POST /mcp HTTP/1.1\r\nhost: {address}\r\naccept: application/json, text/event-stream\r\n\
         content-type: application/json\r\nmcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\n\
         mcp-name: add\r\n{bearer}content-length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn is_whole(reply: &str) -> bool {
    let Some((head, body)) = reply.split_once("\r\n\r\n") else { return false };
    let length = head
        .lines()
        .filter_map(|line| line.split_once(": "))
        .find(|(name, _)| name.eq_ignore_ascii_case("content-length"));
    length.map_or(body.ends_with("0\r\n\r\n"), |(_, length)| length.parse() == Ok(body.len()))
}

/// Each call has the next of the tokens, if there are any.
pub async fn calls_per_second(address: SocketAddr, tokens: &[String]) -> f64 {
    let requests = (0..tokens.len().max(1)).map(|index| request(address, tokens.get(index)));
    let requests = Vec::from_iter(requests);
    let (next, start) = (RefCell::new(requests.iter().cycle()), Instant::now());
    let connection = async |_| {
        let (mut stream, mut calls) = (TcpStream::connect(address).await.unwrap(), 0);
        while start.elapsed() < ROUND {
            let request = next.borrow_mut().next().unwrap();
            stream.write_all(request.as_bytes()).await.unwrap();
            let mut reply = Vec::with_capacity(2048);
            while !str::from_utf8(&reply).is_ok_and(is_whole) {
                assert!(stream.read_buf(&mut reply).await.unwrap() > 0, "the server hung up");
            }
            check(str::from_utf8(&reply).unwrap());
            calls += 1;
        }
        calls
    };
    let calls: usize =
        futures_util::future::join_all((0..IN_FLIGHT).map(connection)).await.into_iter().sum();
    calls as f64 / start.elapsed().as_secs_f64()
}

pub fn run() {
    let project = Project::with(&["fixture"]);
    let runtime = &tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let commands = [
        ("toolcell", servers::toolcell(&project, &["--http"])),
        ("TypeScript SDK", servers::typescript()),
        ("Python SDK", servers::python()),
    ];
    let running = commands.map(|(name, command)| (name, start(command)));
    let contenders = running.iter().map(|(name, (_, address))| -> Contender<'_> {
        (name, Box::new(move || runtime.block_on(calls_per_second(*address, &[]))))
    });
    let rates = compare("64 in flight over HTTP", "calls/s", contenders.collect());
    at_least("ratio to the faster SDK", rates[0].to(&rates[1]).min(rates[0].to(&rates[2])), 2.0);
}
