//! The map outputs that the scheduler has been told of, and has been given no cause to doubt.
//!
//! There are four causes: the executor has gone; a task of a stage's latest attempt could not fetch from it; the
//! output belongs to an incomplete indeterminate shuffle that starts a new attempt; or it lies downstream of one.

use std::collections::{BTreeMap, BTreeSet};

use firesteel_scheduler::{ExecutorId, FetchFailure, ShuffleId, TaskDescription, TaskId};

use crate::invariant::{Violation, ensure};
use crate::program::Program;

type Slot = (ShuffleId, u32);

#[derive(Default)]
pub struct Ledger {
    published: BTreeMap<Slot, (ExecutorId, TaskId)>,
    /// The content last published, which stays the present generation even when it is lost.
    contents: BTreeMap<Slot, u64>,
    /// Where each output was last lost from, and in which step.
    losses: BTreeMap<Slot, (ExecutorId, u64)>,
    /// The step in which all of an executor's outputs were last given up.
    discredited: BTreeMap<ExecutorId, u64>,
    /// The shuffles whose present generation has been complete, and so may have been read.
    readable: BTreeSet<ShuffleId>,
}

impl Ledger {
    pub fn publish(&mut self, program: &Program, shuffle: ShuffleId, task: &TaskDescription, content: u64) {
        self.published.insert((shuffle, task.partition), (task.executor, task.id));
        self.contents.insert((shuffle, task.partition), content);
        if self.is_complete(program, shuffle) {
            self.readable.insert(shuffle);
        }
    }

    pub fn output(&self, shuffle: ShuffleId, map: u32) -> Option<(ExecutorId, TaskId)> {
        self.published.get(&(shuffle, map)).copied()
    }

    pub fn content(&self, shuffle: ShuffleId, map: u32) -> Option<u64> {
        self.contents.get(&(shuffle, map)).copied()
    }

    pub fn is_complete(&self, program: &Program, shuffle: ShuffleId) -> bool {
        (0..program.mapped(shuffle).dataset.partitions).all(|map| self.output(shuffle, map).is_some())
    }

    /// Whether any of these shuffles is indeterminate and has lost output that may have been read.
    pub fn justifies_rollback(&self, program: &Program, shuffles: &BTreeSet<ShuffleId>) -> bool {
        let mut read = shuffles.intersection(&self.readable);
        read.any(|&shuffle| program.mapped(shuffle).indeterminate && !self.is_complete(program, shuffle))
    }

    /// Notes a new attempt at a shuffle's map stage, and returns whether that is a rollback.
    pub fn begin_attempt(&mut self, program: &Program, shuffle: ShuffleId) -> Result<bool, Violation> {
        ensure!(NothingIsRecomputedWithoutCause, !self.is_complete(program, shuffle), "shuffle {shuffle} is complete");
        if !program.mapped(shuffle).indeterminate {
            return Ok(false);
        }
        let rolls_back = self.readable.contains(&shuffle);
        let survives = |other: ShuffleId| other != shuffle && !program.mapped(other).upstream.contains(&shuffle);
        self.published.retain(|&(other, _), _| survives(other));
        self.readable.retain(|&other| survives(other));
        Ok(rolls_back)
    }

    pub fn lose_executor(&mut self, executor: ExecutorId, step: u64) {
        self.discredited.insert(executor, step);
        for (slot, _) in self.published.extract_if(.., |_, &mut (holder, _)| holder == executor) {
            self.losses.insert(slot, (executor, step));
        }
    }

    pub fn discredited_since(&self, executor: ExecutorId, step: u64) -> bool {
        self.discredited.get(&executor).is_some_and(|&at| at > step)
    }

    /// A fetch failure discredits all of an executor's outputs, unless that has happened since the reader's launch.
    pub fn blame(&mut self, failure: &FetchFailure, launched: u64, step: u64) {
        let Some((executor, _)) = failure.source else { return };
        let slot = (failure.shuffle, failure.map);
        if !self.discredited_since(executor, launched) {
            self.lose_executor(executor, step);
        } else if self.published.get(&slot) == failure.source.as_ref() {
            self.published.remove(&slot);
            self.losses.insert(slot, (executor, step));
        }
    }

    /// The executor that let a reader down. There is none if the output was already missing at the launch.
    pub fn culprit(&self, failure: &FetchFailure, launched: u64) -> Option<ExecutorId> {
        let loss = self.losses.get(&(failure.shuffle, failure.map)).filter(|&&(_, step)| step > launched);
        failure.source.map(|(executor, _)| executor).or(loss.map(|&(executor, _)| executor))
    }
}
