//! A running count of the tasks that wait, so that reading it visits no task set.

use super::TaskScheduler;
use crate::StageId;

/// Tasks yet to launch.
#[derive(Clone, Copy, Default)]
pub(crate) struct Backlog {
    pub tasks: usize,
    /// Second copies of slow tasks.
    pub copies: usize,
}

impl Backlog {
    pub fn total(self) -> usize {
        self.tasks + self.copies
    }

    /// Swaps one set's share of a sum for another.
    pub(super) fn replace(&mut self, before: Backlog, after: Backlog) {
        self.tasks = self.tasks + after.tasks - before.tasks;
        self.copies = self.copies + after.copies - before.copies;
    }
}

/// All the work that wants a slot or has one.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub backlog: Backlog,
    pub running: usize,
}

impl TaskScheduler {
    pub fn load(&self) -> Load {
        Load { backlog: self.backlog, running: self.attempts.count() }
    }

    /// Must follow every change to a set's queues.
    pub(super) fn recount(&mut self, stage: StageId) {
        let Some(set) = self.sets.get_mut(&stage) else { return };
        let backlog = Backlog { tasks: set.pending.len() + set.retries.len(), copies: set.speculatable.len() };
        self.backlog.replace(std::mem::replace(&mut set.counted, backlog), backlog);
    }
}
