//! A shuffle's locations as they travel to a reducer. The driver packs them once, and every answer shares those bytes.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_scheduler::{ExecutorId, Holder, MapBlock, MapLocations, TaskId};
use prost::Message;

use crate::codec;
use crate::protocol::{PackedBlocks, Peer, Source};

/// How many shuffles' packed tables the driver keeps.
const KEPT_TABLES: usize = 32;
/// How many each link remembers. A join reads two shuffles in turn.
const RECENT_TABLES: usize = 4;

/// Columns of small numbers, which take about four bytes for each map partition.
#[derive(Message)]
struct Packed {
    /// Each holder: an executor with its address, or `None` for the backup.
    #[prost(bytes = "bytes", tag = "1")]
    sources: Bytes,
    /// The place in `sources` of each output's holder.
    #[prost(uint32, repeated, tag = "2")]
    holders: Vec<u32>,
    /// By how much each output's task number differs from the one before it.
    #[prost(sint64, repeated, tag = "3")]
    task_steps: Vec<i64>,
    /// How many bits each output's size has.
    #[prost(uint32, repeated, tag = "4")]
    size_bits: Vec<u32>,
}

type PackedSource = Option<(ExecutorId, Option<SocketAddr>)>;

fn pack(locations: &MapLocations, peer: impl Fn(ExecutorId) -> Peer) -> Bytes {
    let mut packed = Packed::default();
    let mut sources: Vec<PackedSource> = Vec::new();
    let mut places = BTreeMap::new();
    let mut last_task = 0;
    for &(holder, block) in locations.iter() {
        packed.holders.push(*places.entry(holder).or_insert_with(|| {
            sources.push(match holder {
                Holder::Executor(executor) => Some((executor, peer(executor).address)),
                Holder::Backup => None,
            });
            sources.len() as u32 - 1
        }));
        packed.task_steps.push(block.task.0.wrapping_sub(last_task).cast_signed());
        packed.size_bits.push(u64::BITS - block.bytes.leading_zeros());
        last_task = block.task.0;
    }
    // Numbers and addresses always encode. Were they not to, the reader would refuse the table.
    packed.sources = codec::encode(&sources).unwrap_or_default();
    packed.encode_to_vec().into()
}

/// The tables that were packed last.
#[derive(Default)]
pub struct PackedTables(VecDeque<(MapLocations, Bytes)>);

impl PackedTables {
    pub fn get(&mut self, locations: MapLocations, peer: impl Fn(ExecutorId) -> Peer) -> Bytes {
        if let Some((_, packed)) = self.0.iter().find(|(known, _)| Arc::ptr_eq(known, &locations)) {
            return packed.clone();
        }
        let packed = pack(&locations, peer);
        // A list that the scheduler has dropped will not come again.
        self.0.retain(|(known, _)| Arc::strong_count(known) > 1);
        self.0.truncate(KEPT_TABLES - 1);
        self.0.push_front((locations, packed.clone()));
        packed
    }
}

/// The tables that went over a link last, which need not go again. Both ends see the same answers in the same order, and so
/// keep the same list. Only the driver's answer says which table holds now, so the executor's cannot go stale.
#[derive(Default)]
pub struct RecentTables(VecDeque<Bytes>);

impl RecentTables {
    /// On the driver: leaves an answer's table out, if the executor has it.
    pub fn shorten(&mut self, blocks: &mut PackedBlocks) {
        blocks.recent = self.0.iter().position(|table| table.as_ptr_range() == blocks.table.as_ptr_range());
        match blocks.recent {
            Some(_) => blocks.table = Bytes::new(),
            None => self.add(&blocks.table),
        }
    }

    /// On the executor: puts it back.
    pub fn restore(&mut self, blocks: &mut PackedBlocks) {
        match blocks.recent.take() {
            Some(place) => blocks.table = self.0.get(place).cloned().unwrap_or_default(),
            None => self.add(&blocks.table),
        }
    }

    fn add(&mut self, table: &Bytes) {
        self.0.truncate(RECENT_TABLES - 1);
        self.0.push_front(table.clone());
    }
}

/// An unpacked table. Each size is rounded up, to less than twice what it was.
pub struct MapTable {
    pub locations: MapLocations,
    pub sources: BTreeMap<Holder, Source>,
}

impl MapTable {
    /// `None` if the bytes are not a table.
    pub fn unpack(bytes: Bytes) -> Option<Self> {
        let packed = Packed::decode(bytes).ok()?;
        let source = |source: PackedSource| {
            source.map_or(Source::Backup, |(executor, address)| Source::Executor(Peer { executor, address }))
        };
        let sources: Vec<_> =
            codec::decode::<Vec<PackedSource>>(&packed.sources).ok()?.into_iter().map(source).collect();
        let mut locations = Vec::with_capacity(packed.holders.len());
        let mut task = 0u64;
        for (map, &holder) in packed.holders.iter().enumerate() {
            task = task.wrapping_add_signed(*packed.task_steps.get(map)?);
            let bytes = 1u64.checked_shl(*packed.size_bits.get(map)?).map_or(u64::MAX, |bound| bound - 1);
            let block = MapBlock { map: map as u32, task: TaskId(task), bytes };
            locations.push((sources.get(holder as usize)?.holder(), block));
        }
        let sources = sources.into_iter().map(|source| (source.holder(), source)).collect();
        Some(Self { locations: locations.into(), sources })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_goes_over_a_link_again_only_after_four_others() {
        let tables: Vec<_> = (0..5).map(|number| Bytes::from(vec![number])).collect();
        let mut driver = RecentTables::default();
        let mut executor = RecentTables::default();

        let is_sent = [0, 1, 0, 1, 2, 3, 4, 1, 0].map(|number| {
            let mut blocks = PackedBlocks { table: tables[number].clone(), recent: None, non_empty: Bytes::new() };
            driver.shorten(&mut blocks);
            let is_sent = !blocks.table.is_empty();
            executor.restore(&mut blocks);
            assert_eq!(blocks.table, tables[number]);
            is_sent
        });

        assert_eq!(is_sent, [true, true, false, false, true, true, true, false, true]);
    }

    #[test]
    fn a_table_is_packed_once_and_comes_back_with_its_sizes_rounded_up() {
        let holder = Holder::Executor(ExecutorId(7));
        let address = Some(SocketAddr::from(([127, 0, 0, 1], 7077)));
        let with_sizes = |[first, second, third]: [u64; 3]| -> MapLocations {
            let block = |map, task, bytes| MapBlock { map, task: TaskId(task), bytes };
            [(holder, block(0, 900, first)), (Holder::Backup, block(1, 4, second)), (holder, block(2, 901, third))]
                .into()
        };
        let locations = with_sizes([0, 5, 1000]);
        let mut tables = PackedTables::default();

        let [packed, again] =
            [(); 2].map(|()| tables.get(Arc::clone(&locations), |executor| Peer { executor, address }));

        assert_eq!(packed.as_ptr(), again.as_ptr());
        let table = MapTable::unpack(packed).unwrap();
        assert_eq!(table.locations, with_sizes([0, 7, 1023]));
        assert!(matches!(table.sources[&holder], Source::Executor(peer) if peer.address == address));
    }
}
