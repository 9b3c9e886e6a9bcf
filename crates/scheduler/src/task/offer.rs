//! Rounds of offers, which match free slots to tasks.
//!
//! A round follows every input. A set that has refused the free executors is offered only those freed since, until
//! its level or its tasks change, so a round costs in proportion to what happened and not to the cluster.

use super::attempts::{Attempt, Attempts, Phase};
use super::pools::{Offer, Round};
use super::retry::Avoided;
use super::slots::Slots;
use super::task_set::TaskSetManager;
use super::{Gate, TaskScheduler};
use crate::context::Context;
use crate::map_output::Epoch;
use crate::{Command, Event, ExecutorId, Locality, TaskDescription, Time};

const LADDER: [Locality; 5] =
    [Locality::ProcessLocal, Locality::NodeLocal, Locality::NoPref, Locality::RackLocal, Locality::Any];

impl TaskScheduler {
    /// Launches whatever can be launched, serving sets in the order that their pools decide. Start-up is over
    /// once `expected` executors have joined.
    pub fn offer(&mut self, cx: &mut Context, epoch: Epoch, expected: u32) {
        self.end_startup_if_due(cx, expected);
        self.find_slow_tasks(cx);
        let mut wait_ends = None;
        let mut round = Round::default();
        while !self.slots.free().is_empty()
            && let Some(Offer { stage, quota }) = self.pools.next_offer(&mut round)
        {
            let Some(set) = self.sets.get_mut(&stage) else { break };
            let before = self.attempts.count();
            if set.wants_slots() {
                let turn = Turn { cx, epoch, set, quota, slots: &mut self.slots, attempts: &mut self.attempts };
                wait_ends = turn.take().map(|ends| (ends, stage)).into_iter().chain(wait_ends).min();
            }
            let launched = self.attempts.count() - before;
            if launched > 0 {
                self.pools.tasks_launched(&set.priority.pool, launched);
            }
            if !set.wants_slots() {
                self.pools.dequeue(&set.priority, stage);
            } else if launched < quota && !self.slots.free().is_empty() {
                round.pass(&set.priority, stage);
            }
            if launched > 0 {
                self.recount(stage);
                self.watch_for_slow_tasks(cx, stage);
            }
        }
        self.locality_wait = wait_ends.filter(|_| !self.slots.free().is_empty());
        self.slots.end_round();
    }
}

/// One set's part in a round. A set that uses up its quota gets another turn when its pool is due again.
struct Turn<'a> {
    cx: &'a mut Context,
    epoch: Epoch,
    set: &'a mut TaskSetManager,
    /// How many more tasks it may launch.
    quota: usize,
    slots: &'a mut Slots,
    attempts: &'a mut Attempts,
}

impl Turn<'_> {
    /// Returns when the set's wait ends, if it left a slot empty.
    fn take(mut self) -> Option<Time> {
        self.launch_retries();
        let wait_ends = self.climb_down_ladder();
        if self.set.gate == Gate::Open {
            self.launch_copies();
        }
        wait_ends
    }

    fn climb_down_ladder(&mut self) -> Option<Time> {
        let now = self.cx.now;
        let mut nearest = None;
        // A round that has only a slot just freed to offer is that executor's offer, and not the whole cluster's.
        let offered_all = self.slots.free().iter().any(|executor| !self.slots.fresh().contains(executor));
        for rung in LADDER {
            let allowed = self.set.delay.allowed(now, &self.set.pending);
            if !self.set.pending.has(rung) || (rung > allowed && rung != Locality::NoPref) {
                continue;
            }
            let fresh_only = self.set.offered_to.is_some_and(|level| rung <= level || rung == Locality::NoPref);
            if self.offer_rung(rung, fresh_only) {
                nearest = nearest.into_iter().chain([reported(rung)]).min();
            }
        }
        let TaskSetManager { delay, pending, offered_to, .. } = &mut *self.set;
        if pending.len() > 0 && !self.slots.free().is_empty() {
            if self.quota == 0 {
                // It has refused nothing yet, and its level must hold for its next turn in this round.
                return None;
            }
            delay.refuse();
            *offered_to = Some(delay.level());
            return delay.deadline();
        }
        if let Some(nearest) = nearest {
            delay.accept(nearest, offered_all, now, pending);
        }
        *offered_to = Some(Locality::Any);
        None
    }

    /// Goes round the executors, one task to a visit, and returns whether anything was launched.
    fn offer_rung(&mut self, rung: Locality, fresh_only: bool) -> bool {
        let offered = if fresh_only { Slots::fresh } else { Slots::free };
        let count = offered(self.slots).len();
        let start = self.slots.random_below(count);
        let mut takers = Vec::new();
        for position in (start..count).chain(0..start) {
            if self.quota == 0 || !self.set.pending.has(rung) {
                break;
            }
            let executor = offered(self.slots)[position];
            if self.visit(executor, rung) {
                takers.push(executor);
            }
        }
        let launched = !takers.is_empty();
        while !takers.is_empty() {
            takers.retain(|&executor| {
                let took = self.visit(executor, rung);
                self.slots.relist(executor);
                took
            });
        }
        launched
    }

    fn visit(&mut self, executor: ExecutorId, rung: Locality) -> bool {
        if self.quota > 0
            && self.slots.is_free(executor)
            && let Some(index) = self.set.pending.first(rung, executor, &self.cx.cluster)
        {
            self.launch(index, executor, reported(rung), false);
            return true;
        }
        false
    }

    /// A retry must usually leave the place that it prefers, so it does not wait for one.
    fn launch_retries(&mut self) {
        while self.may_launch() {
            let placed = self.set.retries.heads(&self.cx.cluster).find_map(|(index, avoided)| {
                self.nearest_free(index, &avoided).map(|(locality, executor)| (index, executor, locality))
            });
            let Some((index, executor, locality)) = placed else { return };
            self.launch(index, executor, locality, false);
            self.slots.relist(executor);
        }
    }

    fn launch_copies(&mut self) {
        let mut from = 0;
        while self.may_launch()
            && let Some((&index, avoided)) = self.set.speculatable.range(from..).next()
        {
            from = index + 1;
            if let Some((locality, executor)) = self.nearest_free(index, avoided) {
                self.launch(index, executor, locality, true);
                self.slots.relist(executor);
            }
        }
    }

    fn may_launch(&self) -> bool {
        self.quota > 0 && !self.slots.free().is_empty()
    }

    fn nearest_free(&self, index: usize, avoided: &Avoided) -> Option<(Locality, ExecutorId)> {
        let cluster = &self.cx.cluster;
        let mut best: Option<(Locality, ExecutorId)> = None;
        for &executor in self.slots.free().iter().filter(|&&executor| avoided.allows(executor, cluster)) {
            let locality = self.set.pending.locality(index, executor, cluster);
            if best.is_none_or(|(nearest, _)| locality < nearest) {
                best = Some((locality, executor));
            }
            if locality == Locality::ProcessLocal {
                break;
            }
        }
        best
    }

    fn launch(&mut self, index: usize, executor: ExecutorId, locality: Locality, speculative: bool) {
        let (key, partition, attempt) = self.set.start(index);
        let task = TaskDescription {
            id: self.attempts.next_id(),
            kind: self.set.kind,
            stage: self.set.stage,
            stage_attempt: self.set.attempt,
            partition,
            attempt,
            executor,
            locality,
            speculative,
        };
        let pool = self.set.priority.pool.clone();
        self.quota -= 1;
        self.attempts.insert(Attempt { task, key, pool, epoch: self.epoch, launched: self.cx.now, phase: Phase::Sent });
        self.slots.occupy(executor, task.id);
        self.cx.command(Command::Launch(task));
        self.cx.event(Event::TaskStart(task));
    }
}

fn reported(rung: Locality) -> Locality {
    if rung == Locality::NoPref { Locality::ProcessLocal } else { rung }
}
