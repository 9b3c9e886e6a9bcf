//! Records, reduced to fingerprints. Nothing here asks whether a dataset is indeterminate: content differs between
//! runs only because a step drew a random number, or depended on an order that did.

use std::collections::BTreeSet;

use firesteel_scheduler::{DatasetId, Rerun, ShuffleId};

use crate::program::Partition;
use crate::random::{Random, mix};

/// Something that an executor keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stored {
    MapOutput(ShuffleId, u32),
    Cached(DatasetId, u32),
}

/// Each stored thing that some records were made from, however indirectly, with the content that it had then.
pub type Origins = BTreeSet<(Stored, u64)>;

#[derive(Clone, Debug, Default)]
pub struct Records {
    pub content: u64,
    order: u64,
    pub origins: Origins,
}

impl Records {
    pub fn start((dataset, index): Partition) -> Self {
        Self { content: mix(dataset.0.into(), index.into()), ..Self::default() }
    }

    pub fn append(&mut self, input: &Records) {
        self.content = self.content.wrapping_add(mix(input.content, 0));
        self.order = mix(self.order, input.order);
        self.origins.extend(&input.origins);
    }

    pub fn scramble(&mut self, random: &mut Random) {
        self.order = random.bits();
    }

    pub fn transform(&mut self, rerun: Rerun, random: &mut Random) {
        match rerun {
            Rerun::LikeInput => {}
            Rerun::Unordered => self.scramble(random),
            Rerun::OrderSensitive => self.content = mix(self.content, self.order),
            Rerun::Volatile => self.content = random.bits(),
        }
    }

    pub fn stored_as(mut self, stored: Stored) -> Self {
        self.origins.insert((stored, self.content));
        self
    }
}

/// The stored things that appear with more than one content.
pub fn mixed(origins: &Origins) -> impl Iterator<Item = Stored> {
    origins.iter().zip(origins.iter().skip(1)).filter(|(one, next)| one.0 == next.0).map(|(one, _)| one.0)
}

/// Some blocks are empty, and some shuffles are large enough for their reducers to wait for a place.
pub fn block_bytes(shuffle: ShuffleId, map: u32, reduce: u32) -> u64 {
    let scale = if shuffle.0.is_multiple_of(3) { 16 << 20 } else { 100 };
    mix(mix(shuffle.0.into(), map.into()), reduce.into()) % 6 * scale
}
