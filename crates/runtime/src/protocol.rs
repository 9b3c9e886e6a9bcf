//! What a driver and its executors say to each other.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Range;

use bytes::Bytes;
use firesteel_scheduler::{
    DatasetId, ExecutorId, FetchFailure, Holder, NodeName, Outcome, ShuffleId, StageId, TaskDescription, TaskId,
};
use firesteel_storage::files::StoreSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::event::{CachedBlock, TaskMetrics};
use crate::{AccumulatorId, BlobId, Payload};

/// A stage attempt, whose tasks share one payload.
pub type PayloadKey = (StageId, u32);

/// A stage's payload, with the properties of the job for which it runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct StageCode {
    pub payload: Payload,
    pub properties: Bytes,
}

/// An executor's first message.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub executor: ExecutorId,
    pub name: String,
    pub node: NodeName,
    /// Where it serves blocks. An executor inside the driver's process has no peers, and serves none.
    pub address: Option<SocketAddr>,
}

#[derive(Serialize, Deserialize)]
pub enum ToDriver {
    Hello(Hello),
    Heartbeat,
    /// It has been told to end, and will stay until the driver lets it go or it is killed.
    Leaving,
    /// The answer to `TakeOver`, with the executor that the outputs came from.
    TookOver(ExecutorId, Result<Vec<MapOutput>, String>),
    BackedUp(Result<MapOutput, String>),
    Running(TaskId),
    Ended(Box<TaskReport>),
    Ask(u64, Question),
    PeakMemory(u64),
    Cached(TaskId, DatasetId, u32, CachedBlock),
    CacheMoved(DatasetId, u32, CachedBlock),
    Evicted(DatasetId, u32),
    /// What was added to accumulators while a partition was computed for the cache.
    Accumulated(DatasetId, u32, Vec<(AccumulatorId, Bytes)>),
}

#[derive(Serialize, Deserialize)]
pub struct TaskReport(pub TaskId, pub Outcome, pub Bytes, pub TaskMetrics, pub Vec<(AccumulatorId, Bytes)>);

#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Where the input of these reducers is.
    MapBlocks(ShuffleId, Range<u32>),
    /// Who has each of these map partitions, as written by that attempt.
    Holders(ShuffleId, Vec<(u32, TaskId)>),
    CacheHolders(DatasetId, u32),
    Blob(BlobId),
}

/// [`MapBlocks`](firesteel_scheduler::MapBlocks), as it travels.
#[derive(Clone, Serialize, Deserialize)]
pub struct PackedBlocks {
    /// A [`MapTable`](crate::map_table::MapTable).
    pub table: Bytes,
    /// If this is set, `table` was left out, since it is at this place among the link's
    /// [recent ones](crate::map_table::RecentTables).
    pub recent: Option<usize>,
    /// The bitmap's words, in little-endian order.
    pub non_empty: Bytes,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Answer {
    MapBlocks(Result<PackedBlocks, FetchFailure>),
    Holders(Vec<Vec<Source>>),
    CacheHolders(Vec<Peer>),
    Blob(Option<Bytes>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Peer {
    pub executor: ExecutorId,
    pub address: Option<SocketAddr>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum ToExecutor {
    Welcome(Welcome),
    TakeOver(Peer, Vec<MapOutput>),
    Payload(PayloadKey, StageCode),
    /// A task, and the blobs that it would otherwise ask for.
    Launch(TaskDescription, Vec<(BlobId, Bytes)>),
    Kill(TaskId),
    Answer(u64, Answer),
    ForgetPayload(PayloadKey),
    ForgetPeer(ExecutorId),
    DropShuffle(ShuffleId),
    DropCache(DatasetId),
    DropBroadcast(BlobId),
    Stores(StoreSettings),
    Goodbye,
}

/// What goes over a link.
pub trait Message: Serialize + DeserializeOwned + Send + 'static {
    /// Bytes that many links may be sending at once. They go beside the encoded message, so that no link copies them all.
    fn shared_bytes(&mut self) -> Option<&mut Bytes>;
}

impl Message for ToDriver {
    fn shared_bytes(&mut self) -> Option<&mut Bytes> {
        None
    }
}

impl Message for ToExecutor {
    fn shared_bytes(&mut self) -> Option<&mut Bytes> {
        match self {
            Self::Payload(_, code) => Some(&mut code.payload.bytes),
            Self::Answer(_, Answer::Blob(Some(blob))) => Some(blob),
            Self::Answer(_, Answer::MapBlocks(Ok(blocks))) => Some(&mut blocks.table),
            _ => None,
        }
    }
}

/// The driver's first message.
#[derive(Clone, Serialize, Deserialize)]
pub struct Welcome {
    pub settings: BTreeMap<String, String>,
    pub in_cluster: bool,
    /// As `SET` has left them.
    pub stores: StoreSettings,
    pub backup_folder: Option<String>,
}

/// Where a map output can be read.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Source {
    Executor(Peer),
    Backup,
}

impl Source {
    pub fn holder(self) -> Holder {
        match self {
            Self::Executor(peer) => Holder::Executor(peer.executor),
            Self::Backup => Holder::Backup,
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MapOutput {
    pub shuffle: ShuffleId,
    pub map: u32,
    pub task: TaskId,
}

pub fn backup_path(folder: &str, shuffle: ShuffleId, task: TaskId) -> String {
    firesteel_storage::files::join(folder, &format!("shuffle-{shuffle}-task-{task}"))
}

/// Something that an executor stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum OutputKey {
    Map(ShuffleId, TaskId),
    Cached(DatasetId, u32),
}

/// Some parts of each of several outputs.
#[derive(Serialize, Deserialize)]
pub struct Fetch {
    /// Who is thought to be at the address. Pod addresses are reused.
    pub executor: ExecutorId,
    pub outputs: Vec<OutputKey>,
    /// `None` for all of them.
    pub parts: Option<Range<u32>>,
}
