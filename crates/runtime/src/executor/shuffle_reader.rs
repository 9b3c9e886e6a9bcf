//! Reads one reducer's share of every map output: its own executor's and the backup's directly, and the others' in one
//! streamed request for each peer. If a source fails, the reader asks the driver who else has those outputs, and goes
//! on from the block that it had reached. A block that nobody can give is a fetch failure, never fewer records.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use firesteel_scheduler::{FetchFailure, Holder, MapBlock, ShuffleId};
use firesteel_storage::{backup, block};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::{Task, TaskError, TaskResult};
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

/// The raw blocks of one reduce partition, in no fixed order.
pub struct ShuffleReader {
    task: Task,
    shuffle: ShuffleId,
    reduce: u32,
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
        Self::open_some(task, shuffle, reduce, |_| true)
    }

    /// Like [`open`](Self::open), for only the map partitions that are `wanted`. Each one's blocks come in order.
    pub fn open_some(task: &Task, shuffle: ShuffleId, reduce: u32, wanted: impl Fn(u32) -> bool) -> TaskResult<Self> {
        let mut sources = Self::locate(task, shuffle, reduce, wanted)?;
        // Reducers start at different peers, so that they do not all ask the first one at once.
        let first = reduce as usize % sources.len().max(1);
        sources.rotate_left(first);
        Ok(Self::of_sources(task, shuffle, reduce, sources))
    }

    /// Like [`open_some`](Self::open_some), with the map outputs one after the other. Only one source is read at a time.
    pub fn open_in_order<W: Fn(u32) -> bool>(
        task: &Task,
        shuffle: ShuffleId,
        reduce: u32,
        wanted: W,
    ) -> TaskResult<impl Iterator<Item = TaskResult<Vec<u8>>> + use<W>> {
        let sources = Self::locate(task, shuffle, reduce, wanted)?;
        let mut outputs: Vec<_> = sources
            .into_iter()
            .flat_map(|(source, blocks)| blocks.into_iter().map(move |block| (source, block)))
            .collect();
        outputs.sort_by_key(|(_, block)| block.map);
        let task = task.clone();
        // A reader of several outputs could change their order when it falls back on other sources.
        let read = move |(source, block)| Self::of_sources(&task, shuffle, reduce, vec![(source, vec![block])]);
        Ok(outputs.into_iter().flat_map(read))
    }

    fn locate(
        task: &Task,
        shuffle: ShuffleId,
        reduce: u32,
        wanted: impl Fn(u32) -> bool,
    ) -> TaskResult<Vec<(Source, Vec<MapBlock>)>> {
        let mut sources = match &*task.ask(Question::MapBlocks(shuffle, reduce))? {
            Answer::MapBlocks(sources) => sources.clone().map_err(TaskError::Fetch)?,
            _ => return Err(TaskError::Failed("the driver answered another question".into())),
        };
        sources.iter_mut().for_each(|(_, blocks)| blocks.retain(|block| wanted(block.map)));
        sources.retain(|(_, blocks)| !blocks.is_empty());
        Ok(sources)
    }

    fn of_sources(task: &Task, shuffle: ShuffleId, reduce: u32, sources: Vec<(Source, Vec<MapBlock>)>) -> Self {
        let (sink, deliveries) = mpsc::channel(PEERS_AT_ONCE);
        let mut reader = Self {
            task: task.clone(),
            shuffle,
            reduce,
            streams: Vec::new(),
            at_hand: VecDeque::new(),
            sink,
            deliveries,
            fetching: 0,
            turns: Arc::new(Semaphore::new(PEERS_AT_ONCE)),
            allowance: Allowance::new(task.settings()),
        };
        for (source, blocks) in sources {
            reader.start(source, blocks.into_iter().map(|block| (block, 0)).collect());
        }
        reader
    }

    fn start(&mut self, source: Source, outputs: Vec<(MapBlock, usize)>) {
        let (number, shared, shuffle, part) =
            (self.streams.len(), Arc::clone(self.task.shared()), self.shuffle, self.reduce);
        let tasks: Vec<_> = outputs.iter().map(|(block, _)| block.task).collect();
        let keys = tasks.iter().map(|&task| OutputKey::Map(shuffle, task)).collect();
        let mut fetch = None;
        match source {
            Source::Executor(peer) if peer.executor == shared.id => {
                self.at_hand.push_back((number, Box::new(shared.store.read(keys, Some(part)))));
            }
            Source::Executor(peer) => {
                let sink = self.sink.clone();
                let turns = Arc::clone(&self.turns);
                let allowance = self.allowance.clone();
                self.fetching += 1;
                fetch = Some(AbortOnDropHandle::new(shared.runtime.clone().spawn(async move {
                    let _turn = turns.acquire().await;
                    let request = Fetch { executor: peer.executor, outputs: keys, part: Some(part) };
                    let end =
                        shared.fetch(peer, &request, &allowance, &sink, |blocks| (number, Ok(Some(blocks)))).await;
                    // The reader may have gone, and then nobody wants to know.
                    let _ = sink.send((number, end.map(|()| None))).await;
                })));
            }
            Source::Backup => {
                let folder = shared.backup_folder.clone().unwrap_or_default();
                let blocks = tasks.into_iter().enumerate().flat_map(move |(output, task)| {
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

    fn next_block(&mut self) -> TaskResult<Option<Vec<u8>>> {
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
                Some(Ok(Some(raw))) => return Ok(Some(raw)),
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
        let Answer::Holders(holders) = &*answer else { return Err(failure) };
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
    fn take(&mut self, output: usize, sealed: &Bytes) -> Result<Option<Vec<u8>>, Unreadable> {
        let (_, handed_on) =
            self.outputs.get_mut(output).ok_or_else(|| Unreadable(0, "it sent what was not asked for".into()))?;
        self.at = (output, if self.at.0 == output { self.at.1 + 1 } else { 1 });
        self.bytes += sealed.len() as u64;
        if self.at.1 <= *handed_on {
            return Ok(None);
        }
        let raw = block::open(sealed).map_err(|error| Unreadable(output, error.to_string()))?;
        *handed_on += 1;
        Ok(Some(raw))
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
        let read = self.streams.iter().map(|stream| (stream.source.holder(), stream.bytes));
        self.task.metrics().shuffle_sources.extend(read);
    }
}
