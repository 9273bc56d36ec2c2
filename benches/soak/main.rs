//! `make soak`: the library under hostile plugins, and the server under hostile clients.

mod calls;
mod clients;
mod serve;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;

#[tokio::main]
async fn main() {
    let parts: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|named| named == part);
    assert!(is_wanted("calls") || is_wanted("serve"), "the parts are `calls` and `serve`");
    if is_wanted("calls") {
        calls::soak().await;
    }
    if is_wanted("serve") {
        serve::soak().await;
    }
}
