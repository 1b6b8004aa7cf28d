//! Serves `/metrics` and `/healthz`, and nothing else.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use crate::error::{Context, Result};
use crate::output::metrics;

const MOST_CONNECTIONS: usize = 32;
/// A request's head must fit in this many bytes. Its body is never read.
const LARGEST_REQUEST: usize = 16 << 10;
/// This is also Prometheus's default timeout for a scrape.
const LONGEST_CONNECTION: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub struct MetricsServer {
    listener: TcpListener,
    pub address: SocketAddr,
}

impl MetricsServer {
    /// Listens on the first of `addresses` that this machine has.
    pub async fn bind(addresses: &[SocketAddr]) -> Result<Self> {
        let last = addresses.last().map(ToString::to_string);
        let attempt = format!("cannot listen on {}", last.unwrap_or_default());
        let listener = TcpListener::bind(addresses).await.context(&attempt)?;
        Ok(Self {
            address: listener.local_addr().context(&attempt)?,
            listener,
        })
    }

    /// At the limit of connections, the oldest is closed, so that idle clients cannot keep a probe out.
    pub async fn serve(self, page: impl AsyncFn() -> String) -> Infallible {
        let mut connections = FuturesUnordered::new();
        // Dropping a sender closes its connection.
        let mut open: VecDeque<oneshot::Sender<()>> = VecDeque::new();
        loop {
            let accepted = tokio::select! {
                biased;
                Some(()) = connections.next() => continue,
                accepted = self.listener.accept() => accepted,
            };
            let Ok((stream, _)) = accepted else {
                tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            };
            open.retain(|sender| !sender.is_closed());
            if open.len() == MOST_CONNECTIONS {
                open.pop_front();
            }
            let (sender, closed) = oneshot::channel();
            open.push_back(sender);
            connections.push(converse(stream, closed, &page));
        }
    }
}

/// Answers one request. A client that breaks off or sends nonsense affects only itself.
async fn converse(
    stream: TcpStream,
    closed: oneshot::Receiver<()>,
    page: &impl AsyncFn() -> String,
) {
    let service = service_fn(|request| answer(request, page));
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(LARGEST_REQUEST)
        .serve_connection(TokioIo::new(stream), service);
    tokio::select! {
        _ = tokio::time::timeout(LONGEST_CONNECTION, connection) => {}
        _ = closed => {}
    }
}

async fn answer(
    request: Request<Incoming>,
    page: &impl AsyncFn() -> String,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let reads = matches!(*request.method(), Method::GET | Method::HEAD);
    let mut response = match request.uri().path() {
        "/metrics" if reads => {
            let mut response = text(StatusCode::OK, page().await);
            let content_type = HeaderValue::from_static(metrics::CONTENT_TYPE);
            response.headers_mut().insert(CONTENT_TYPE, content_type);
            response
        }
        // The exporter is healthy while the API server is down: a restart would not help, and would hide the outage.
        "/healthz" if reads => text(StatusCode::OK, "ok\n"),
        "/metrics" | "/healthz" => text(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD\n"),
        _ => text(StatusCode::NOT_FOUND, "only /metrics and /healthz\n"),
    };
    if response.status() == StatusCode::METHOD_NOT_ALLOWED {
        let allowed = HeaderValue::from_static("GET, HEAD");
        response.headers_mut().insert(ALLOW, allowed);
    }
    Ok(response)
}

fn text(status: StatusCode, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    let content_type = HeaderValue::from_static("text/plain; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}
