//! Checks on each task that is launched, and on the directions that it is given.

use firesteel_scheduler::{Holder, Scheduler, ShuffleId, TaskDescription, TaskId, TaskKind};

use super::{Attempt, Referee};
use crate::coverage::Seen;
use crate::data::block_bytes;
use crate::executors::Blocks;
use crate::invariant::{Checked, broken, ensure};
use crate::program::{Partition, Program};

impl Referee {
    pub(super) fn check_launch(&mut self, program: &Program, scheduler: &Scheduler, task: &TaskDescription) -> Checked {
        self.coverage.note(Seen::Tasks);
        self.coverage.note_if(task.speculative, Seen::SpeculativeCopies);
        self.check_place(task)?;
        let is_live = self.launching.contains(&task.stage) && self.latest[&task.stage] == task.stage_attempt;
        ensure!(LaunchesFollowTheRules, is_live, "{task:?} belongs to a zombie set");
        let has_tries = self.budgets.failures_of(task) < self.config.max_task_failures;
        ensure!(LaunchesFollowTheRules, has_tries, "{task:?} is out of tries");

        let Some(job) = self.jobs.values().find(|job| job.stages.contains(&task.stage)) else {
            broken!(NothingIsRecomputedWithoutCause, "no job needs {task:?}");
        };
        let dataset = match task.kind {
            TaskKind::ShuffleMap(id) => {
                let output = self.ledger.output(id, task.partition);
                ensure!(ASurvivingCopyIsNeverRecomputed, output.is_none(), "{task:?} repeats {output:?}");
                program.shuffle(id).parent
            }
            TaskKind::Result(_) => {
                let lacks = job.lacks(task.partition);
                ensure!(NothingIsRecomputedWithoutCause, lacks, "the result of {task:?} is already there");
                job.dataset
            }
        };
        self.check_inputs(program, scheduler, task, (dataset, task.partition))?;
        self.check_share(task)?;

        let pool = self.pool_of(task.stage);
        let attempt = Attempt { task: *task, pool, launched: self.step, started: false, killed: false, product: None };
        self.attempts.insert(task.id, attempt);
        Ok(())
    }

    fn check_place(&self, task: &TaskDescription) -> Checked {
        let Some(member) = self.members.get(&task.executor).filter(|_| !self.gone.contains(&task.executor)) else {
            broken!(SlotsAreNeverOversubscribed, "the executor of {task:?} is not there");
        };
        ensure!(LaunchesFollowTheRules, !self.leaving.contains(&task.executor), "the executor of {task:?} drains");
        let taken = self.attempts.values().filter(|other| other.task.executor == task.executor).count();
        ensure!(SlotsAreNeverOversubscribed, taken < member.slots, "{task:?} finds all {taken} slots taken");

        let work = |task: &TaskDescription| (task.stage, task.stage_attempt, task.partition);
        for Attempt { task: twin, .. } in self.attempts.values().filter(|it| !it.killed && work(&it.task) == work(task))
        {
            ensure!(NothingIsRecomputedWithoutCause, task.speculative, "{task:?} repeats task {}", twin.id);
            let beside = self.members[&twin.executor].node == member.node;
            ensure!(LaunchesFollowTheRules, !beside, "{task:?} shares a node with task {}", twin.id);
        }
        Ok(())
    }

    fn check_inputs(
        &mut self,
        program: &Program,
        scheduler: &Scheduler,
        task: &TaskDescription,
        root: Partition,
    ) -> Checked {
        let is_cached = |(dataset, index)| {
            scheduler.cache_locations(dataset, index).iter().any(|holder| !self.gone.contains(holder))
        };
        let computed = program.reach(root, is_cached);
        for partition @ (dataset, index) in program.reach(root, |_| false) {
            for shuffle in program.shuffles_read(dataset) {
                let exists = self.ledger.is_complete(program, shuffle)
                    && scheduler.map_blocks(shuffle, index..index + 1).is_ok();
                let needed = computed.contains(&partition);
                ensure!(InputsExistBeforeLaunch, exists || !needed, "{task:?} lacks part of shuffle {shuffle}");
                self.coverage.note_if(!exists, Seen::TasksShelteredByACache);
            }
        }
        Ok(())
    }

    /// Checks what a task is told of one reduce partition.
    pub fn check_answer(
        &self,
        program: &Program,
        scheduler: &Scheduler,
        task: TaskId,
        shuffle: ShuffleId,
        reduce: u32,
        answer: &Blocks,
    ) -> Checked {
        let Ok(sources) = answer else {
            let matters =
                self.attempts.get(&task).is_some_and(|it| !it.killed && !self.gone.contains(&it.task.executor));
            let forgotten = self.ledger.is_complete(program, shuffle)
                && !self.ledger.justifies_rollback(program, &program.mapped(shuffle).upstream);
            ensure!(NothingIsRecomputedWithoutCause, !(matters && forgotten), "shuffle {shuffle} is whole: {answer:?}");
            return Ok(());
        };
        let mut given = Vec::new();
        for (holder, blocks) in sources {
            given.extend(blocks.iter().map(|block| (block.map, *holder, block.task)));
        }
        given.sort_unstable();
        let maps = (0..program.mapped(shuffle).dataset.partitions).filter(|&map| block_bytes(shuffle, map, reduce) > 0);
        let mut due = Vec::new();
        for map in maps {
            let Some(output) = self.ledger.output(shuffle, map) else {
                broken!(OneAttemptIsPublished, "shuffle {shuffle} is given as {given:?}, but lacks output {map}");
            };
            let mut ranked = output.holders.clone();
            ranked.sort_by_key(|holder| match holder {
                Holder::Executor(id) => u8::from(self.leaving.contains(id)),
                Holder::Backup => 2,
            });
            let listed = scheduler.holders(shuffle, map, output.task);
            ensure!(CopiesAreTracked, listed == ranked, "task {} has holders {ranked:?}, not {listed:?}", output.task);
            due.push((map, ranked[0], output.task));
        }
        ensure!(OneAttemptIsPublished, given == due, "shuffle {shuffle} is given as {given:?}, and should be {due:?}");
        Ok(())
    }
}
