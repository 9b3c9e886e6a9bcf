//! Checks on what a draining executor is asked to move, on the executor target, and on retirements.

use firesteel_scheduler::{ExecutorId, Holder, MapBlock, Scheduler, ShuffleId};

use super::Referee;
use crate::coverage::Seen;
use crate::data::block_bytes;
use crate::invariant::{Checked, broken, ensure};
use crate::program::Program;

impl Referee {
    /// Returns whether the executor had been staying.
    pub(super) fn note_departure(&mut self, executor: ExecutorId) -> bool {
        let was_staying = self.staying().any(|id| id == executor);
        if was_staying {
            self.leaving.insert(executor);
            self.budgets.note_disruption(executor);
        }
        was_staying
    }

    pub fn check_sole_outputs(
        &self,
        program: &Program,
        scheduler: &Scheduler,
        executor: ExecutorId,
        given: &[(ShuffleId, MapBlock)],
    ) -> Checked {
        let is_unsafe =
            |holder: &Holder| matches!(holder, Holder::Executor(id) if *id == executor || self.leaving.contains(id));
        // The ledger keeps released shuffles, and learns of a rollback only at the next attempt.
        let due: Vec<_> = (self.ledger.held_by(executor))
            .filter(|&((shuffle, map), output)| {
                output.holders.iter().all(is_unsafe) && !scheduler.holders(shuffle, map, output.task).is_empty()
            })
            .map(|((shuffle, map), output)| (shuffle, map, output.task))
            .collect();
        let named: Vec<_> = given.iter().map(|&(shuffle, block)| (shuffle, block.map, block.task)).collect();
        ensure!(CopiesAreTracked, named == due, "executor {executor} alone holds {due:?}, not {named:?}");
        for &(shuffle, MapBlock { map, bytes, .. }) in given {
            let real: u64 =
                (0..program.shuffle(shuffle).reducers).map(|reduce| block_bytes(shuffle, map, reduce)).sum();
            ensure!(CopiesAreTracked, bytes.abs_diff(real) <= real / 10, "{real} bytes are reported as {bytes}");
        }
        Ok(())
    }

    pub(super) fn check_retirement(&mut self, scheduler: &Scheduler, executor: ExecutorId) -> Checked {
        self.coverage.note(Seen::Retirements);
        let was_staying = self.note_departure(executor);
        let Some(rule) = self.config.allocation.as_ref().filter(|_| was_staying) else {
            broken!(OnlySpareExecutorsRetire, "executor {executor} is not there to be retired");
        };
        let is_idle = self.attempts.values().all(|attempt| attempt.task.executor != executor)
            && self.now.since(self.members[&executor].last_busy) >= rule.idle_timeout;
        ensure!(OnlySpareExecutorsRetire, is_idle, "executor {executor} has not been idle for long enough");
        let (left, wanted) = (self.staying().count() as u32, scheduler.executors_wanted());
        ensure!(OnlySpareExecutorsRetire, Some(left) >= wanted, "{left} executors are left, and {wanted:?} wanted");
        if left == 0 {
            self.coverage.note(Seen::ScaledToZero);
            let stranded: Vec<_> = self.members.keys().flat_map(|&id| scheduler.sole_outputs(id)).collect();
            ensure!(OnlySpareExecutorsRetire, stranded.is_empty(), "no executor is left to take {stranded:?}");
        }
        Ok(())
    }

    pub(super) fn check_target(&self, scheduler: &Scheduler) -> Checked {
        let wanted = scheduler.executors_wanted();
        let Some(rule) = &self.config.allocation else {
            ensure!(TheTargetFollowsTheWork, wanted.is_none(), "{wanted:?} are wanted without dynamic allocation");
            return Ok(());
        };
        let tasks = scheduler.demand().pending_tasks + self.attempts.len() as u32;
        let need = (f64::from(tasks) * rule.ratio / f64::from(rule.slots)).ceil() as u32;
        let most = match tasks {
            0 if self.latest.is_empty() => rule.initial,
            0 => 0,
            _ if self.config.speculation.is_some() => need.max(2),
            _ => need,
        };
        let allowed = rule.min.max(tasks.min(1))..=most.clamp(rule.min, rule.max);
        let fits = wanted.is_some_and(|wanted| allowed.contains(&wanted));
        ensure!(TheTargetFollowsTheWork, fits, "{tasks} tasks call for {allowed:?} executors, not {wanted:?}");
        Ok(())
    }

    /// Everything must have been released, and every timeout have passed.
    pub fn check_scaled_down(&self) -> Checked {
        let left = self.staying().count() as u32;
        let is_minimal = self.config.allocation.as_ref().is_none_or(|rule| left == rule.min);
        ensure!(NothingIsLeft, is_minimal, "there is no work and no data, but {left} executors stay");
        Ok(())
    }

    fn staying(&self) -> impl Iterator<Item = ExecutorId> {
        self.members.keys().copied().filter(|id| !self.gone.contains(id) && !self.leaving.contains(id))
    }
}
