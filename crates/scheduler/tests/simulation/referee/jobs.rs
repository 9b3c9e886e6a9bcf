//! Checks on what jobs are given, and on how they end.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use firesteel_scheduler::{
    DatasetId, Input, JobError, JobId, JobOutput, JobSpec, ShuffleId, StageId, StageInfo, Target, TaskId, TaskKind,
};

use super::Referee;
use super::pools::Pool;
use crate::coverage::Seen;
use crate::data::{Origins, Stored, block_bytes, mixed};
use crate::invariant::{Checked, broken, ensure};
use crate::program::Program;

/// The fewest losses of executors that can make a job give up for want of progress.
const LOSSES_TO_GIVE_UP: u32 = 16;

/// Why a job must end in this very step.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Doom {
    Cancelled,
    Aborted,
}

pub(super) struct Job {
    pub dataset: DatasetId,
    pub stages: BTreeSet<StageId>,
    pub announced: bool,
    pub repaired: bool,
    pub losses: u32,
    pub pool: Pool,
    target: Target,
    group: Option<Arc<str>>,
    /// What the result in each slot was made from.
    results: BTreeMap<u32, Origins>,
    doom: Option<Doom>,
}

impl Job {
    pub fn lacks(&self, partition: u32) -> bool {
        (0..).zip(self.partitions()).any(|(slot, &wanted)| wanted == partition && !self.results.contains_key(&slot))
    }

    fn partitions(&self) -> &[u32] {
        match &self.target {
            Target::Result { partitions, .. } => partitions,
            Target::MapStage(_) => &[],
        }
    }

    fn is_revocable(&self) -> bool {
        matches!(self.target, Target::Result { revocable: true, .. })
    }

    fn origins(&self) -> Origins {
        self.results.values().flatten().copied().collect()
    }
}

impl Referee {
    pub fn active_jobs(&self) -> impl Iterator<Item = JobId> {
        self.jobs.keys().copied()
    }

    fn active_stages(&self) -> impl Iterator<Item = StageId> {
        self.jobs.values().flat_map(|job| &job.stages).copied()
    }

    pub(super) fn note_submission(&mut self, program: &Program, spec: &JobSpec) {
        self.coverage.note(Seen::Jobs);
        self.coverage.note_if(!self.jobs.is_empty(), Seen::ConcurrentJobs);
        let dataset = match &spec.target {
            Target::Result { dataset, partitions, .. } => {
                let all = program.node(*dataset).dataset.partitions as usize;
                self.coverage.note_if(partitions.len() < all, Seen::PartialJobs);
                *dataset
            }
            Target::MapStage(shuffle) => {
                self.coverage.note(Seen::MapStageJobs);
                shuffle.parent
            }
        };
        let refused = spec.group.as_ref().is_some_and(|group| self.closed_groups.contains(group));
        let job = Job {
            dataset,
            stages: BTreeSet::new(),
            announced: false,
            repaired: false,
            losses: 0,
            pool: spec.pool.clone(),
            target: spec.target.clone(),
            group: spec.group.clone(),
            results: BTreeMap::new(),
            doom: refused.then_some(Doom::Cancelled),
        };
        self.jobs.insert(spec.id, job);
    }

    /// Returns whether the job was due to start.
    pub(super) fn note_start(&mut self, id: JobId, stages: &[StageInfo]) -> bool {
        for stage in stages {
            let shared = self.active_stages().any(|other| other == stage.id);
            self.coverage.note_if(shared, Seen::SharedStages);
            self.coverage.note_if(stage.tasks == 0, Seen::SkippedStages);
        }
        let Some(job) = self.jobs.get_mut(&id) else { return false };
        job.stages = stages.iter().map(|stage| stage.id).collect();
        !std::mem::replace(&mut job.announced, true)
    }

    pub(super) fn note_cancellation(&mut self, input: &Input) {
        for (id, job) in &mut self.jobs {
            job.doom = match input {
                Input::CancelJob(named) if named == id => Some(Doom::Cancelled),
                Input::CancelGroup { group, .. } if job.group.as_ref() == Some(group) => Some(Doom::Cancelled),
                Input::AbortAll(_) => Some(Doom::Aborted),
                _ => None,
            };
        }
        if let Input::CancelGroup { group, future_jobs: true } = input {
            self.closed_groups.insert(group.clone());
        }
    }

    pub(super) fn note_fatal_error(&mut self, stage: StageId) {
        for job in self.jobs.values_mut().filter(|job| job.stages.contains(&stage)) {
            job.doom = Some(Doom::Aborted);
        }
    }

    pub(super) fn check_doomed_jobs_ended(&self) -> Checked {
        for (id, job) in &self.jobs {
            ensure!(EveryJobEnds, job.doom.is_none(), "job {id} goes on, though it was {:?}", job.doom);
        }
        Ok(())
    }

    pub(super) fn check_delivery(&mut self, id: JobId, slot: u32, task: TaskId) -> Checked {
        let Some((source, records)) = self.in_hand.take().filter(|(source, _)| source.id == task) else {
            broken!(OneAttemptIsPublished, "task {task} has not just given a result that is wanted");
        };
        let Some(job) = self.jobs.get_mut(&id) else { broken!(ResultsAreDeliveredOnce, "job {id} is over") };
        let fits =
            source.kind == TaskKind::Result(id) && job.partitions().get(slot as usize) == Some(&source.partition);
        ensure!(ResultsAreDeliveredOnce, fits, "slot {slot} of job {id} is not for {source:?}");
        let first = job.results.insert(slot, records.origins).is_none();
        ensure!(ResultsAreDeliveredOnce, first, "slot {slot} of job {id} is delivered again");
        self.check_generations(id, &self.jobs[&id].origins())
    }

    fn check_generations(&self, id: JobId, origins: &Origins) -> Checked {
        let mixture = mixed(origins).find(|stored| matches!(stored, Stored::MapOutput(..)));
        ensure!(GenerationsNeverMix, mixture.is_none(), "job {id} has results from two versions of {mixture:?}");
        for &(stored, content) in origins {
            let Stored::MapOutput(shuffle, map) = stored else { continue };
            let current = self.ledger.content(shuffle, map) == Some(content);
            ensure!(GenerationsNeverMix, current, "job {id} has a result from a superseded version of {stored:?}");
        }
        Ok(())
    }

    pub(super) fn check_retraction(&mut self, program: &Program, id: JobId) -> Checked {
        self.coverage.note(Seen::Retractions);
        let Some(job) = self.jobs.get_mut(&id).filter(|job| job.is_revocable()) else {
            broken!(ResultsAreDeliveredOnce, "job {id} cannot give its results back");
        };
        let justified = self.ledger.justifies_rollback(program, &program.node(job.dataset).upstream);
        ensure!(NothingIsRecomputedWithoutCause, justified, "the results of job {id} were still good");
        job.results.clear();
        Ok(())
    }

    pub(super) fn check_finish(
        &mut self,
        program: &Program,
        id: JobId,
        outcome: &Result<JobOutput, JobError>,
    ) -> Checked {
        let Some(job) = self.jobs.remove(&id) else { broken!(EveryJobEnds, "job {id} ends twice") };
        ensure!(EventsPairUp, !job.announced, "job {id} has no end event");
        match (outcome, &job.target) {
            (Ok(JobOutput::Delivered), Target::Result { partitions, .. }) => {
                ensure!(ResultsAreDeliveredOnce, job.results.len() == partitions.len(), "job {id} lacks results");
                // A cache saves work and promises nothing more: see `Dataset::cached`.
                self.coverage.note_if(mixed(&job.origins()).next().is_some(), Seen::JobsThatSawACachedPartitionChange);
            }
            (Ok(JobOutput::MapSizes(sizes)), Target::MapStage(shuffle)) => {
                self.check_sizes(program, shuffle.id, sizes)?
            }
            (Ok(output), _) => broken!(ResultsAreDeliveredOnce, "job {id} did not ask for {output:?}"),
            (Err(error), _) => {
                let Some(cause) = self.cause_of(program, &job, error) else {
                    broken!(FaultsWithinBudgetsFailNoJob, "job {id} did not deserve this: {error}");
                };
                self.coverage.note(cause);
            }
        }
        self.coverage.note_if(outcome.is_ok(), Seen::JobsSucceeded);
        self.coverage.note_if(outcome.is_ok() && job.repaired, Seen::JobsSucceededAfterRepair);
        Ok(())
    }

    fn check_sizes(&self, program: &Program, shuffle: ShuffleId, sizes: &[u64]) -> Checked {
        let whole =
            self.ledger.is_complete(program, shuffle) && sizes.len() == program.shuffle(shuffle).reducers as usize;
        ensure!(OneAttemptIsPublished, whole, "the job for shuffle {shuffle} ends without all of it");
        for (reduce, &size) in (0..).zip(sizes) {
            let maps = 0..program.mapped(shuffle).dataset.partitions;
            let real: u64 = maps.map(|map| block_bytes(shuffle, map, reduce)).sum();
            ensure!(OneAttemptIsPublished, size.abs_diff(real) <= real / 10, "{real} bytes are reported as {size}");
        }
        Ok(())
    }

    /// The kind of failure that an error claims to be, if the referee's own account bears it out.
    fn cause_of(&self, program: &Program, job: &Job, error: &JobError) -> Option<Seen> {
        let mut stages = job.stages.iter().copied();
        let (cause, borne_out) = match error {
            JobError::Invalid(_) => return None,
            JobError::Cancelled(_) => (Seen::JobsCancelled, job.doom == Some(Doom::Cancelled)),
            JobError::Fatal { .. } => (Seen::JobsAborted, job.doom == Some(Doom::Aborted)),
            JobError::Failed(_) if job.doom == Some(Doom::Aborted) => (Seen::JobsAborted, true),
            JobError::Failed(message) if message.contains("had delivered results") => {
                let lost = self.ledger.justifies_rollback(program, &program.node(job.dataset).upstream);
                (Seen::JobsThatCouldNotRollBack, lost && !job.is_revocable() && !job.results.is_empty())
            }
            JobError::Failed(message) if message.contains("could not read its input") => {
                let spent = |stage| self.budgets.strikes(stage) >= self.config.max_stage_attempts;
                (Seen::JobsOutOfStageAttempts, stages.any(spent))
            }
            JobError::Failed(message) if message.contains("came no nearer to finishing") => {
                (Seen::JobsAborted, job.losses >= LOSSES_TO_GIVE_UP)
            }
            JobError::Failed(_) => {
                let worst = |stage| Some(self.budgets.worst_task(stage, *self.latest.get(&stage)?));
                (Seen::JobsOutOfTaskTries, stages.filter_map(worst).max() >= Some(self.config.max_task_failures))
            }
        };
        borne_out.then_some(cause)
    }
}
