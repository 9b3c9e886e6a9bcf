//! The outputs that an executor keeps for later tasks, its own and its peers'.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use firesteel_scheduler::{ShuffleId, TaskId};
use firesteel_storage::{Parts, Piece, Pieces};
use parking_lot::Mutex;

use super::cache::Cache;
use crate::protocol::OutputKey;
use crate::shuffle_set::ShuffleSet;
use crate::transport::{FetchedBlock, Unreadable};

#[derive(Default)]
pub struct OutputStore {
    maps: Mutex<MapOutputs>,
    pub(super) cache: Cache,
}

#[derive(Default)]
struct MapOutputs {
    outputs: BTreeMap<(ShuffleId, TaskId), Arc<Parts>>,
    /// A map task can finish after its shuffle was dropped, and nothing would drop its output then.
    dropped: ShuffleSet,
}

impl OutputStore {
    pub fn put_map_output(&self, shuffle: ShuffleId, task: TaskId, parts: Arc<Parts>) {
        let mut contents = self.maps.lock();
        if !contents.dropped.contains(shuffle) {
            contents.outputs.insert((shuffle, task), parts);
        }
    }

    /// Takes a shuffle's outputs away. Their files are deleted when they are dropped.
    pub fn remove_shuffle(&self, shuffle: ShuffleId) -> Vec<Arc<Parts>> {
        let mut contents = self.maps.lock();
        contents.dropped.insert(shuffle);
        let keys = (shuffle, TaskId(0))..=(shuffle, TaskId(u64::MAX));
        contents.outputs.extract_if(keys, |_, _| true).map(|(_, parts)| parts).collect()
    }

    pub(super) fn get(&self, key: OutputKey) -> Option<Arc<Parts>> {
        match key {
            OutputKey::Map(shuffle, task) => self.maps.lock().outputs.get(&(shuffle, task)).cloned(),
            OutputKey::Cached(dataset, partition) => self.cache.get((dataset, partition)),
        }
    }

    /// Whether these are all map outputs that can be read without waiting for a disk.
    pub fn are_in_memory(&self, outputs: &[OutputKey]) -> bool {
        // A cached partition may move to disk at any time.
        outputs.iter().all(|&key| matches!(key, OutputKey::Map(..)) && self.get(key).is_some_and(|it| it.in_memory()))
    }

    /// The sealed blocks of some parts, or all parts, of each output, in order.
    pub fn read(
        self: &Arc<Self>,
        outputs: Vec<OutputKey>,
        parts: Option<Range<u32>>,
    ) -> impl Iterator<Item = Result<FetchedBlock, Unreadable>> + use<> {
        let whole = |StoredPiece { output, piece }| FetchedBlock::at_hand(output, piece.part, piece.bytes);
        self.read_pieces(outputs, parts, usize::MAX).map(move |stored| stored.map(whole))
    }

    /// The same blocks, cut into pieces of at most `max_bytes`.
    pub fn read_pieces(
        self: &Arc<Self>,
        outputs: Vec<OutputKey>,
        parts: Option<Range<u32>>,
        max_bytes: usize,
    ) -> StoredPieces {
        StoredPieces { store: Arc::clone(self), outputs, parts, max_bytes, at: 0, reader: None }
    }
}

pub struct StoredPiece {
    /// The place of its output in the list asked for.
    pub output: usize,
    pub piece: Piece,
}

/// The pieces of some outputs' sealed blocks. It keeps one file open at a time.
pub struct StoredPieces {
    store: Arc<OutputStore>,
    outputs: Vec<OutputKey>,
    parts: Option<Range<u32>>,
    max_bytes: usize,
    at: usize,
    reader: Option<Pieces>,
}

impl Iterator for StoredPieces {
    type Item = Result<StoredPiece, Unreadable>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let key = self.outputs.get(self.at)?;
            let reader = match &mut self.reader {
                Some(reader) => reader,
                unopened => match self.store.get(*key) {
                    Some(output) => unopened.insert(output.read_pieces(self.parts.clone(), self.max_bytes)),
                    None => return Some(Err(Unreadable(self.at, "it does not hold that output".into()))),
                },
            };
            match reader.next() {
                Some(Ok(piece)) => return Some(Ok(StoredPiece { output: self.at, piece })),
                Some(Err(error)) => return Some(Err(Unreadable(self.at, error.to_string()))),
                None => {
                    self.at += 1;
                    self.reader = None;
                }
            }
        }
    }
}
