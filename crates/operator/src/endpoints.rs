//! Serves the probes and the metrics over HTTP.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use anyhow::Context as _;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tracing::{debug, warn};

use crate::health::Health;
use crate::metrics::Metrics;

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_secs(1);

type Page = Option<(StatusCode, String)>;

pub fn probe(health: &Health, path: &str) -> Page {
    let (passed, problem) = match path {
        "/livez" => (health.is_alive(), "the main loop is stuck\n"),
        "/readyz" => (health.is_ready(), "cannot reach the lease\n"),
        _ => return None,
    };
    Some(if passed { (StatusCode::OK, "ok\n".into()) } else { (StatusCode::SERVICE_UNAVAILABLE, problem.into()) })
}

pub fn scrape(metrics: &Metrics, path: &str) -> Page {
    (path == "/metrics").then(|| (StatusCode::OK, metrics.render()))
}

/// Binds the port, and serves `page` there for as long as the process runs.
pub async fn serve<F>(address: IpAddr, port: u16, page: F) -> anyhow::Result<()>
where
    F: Fn(&str) -> Page + Clone + Send + Sync + 'static,
{
    let listener = bind(address, port).await.with_context(|| format!("cannot listen on port {port} of {address}"))?;
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(answer(TokioIo::new(stream), page.clone()))),
                Err(error) => {
                    warn!("cannot accept a connection on port {port}: {error}");
                    sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    });
    Ok(())
}

async fn bind(address: IpAddr, port: u16) -> io::Result<TcpListener> {
    match TcpListener::bind((address, port)).await {
        // `::` covers both families, but only where the kernel has IPv6.
        Err(_) if address == Ipv6Addr::UNSPECIFIED => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
        result => result,
    }
}

async fn answer(stream: TokioIo<tokio::net::TcpStream>, page: impl Fn(&str) -> Page) {
    let service = service_fn(move |request| {
        let (status, text) = page(request.uri().path()).unwrap_or((StatusCode::NOT_FOUND, "not found\n".into()));
        let mut response = Response::new(text);
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4"));
        std::future::ready(Ok::<_, Infallible>(response))
    });
    let connection = http1::Builder::new().keep_alive(false).serve_connection(stream, service);
    if let Ok(Err(error)) = timeout(CONNECTION_TIMEOUT, connection).await {
        debug!("a connection failed: {error}");
    }
}
