//! How executors read each other's blocks. This port serves stored bytes and nothing else.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use firesteel_scheduler::ExecutorId;
use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::timeout;
use tonic::transport::Channel;
use tonic::{Request, Response, Status};

use super::assembly::{Allowance, Assembled, Assembly};
use super::wire::block_service_client::BlockServiceClient;
use super::wire::block_service_server::{BlockService, BlockServiceServer};
use super::wire::{self, Block, FetchReply, FetchRequest};
use super::{Credentials, listen, tls};
use crate::codec;
use crate::executor::{OutputStore, StoredPiece, StoredPieces};
use crate::protocol::{Fetch, Peer};

/// Small blocks are gathered into replies of about this size, and larger ones are sent in pieces of it.
const REPLY_BYTES: usize = 256 << 10;

pub struct FetchedBlock {
    /// The place of its output in the request.
    pub output: usize,
    pub part: u32,
    pub sealed: Bytes,
    /// It goes back to the reader's allowance once the block has been dealt with, even if its bytes are kept.
    _share: Option<OwnedSemaphorePermit>,
}

impl FetchedBlock {
    /// A block that did not come from a peer.
    pub fn at_hand(output: usize, part: u32, sealed: Bytes) -> Self {
        Self { output, part, sealed, _share: None }
    }
}

pub type Fetched = Vec<FetchedBlock>;

/// The place in the request of an output that could not be read, and why.
#[derive(Debug)]
pub struct Unreadable(pub usize, pub String);

struct Service {
    executor: ExecutorId,
    store: Arc<OutputStore>,
}

#[tonic::async_trait]
impl BlockService for Service {
    type FetchStream = BoxStream<'static, Result<FetchReply, Status>>;

    async fn fetch(&self, request: Request<FetchRequest>) -> Result<Response<Self::FetchStream>, Status> {
        let fetch: Fetch =
            codec::decode(&request.get_ref().request).map_err(|error| Status::invalid_argument(error.to_string()))?;
        if fetch.executor != self.executor {
            return Err(Status::not_found(format!("its address now belongs to executor {}", self.executor)));
        }
        let is_in_memory = self.store.are_in_memory(&fetch.outputs);
        let pieces = self.store.read_pieces(fetch.outputs, fetch.parts, REPLY_BYTES);
        let replies = stream::try_unfold(Some(pieces), move |blocks| async move {
            let Some(mut blocks) = blocks else { return Ok(None) };
            let read = move || {
                let reply = next_reply(&mut blocks);
                let more = !reply.complete && reply.unreadable.is_none();
                Some((reply, more.then_some(blocks)))
            };
            if is_in_memory {
                return Ok(read());
            }
            // A thread is held only while a reply is read from disk, never while a slow reader makes it wait.
            tokio::task::spawn_blocking(read).await.map_err(|error| Status::internal(error.to_string()))
        });
        Ok(Response::new(replies.boxed()))
    }
}

fn next_reply(blocks: &mut StoredPieces) -> FetchReply {
    let mut reply = FetchReply::default();
    let mut bytes = 0;
    while bytes < REPLY_BYTES && reply.unreadable.is_none() && !reply.complete {
        match blocks.next() {
            Some(Ok(StoredPiece { output, piece })) => {
                bytes += piece.bytes.len();
                let remaining = piece.remaining as u32;
                reply.blocks.push(Block { output: output as u32, part: piece.part, sealed: piece.bytes, remaining });
            }
            Some(Err(Unreadable(output, message))) => {
                reply.unreadable = Some(wire::Unreadable { output: output as u32, message });
            }
            None => reply.complete = true,
        }
    }
    reply
}

/// Serves an executor's stored outputs to its peers.
pub fn serve_blocks(
    address: IpAddr,
    credentials: &Credentials,
    executor: ExecutorId,
    store: Arc<OutputStore>,
) -> Result<SocketAddr, String> {
    let (socket, local) = listen(address)?;
    let service = BlockServiceServer::new(Service { executor, store }).max_decoding_message_size(usize::MAX);
    // Pings free the streams of a reader whose node has vanished.
    let server = credentials.server()?.http2_keepalive_interval(Some(Duration::from_secs(60)));
    tokio::spawn(server.serve_with_incoming(service, socket));
    Ok(local)
}

/// Connections to other executors, one for each.
pub struct Peers {
    credentials: Credentials,
    channels: Mutex<HashMap<ExecutorId, Channel>>,
}

impl Peers {
    pub fn new(credentials: Credentials) -> Self {
        Self { credentials, channels: Mutex::default() }
    }

    pub fn forget(&self, executor: ExecutorId) {
        self.channels.lock().remove(&executor);
    }

    fn channel(&self, peer: Peer) -> Result<Channel, String> {
        let mut channels = self.channels.lock();
        if let Some(channel) = channels.get(&peer.executor) {
            return Ok(channel.clone());
        }
        let address = peer.address.ok_or("it is gone")?;
        let channel = self.credentials.endpoint(address, tls::EXECUTOR)?.connect_lazy();
        channels.insert(peer.executor, channel.clone());
        Ok(channel)
    }

    /// Streams blocks from a peer into `sink`, and succeeds only if all of them arrived. It fails after `patience`
    /// without a reply; time spent waiting for room in `sink` or `allowance` does not count.
    pub async fn fetch<T>(
        &self,
        peer: Peer,
        fetch: &Fetch,
        patience: Duration,
        allowance: &Allowance,
        sink: &mpsc::Sender<T>,
        wrap: impl Fn(Fetched) -> T,
    ) -> Result<(), Unreadable> {
        let mut reached = 0;
        let transfer = async {
            let silent = |_| format!("no answer for {patience:?}");
            let stopped = |_| "the reader has stopped";
            let refused = |status: Status| status.message().to_owned();
            let request = FetchRequest { request: codec::encode(fetch).map_err(|error| error.to_string())? };
            let mut client = BlockServiceClient::new(self.channel(peer)?).max_decoding_message_size(usize::MAX);
            let mut replies =
                timeout(patience, client.fetch(request)).await.map_err(silent)?.map_err(refused)?.into_inner();
            let mut assembly = Assembly::default();
            let mut complete = false;
            while let Some(reply) = timeout(patience, replies.message()).await.map_err(silent)?.map_err(refused)? {
                if let Some(unreadable) = reply.unreadable {
                    reached = unreadable.output as usize;
                    return Err(unreadable.message);
                }
                let mut blocks = Fetched::new();
                for Block { output, part, sealed, remaining } in reply.blocks {
                    // The blocks in hand may hold the very allowance that the next one has to wait for.
                    if remaining > 0 && !blocks.is_empty() {
                        sink.send(wrap(std::mem::take(&mut blocks))).await.map_err(stopped)?;
                    }
                    reached = output as usize;
                    if let Some(Assembled { sealed, share }) = assembly.add(sealed, remaining as usize, allowance).await
                    {
                        blocks.push(FetchedBlock { output: reached, part, sealed, _share: share });
                    }
                }
                if !blocks.is_empty() {
                    sink.send(wrap(blocks)).await.map_err(stopped)?;
                }
                complete = reply.complete;
            }
            if complete { Ok(()) } else { Err("its answer was cut short".to_owned()) }
        };
        transfer.await.map_err(|message| {
            self.forget(peer.executor);
            Unreadable(reached, message)
        })
    }
}
