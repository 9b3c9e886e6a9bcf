//! The runtime's side of drains, backups and dynamic allocation: it moves outputs, and starts and stops executors.

use firesteel_scheduler::{ExecutorId, Holder, Input, ShuffleId, TaskId};

use crate::coverage::Seen;
use crate::executors::Health;
use crate::faults::Fate;
use crate::invariant::Checked;
use crate::world::{Action, Millis, World};

/// An executor on its way out.
pub struct Drain {
    executor: ExecutorId,
    grace_ends: Millis,
    fate: Fate,
}

/// One map output on its way to another holder.
pub struct Transfer {
    pub shuffle: ShuffleId,
    pub map: u32,
    pub task: TaskId,
    pub from: ExecutorId,
    pub to: Holder,
}

impl World {
    /// Gives an executor notice. It may run out of time, and be killed with its work unfinished.
    pub fn drain(&mut self, executor: ExecutorId) {
        self.note(Seen::Drains);
        self.report(executor, Input::ExecutorDecommissioning(executor));
        let fate = if self.random.chance(self.scenario.rates.crash) { Fate::Crash } else { Fate::Disruption };
        self.begin_drain(executor, fate);
    }

    pub fn begin_drain(&mut self, executor: ExecutorId, fate: Fate) {
        if self.executors.get_mut(&executor).is_some_and(|it| !std::mem::replace(&mut it.leaving, true)) {
            let grace_ends = self.now + self.random.one_of([30, 500, 5000]);
            self.within(50, Action::Evacuate(Drain { executor, grace_ends, fate }));
        }
    }

    pub fn evacuate(&mut self, drain: Drain) -> Checked {
        let from = drain.executor;
        if self.executors.get(&from).is_none_or(|it| it.health != Health::Well) {
            return Ok(());
        }
        let outputs = self.scheduler.sole_outputs(from);
        self.referee.check_sole_outputs(&self.program, &self.scheduler, from, &outputs)?;
        let is_done = outputs.is_empty() && self.scheduler.running_on(from) == 0;
        if is_done || self.now >= drain.grace_ends {
            self.referee.coverage.note_if(!is_done, Seen::DrainsCutShort);
            self.lose(from, drain.fate);
            return Ok(());
        }
        for (shuffle, block) in outputs {
            if let Some(peer) = self.random.pick(self.staying()) {
                let transfer = Transfer { shuffle, map: block.map, task: block.task, from, to: Holder::Executor(peer) };
                self.within(100, Action::Copy(transfer));
            }
        }
        self.within(400, Action::Evacuate(drain));
        Ok(())
    }

    pub fn copy(&mut self, Transfer { shuffle, map, task, from, to }: Transfer) {
        let Some(records) = self.executors.get(&from).and_then(|it| it.map_outputs.get(&task)).cloned() else { return };
        let (reporter, store) = match to {
            Holder::Backup => (from, &mut self.backup),
            Holder::Executor(id) if let Some(peer) = self.executors.get_mut(&id) => (id, &mut peer.map_outputs),
            Holder::Executor(_) => return,
        };
        store.insert(task, records);
        self.report(reporter, Input::OutputCopied { shuffle, map, task, to });
    }

    /// Under dynamic allocation, starts as many executors as the scheduler is short of.
    pub fn provision(&mut self) {
        let Some(wanted) = self.scheduler.executors_wanted() else { return };
        for _ in self.staying().len() + self.executors_starting..wanted as usize {
            self.order_executor(500);
        }
    }

    fn staying(&self) -> Vec<ExecutorId> {
        self.executors.iter().filter(|(_, it)| it.health == Health::Well && !it.leaving).map(|(&id, _)| id).collect()
    }
}
