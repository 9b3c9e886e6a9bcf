//! The connection that an executor opens to its driver, and over which alone it takes tasks.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures::stream::{self, BoxStream, Stream, StreamExt};
use tokio::time::{Instant, sleep, timeout};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::wire::Frame;
use super::wire::driver_client::DriverClient;
use super::wire::driver_server::{Driver, DriverServer};
use super::{Arrival, Credentials, Link, listen, tls};
use crate::codec;
use crate::error::with_causes;
use crate::protocol::{Message, ToDriver, ToExecutor};

const BUILD_HEADER: &str = "firesteel-build";
/// A link holds copies of a frame or two, beside the 400 KiB that HTTP/2 may buffer for it.
const FRAME_BYTES: usize = 64 << 10;
/// How long a new executor keeps dialling. Pod networks can take a moment to carry traffic.
const DIAL_PATIENCE: Duration = Duration::from_secs(30);
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an executor outlives a driver that has stopped answering. It is long, so that a stalled driver loses nothing.
const DRIVER_PATIENCE: Duration = Duration::from_secs(120);

/// Joins one end of a link to a gRPC stream: gives the frames to send, and a way to pass on those that arrive.
fn bridge<Out, In>(link: Link<In, Out>) -> (impl Stream<Item = Frame> + use<Out, In>, impl FnOnce(Streaming<Frame>))
where
    Out: Message,
    In: Message,
{
    let frames = UnboundedReceiverStream::new(link.incoming).flat_map(|arrival| {
        let message = if let Arrival::Message(message) = arrival { Some(message) } else { None };
        stream::iter(message.into_iter().flat_map(cut))
    });
    let arrivals = link.outgoing.0;
    let receive = move |mut frames: Streaming<Frame>| {
        tokio::spawn(async move {
            let mut pieces = Pieces::default();
            loop {
                let frame = tokio::select! {
                    frame = frames.message() => frame,
                    () = arrivals.closed() => return,
                };
                let arrival = match frame {
                    Ok(Some(frame)) => assemble(&mut pieces, &frame),
                    Ok(None) => return,
                    Err(status) => Arrival::Broken(status.message().to_owned()),
                };
                let broken = matches!(arrival, Arrival::Broken(_));
                if arrivals.send(arrival).is_err() || broken {
                    return;
                }
            }
        });
    };
    (frames, receive)
}

/// A message's frames. Each is a view of the message's bytes, and is copied only when the connection has room for it.
fn cut(mut message: impl Message) -> impl Iterator<Item = Frame> {
    let shared = message.shared_bytes().map(std::mem::take).unwrap_or_default();
    // The protocol's own types always encode. Were one not to, the peer would hang up on the empty message.
    let mut rest = Some((codec::encode(&message).unwrap_or_default(), shared));
    std::iter::from_fn(move || {
        let (mut encoded, mut all_shared) = rest.take()?;
        let data = encoded.split_to(encoded.len().min(FRAME_BYTES));
        let shared = all_shared.split_to(all_shared.len().min(FRAME_BYTES - data.len()));
        let last = encoded.is_empty() && all_shared.is_empty();
        rest = (!last).then_some((encoded, all_shared));
        Some(Frame { data, shared, last })
    })
}

/// What has arrived of a message.
#[derive(Default)]
struct Pieces {
    data: Vec<u8>,
    shared: Vec<u8>,
}

fn assemble<T: Message>(pieces: &mut Pieces, frame: &Frame) -> Arrival<T> {
    pieces.data.extend_from_slice(&frame.data);
    pieces.shared.extend_from_slice(&frame.shared);
    if !frame.last {
        return Arrival::Piece;
    }
    let Pieces { data, shared } = std::mem::take(pieces);
    match codec::decode::<T>(&data) {
        Ok(mut message) => {
            if let Some(bytes) = message.shared_bytes() {
                *bytes = shared.into();
            }
            Arrival::Message(message)
        }
        Err(error) => Arrival::Broken(error.to_string()),
    }
}

struct Service<F> {
    build: String,
    accept: F,
}

#[tonic::async_trait]
impl<F: Fn(Link<ToExecutor, ToDriver>) + Send + Sync + 'static> Driver for Service<F> {
    type AttachStream = BoxStream<'static, Result<Frame, Status>>;

    async fn attach(&self, request: Request<Streaming<Frame>>) -> Result<Response<Self::AttachStream>, Status> {
        if request.metadata().get(BUILD_HEADER).is_none_or(|build| build != self.build.as_str()) {
            return Err(Status::failed_precondition(
                "it runs another binary than this executor does; give each build of the image its own tag",
            ));
        }
        let (near, far) = Link::pair();
        let (frames, receive) = bridge(far);
        receive(request.into_inner());
        (self.accept)(near);
        Ok(Response::new(frames.map(Ok).boxed()))
    }
}

/// Listens for executors that run the binary `build`, and hands each one's link to `accept`.
pub fn serve_driver(
    address: IpAddr,
    credentials: &Credentials,
    build: String,
    accept: impl Fn(Link<ToExecutor, ToDriver>) + Send + Sync + 'static,
) -> Result<SocketAddr, String> {
    let (socket, local) = listen(address)?;
    tokio::spawn(credentials.server()?.serve_with_incoming(DriverServer::new(Service { build, accept }), socket));
    Ok(local)
}

/// Connects to the driver.
pub async fn attach(
    driver: SocketAddr,
    credentials: &Credentials,
    build: &str,
) -> Result<Link<ToDriver, ToExecutor>, String> {
    let endpoint = credentials
        .endpoint(driver, tls::DRIVER)?
        .http2_keep_alive_interval(Duration::from_secs(10))
        .keep_alive_timeout(DRIVER_PATIENCE);
    let deadline = Instant::now() + DIAL_PATIENCE;
    let channel = loop {
        let cause = match timeout(DIAL_TIMEOUT, endpoint.connect()).await {
            Ok(Ok(channel)) => break channel,
            Ok(Err(error)) if is_final(&error) => {
                return Err(format!("cannot join the driver at {driver}: {}", with_causes(&error)));
            }
            Ok(Err(error)) => with_causes(&error),
            Err(_) => "no answer; check that network policies let executors reach their driver".to_owned(),
        };
        if Instant::now() >= deadline {
            return Err(format!("cannot reach the driver at {driver}: {cause}"));
        }
        sleep(Duration::from_millis(200)).await;
    };
    let (near, far) = Link::pair();
    let (frames, receive) = bridge(far);
    let mut request = Request::new(frames);
    request.metadata_mut().insert(BUILD_HEADER, build.parse().map_err(|_| "the build id is not text")?);
    let response = DriverClient::new(channel).attach(request).await;
    receive(response.map_err(|status| format!("the driver refused this executor: {}", status.message()))?.into_inner());
    Ok(near)
}

/// Whether dialling again is pointless: what answered is not this executor's driver.
fn is_final(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| error.source())
        .filter_map(|error| error.downcast_ref::<std::io::Error>())
        .any(|error| error.kind() == std::io::ErrorKind::InvalidData)
}

#[cfg(test)]
mod tests {
    use std::net::Ipv6Addr;

    use bytes::Bytes;
    use firesteel_scheduler::{ExecutorId, Outcome, TaskId};
    use tokio::sync::mpsc;

    use super::*;
    use crate::protocol::{Answer, Fetch, TaskReport};
    use crate::transport::serve_blocks;
    use crate::transport::wire::FetchRequest;
    use crate::transport::wire::block_service_client::BlockServiceClient;

    type Accepted = mpsc::UnboundedReceiver<Link<ToExecutor, ToDriver>>;

    fn driver(address: IpAddr, credentials: &Credentials) -> (SocketAddr, Accepted) {
        Credentials::install_provider();
        let (accept, accepted) = mpsc::unbounded_channel();
        (serve_driver(address, credentials, "abc".into(), move |link| drop(accept.send(link))).unwrap(), accepted)
    }

    #[tokio::test]
    async fn a_message_beyond_the_grpc_limit_arrives_whole() {
        let (for_driver, for_executor) = Credentials::generate().unwrap();
        let (address, mut accepted) = driver([127, 0, 0, 1].into(), &for_driver);
        let executor = attach(address, &for_executor, "abc").await.unwrap();
        let result: Bytes = (0..9u32 << 20).map(|n| (n % 251) as u8).collect();
        let report = TaskReport(TaskId(1), Outcome::Result(0), result.clone(), Default::default(), Vec::new());
        executor.outgoing.send(ToDriver::Ended(Box::new(report)));

        let mut link = accepted.recv().await.unwrap();
        let mut pieces = 0;
        loop {
            match link.incoming.recv().await.unwrap() {
                Arrival::Piece => pieces += 1,
                Arrival::Message(ToDriver::Ended(report)) => break assert!(report.2 == result),
                _ => panic!("not the report"),
            }
        }
        assert_eq!(pieces, result.len() / FRAME_BYTES);
    }

    #[test]
    fn a_blob_is_cut_without_a_copy_and_joined_again() {
        let blob: Bytes = (0..3 * FRAME_BYTES).map(|n| (n % 251) as u8).collect();
        let frames: Vec<_> = cut(ToExecutor::Answer(5, Answer::Blob(Some(blob.clone())))).collect();

        assert_eq!(frames.len(), 4);
        assert!(frames.iter().all(|frame| blob.as_ptr_range().contains(&frame.shared.as_ptr())));
        let mut pieces = Pieces::default();
        let arrivals: Vec<_> = frames.iter().map(|frame| assemble(&mut pieces, frame)).collect();
        assert!(
            matches!(&arrivals[3], Arrival::Message(ToExecutor::Answer(5, Answer::Blob(Some(got)))) if *got == blob)
        );
    }

    #[tokio::test]
    async fn another_binary_is_refused() {
        let (for_driver, for_executor) = Credentials::generate().unwrap();
        let (address, mut accepted) = driver([127, 0, 0, 1].into(), &for_driver);
        assert!(attach(address, &for_executor, "abd").await.err().unwrap().contains("another binary"));
        assert!(accepted.try_recv().is_err());
    }

    #[tokio::test]
    async fn an_executor_takes_tasks_from_nobody_but_its_own_driver() {
        let (_, for_executor) = Credentials::generate().unwrap();
        let (other_driver, _) = Credentials::generate().unwrap();
        for impostor in [&other_driver, &for_executor] {
            let (address, mut accepted) = driver([127, 0, 0, 1].into(), impostor);
            let error = attach(address, &for_executor, "abc").await.err().unwrap();
            assert!(error.contains("invalid peer certificate"), "{error}");
            assert!(accepted.try_recv().is_err());
        }
    }

    #[tokio::test]
    async fn neither_port_serves_a_peer_with_no_certificate_or_another_attempts() {
        let (for_driver, for_executor) = Credentials::generate().unwrap();
        let (driver_address, mut accepted) = driver([127, 0, 0, 1].into(), &for_driver);
        let blocks = serve_blocks([127, 0, 0, 1].into(), &for_executor, ExecutorId(1), Default::default()).unwrap();
        let request = codec::encode(&Fetch { executor: ExecutorId(1), outputs: vec![], parts: None }).unwrap();
        let stranger = Credentials::generate().unwrap().1;

        for (identity, is_served) in [(None, false), (Some(&stranger), false), (Some(&for_executor), true)] {
            let channel = |address, name| for_executor.endpoint_as(identity, address, name).unwrap().connect_lazy();
            let mut joining = Request::new(stream::pending::<Frame>());
            joining.metadata_mut().insert(BUILD_HEADER, "abc".parse().unwrap());
            let joined = DriverClient::new(channel(driver_address, tls::DRIVER)).attach(joining).await;
            let fetched = BlockServiceClient::new(channel(blocks, tls::EXECUTOR))
                .fetch(FetchRequest { request: request.clone() })
                .await;
            assert_eq!([joined.is_ok(), accepted.try_recv().is_ok(), fetched.is_ok()], [is_served; 3]);
        }
    }

    #[test]
    fn an_ipv6_address_can_be_dialled() {
        Credentials::install_provider();
        let (_, for_executor) = Credentials::generate().unwrap();
        let endpoint = for_executor.endpoint((Ipv6Addr::LOCALHOST, 7077).into(), tls::DRIVER).unwrap();
        assert_eq!(endpoint.uri().to_string(), "https://[::1]:7077/");
    }
}
