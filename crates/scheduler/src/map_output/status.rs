//! One map task's output: its sizes, and who holds its bytes.

use super::size::BlockSizes;
use crate::cluster::Cluster;
use crate::{ExecutorId, Holder, TaskId};

/// Every executor that it lists is connected. Only a second executor costs an allocation.
pub(crate) struct MapStatus {
    pub(super) task: TaskId,
    pub(super) sizes: BlockSizes,
    /// The executor that has held it longest. `None` only if `peers` is empty too.
    first: Option<ExecutorId>,
    peers: Box<[ExecutorId]>,
    backed_up: bool,
}

impl MapStatus {
    pub fn new(writer: ExecutorId, task: TaskId, sizes: BlockSizes) -> Self {
        Self { task, sizes, first: Some(writer), peers: Box::default(), backed_up: false }
    }

    pub(super) fn bytes(&self, reducer: u32) -> u64 {
        self.sizes.of(reducer)
    }

    pub(super) fn executors(&self) -> impl Iterator<Item = ExecutorId> {
        self.first.into_iter().chain(self.peers.iter().copied())
    }

    pub(super) fn is_backed_up(&self) -> bool {
        self.backed_up
    }

    pub(super) fn is_held(&self) -> bool {
        self.backed_up || self.first.is_some()
    }

    /// Best first: executors that stay, executors that drain, and the backup.
    pub(super) fn holders(&self, cluster: &Cluster) -> impl Iterator<Item = Holder> {
        let staying = self.executors().filter(|&executor| cluster.is_staying(executor));
        let draining = self.executors().filter(|&executor| !cluster.is_staying(executor));
        staying.chain(draining).map(Holder::Executor).chain(self.backed_up.then_some(Holder::Backup))
    }

    pub(super) fn best_holder(&self, cluster: &Cluster) -> Option<Holder> {
        match self.first {
            Some(only) if self.peers.is_empty() => Some(Holder::Executor(only)),
            _ => self.holders(cluster).next(),
        }
    }

    /// Returns whether the holder is new.
    pub(super) fn add(&mut self, holder: Holder) -> bool {
        let Holder::Executor(executor) = holder else { return !std::mem::replace(&mut self.backed_up, true) };
        let new = self.executors().all(|known| known != executor);
        if new {
            self.set_executors(self.executors().chain([executor]).collect());
        }
        new
    }

    /// Returns whether it was a holder.
    pub(super) fn remove(&mut self, holder: Holder) -> bool {
        let Holder::Executor(executor) = holder else { return std::mem::take(&mut self.backed_up) };
        let held = self.executors().any(|known| known == executor);
        if held {
            self.set_executors(self.executors().filter(|&known| known != executor).collect());
        }
        held
    }

    fn set_executors(&mut self, executors: Vec<ExecutorId>) {
        let mut executors = executors.into_iter();
        self.first = executors.next();
        self.peers = executors.collect();
    }
}
