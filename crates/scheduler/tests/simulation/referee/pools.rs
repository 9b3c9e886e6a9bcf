//! Checks that pools share the slots fairly.

use std::sync::Arc;

use firesteel_scheduler::{StageId, StageInfo, TaskDescription, TaskKind};

use super::Referee;
use crate::coverage::Seen;
use crate::invariant::{Checked, ensure};
use crate::program::Program;

pub(super) type Pool = Option<Arc<str>>;

impl Referee {
    /// That of the earliest job that needs the stage.
    pub(super) fn pool_of(&self, stage: StageId) -> Pool {
        self.jobs.values().find(|job| job.stages.contains(&stage)).and_then(|job| job.pool.clone())
    }

    /// Notes a stage whose tasks will take any slot: it reads no shuffle, waits for no place, and has no zombies.
    pub(super) fn note_if_eager(&mut self, program: &Program, stage: &StageInfo) {
        let dataset = match stage.kind {
            TaskKind::ShuffleMap(shuffle) => program.shuffle(shuffle).parent,
            TaskKind::Result(job) => self.jobs[&job].dataset,
        };
        let waits = self.config.process_wait + self.config.node_wait + self.config.rack_wait;
        if stage.attempt == 0 && waits.is_zero() && program.node(dataset).upstream.is_empty() {
            self.eager.insert(stage.id, stage.tasks);
        }
    }

    /// No pool with fewer running tasks may have wanted the slot.
    pub(super) fn check_share(&mut self, task: &TaskDescription) -> Checked {
        let running = |pool: &Pool| self.attempts.values().filter(|attempt| attempt.pool == *pool).count();
        let pool = self.pool_of(task.stage);
        for (&stage, _) in self.eager.iter().filter(|&(_, &unlaunched)| unlaunched > 0) {
            let rival = self.pool_of(stage);
            let [ours, theirs] = [&pool, &rival].map(running);
            ensure!(PoolsShareFairly, ours <= theirs, "{pool:?} runs {ours} and {rival:?} {theirs}, but {task:?} won");
            self.coverage.note_if(ours < theirs && stage < task.stage, Seen::EarlierStagesOvertaken);
        }
        if task.attempt == 0 {
            self.eager.entry(task.stage).and_modify(|unlaunched| *unlaunched -= 1);
        }
        Ok(())
    }
}
