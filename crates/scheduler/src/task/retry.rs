//! Tasks that have failed, and the places that their next try keeps away from.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::Cluster;
use crate::{ExecutorId, Location};

/// Waiting retries, grouped by the executors that they failed on, so that the many tasks which one bad executor has
/// failed are passed over in one step.
#[derive(Default)]
pub(super) struct Retries {
    groups: BTreeMap<Vec<ExecutorId>, BTreeSet<usize>>,
    len: usize,
}

impl Retries {
    pub fn insert(&mut self, failed_on: &[ExecutorId], index: usize) {
        self.len += usize::from(self.groups.entry(failed_on.to_vec()).or_default().insert(index));
    }

    pub fn remove(&mut self, failed_on: &[ExecutorId], index: usize) {
        let Some(group) = self.groups.get_mut(failed_on) else { return };
        self.len -= usize::from(group.remove(&index));
        if group.is_empty() {
            self.groups.remove(failed_on);
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.groups.values().flatten().copied()
    }

    /// The first task of each group, and what it avoids.
    pub fn heads(&self, cluster: &Cluster) -> impl Iterator<Item = (usize, Avoided)> {
        let groups = self.groups.iter();
        groups.filter_map(|(failed_on, group)| Some((*group.first()?, Avoided::after_failures(failed_on, cluster))))
    }
}

/// Nodes or executors that an attempt must not run on.
#[derive(Clone, Default)]
pub(super) struct Avoided(BTreeSet<Location>);

impl Avoided {
    pub fn nodes_of(executors: &[ExecutorId], cluster: &Cluster) -> Self {
        Self(executors.iter().filter_map(|&id| cluster.node(id).cloned().map(Location::Node)).collect())
    }

    /// The strictest rule that leaves some live executor, so a retry can never be stuck: another node, else another
    /// executor, than in all of its failures, or else than in the last one.
    fn after_failures(failed_on: &[ExecutorId], cluster: &Cluster) -> Self {
        for failures in [failed_on, &failed_on[failed_on.len().saturating_sub(1)..]] {
            let nodes = Self::nodes_of(failures, cluster);
            if nodes.schedulable(cluster) < cluster.schedulable_nodes() {
                return nodes;
            }
            let executors = Self(failures.iter().copied().map(Location::Executor).collect());
            if executors.schedulable(cluster) < cluster.schedulable_executors() {
                return executors;
            }
        }
        Self::default()
    }

    pub fn allows(&self, executor: ExecutorId, cluster: &Cluster) -> bool {
        !cluster.places(executor).take(2).any(|place| self.0.contains(&place))
    }

    fn schedulable(&self, cluster: &Cluster) -> usize {
        self.0.iter().filter(|place| cluster.is_schedulable(place)).count()
    }
}
