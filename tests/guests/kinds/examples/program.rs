//! A WASI program, for `wasm32-wasip1` and `wasm32-wasip2`. Standard input says what it is to do.
#![cfg_attr(target_env = "p2", expect(missing_docs, reason = "the bindings are generated"))]

use std::io::Write;

use kinds::{Kind, Outcome, Request};

struct Program;

#[cfg(target_env = "p1")]
impl Kind for Program {
    fn fetch(request: &Request) -> Outcome {
        std::net::TcpStream::connect(request.url.trim_start_matches("http://"))?;
        Ok("connected".into())
    }

    fn log(line: &str) {
        eprintln!("warn: {line}");
    }
}

#[cfg(target_env = "p2")]
wit_bindgen::generate!({ path: "wit/logging.wit" });

#[cfg(target_env = "p2")]
impl Kind for Program {
    fn fetch(request: &Request) -> Outcome {
        use std::io::Read;

        use wasip2::http::types::{Fields, Method, OutgoingRequest, Scheme};

        let rest = request.url.trim_start_matches("http://");
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let headers = Fields::new();
        for (name, value) in &request.headers {
            headers.append(name, value.as_bytes())?;
        }
        let sent = OutgoingRequest::new(headers);
        sent.set_method(&Method::Other(request.method.clone())).unwrap();
        sent.set_scheme(Some(&Scheme::Http)).unwrap();
        sent.set_authority(Some(authority)).unwrap();
        sent.set_path_with_query(Some(path)).unwrap();
        let pending = wasip2::http::outgoing_handler::handle(sent, None)?;
        pending.subscribe().block();
        let (body, mut text) = (pending.get().unwrap().unwrap()?.consume().unwrap(), String::new());
        body.stream().unwrap().read_to_string(&mut text)?;
        Ok(text)
    }

    fn log(line: &str) {
        use wasi::logging::logging::{Level, log};

        log(Level::Warn, "", line);
    }
}

fn main() -> std::io::Result<()> {
    let args: Vec<_> = std::env::args().collect();
    match args.get(1).map(String::as_str) {
        Some("--args") => print!("{}", serde_json::json!(args)),
        Some("--bytes") => std::io::stdout().write_all(&[0xff, 0, 0xfe])?,
        Some("--flood") => loop {
            _ = std::io::stdout().write_all(&[b'x'; 4096]);
        },
        Some("--exit") => {
            println!("{}last of stdout", "o".repeat(10_000));
            eprintln!("{}last of stderr", "e".repeat(10_000));
            std::process::exit(args[2].parse().unwrap())
        }
        _ => match kinds::act::<Program>(&std::io::read_to_string(std::io::stdin())?) {
            Ok(text) => print!("{text}"),
            Err(error) => {
                eprintln!("{error}");
                std::process::exit(1)
            }
        },
    }
    std::io::stdout().flush()
}
