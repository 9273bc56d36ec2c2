//! An HTTP server on loopback that keeps what it receives.

use std::sync::{Arc, LazyLock, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::IntoResponse;
use serde_json::Value;
use tokio::runtime::Runtime;

/// Servers have a runtime of their own, so that tests may block or be async.
static SERVERS: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone, Debug)]
pub struct Received {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

pub struct Server {
    /// Such as `http://127.0.0.1:4000`.
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
    task: tokio::task::AbortHandle,
}

impl Server {
    pub fn start<R: IntoResponse>(reply: impl Fn(&Received) -> R + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let received = Arc::new(Mutex::new(Vec::new()));
        let (log, reply) = (received.clone(), Arc::new(reply));
        let handle = move |method, uri, headers, body| async move {
            let request = Received { method, uri, headers, body };
            log.lock().unwrap().push(request.clone());
            reply(&request).into_response()
        };
        let app =
            axum::Router::new().fallback(handle).layer(axum::extract::DefaultBodyLimit::disable());
        let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await };
        Self { url, received, task: SERVERS.spawn(serve).abort_handle() }
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub fn http_client() -> reqwest::Client {
    #[allow(deprecated, reason = "it is the provider that the product uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Reading the system's certificates is slow, and some tests make thousands of clients.
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    // In the soak, a large body may wait for its turn longer than the default of 30 seconds.
    #[cfg(target_os = "linux")]
    let builder = builder.tcp_user_timeout(None);
    builder.build().unwrap()
}
