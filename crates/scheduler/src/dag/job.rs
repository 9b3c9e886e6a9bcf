//! Active jobs, and the ways in which they end.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::DagScheduler;
use super::loss::Setbacks;
use super::stage::{ShuffleMapStage, StageKind, StageState};
use crate::context::Context;
use crate::task::{PoolName, Priority};
use crate::{Command, DatasetId, Event, JobError, JobId, JobOutput, StageId};

/// How many cancelled groups go on refusing new jobs. Beyond that, the oldest is forgotten.
const REMEMBERED_GROUPS: usize = 1000;

pub(super) struct ActiveJob {
    group: Option<Arc<str>>,
    pool: PoolName,
    pub last_stage: StageId,
    /// Parents first.
    stages: Vec<StageId>,
    cached: Vec<DatasetId>,
    pub setbacks: Setbacks,
}

impl ActiveJob {
    pub fn new(
        group: Option<Arc<str>>,
        pool: PoolName,
        last_stage: StageId,
        stages: Vec<StageId>,
        cached: Vec<DatasetId>,
    ) -> Self {
        Self { group, pool, last_stage, stages, cached, setbacks: Setbacks::default() }
    }
}

impl DagScheduler {
    pub fn cancel_job(&mut self, cx: &mut Context, id: JobId) {
        self.end_job(cx, id, Err(JobError::Cancelled(format!("job {id} was asked to stop"))));
    }

    pub fn cancel_group(&mut self, cx: &mut Context, group: Arc<str>, future_jobs: bool) {
        let members = self.jobs.iter().filter(|(_, job)| job.group.as_ref() == Some(&group));
        let error = JobError::Cancelled(format!("its group, {group}, was asked to stop"));
        self.fail_jobs(cx, members.map(|(&id, _)| id).collect(), &error);
        if future_jobs && !self.cancelled_groups.contains(&group) {
            if self.cancelled_groups.len() == REMEMBERED_GROUPS {
                self.cancelled_groups.pop_front();
            }
            self.cancelled_groups.push_back(group);
        }
    }

    pub fn abort_all(&mut self, cx: &mut Context, reason: &str) {
        self.fail_jobs(cx, self.jobs.keys().copied().collect(), &JobError::Failed(reason.to_owned()));
    }

    /// Fails every job that uses a stage. `problem` follows the stage's name in the message.
    pub(super) fn abort_stage(&mut self, cx: &mut Context, id: StageId, problem: &str) {
        self.abort_stage_with(cx, id, problem, JobError::Failed);
    }

    /// As [`abort_stage`](Self::abort_stage), where `error` makes the jobs' error from the message.
    pub(super) fn abort_stage_with(
        &mut self,
        cx: &mut Context,
        id: StageId,
        problem: &str,
        error: impl FnOnce(String) -> JobError,
    ) {
        let Some(stage) = self.stages.get(&id) else { return };
        let reason = format!("{stage}{problem}");
        let jobs = stage.jobs.clone();
        self.set_state(cx, id, StageState::Idle, Some(&reason));
        self.fail_jobs(cx, jobs, &error(reason));
    }

    /// If a stage is complete, finishes the jobs whose last stage it is.
    pub(super) fn finish_jobs_ending_in(&mut self, cx: &mut Context, id: StageId) {
        let Some(stage) = self.stages.get(&id) else { return };
        let jobs: Vec<_> = self.jobs_ending_in(id).collect();
        if jobs.is_empty() || stage.finished(&self.outputs) < stage.partitions() {
            return;
        }
        let output = match stage.shuffle() {
            Some(shuffle) => JobOutput::MapSizes(self.outputs.reduce_sizes(shuffle)),
            None => JobOutput::Delivered,
        };
        for job in jobs {
            self.end_job(cx, job, Ok(output.clone()));
        }
    }

    pub(super) fn jobs_ending_in(&self, id: StageId) -> impl Iterator<Item = JobId> {
        let jobs = self.stages.get(&id).into_iter().flat_map(|stage| &stage.jobs).copied();
        jobs.filter(move |job| self.jobs.get(job).is_some_and(|job| job.last_stage == id))
    }

    pub(super) fn end_job(&mut self, cx: &mut Context, id: JobId, outcome: Result<JobOutput, JobError>) {
        let Some(job) = self.jobs.remove(&id) else { return };
        let reason = match &outcome {
            Ok(_) => "its job finished without it".to_owned(),
            Err(error) => error.to_string(),
        };
        for &stage in job.stages.iter().rev() {
            self.update_jobs(stage, |jobs| jobs.remove(&id));
            if self.stages.get(&stage).is_some_and(|stage| stage.jobs.is_empty()) {
                self.remove_stage(cx, stage, &reason);
            }
        }
        for dataset in job.cached {
            self.caches.job_ended(dataset);
            self.sweep_cache(cx, dataset);
        }
        cx.event(Event::JobEnd(id, outcome.as_ref().map(drop).map_err(JobError::clone)));
        cx.command(Command::Finish(id, outcome));
    }

    /// Changes which jobs use a stage, whose tasks are served as those of the earliest.
    pub(super) fn update_jobs(&mut self, id: StageId, change: impl FnOnce(&mut BTreeSet<JobId>) -> bool) {
        if let Some(stage) = self.stages.get_mut(&id)
            && change(&mut stage.jobs)
            && let Some(priority) = self.priority(id)
        {
            self.tasks.set_priority(id, priority);
        }
    }

    /// `None` if no active job uses the stage.
    pub(super) fn priority(&self, stage: StageId) -> Option<Priority> {
        let &job = self.stages.get(&stage)?.jobs.first()?;
        Some(Priority { pool: self.jobs.get(&job)?.pool.clone(), job })
    }

    fn fail_jobs(&mut self, cx: &mut Context, jobs: BTreeSet<JobId>, error: &JobError) {
        for job in jobs {
            self.end_job(cx, job, Err(error.clone()));
        }
    }

    fn remove_stage(&mut self, cx: &mut Context, id: StageId, reason: &str) {
        self.set_state(cx, id, StageState::Idle, Some(reason));
        self.tasks.kill_stage(cx, id);
        let Some(stage) = self.stages.remove(&id) else { return };
        for parent in stage.parents.iter().filter_map(|shuffle| self.map_stages.get(shuffle)) {
            if let Some(parent) = self.stages.get_mut(parent) {
                parent.children.remove(&id);
            }
        }
        if let StageKind::ShuffleMap(ShuffleMapStage { shuffle, released }) = stage.kind {
            self.map_stages.remove(&shuffle);
            if released {
                self.release_shuffle(shuffle);
            }
        }
    }
}
