//! The outputs that an executor keeps for later tasks, its own and its peers'.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use firesteel_scheduler::{ShuffleId, TaskId};
use firesteel_storage::Parts;
use parking_lot::Mutex;

use super::cache::Cache;
use crate::protocol::OutputKey;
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
    dropped: HashSet<ShuffleId>,
}

impl OutputStore {
    pub fn put_map_output(&self, shuffle: ShuffleId, task: TaskId, parts: Arc<Parts>) {
        let mut contents = self.maps.lock();
        if !contents.dropped.contains(&shuffle) {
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

    /// The sealed blocks of one part, or all parts, of each output, in order.
    pub fn read(self: &Arc<Self>, outputs: Vec<OutputKey>, part: Option<u32>) -> StoredBlocks {
        StoredBlocks { store: Arc::clone(self), outputs, part, at: 0, reader: None }
    }
}

/// Sealed blocks, each with the place of its output in the list asked for. It keeps one file open at a time.
pub struct StoredBlocks {
    store: Arc<OutputStore>,
    outputs: Vec<OutputKey>,
    part: Option<u32>,
    at: usize,
    reader: Option<PartBlocks>,
}

type PartBlocks = Box<dyn Iterator<Item = firesteel_storage::Result<(u32, Bytes)>> + Send>;

impl Iterator for StoredBlocks {
    type Item = Result<FetchedBlock, Unreadable>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let key = self.outputs.get(self.at)?;
            let reader = match &mut self.reader {
                Some(reader) => reader,
                unopened => match self.store.get(*key) {
                    Some(parts) => unopened.insert(match self.part {
                        Some(part) => Box::new(parts.read(part).map(move |sealed| Ok((part, sealed?)))),
                        None => Box::new(parts.read_all()),
                    }),
                    None => return Some(Err(Unreadable(self.at, "it does not hold that output".into()))),
                },
            };
            match reader.next() {
                Some(Ok((part, sealed))) => return Some(Ok(FetchedBlock { output: self.at, part, sealed })),
                Some(Err(error)) => return Some(Err(Unreadable(self.at, error.to_string()))),
                None => (self.at, self.reader) = (self.at + 1, None),
            }
        }
    }
}
