//! How far an application has come.

use std::collections::HashMap;

use firesteel_scheduler::{EndReason, JobId, LossKind, StageInfo, TaskKind};
use tokio::sync::watch;

use crate::event::{Event, Listener, SchedulerEvent};

/// Counts over all of an application's jobs so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Stages that have finished.
    pub stages_done: u32,
    /// Stages that had, or have, anything to compute.
    pub stages: u32,
    /// Partitions of those stages that have been computed.
    pub tasks_done: u64,
    /// Partitions that those stages had to compute.
    pub tasks: u64,
    /// Tasks that succeeded at a partition which had been computed before.
    pub recomputed_tasks: u64,
    /// Executors that are registered now.
    pub executors_ready: u32,
    /// Executors that registered and were lost.
    pub executors_lost: u32,
}

/// The partitions of one shuffle or one job's result, across all the stages and attempts that compute them.
struct Work {
    partitions: u32,
    computed: Vec<bool>,
    submitted: bool,
    done: bool,
}

/// Folds events into [`Progress`].
pub(crate) struct ProgressListener {
    progress: Progress,
    published: watch::Sender<Progress>,
    work: HashMap<TaskKind, Work>,
    jobs: HashMap<JobId, Vec<TaskKind>>,
}

impl ProgressListener {
    pub fn new(published: watch::Sender<Progress>) -> Self {
        Self { progress: Progress::default(), published, work: HashMap::new(), jobs: HashMap::new() }
    }

    fn expect(&mut self, stage: &StageInfo) -> &mut Work {
        self.work.entry(stage.kind).or_insert_with(|| {
            self.progress.stages += 1;
            self.progress.tasks += u64::from(stage.partitions);
            Work { partitions: stage.partitions, computed: Vec::new(), submitted: false, done: false }
        })
    }

    fn end_job(&mut self, job: JobId) {
        for kind in self.jobs.remove(&job).unwrap_or_default() {
            // A stage that never ran was skipped, and is no part of the totals.
            if let Some(Work { submitted: false, partitions, .. }) = self.work.get(&kind) {
                self.progress.stages -= 1;
                self.progress.tasks -= u64::from(*partitions);
                self.work.remove(&kind);
            }
        }
        self.work.remove(&TaskKind::Result(job));
    }

    fn count_success(&mut self, kind: TaskKind, partition: usize) {
        let Some(work) = self.work.get_mut(&kind) else { return };
        work.computed.resize(work.computed.len().max(partition + 1), false);
        if std::mem::replace(&mut work.computed[partition], true) {
            self.progress.recomputed_tasks += 1;
        } else {
            self.progress.tasks_done += 1;
        }
    }
}

impl Listener for ProgressListener {
    fn on_event(&mut self, event: &Event) {
        match event {
            Event::Scheduler(SchedulerEvent::JobStart { job, stages, .. }) => {
                for stage in stages.iter().filter(|stage| stage.tasks > 0) {
                    self.expect(stage);
                }
                self.jobs.insert(*job, stages.iter().map(|stage| stage.kind).collect());
            }
            Event::Scheduler(SchedulerEvent::JobEnd(job, _)) => self.end_job(*job),
            Event::Scheduler(SchedulerEvent::StageSubmitted(stage)) => self.expect(stage).submitted = true,
            Event::Scheduler(SchedulerEvent::StageCompleted(stage, None)) => {
                if let Some(work) = self.work.get_mut(&stage.kind).filter(|work| !work.done) {
                    work.done = true;
                    self.progress.stages_done += 1;
                }
            }
            Event::Scheduler(SchedulerEvent::TaskEnd(task, EndReason::Success)) => {
                self.count_success(task.kind, task.partition as usize);
            }
            Event::Scheduler(SchedulerEvent::ExecutorAdded { .. }) => self.progress.executors_ready += 1,
            Event::Scheduler(SchedulerEvent::ExecutorRemoved(_, loss)) => {
                self.progress.executors_ready -= 1;
                self.progress.executors_lost += u32::from(loss.kind != LossKind::Retired);
            }
            Event::ShuffleReleased(shuffle) => drop(self.work.remove(&TaskKind::ShuffleMap(*shuffle))),
            _ => return,
        }
        self.published.send_replace(self.progress);
    }
}
