//! What a driver and its executors say to each other.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use bytes::Bytes;
use firesteel_scheduler::{
    DatasetId, ExecutorId, FetchFailure, MapBlock, NodeName, Outcome, ShuffleId, StageId, TaskDescription, TaskId,
};
use serde::{Deserialize, Serialize};

use crate::event::TaskMetrics;
use crate::{AccumulatorId, BlobId, Payload};

/// A stage attempt, whose tasks share one payload.
pub type PayloadKey = (StageId, u32);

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
    Running(TaskId),
    Ended(Box<TaskReport>),
    Ask(u64, Question),
    Cached(TaskId, DatasetId, u32),
    Evicted(DatasetId, u32),
    /// What was added to accumulators while a partition was computed for the cache.
    Accumulated(DatasetId, u32, Vec<(AccumulatorId, Bytes)>),
}

#[derive(Serialize, Deserialize)]
pub struct TaskReport(pub TaskId, pub Outcome, pub Bytes, pub TaskMetrics, pub Vec<(AccumulatorId, Bytes)>);

#[derive(Serialize, Deserialize)]
pub enum Question {
    MapBlocks(ShuffleId, u32),
    CacheHolders(DatasetId, u32),
    Blob(BlobId),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    MapBlocks(Result<Vec<(Peer, Vec<MapBlock>)>, FetchFailure>),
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
    /// The driver's first message: the settings, and whether they are a cluster's.
    Welcome(BTreeMap<String, String>, bool),
    Payload(PayloadKey, Payload),
    Launch(TaskDescription),
    Kill(TaskId),
    Answer(u64, std::sync::Arc<Answer>),
    ForgetPayload(PayloadKey),
    ForgetPeer(ExecutorId),
    DropShuffle(ShuffleId),
    DropCache(DatasetId),
    DropBroadcast(BlobId),
    Goodbye,
}

/// Something that an executor stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum OutputKey {
    Map(ShuffleId, TaskId),
    Cached(DatasetId, u32),
}

/// One part of each of several outputs.
#[derive(Serialize, Deserialize)]
pub struct Fetch {
    /// Who is thought to be at the address. Pod addresses are reused.
    pub executor: ExecutorId,
    pub outputs: Vec<OutputKey>,
    pub part: u32,
}
