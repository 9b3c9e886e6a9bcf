//! A read-only HTTP server on a thread of its own.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::http::uri::Authority;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::sync::{Semaphore, oneshot};

const MAX_CONNECTIONS: usize = 64;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(60);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(200);
/// Even if users' text got into a page as markup, it could run nothing and fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; \
                      form-action 'self'; base-uri 'none'";

pub struct Reply {
    pub status: StatusCode,
    kind: &'static str,
    pub body: String,
}

impl Reply {
    pub fn ok(kind: &'static str, body: impl Into<String>) -> Self {
        Self { status: StatusCode::OK, kind, body: body.into() }
    }

    pub fn redirect(target: String) -> Self {
        Self { status: StatusCode::SEE_OTHER, kind: "text/plain; charset=utf-8", body: target }
    }

    pub fn refusal(status: StatusCode, cause: &str) -> Self {
        Self { status, kind: "text/plain; charset=utf-8", body: format!("{cause}\n") }
    }
}

/// Takes a path and a query. It may block.
type Routes = Arc<dyn Fn(&str, &str) -> Reply + Send + Sync>;

/// A running server. Dropping it closes its port.
pub struct Server {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Serves on the first of `ports` that is free. With no `address` it binds to loopback, and refuses host names
    /// other than `localhost`, which is how another site's page would reach it through a browser.
    pub(crate) fn start(
        address: Option<IpAddr>,
        ports: impl IntoIterator<Item = u16>,
        routes: impl Fn(&str, &str) -> Reply + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let choices: Vec<_> = ports
            .into_iter()
            .map(|port| SocketAddr::new(address.unwrap_or(Ipv4Addr::LOCALHOST.into()), port))
            .collect();
        let listener = TcpListener::bind(&choices[..])?;
        listener.set_nonblocking(true)?;
        let (bound, (leash, dropped)) = (listener.local_addr()?, oneshot::channel());
        let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(4).enable_all().build()?;
        let thread = std::thread::Builder::new().name("http".into()).spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    Err(error) = accept(listener, Arc::new(routes), address.is_none()) => tracing::warn!("cannot serve on {bound}: {error}"),
                    _ = dropped => {}
                }
            });
            runtime.shutdown_background();
        })?;
        Ok(Self { address: bound, running: Some((leash, thread)) })
    }

    /// Where it can be reached.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((leash, thread)) = self.running.take() {
            drop(leash);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, routes: Routes, is_private: bool) -> io::Result<Infallible> {
    let (listener, room) = (tokio::net::TcpListener::from_std(listener)?, Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    loop {
        let seat = Arc::clone(&room).acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let routes = Arc::clone(&routes);
        let service = service_fn(move |request| answer(request, Arc::clone(&routes), is_private));
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async move {
            let _ = tokio::time::timeout(CONNECTION_TIMEOUT, connection).await;
            drop(seat);
        });
    }
}

fn names_this_machine(request: &Request<Incoming>) -> bool {
    let named = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    named.is_none_or(|named| {
        named.host().eq_ignore_ascii_case("localhost")
            || named.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}

async fn answer(request: Request<Incoming>, routes: Routes, is_private: bool) -> hyper::http::Result<Response<String>> {
    let reply = if ![Method::GET, Method::HEAD].contains(request.method()) {
        Reply::refusal(StatusCode::METHOD_NOT_ALLOWED, "these pages are read-only")
    } else if is_private && !names_this_machine(&request) {
        Reply::refusal(
            StatusCode::FORBIDDEN,
            "use localhost or an IP address, or give the server an address to bind to",
        )
    } else {
        let uri = request.uri().clone();
        let reply = tokio::task::spawn_blocking(move || routes(uri.path(), uri.query().unwrap_or_default())).await;
        reply.unwrap_or_else(|_| Reply::refusal(StatusCode::INTERNAL_SERVER_ERROR, "this page could not be made"))
    };
    let mut response = Response::builder().status(reply.status);
    if reply.status.is_redirection() {
        response = response.header(header::LOCATION, &reply.body);
    }
    response
        .header(header::CONTENT_TYPE, reply.kind)
        .header(header::CONTENT_SECURITY_POLICY, POLICY)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::CACHE_CONTROL, "no-store")
        .body(reply.body)
}
