//! The faults that a job can fairly be blamed for.

use std::collections::{BTreeMap, BTreeSet};

use firesteel_scheduler::{ExecutorId, Holder, StageId, TaskDescription};

#[derive(Default)]
pub struct Budgets {
    /// By stage, stage attempt and partition.
    task_failures: BTreeMap<(StageId, u32, u32), u32>,
    /// The attempts that each stage has lost to fetch failures since it was last complete.
    strikes: BTreeMap<StageId, u32>,
    disrupted: BTreeSet<ExecutorId>,
}

impl Budgets {
    /// This is known from the moment that it happens, long before the scheduler hears of it.
    pub fn note_disruption(&mut self, executor: ExecutorId) {
        self.disrupted.insert(executor);
    }

    pub fn charge_task(&mut self, task: &TaskDescription) {
        *self.task_failures.entry((task.stage, task.stage_attempt, task.partition)).or_default() += 1;
    }

    /// Returns whether the fetch failure counts.
    pub fn charge_stage(&mut self, stage: StageId, culprit: Option<Holder>) -> bool {
        let counts =
            culprit.is_some_and(|holder| !matches!(holder, Holder::Executor(id) if self.disrupted.contains(&id)));
        *self.strikes.entry(stage).or_default() += u32::from(counts);
        counts
    }

    pub fn clear_strikes(&mut self, stage: StageId) {
        self.strikes.remove(&stage);
    }

    pub fn failures_of(&self, task: &TaskDescription) -> u32 {
        self.task_failures.get(&(task.stage, task.stage_attempt, task.partition)).copied().unwrap_or(0)
    }

    /// The most failures that any one task of a stage attempt has had.
    pub fn worst_task(&self, stage: StageId, attempt: u32) -> u32 {
        let tasks = self.task_failures.range((stage, attempt, 0)..=(stage, attempt, u32::MAX));
        tasks.map(|(_, &failures)| failures).max().unwrap_or(0)
    }

    pub fn strikes(&self, stage: StageId) -> u32 {
        self.strikes.get(&stage).copied().unwrap_or(0)
    }
}
