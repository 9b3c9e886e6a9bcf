//! What a reducer is told: where the map outputs are, and which of them have bytes for it.
//!
//! There are as many blocks as maps times reducers, so an answer must not visit each of its own. All reducers share one
//! list of locations, and each gets a bitmap beside it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{BlockSizes, MapOutputTracker, ShuffleStatus};
use crate::cluster::Cluster;
use crate::{FetchFailure, Holder, MapBlock, ShuffleId};

const MAPS_PER_WORD: usize = u64::BITS as usize;

/// Every output of a shuffle with its best holder, in the order of the map partitions.
pub type MapLocations = Arc<[(Holder, MapBlock)]>;

/// The input of some reducers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapBlocks {
    /// All answers share one allocation, until an output or one of its holders changes.
    pub locations: MapLocations,
    /// A bit for each map partition, from the lowest of the first word on. It is set if that has bytes for the reducers.
    pub non_empty: Vec<u64>,
}

impl MapBlocks {
    /// The outputs that have bytes for the reducers, in order.
    pub fn iter(&self) -> impl Iterator<Item = (Holder, MapBlock)> {
        self.locations.chunks(MAPS_PER_WORD).zip(&self.non_empty).flat_map(|(outputs, &word)| {
            outputs.iter().enumerate().filter(move |(bit, _)| (word >> bit) & 1 == 1).map(|(_, &output)| output)
        })
    }

    /// The same outputs, by their holder.
    pub fn by_holder(&self) -> Vec<(Holder, Vec<MapBlock>)> {
        let mut groups: BTreeMap<Holder, Vec<MapBlock>> = BTreeMap::new();
        for (holder, block) in self.iter() {
            groups.entry(holder).or_default().push(block);
        }
        groups.into_iter().collect()
    }
}

/// Which blocks of a shuffle have any bytes. For each 64 map partitions, it has a word for each reducer.
pub(super) struct NonEmptyBlocks(Vec<Vec<u64>>);

impl NonEmptyBlocks {
    pub fn new(maps: u32) -> Self {
        Self(vec![Vec::new(); (maps as usize).div_ceil(MAPS_PER_WORD)])
    }

    pub fn set(&mut self, map: u32, sizes: &BlockSizes) {
        let words = &mut self.0[map as usize / MAPS_PER_WORD];
        let bit = map as usize % MAPS_PER_WORD;
        words.resize(sizes.reducers(), 0);
        for (word, has_bytes) in words.iter_mut().zip(sizes.non_empty()) {
            *word = (*word & !(1 << bit)) | (u64::from(has_bytes) << bit);
        }
    }

    fn of(&self, reducers: &Range<u32>) -> Vec<u64> {
        let wanted = reducers.start as usize..reducers.end as usize;
        let any = |words: &Vec<u64>| words.get(wanted.clone()).into_iter().flatten().fold(0, |all, word| all | word);
        self.0.iter().map(any).collect()
    }
}

impl ShuffleStatus {
    fn locate(&self, cluster: &Cluster) -> MapLocations {
        let outputs = self.statuses().zip(0..).filter_map(|(status, map)| {
            Some((status.best_holder(cluster)?, MapBlock { map, task: status.task, bytes: status.sizes.total() }))
        });
        outputs.collect()
    }
}

impl MapOutputTracker {
    pub fn blocks(&self, id: ShuffleId, reducers: Range<u32>, cluster: &Cluster) -> Result<MapBlocks, FetchFailure> {
        let failure = |map, message| FetchFailure { shuffle: id, map, source: None, message };
        let Some(shuffle) = self.shuffles.get(&id).filter(|shuffle| reducers.end <= shuffle.shape.reducers) else {
            let reduce = reducers.end.saturating_sub(1);
            return Err(failure(0, format!("the driver knows of no reduce partition {reduce} in shuffle {id}")));
        };
        if !shuffle.is_complete() {
            let map = self.missing(id).next().unwrap_or(0);
            return Err(failure(map, format!("no executor holds output {map} of shuffle {id}")));
        }
        let locations = Arc::clone(shuffle.locations.get_or_init(|| shuffle.locate(cluster)));
        Ok(MapBlocks { locations, non_empty: shuffle.non_empty.of(&reducers) })
    }

    /// Must follow the start of a drain, after which an output's best holder may be another.
    pub fn forget_locations(&mut self) {
        for shuffle in self.shuffles.values_mut() {
            shuffle.locations.take();
        }
    }
}
