//! Partitions a task's rows among reducers, and reads them back.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::{AddAssign, Range};
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::compute::{SortOptions, concat_batches, take_arrays};
use datafusion::arrow::datatypes::{Int32Type, Schema, SchemaRef};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::float_semantics::normalize_floats;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use firesteel_functions::random::{RandomBits, XorShift};
use firesteel_runtime::event::CachedBlock;
use firesteel_runtime::{AccumulatorId, ShuffleReader, Task};
use firesteel_scheduler::{ExecutorId, ShuffleId};
use serde::{Deserialize, Serialize};

use super::ipc::Encoder;
use super::{BATCH_ROWS, Batches, batch, batch_bytes, chain, size};
use crate::exec_error::Result;

/// This seed is not that of any hash table, in which all of a reducer's keys would then be neighbours.
pub(super) const SEED: u64 = 0x5EED;
/// A sampled key is cut to this length. Any bytes will do as a bound between two ranges.
const MAX_SAMPLED_KEY_BYTES: usize = 256;

/// The direction of a sort key. Arrow's own type for this cannot be serialized.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct KeyOrder {
    descending: bool,
    nulls_first: bool,
}

impl From<SortOptions> for KeyOrder {
    fn from(SortOptions { descending, nulls_first }: SortOptions) -> Self {
        Self { descending, nulls_first }
    }
}

/// How each row gets its reducer. The keys are extra columns at the end of the plan's rows, and are not written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Partitioning {
    RoundRobin,
    /// All to the reducer of the task's own number, modulo that of the reducers. The task adds itself to these [`Holders`].
    Own(AccumulatorId),
    /// By the hash of this many keys.
    Hash {
        keys: usize,
    },
    /// By one `int`, modulo the number of reducers. NULL stands for 0.
    ById,
    /// By the place of the keys among these bounds.
    Range {
        orders: Vec<KeyOrder>,
        bounds: Vec<Bytes>,
    },
}

/// The rows that a stage wrote, and their bytes before compression.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ShuffleStats {
    pub rows: u64,
    pub bytes: u64,
}

impl AddAssign for ShuffleStats {
    fn add_assign(&mut self, other: Self) {
        *self = Self { rows: self.rows + other.rows, bytes: self.bytes + other.bytes };
    }
}

/// Where each map task last left its output.
#[derive(Default, Serialize, Deserialize)]
pub struct Holders(pub BTreeMap<u32, (ExecutorId, CachedBlock)>);

impl AddAssign for Holders {
    fn add_assign(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// The encoded rows of the map tasks that had few, by their partitions. A broadcast of them needs no job.
#[derive(Default, Serialize, Deserialize)]
pub struct Copies(pub BTreeMap<u32, Bytes>);

impl AddAssign for Copies {
    fn add_assign(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// Keys in a form in which their bytes compare as they do.
fn comparable(keys: &[ArrayRef], orders: &[KeyOrder]) -> Result<Rows> {
    let field = |(key, &KeyOrder { descending, nulls_first }): (&ArrayRef, _)| {
        SortField::new_with_options(key.data_type().clone(), SortOptions { descending, nulls_first })
    };
    let keys: Vec<_> = keys.iter().map(normalize_floats).collect();
    Ok(RowConverter::new(keys.iter().zip(orders).map(field).collect())?.convert_columns(&keys)?)
}

/// Under one seed, equal keys have equal hashes, in every process.
pub fn hashes(keys: &[ArrayRef], rows: usize, seed: u64) -> Result<Vec<u64>> {
    let mut hashes = vec![0; rows];
    create_hashes(keys.iter().map(normalize_floats), &RandomState::with_seed(seed), &mut hashes)?;
    Ok(hashes)
}

/// Which of some buckets a hash falls in.
pub fn bucket(hash: u64, buckets: u32) -> u32 {
    (((hash.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) * u64::from(buckets)) >> 32) as u32
}

impl Partitioning {
    fn keys(&self) -> usize {
        match self {
            Self::RoundRobin | Self::Own(_) => 0,
            Self::Hash { keys } => *keys,
            Self::ById => 1,
            Self::Range { orders, .. } => orders.len(),
        }
    }

    /// The reducer of each row. `turn` is the first row's place in the round robin.
    fn targets(&self, keys: &[ArrayRef], rows: usize, reducers: u32, turn: u64, task: &Task) -> Result<Vec<u32>> {
        Ok(match self {
            Self::RoundRobin => (turn..).take(rows).map(|turn| (turn % u64::from(reducers)) as u32).collect(),
            Self::Own(_) => vec![task.description().partition % reducers; rows],
            Self::Hash { .. } => hashes(keys, rows, SEED)?.into_iter().map(|hash| bucket(hash, reducers)).collect(),
            Self::ById => {
                let ids = keys[0].as_primitive::<Int32Type>();
                ids.iter().map(|id| id.unwrap_or(0).rem_euclid(reducers as i32) as u32).collect()
            }
            Self::Range { orders, bounds } => comparable(keys, orders)?
                .iter()
                .map(|key| bounds.partition_point(|bound| **bound < *key.data()) as u32)
                .collect(),
        })
    }

    /// Gives `write` each reducer's rows, a few encoded batches at a time.
    pub fn write(
        &self,
        schema: &SchemaRef,
        mut batches: Batches,
        reducers: u32,
        write: &mut dyn FnMut(u32, &[u8]) -> Result<()>,
        task: &Task,
    ) -> Result<ShuffleStats> {
        let width = schema.fields().len() - self.keys();
        let written = Arc::new(Schema::new(schema.fields()[..width].to_vec()));
        let mut encoder = Encoder::new(&written)?;
        let mut stats = ShuffleStats::default();
        // Rows are gathered first, so that each reducer's piece is worth its header.
        let most_rows = (1024 * reducers as usize).max(BATCH_ROWS);
        let most_bytes = (task.settings().task_memory() as usize / 24).min(16 << 20);
        // Each task starts its round robin where Spark's does, so that partitions get as many rows as there.
        let first_turn = u64::from(XorShift::new(task.description().partition.into()).below(reducers)) + 1;
        loop {
            let mut held = Vec::new();
            let mut targets = Vec::new();
            let mut bytes = 0;
            while targets.len() < most_rows
                && bytes <= most_bytes
                && let Some(rows) = batches.next().transpose()?
            {
                let (values, keys) = rows.columns().split_at(width);
                let turn = first_turn + stats.rows + targets.len() as u64;
                targets.extend(self.targets(keys, rows.num_rows(), reducers, turn, task)?);
                held.push(batch(&written, values.to_vec(), rows.num_rows())?);
                // A slice keeps all of its buffers.
                bytes += held.last().map_or(0, RecordBatch::get_array_memory_size);
            }
            if held.is_empty() {
                return Ok(stats);
            }
            let gathered = concat_batches(&written, &std::mem::take(&mut held))?;
            for (reducer, rows) in by_target(gathered, &targets, reducers)? {
                for piece in size::slices(&rows, batch_bytes(task)) {
                    let encoded = encoder.encode(&piece)?;
                    stats += ShuffleStats { rows: piece.num_rows() as u64, bytes: encoded.len() as u64 };
                    write(reducer, encoded)?;
                }
            }
        }
    }
}

/// Each target that has any rows, with those rows.
pub fn by_target(rows: RecordBatch, targets: &[u32], count: u32) -> Result<Vec<(u32, RecordBatch)>> {
    let mut sizes = vec![0; count as usize];
    targets.iter().for_each(|&target| sizes[target as usize] += 1);
    if let Some(only) = sizes.iter().position(|&size| size == targets.len()) {
        return Ok(vec![(only as u32, rows)]);
    }
    // A counting sort. Each target's rows end where they start, until they are added.
    let mut ends = Vec::with_capacity(sizes.len());
    let mut start = 0;
    for size in &sizes {
        ends.push(start);
        start += size;
    }
    let mut order = vec![0; targets.len()];
    for (row, &target) in (0..).zip(targets) {
        order[ends[target as usize]] = row;
        ends[target as usize] += 1;
    }
    let ordered = batch(&rows.schema(), take_arrays(rows.columns(), &UInt32Array::from(order), None)?, targets.len())?;
    let filled = (0..count).zip(sizes.into_iter().zip(ends)).filter(|&(_, (size, _))| size > 0);
    Ok(filled.map(|(target, (size, end))| (target, ordered.slice(end - size, size))).collect())
}

/// One of `count` tasks that split a skewed partition. It reads the maps where `map_index % count == index`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SkewSplit {
    pub index: u32,
    pub count: u32,
}

impl SkewSplit {
    fn reads(self, map_index: u32) -> bool {
        map_index % self.count == self.index
    }
}

/// A [`ShuffleSlice`] without the names of its fields. Every executor gets those of all of a stage's tasks.
type PackedSlice = (u32, u32, u32, u32, bool);

impl From<ShuffleSlice> for PackedSlice {
    fn from(ShuffleSlice { reducers, split, is_ordered }: ShuffleSlice) -> Self {
        (reducers.start, reducers.end, split.index, split.count, is_ordered)
    }
}

impl From<PackedSlice> for ShuffleSlice {
    fn from((start, end, index, count, is_ordered): PackedSlice) -> Self {
        Self { reducers: start..end, split: SkewSplit { index, count }, is_ordered }
    }
}

/// What one task reads of a shuffle.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "PackedSlice", into = "PackedSlice")]
pub struct ShuffleSlice {
    pub reducers: Range<u32>,
    pub split: SkewSplit,
    /// Whether the task must read the map outputs one after the other, to keep their rows in order.
    pub is_ordered: bool,
}

impl ShuffleSlice {
    /// All the rows of some reducers, in any order.
    pub fn whole(reducers: Range<u32>) -> Self {
        Self { reducers, split: SkewSplit { index: 0, count: 1 }, is_ordered: false }
    }

    pub fn is_split(&self) -> bool {
        self.split.count > 1
    }

    pub(super) fn blocks(&self, shuffle: ShuffleId, task: &Task) -> impl Iterator<Item = Result<Buffer>> + use<> {
        let task = task.clone();
        let Self { split, is_ordered, .. } = *self;
        let reducers = self.reducers.clone();
        chain(std::iter::once_with(move || {
            let wanted = move |map| split.reads(map);
            let blocks: Box<dyn Iterator<Item = _>> = match is_ordered {
                true => Box::new(ShuffleReader::open_in_order(&task, shuffle, reducers, wanted)?),
                false => Box::new(ShuffleReader::open_some(&task, shuffle, reducers, wanted)?),
            };
            Ok(blocks.map(|block| Ok(block?.into())))
        }))
    }
}

/// Some of a task's sort keys, chosen evenly, and the size of all its rows.
#[derive(Default, Serialize, Deserialize)]
pub struct Sample {
    pub keys: Vec<Bytes>,
    pub rows: u64,
    pub bytes: u64,
}

impl Sample {
    pub(super) fn take(batches: Batches, orders: &[KeyOrder], size: usize) -> Result<Self> {
        let mut sample = Self::default();
        for rows in batches {
            let rows = rows?;
            sample.bytes += size::of_batch(&rows) as u64;
            for key in &comparable(&rows.columns()[rows.num_columns() - orders.len()..], orders)? {
                sample.rows += 1;
                let slot = if sample.keys.len() < size {
                    sample.keys.len()
                } else {
                    (BuildHasherDefault::<DefaultHasher>::new().hash_one(sample.rows) % sample.rows) as usize
                };
                if slot < size {
                    sample.keys.resize(sample.keys.len().max(slot + 1), Bytes::new());
                    let key = key.data();
                    sample.keys[slot] = Bytes::copy_from_slice(&key[..key.len().min(MAX_SAMPLED_KEY_BYTES)]);
                }
            }
        }
        Ok(sample)
    }
}
