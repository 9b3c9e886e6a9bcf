//! Adding and dropping the copies of an output, which is lost only with the last of them.

use super::{Epoch, MapOutputTracker, MapStatus};
use crate::cluster::Cluster;
use crate::{ExecutorId, Holder, MapBlock, ShuffleId, TaskId};

impl MapOutputTracker {
    /// Adds a holder, if it is connected and `task` still names the output.
    pub fn add_copy(&mut self, id: ShuffleId, map: u32, task: TaskId, holder: Holder, cluster: &Cluster) {
        if matches!(holder, Holder::Executor(executor) if !cluster.is_connected(executor))
            || !self.status_mut(id, map).is_some_and(|status| status.task == task && status.add(holder))
        {
            return;
        }
        match holder {
            Holder::Executor(executor) => _ = self.by_executor.entry(executor).or_default().insert((id, map)),
            Holder::Backup => self.without_backup -= 1,
        }
    }

    /// Drops a copy that could not be read, if `task` still names the output, and returns whether it was the last.
    pub fn discredit(&mut self, id: ShuffleId, map: u32, (holder, task): (Holder, TaskId)) -> bool {
        let now = self.epoch.advance();
        if holder == Holder::Backup
            && let Some(shuffle) = self.shuffles.get_mut(&id)
        {
            shuffle.bad_backups.entry(map).or_insert(now);
        }
        self.status(id, map).is_some_and(|status| status.task == task) && self.drop_copy(id, map, holder)
    }

    /// Drops all of an executor's copies, and returns the outputs that had no other.
    pub fn unregister_executor(&mut self, executor: ExecutorId) -> Vec<(ShuffleId, u32)> {
        self.dropped_at.insert(executor, self.epoch.advance());
        let held = self.by_executor.remove(&executor).unwrap_or_default();
        held.into_iter().filter(|&(id, map)| self.drop_copy(id, map, Holder::Executor(executor))).collect()
    }

    /// Whether a backup of this map partition had already proved unreadable by `epoch`.
    pub fn backup_failed_by(&self, id: ShuffleId, map: u32, epoch: Epoch) -> bool {
        self.shuffles.get(&id).and_then(|shuffle| shuffle.bad_backups.get(&map)).is_some_and(|&at| at <= epoch)
    }

    pub fn are_all_backed_up(&self) -> bool {
        self.without_backup == 0
    }

    pub fn holders(&self, id: ShuffleId, map: u32, task: TaskId, cluster: &Cluster) -> Vec<Holder> {
        let status = self.status(id, map).filter(|status| status.task == task);
        status.into_iter().flat_map(|status| status.holders(cluster)).collect()
    }

    /// The outputs that would be lost if this executor and all that drain were to go.
    pub fn sole_outputs(&self, executor: ExecutorId, cluster: &Cluster) -> Vec<(ShuffleId, MapBlock)> {
        let held = self.by_executor.get(&executor).into_iter().flatten();
        held.filter_map(|&(id, map)| {
            let status = self.status(id, map)?;
            let is_safe =
                status.is_backed_up() || status.executors().any(|other| other != executor && cluster.is_staying(other));
            (!is_safe).then(|| (id, MapBlock { map, task: status.task, bytes: status.sizes.total() }))
        })
        .collect()
    }

    /// Returns whether the output is now lost.
    fn drop_copy(&mut self, id: ShuffleId, map: u32, holder: Holder) -> bool {
        let Some(status) = self.status_mut(id, map) else { return false };
        if !status.remove(holder) {
            return false;
        }
        let is_lost = !status.is_held();
        match holder {
            Holder::Executor(executor) => self.unlist(executor, id, map),
            Holder::Backup => self.without_backup += 1,
        }
        let epoch = self.epoch;
        if is_lost && let Some(slot) = self.take(id, map) {
            slot.last_loss = Some((holder, epoch));
        }
        is_lost
    }

    fn status(&self, id: ShuffleId, map: u32) -> Option<&MapStatus> {
        self.slot(id, map)?.status.as_ref()
    }

    fn status_mut(&mut self, id: ShuffleId, map: u32) -> Option<&mut MapStatus> {
        let shuffle = self.shuffles.get_mut(&id)?;
        shuffle.locations.take();
        shuffle.slots.get_mut(map as usize)?.status.as_mut()
    }
}
