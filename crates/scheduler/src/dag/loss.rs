//! Losing an executor: its outputs at once, and its tasks when the reason is known.

use std::collections::BTreeSet;

use super::DagScheduler;
use crate::cluster::Departure;
use crate::context::Context;
use crate::task::{Fault, Phase};
use crate::{EndReason, Event, ExecutorId, Holder, JobError, Loss, LossKind, ShuffleId, StageId};

/// A job fails when this many waves of executors have been lost with its work, and it has got no further.
const MAX_FRUITLESS_WAVES: u32 = 16;

/// The losses that a job has suffered since it last finished more of some stage than ever before.
///
/// They are counted in waves: a loss counts only if its executor joined after the last one that counted. So a zone
/// that goes down is one wave, however many executors it had.
#[derive(Default)]
pub(super) struct Setbacks {
    waves: u32,
    /// How many executors had joined when the last wave was counted.
    joined_by_last_wave: u64,
    /// The executors, not yet declared lost, that some of the job's work has been lost with.
    culprits: BTreeSet<ExecutorId>,
}

impl Setbacks {
    pub fn note_progress(&mut self) {
        self.waves = 0;
        self.joined_by_last_wave = 0;
    }

    /// Returns whether the job has now lost too much.
    fn note_loss(&mut self, executor: ExecutorId, ordinal: u64, joined: u64) -> bool {
        if self.culprits.remove(&executor) && ordinal >= self.joined_by_last_wave {
            self.waves += 1;
            self.joined_by_last_wave = joined;
        }
        self.waves >= MAX_FRUITLESS_WAVES
    }
}

impl DagScheduler {
    pub fn executor_decommissioning(&mut self, cx: &mut Context, executor: ExecutorId) {
        if self.tasks.decommission_executor(cx, executor, Departure::Drained) {
            self.outputs.forget_locations();
            self.judge_all_strikes(cx);
        }
    }

    pub fn executor_disconnected(&mut self, cx: &mut Context, executor: ExecutorId) {
        if cx.cluster.is_connected(executor) {
            self.tasks.disconnect_executor(cx, executor);
            self.drop_holdings(cx, executor);
        }
    }

    pub fn executor_lost(&mut self, cx: &mut Context, executor: ExecutorId, loss: Loss) {
        if cx.cluster.loss(executor).is_some() {
            return;
        }
        self.executor_disconnected(cx, executor);
        if let Some(forgotten) = cx.cluster.record_loss(executor, loss.clone()) {
            self.outputs.forget_executor(forgotten);
        }
        let Some(ordinal) = cx.cluster.ordinal(executor) else { return };

        let attempts = self.tasks.remove_executor(executor);
        for attempt in &attempts {
            cx.event(Event::TaskEnd(attempt.task, EndReason::ExecutorLost(loss.clone())));
        }
        cx.event(Event::ExecutorRemoved(executor, loss.clone()));
        self.forget_taint_if_unfenced();

        let explanation = explain(&loss);
        // A drain excuses a crash, but not a limit that was passed: enforcing a disk limit begins with a drain's signal.
        let is_excused = cx.cluster.departure(executor).is_some() && loss.advice.is_none();
        let is_to_blame = loss.kind == LossKind::Crashed && !is_excused;
        for attempt in attempts.iter().filter(|attempt| attempt.phase != Phase::Killed) {
            let counted = is_to_blame && attempt.phase == Phase::Running;
            self.note_culprit(attempt.task.stage, executor);
            self.task_failed(cx, attempt, if counted { Fault::Counted } else { Fault::Uncounted }, &explanation);
        }
        self.judge_all_strikes(cx);
        if loss.kind == LossKind::Retired {
            for job in self.jobs.values_mut() {
                job.setbacks.culprits.remove(&executor);
            }
        } else {
            self.fail_stalled_jobs(cx, executor, ordinal, &explanation);
        }
    }

    /// Forgets an executor's copies of map outputs, and its cached partitions.
    pub(super) fn drop_holdings(&mut self, cx: &mut Context, executor: ExecutorId) {
        let outputs = self.outputs.unregister_executor(executor);
        if self.caches.remove_executor(executor) || !outputs.is_empty() {
            self.outputs_lost(cx, Holder::Executor(executor), outputs);
            self.review_active_stages();
        }
    }

    /// Has running attempts redo those of their finished tasks whose outputs have just been unregistered.
    pub(super) fn outputs_lost(
        &mut self,
        cx: &mut Context,
        last_holder: Holder,
        outputs: impl IntoIterator<Item = (ShuffleId, u32)>,
    ) {
        for (shuffle, map) in outputs {
            let Some(&stage) = self.map_stages.get(&shuffle) else { continue };
            if let Holder::Executor(executor) = last_holder {
                self.note_culprit(stage, executor);
            }
            if let Some(task) = self.tasks.reopen(stage, map) {
                cx.event(Event::TaskEnd(task, EndReason::Resubmitted));
            }
        }
    }

    fn judge_all_strikes(&mut self, cx: &mut Context) {
        let struck = self.stages.values().filter(|stage| !stage.strikes.is_empty());
        for stage in struck.map(|stage| stage.id).collect::<Vec<_>>() {
            self.judge_strikes(cx, stage);
        }
    }

    fn note_culprit(&mut self, stage: StageId, executor: ExecutorId) {
        for job in self.stages.get(&stage).into_iter().flat_map(|stage| &stage.jobs) {
            if let Some(job) = self.jobs.get_mut(job) {
                job.setbacks.culprits.insert(executor);
            }
        }
    }

    fn fail_stalled_jobs(&mut self, cx: &mut Context, executor: ExecutorId, ordinal: u64, explanation: &str) {
        let mut stalled = Vec::new();
        for (&id, job) in &mut self.jobs {
            if job.setbacks.note_loss(executor, ordinal, cx.cluster.joined()) {
                stalled.extend(self.stages.get(&job.last_stage).map(|stage| (id, stage.to_string())));
            }
        }
        for (id, stage) in stalled {
            let reason = format!(
                "{stage} came no nearer to finishing while executors were lost {MAX_FRUITLESS_WAVES} times in a row\n  \
                 last, {}: {explanation}",
                cx.cluster.describe(executor)
            );
            self.end_job(cx, id, Err(JobError::Failed(reason)));
        }
    }
}

/// An executor's fate, and on the next line any advice.
pub(super) fn explain(loss: &Loss) -> String {
    match &loss.advice {
        Some(advice) => format!("{}\n  {advice}", loss.message),
        None => loss.message.clone(),
    }
}
