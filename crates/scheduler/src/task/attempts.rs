//! The task attempts that have been launched and have not ended.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::PoolName;
use crate::context::Context;
use crate::hash::Map;
use crate::map_output::Epoch;
use crate::{Command, Footprint, StageId, TaskDescription, TaskId, Time};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// It has not said that it runs, so nothing that befalls its executor counts against it.
    Sent,
    Running,
    /// It was told to stop, and nothing that it reports counts.
    Killed,
}

pub(crate) struct Attempt {
    pub task: TaskDescription,
    /// See [`TaskSpec::key`](super::TaskSpec::key).
    pub key: u32,
    /// The pool that it counts against until it ends.
    pub pool: PoolName,
    pub epoch: Epoch,
    pub launched: Time,
    pub phase: Phase,
}

#[derive(Default)]
pub(super) struct Attempts {
    by_id: Map<TaskId, Attempt>,
    /// Those not killed, by stage and key. Attempts of zombie sets are among them.
    wanted: BTreeSet<(StageId, u32, TaskId)>,
    launched: u64,
}

impl Attempts {
    pub fn next_id(&self) -> TaskId {
        TaskId(self.launched)
    }

    pub fn insert(&mut self, attempt: Attempt) {
        self.launched += 1;
        self.wanted.insert((attempt.task.stage, attempt.key, attempt.task.id));
        self.by_id.insert(attempt.task.id, attempt);
    }

    pub fn remove(&mut self, id: TaskId) -> Option<Attempt> {
        let attempt = self.by_id.remove(&id)?;
        self.wanted.remove(&(attempt.task.stage, attempt.key, id));
        Some(attempt)
    }

    pub fn get(&self, id: TaskId) -> Option<&Attempt> {
        self.by_id.get(&id)
    }

    pub fn count(&self) -> usize {
        self.by_id.len()
    }

    pub fn measure(&self, footprint: &mut Footprint) {
        footprint.work += self.by_id.len() + self.wanted.len();
    }

    pub fn confirm_running(&mut self, id: TaskId) {
        if let Some(attempt) = self.by_id.get_mut(&id).filter(|attempt| attempt.phase == Phase::Sent) {
            attempt.phase = Phase::Running;
        }
    }

    /// A stage's attempts that have not been killed.
    pub fn of_stage(&self, stage: StageId) -> impl Iterator<Item = &Attempt> {
        self.wanted.range(span(stage, 0..=u32::MAX)).filter_map(|(_, _, id)| self.by_id.get(id))
    }

    /// The attempts that have been killed, oldest first.
    pub fn killed(&self) -> Vec<TaskDescription> {
        let killed = self.by_id.values().filter(|attempt| attempt.phase == Phase::Killed);
        let mut tasks: Vec<_> = killed.map(|attempt| attempt.task).collect();
        tasks.sort_unstable_by_key(|task| task.id);
        tasks
    }

    pub fn kill(&mut self, cx: &mut Context, stage: StageId, keys: RangeInclusive<u32>) {
        for (_, _, id) in self.wanted.extract_if(span(stage, keys), |_| true) {
            let Some(attempt) = self.by_id.get_mut(&id) else { continue };
            attempt.phase = Phase::Killed;
            if cx.cluster.is_connected(attempt.task.executor) {
                cx.command(Command::Kill(attempt.task.executor, id));
            }
        }
    }
}

fn span(stage: StageId, keys: RangeInclusive<u32>) -> RangeInclusive<(StageId, u32, TaskId)> {
    (stage, *keys.start(), TaskId(0))..=(stage, *keys.end(), TaskId(u64::MAX))
}
