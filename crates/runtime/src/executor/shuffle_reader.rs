//! Reads some reducers' share of every map output: its own executor's and the backup's directly, and the others' in one
//! streamed request for each peer. If a source fails, the reader asks the driver who else has those outputs, and goes
//! on from the block that it had reached. A block that nobody can give is a fetch failure, never fewer records.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_scheduler::{FetchFailure, Holder, MapBlock, MapBlocks, ShuffleId};
use firesteel_storage::{backup, block};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::{Task, TaskError, TaskResult};
use crate::map_table::MapTable;
use crate::protocol::{Answer, Fetch, OutputKey, Question, Source, backup_path};
use crate::transport::{Allowance, Fetched, FetchedBlock, Unreadable};

/// With the stream window and the allowance for large blocks, this bounds the bytes in flight.
const PEERS_AT_ONCE: usize = 4;

type Blocks = Box<dyn Iterator<Item = Result<FetchedBlock, Unreadable>>>;

/// From the fetch for the stream with this number: more blocks, or its end.
type Delivery = (usize, Result<Option<Fetched>, Unreadable>);

/// Some map outputs, read in order from one source.
struct Stream {
    source: Source,
    /// Each output, and how many of its blocks have been handed on, from this source or an earlier one.
    outputs: Vec<(MapBlock, usize)>,
    /// The output that blocks are coming from, and how many have come.
    at: (usize, usize),
    bytes: u64,
    failed: bool,
    fetch: Option<AbortOnDropHandle<()>>,
}

/// A block that has been checked.
pub(super) struct Block {
    pub map: u32,
    pub sealed: Bytes,
    pub raw: Vec<u8>,
}

/// The map outputs that have bytes for some reducers, in order, and where to read each.
pub(super) fn locate(
    task: &Task,
    shuffle: ShuffleId,
    reducers: Range<u32>,
    wanted: impl Fn(u32) -> bool,
) -> TaskResult<Vec<(Source, MapBlock)>> {
    let misheard = || TaskError::Failed("the driver answered another question".into());
    let Answer::MapBlocks(answer) = task.ask(Question::MapBlocks(shuffle, reducers))? else { return Err(misheard()) };
    let packed = answer.map_err(TaskError::Fetch)?;
    let MapTable { locations, sources } = MapTable::unpack(packed.table).ok_or_else(misheard)?;
    let non_empty = packed.non_empty.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    let blocks = MapBlocks { locations, non_empty };
    Ok(blocks.iter().filter(|(_, block)| wanted(block.map)).map(|(holder, block)| (sources[&holder], block)).collect())
}

/// The raw blocks of some reduce partitions, in no fixed order.
pub struct ShuffleReader {
    task: Task,
    shuffle: ShuffleId,
    reducers: Range<u32>,
    streams: Vec<Stream>,
    /// Blocks that can be read without waiting for a peer, with their stream's number.
    at_hand: VecDeque<(usize, Blocks)>,
    sink: mpsc::Sender<Delivery>,
    deliveries: mpsc::Receiver<Delivery>,
    fetching: usize,
    turns: Arc<Semaphore>,
    allowance: Allowance,
}

impl ShuffleReader {
    /// Asks the driver where the blocks are, and starts to fetch them.
    pub fn open(task: &Task, shuffle: ShuffleId, reduce: u32) -> TaskResult<Self> {
        Self::open_some(task, shuffle, reduce..reduce + 1, |_| true)
    }

    /// Like [`open`](Self::open), for several reducers, and for only the map partitions that are `wanted`. Each one's
    /// blocks come in order.
    pub fn open_some(
        task: &Task,
        shuffle: ShuffleId,
        reducers: Range<u32>,
        wanted: impl Fn(u32) -> bool,
    ) -> TaskResult<Self> {
        let outputs = locate(task, shuffle, reducers.clone(), wanted)?;
        Ok(Self::of_outputs(task, shuffle, reducers, outputs))
    }

    pub(super) fn of_outputs(
        task: &Task,
        shuffle: ShuffleId,
        reducers: Range<u32>,
        mut outputs: Vec<(Source, MapBlock)>,
    ) -> Self {
        outputs.sort_by_key(|(source, _)| source.holder());
        let mut sources: Vec<_> = outputs.chunk_by(|(one, _), (other, _)| one.holder() == other.holder()).collect();
        // Reducers start at different peers, so that they do not all ask the first one at once.
        let first = reducers.start as usize / reducers.len().max(1) % sources.len().max(1);
        sources.rotate_left(first);
        let (sink, deliveries) = mpsc::channel(PEERS_AT_ONCE);
        let mut reader = Self {
            task: task.clone(),
            shuffle,
            reducers,
            streams: Vec::new(),
            at_hand: VecDeque::new(),
            sink,
            deliveries,
            fetching: 0,
            turns: Arc::new(Semaphore::new(PEERS_AT_ONCE)),
            allowance: Allowance::new(task.settings()),
        };
        for outputs in sources {
            reader.start(outputs[0].0, outputs.iter().map(|&(_, block)| (block, 0)).collect());
        }
        reader
    }

    fn start(&mut self, source: Source, outputs: Vec<(MapBlock, usize)>) {
        let number = self.streams.len();
        let shared = Arc::clone(self.task.shared());
        let shuffle = self.shuffle;
        let parts = self.reducers.clone();
        let tasks: Vec<_> = outputs.iter().map(|(block, _)| block.task).collect();
        let keys = tasks.iter().map(|&task| OutputKey::Map(shuffle, task)).collect();
        let mut fetch = None;
        match source {
            Source::Executor(peer) if peer.executor == shared.id => {
                self.at_hand.push_back((number, Box::new(shared.store.read(keys, Some(parts)))));
            }
            Source::Executor(peer) => {
                let sink = self.sink.clone();
                let turns = Arc::clone(&self.turns);
                let allowance = self.allowance.clone();
                self.fetching += 1;
                fetch = Some(AbortOnDropHandle::new(shared.runtime.clone().spawn(async move {
                    let _turn = turns.acquire().await;
                    let request = Fetch { executor: peer.executor, outputs: keys, parts: Some(parts) };
                    let end =
                        shared.fetch(peer, &request, &allowance, &sink, |blocks| (number, Ok(Some(blocks)))).await;
                    // The reader may have gone, and then nobody wants to know.
                    let _ = sink.send((number, end.map(|()| None))).await;
                })));
            }
            Source::Backup => {
                let folder = shared.backup_folder.clone().unwrap_or_default();
                let parts_of = move |(output, task)| parts.clone().map(move |part| (output, task, part));
                let blocks = tasks.into_iter().enumerate().flat_map(parts_of).flat_map(move |(output, task, part)| {
                    let (blocks, failure) = match backup::read(&backup_path(&folder, shuffle, task), part) {
                        Ok(blocks) => (Some(blocks), None),
                        Err(error) => (None, Some(Err(error))),
                    };
                    blocks.into_iter().flatten().chain(failure).map(move |sealed| match sealed {
                        Ok(sealed) => Ok(FetchedBlock::at_hand(output, part, sealed)),
                        Err(error) => Err(Unreadable(output, error.to_string())),
                    })
                });
                self.at_hand.push_back((number, Box::new(blocks)));
            }
        }
        self.streams.push(Stream { source, outputs, at: (0, 0), bytes: 0, failed: false, fetch });
    }

    pub(super) fn next_block(&mut self) -> TaskResult<Option<Block>> {
        loop {
            self.task.check_killed()?;
            let Some((number, blocks)) = self.at_hand.front_mut() else {
                if self.fetching == 0 {
                    return Ok(None);
                }
                self.receive()?;
                continue;
            };
            let number = *number;
            match blocks
                .next()
                .map(|block| block.and_then(|block| self.streams[number].take(block.output, &block.sealed)))
            {
                Some(Ok(Some(block))) => return Ok(Some(block)),
                Some(Ok(None)) => {}
                Some(Err(unreadable)) => {
                    self.at_hand.pop_front();
                    self.go_elsewhere(number, unreadable)?;
                }
                None => drop(self.at_hand.pop_front()),
            }
        }
    }

    fn receive(&mut self) -> TaskResult<()> {
        let (number, delivery) = self.task.block_on(self.deliveries.recv())?.ok_or(TaskError::Killed)?;
        match delivery {
            _ if self.streams[number].failed => {}
            Ok(Some(blocks)) => self.at_hand.push_back((number, Box::new(blocks.into_iter().map(Ok)))),
            Ok(None) => {
                self.streams[number].fetch = None;
                self.fetching -= 1;
            }
            Err(unreadable) => self.go_elsewhere(number, unreadable)?,
        }
        Ok(())
    }

    /// Gives up on a stream's source, and reads what it had left from others that have not failed.
    fn go_elsewhere(&mut self, number: usize, Unreadable(culprit, cause): Unreadable) -> TaskResult<()> {
        let stream = &mut self.streams[number];
        stream.failed = true;
        self.fetching -= usize::from(stream.fetch.take().is_some());
        let culprit = stream.outputs.get(culprit).unwrap_or(&stream.outputs[0]).0;
        let holder = stream.source.holder();
        let unread = stream.outputs.split_off(stream.at.0);
        let name =
            if let Holder::Executor(executor) = holder { format!("executor {executor}") } else { "its backup".into() };
        let failure = TaskError::Fetch(FetchFailure {
            shuffle: self.shuffle,
            map: culprit.map,
            source: Some((holder, culprit.task)),
            message: format!("cannot read map output {} from {name}: {cause}", culprit.map),
        });

        let asked = unread.iter().map(|(block, _)| (block.map, block.task)).collect();
        let answer = self.task.ask(Question::Holders(self.shuffle, asked))?;
        let Answer::Holders(holders) = &answer else { return Err(failure) };
        let failed: Vec<_> =
            self.streams.iter().filter(|stream| stream.failed).map(|stream| stream.source.holder()).collect();
        let mut others = BTreeMap::<Holder, (Source, Vec<_>)>::new();
        for (output, sources) in unread.into_iter().zip(holders) {
            let Some(source) = sources.iter().find(|source| !failed.contains(&source.holder())) else {
                return Err(failure);
            };
            others.entry(source.holder()).or_insert((*source, Vec::new())).1.push(output);
        }
        others.into_values().for_each(|(source, outputs)| self.start(source, outputs));
        Ok(())
    }
}

impl Stream {
    /// Opens a block that has come, unless it was handed on before from another source.
    fn take(&mut self, output: usize, sealed: &Bytes) -> Result<Option<Block>, Unreadable> {
        let (MapBlock { map, .. }, handed_on) =
            self.outputs.get_mut(output).ok_or_else(|| Unreadable(0, "it sent what was not asked for".into()))?;
        self.at = (output, if self.at.0 == output { self.at.1 + 1 } else { 1 });
        self.bytes += sealed.len() as u64;
        if self.at.1 <= *handed_on {
            return Ok(None);
        }
        let raw = block::open(sealed).map_err(|error| Unreadable(output, error.to_string()))?;
        *handed_on += 1;
        Ok(Some(Block { map: *map, sealed: sealed.clone(), raw }))
    }
}

impl Iterator for ShuffleReader {
    type Item = TaskResult<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_block().map(|block| block.map(|block| block.raw)).transpose()
    }
}

impl Drop for ShuffleReader {
    fn drop(&mut self) {
        let read = self.streams.iter().map(|stream| (stream.source.holder(), stream.bytes));
        self.task.metrics().shuffle_sources.extend(read);
    }
}
