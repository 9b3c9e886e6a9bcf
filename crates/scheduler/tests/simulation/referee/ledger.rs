//! The map outputs that the scheduler has been told of, and has been given no cause to doubt.
//!
//! There are four causes: a copy's holder has gone; a task of a stage's latest attempt could not fetch from it; the
//! output belongs to an incomplete indeterminate shuffle that starts a new attempt; or it lies downstream of one.

use std::collections::{BTreeMap, BTreeSet};

use firesteel_scheduler::{ExecutorId, FetchFailure, Holder, ShuffleId, TaskDescription, TaskId};

use crate::invariant::{Violation, ensure};
use crate::program::Program;

type Slot = (ShuffleId, u32);

#[derive(Debug)]
pub struct Output {
    pub task: TaskId,
    /// Oldest first, and never empty.
    pub holders: Vec<Holder>,
}

#[derive(Default)]
pub struct Ledger {
    published: BTreeMap<Slot, Output>,
    /// The content last published, which stays the present generation even when it is lost.
    contents: BTreeMap<Slot, u64>,
    /// Where each output was last lost from, and in which step.
    losses: BTreeMap<Slot, (Holder, u64)>,
    /// The step in which each backup was first found unreadable.
    bad_backups: BTreeMap<Slot, u64>,
    /// The step in which all of an executor's outputs were last given up.
    discredited: BTreeMap<ExecutorId, u64>,
    /// The shuffles whose present generation has been complete, and so may have been read.
    readable: BTreeSet<ShuffleId>,
}

impl Ledger {
    pub fn publish(&mut self, program: &Program, shuffle: ShuffleId, task: &TaskDescription, content: u64) {
        self.published.insert(
            (shuffle, task.partition),
            Output { task: task.id, holders: vec![Holder::Executor(task.executor)] },
        );
        self.contents.insert((shuffle, task.partition), content);
        if self.is_complete(program, shuffle) {
            self.readable.insert(shuffle);
        }
    }

    pub fn output(&self, shuffle: ShuffleId, map: u32) -> Option<&Output> {
        self.published.get(&(shuffle, map))
    }

    /// Returns whether the copy is new, and of the published attempt.
    pub fn add_copy(&mut self, slot: Slot, task: TaskId, holder: Holder) -> bool {
        let output = self.published.get_mut(&slot).filter(|it| it.task == task && !it.holders.contains(&holder));
        output.map(|output| output.holders.push(holder)).is_some()
    }

    pub fn held_by(&self, executor: ExecutorId) -> impl Iterator<Item = (Slot, &Output)> {
        let outputs = self.published.iter().map(|(&slot, output)| (slot, output));
        outputs.filter(move |(_, output)| output.holders.contains(&Holder::Executor(executor)))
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
        for slot in self.held_by(executor).map(|(slot, _)| slot).collect::<Vec<_>>() {
            self.drop_copy(slot, Holder::Executor(executor), step);
        }
    }

    pub fn discredited_since(&self, executor: ExecutorId, step: u64) -> bool {
        self.discredited.get(&executor).is_some_and(|&at| at > step)
    }

    /// A fetch failure discredits all of an executor's outputs, unless that has happened since the reader's launch.
    pub fn blame(&mut self, failure: &FetchFailure, launched: u64, step: u64) {
        let Some((holder, task)) = failure.source else { return };
        let slot = (failure.shuffle, failure.map);
        match holder {
            Holder::Executor(id) if !self.discredited_since(id, launched) => return self.lose_executor(id, step),
            Holder::Executor(_) => {}
            Holder::Backup => _ = self.bad_backups.entry(slot).or_insert(step),
        }
        if self.published.get(&slot).is_some_and(|output| output.task == task) {
            self.drop_copy(slot, holder, step);
        }
    }

    /// The holder that let a reader down. There is none if the output was already missing at the launch, and the backup
    /// is forgiven once for each map partition.
    pub fn culprit(&self, failure: &FetchFailure, launched: u64) -> Option<Holder> {
        let slot = (failure.shuffle, failure.map);
        let loss = self.losses.get(&slot).filter(|&&(_, step)| step > launched);
        let holder = failure.source.map(|(holder, _)| holder).or(loss.map(|&(holder, _)| holder));
        holder.filter(|&it| it != Holder::Backup || self.bad_backups.get(&slot).is_some_and(|&step| step <= launched))
    }

    fn drop_copy(&mut self, slot: Slot, holder: Holder, step: u64) {
        let Some(output) = self.published.get_mut(&slot) else { return };
        output.holders.retain(|&other| other != holder);
        if output.holders.is_empty() {
            self.published.remove(&slot);
            self.losses.insert(slot, (holder, step));
        }
    }
}
