//! Reads one reducer's share of every map output: its own executor's directly, and the others' in one streamed request
//! for each peer. A block that is missing, short or corrupt is a fetch failure, never fewer records.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_scheduler::{FetchFailure, MapBlock, ShuffleId};
use firesteel_storage::block;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Shared, StoredBlocks, Task, TaskError, TaskResult};
use crate::protocol::{Answer, Fetch, OutputKey, Peer, Question};
use crate::transport::{Fetched, Unreadable};

/// With the stream window, this bounds the bytes in flight.
const PEERS_AT_ONCE: usize = 4;

enum Delivery {
    /// Blocks from the source with this index.
    Blocks(usize, Fetched),
    Failed(usize, Unreadable),
    Complete,
}

/// The raw blocks of one reduce partition, in no fixed order.
pub struct ShuffleReader {
    task: Task,
    shuffle: ShuffleId,
    sources: Vec<(Peer, Vec<MapBlock>)>,
    /// Bytes read from each source.
    read: Vec<u64>,
    local: Option<(usize, StoredBlocks)>,
    remote: Option<(mpsc::Receiver<Delivery>, AbortOnDropHandle<()>)>,
    arrived: (usize, std::vec::IntoIter<(usize, Bytes)>),
}

impl ShuffleReader {
    /// Asks the driver where the blocks are, and starts to fetch them.
    pub fn open(task: &Task, shuffle: ShuffleId, reduce: u32) -> TaskResult<Self> {
        let sources = match &*task.ask(Question::MapBlocks(shuffle, reduce))? {
            Answer::MapBlocks(sources) => sources.clone().map_err(TaskError::Fetch)?,
            _ => return Err(TaskError::Failed("the driver answered another question".into())),
        };
        let shared = task.shared();
        let (mut local, mut fetches) = (None, Vec::new());
        for (source, (peer, blocks)) in sources.iter().enumerate() {
            let outputs = blocks.iter().map(|block| OutputKey::Map(shuffle, block.task)).collect();
            if peer.executor == shared.id {
                local = Some((source, shared.store.read(outputs, reduce)));
            } else {
                fetches.push((source, *peer, Fetch { executor: peer.executor, outputs, part: reduce }));
            }
        }
        let remote = (!fetches.is_empty()).then(|| {
            // Reducers start at different peers, so that they do not all ask the first one at once.
            let first = reduce as usize % fetches.len();
            fetches.rotate_left(first);
            let (sink, deliveries) = mpsc::channel(PEERS_AT_ONCE);
            (deliveries, AbortOnDropHandle::new(shared.runtime.spawn(fetch_all(Arc::clone(shared), fetches, sink))))
        });
        let read = vec![0; sources.len()];
        Ok(Self { task: task.clone(), shuffle, sources, read, local, remote, arrived: Default::default() })
    }

    fn next_block(&mut self) -> TaskResult<Option<Vec<u8>>> {
        self.task.check_killed()?;
        let Some((source, output, sealed)) = self.next_sealed()? else { return Ok(None) };
        self.read[source] += sealed.len() as u64;
        block::open(&sealed).map(Some).map_err(|error| self.failure(source, Unreadable(output, error.to_string())))
    }

    fn next_sealed(&mut self) -> TaskResult<Option<(usize, usize, Bytes)>> {
        if let Some((source, blocks)) = &mut self.local {
            let source = *source;
            match blocks.next() {
                Some(Ok((output, sealed))) => return Ok(Some((source, output, sealed))),
                Some(Err(unreadable)) => return Err(self.failure(source, unreadable)),
                None => self.local = None,
            }
        }
        loop {
            if let Some((output, sealed)) = self.arrived.1.next() {
                return Ok(Some((self.arrived.0, output, sealed)));
            }
            let Some((deliveries, _)) = &mut self.remote else { return Ok(None) };
            match self.task.block_on(deliveries.recv())? {
                Some(Delivery::Blocks(source, blocks)) => self.arrived = (source, blocks.into_iter()),
                Some(Delivery::Failed(source, unreadable)) => return Err(self.failure(source, unreadable)),
                Some(Delivery::Complete) => self.remote = None,
                None => return Err(TaskError::Failed("the executor stopped while shuffle input was arriving".into())),
            }
        }
    }

    fn failure(&self, source: usize, Unreadable(output, cause): Unreadable) -> TaskError {
        let (peer, blocks) = &self.sources[source];
        let block = blocks.get(output).unwrap_or(&blocks[0]);
        TaskError::Fetch(FetchFailure {
            shuffle: self.shuffle,
            map: block.map,
            source: Some((peer.executor, block.task)),
            message: format!("cannot read map output {} from executor {}: {cause}", block.map, peer.executor),
        })
    }
}

impl Iterator for ShuffleReader {
    type Item = TaskResult<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_block().transpose()
    }
}

impl Drop for ShuffleReader {
    fn drop(&mut self) {
        let read = self.sources.iter().zip(&self.read).map(|((peer, _), &bytes)| (peer.executor, bytes));
        self.task.metrics().shuffle_sources.extend(read);
    }
}

async fn fetch_all(shared: Arc<Shared>, fetches: Vec<(usize, Peer, Fetch)>, sink: mpsc::Sender<Delivery>) {
    let Some(peers) = &shared.peers else { return };
    let (patience, sink) = (shared.settings.network_timeout, &sink);
    let all =
        stream::iter(fetches).map(Ok).try_for_each_concurrent(PEERS_AT_ONCE, |(source, peer, fetch)| async move {
            let fetched = peers.fetch(peer, &fetch, patience, sink, |blocks| Delivery::Blocks(source, blocks)).await;
            fetched.map_err(|unreadable| Delivery::Failed(source, unreadable))
        });
    // The reader may have gone, and then nobody wants to know.
    let _ = sink.send(all.await.err().unwrap_or(Delivery::Complete)).await;
}
