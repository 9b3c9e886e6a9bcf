//! Where reducers would rather run, judged by where their input bytes are.

use std::collections::BTreeMap;

use super::{MapOutputTracker, MapStatus};
use crate::cluster::Cluster;
use crate::{Holder, Location, NodeName, ShuffleId, ZoneName};

/// A node is preferred if it holds this share of a reducer's input, in percent.
const NODE_SHARE: u128 = 20;
/// A zone that holds this share rules out the nodes outside it, and is preferred itself if no node is left.
const ZONE_SHARE: u128 = 60;

pub(crate) struct ReducerPreference {
    pub places: Vec<Location>,
    /// The size of the reducer's whole input.
    pub bytes: u64,
}

#[derive(Clone, Default)]
struct Tally<'a> {
    total: u64,
    /// The nodes that hold their share of the total so far.
    nodes: Vec<(&'a NodeName, Option<&'a ZoneName>, u64)>,
    in_this_zone: u64,
    best_zone: Option<(&'a ZoneName, u64)>,
}

impl<'a> Tally<'a> {
    fn add_node(&mut self, node: &'a NodeName, zone: Option<&'a ZoneName>, bytes: u64) {
        self.total += bytes;
        self.in_this_zone += bytes;
        if reaches(bytes, self.total, NODE_SHARE) {
            self.nodes.retain(|&(.., held)| reaches(held, self.total, NODE_SHARE));
            self.nodes.push((node, zone, bytes));
        }
    }

    fn end_zone(&mut self, zone: Option<&'a ZoneName>) {
        let bytes = std::mem::take(&mut self.in_this_zone);
        if let Some(zone) = zone
            && self.best_zone.is_none_or(|(_, best)| bytes > best)
        {
            self.best_zone = Some((zone, bytes));
        }
    }

    fn into_preference(self) -> ReducerPreference {
        let majority =
            self.best_zone.filter(|&(_, bytes)| reaches(bytes, self.total, ZONE_SHARE)).map(|(zone, _)| zone);
        let mut places: Vec<_> = (self.nodes.iter())
            .filter(|&&(_, zone, bytes)| {
                reaches(bytes, self.total, NODE_SHARE) && (majority.is_none() || zone == majority)
            })
            .map(|&(node, ..)| Location::Node(node.clone()))
            .collect();
        if places.is_empty() {
            places.extend(majority.cloned().map(Location::Zone));
        }
        ReducerPreference { places, bytes: self.total }
    }
}

fn reaches(part: u64, total: u64, percent: u128) -> bool {
    part > 0 && u128::from(part) * 100 >= u128::from(total) * percent
}

impl MapOutputTracker {
    /// The preference of each of `reducers`, which read all of `shuffles`.
    ///
    /// This reads each size once, a map output at a time.
    pub fn reducer_preferences(
        &self,
        shuffles: impl Iterator<Item = ShuffleId>,
        reducers: &[u32],
        cluster: &Cluster,
    ) -> Vec<ReducerPreference> {
        let mut zones: BTreeMap<Option<&ZoneName>, BTreeMap<&NodeName, Vec<&MapStatus>>> = BTreeMap::new();
        let mut tallies = vec![Tally::default(); reducers.len()];
        for status in shuffles.filter_map(|id| self.shuffles.get(&id)).flat_map(|shuffle| shuffle.statuses()) {
            if let Some(Holder::Executor(executor)) = status.best_holder(cluster)
                && let Some((node, zone)) = cluster.placement(executor).filter(|_| cluster.is_staying(executor))
            {
                zones.entry(zone).or_default().entry(node).or_default().push(status);
            } else {
                // Bytes in the backup, or about to move, are input that no place can claim.
                for (tally, &reducer) in tallies.iter_mut().zip(reducers) {
                    tally.total += status.bytes(reducer);
                }
            }
        }
        let mut on_node = vec![0; reducers.len()];
        for (zone, nodes) in zones {
            for (node, statuses) in nodes {
                for status in statuses {
                    for (bytes, &reducer) in on_node.iter_mut().zip(reducers) {
                        *bytes += status.bytes(reducer);
                    }
                }
                for (tally, bytes) in tallies.iter_mut().zip(&mut on_node) {
                    tally.add_node(node, zone, std::mem::take(bytes));
                }
            }
            for tally in &mut tallies {
                tally.end_zone(zone);
            }
        }
        tallies.into_iter().map(Tally::into_preference).collect()
    }
}
