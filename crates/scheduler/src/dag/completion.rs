//! What follows from a task's end.

use super::DagScheduler;
use super::stage::{Stage, StageKind, StageState};
use crate::context::Context;
use crate::map_output::MapStatus;
use crate::task::{Attempt, Ended, Fault, Phase, Sequel};
use crate::{
    BlockSizes, Command, EndReason, Event, FatalError, FetchFailure, JobError, Outcome, ShuffleId, StageId,
    TaskDescription, TaskId, TaskKind,
};

impl DagScheduler {
    pub fn task_ended(&mut self, cx: &mut Context, id: TaskId, outcome: Outcome) {
        let Some(Ended { attempt, lifted_fence }) = self.tasks.end(id) else { return };
        let task = attempt.task;
        if attempt.phase == Phase::Killed {
            cx.event(Event::TaskEnd(task, EndReason::Killed));
            if lifted_fence {
                self.drop_tainted_caches(cx);
            }
            return;
        }
        let outcome = self.problem_with(&task, &outcome).map_or(outcome, Outcome::Failed);
        cx.event(Event::TaskEnd(task, end_reason(&outcome)));
        match outcome {
            Outcome::MapOutput(sizes) => self.map_succeeded(cx, &attempt, sizes),
            Outcome::Result(bytes) => self.result_succeeded(cx, &attempt, bytes),
            Outcome::FetchFailed(failure) => self.fetch_failed(cx, &attempt, failure),
            Outcome::Failed(message) => self.task_failed(cx, &attempt, Fault::Counted, &message),
            Outcome::Killed => self.task_failed(cx, &attempt, Fault::Uncounted, "it was stopped"),
            Outcome::Fatal(cause) => {
                let problem = format!(
                    ", partition {} failed and cannot be retried\n  on {}: {}",
                    task.partition,
                    cx.cluster.describe(task.executor),
                    cause.message
                );
                self.abort_stage_with(cx, task.stage, &problem, |reason| JobError::Fatal { reason, cause });
            }
        }
    }

    /// Requeues a task whose attempt gave no output, or aborts its stage if it is out of tries.
    pub(super) fn task_failed(&mut self, cx: &mut Context, attempt: &Attempt, fault: Fault, message: &str) {
        let TaskDescription { stage, partition, executor, .. } = attempt.task;
        match self.tasks.fail(cx, attempt, fault) {
            Sequel::Requeued => self.review_if_lacking(stage, partition),
            Sequel::Unchanged => {}
            Sequel::Exhausted(failures) => {
                let times = times(failures);
                let executor = cx.cluster.describe(executor);
                let problem = format!(", partition {partition} failed {times}\n  last on {executor}: {message}");
                self.abort_stage(cx, stage, &problem);
            }
        }
    }

    /// What makes an outcome impossible for this task, if anything.
    fn problem_with(&self, task: &TaskDescription, outcome: &Outcome) -> Option<String> {
        match (outcome, task.kind) {
            (Outcome::MapOutput(sizes), TaskKind::ShuffleMap(shuffle)) => {
                let reducers = self.outputs.shape(shuffle)?.reducers;
                (sizes.reducers() != reducers as usize)
                    .then(|| format!("it reported {} block sizes for {reducers} reducers", sizes.reducers()))
            }
            (Outcome::MapOutput(_), TaskKind::Result(_)) => Some("a result task reported a map output".into()),
            (Outcome::Result(_), TaskKind::ShuffleMap(_)) => Some("a map task reported a result".into()),
            (Outcome::FetchFailed(failure), _) => {
                let FetchFailure { shuffle, map, .. } = *failure;
                let is_input = self.stages.get(&task.stage)?.parents.binary_search(&shuffle).is_ok()
                    && self.outputs.shape(shuffle).is_some_and(|shape| map < shape.maps);
                (!is_input).then(|| {
                    format!(
                        "it asked for output {map} of shuffle {shuffle}, which is not its input: {}",
                        failure.message
                    )
                })
            }
            _ => None,
        }
    }

    fn map_succeeded(&mut self, cx: &mut Context, attempt: &Attempt, sizes: BlockSizes) {
        let task = attempt.task;
        let TaskKind::ShuffleMap(shuffle) = task.kind else { return };
        // Whatever took the executor's other outputs while the task ran may have taken this one.
        if self.outputs.dropped_since(task.executor, attempt.epoch) {
            if let Sequel::Requeued = self.tasks.fail(cx, attempt, Fault::Uncounted) {
                cx.event(Event::TaskEnd(task, EndReason::Resubmitted));
                self.review_if_lacking(task.stage, task.partition);
            }
            return;
        }
        self.outputs.register(shuffle, task.partition, MapStatus::new(task.executor, task.id, sizes));
        self.task_succeeded(cx, attempt);
    }

    fn result_succeeded(&mut self, cx: &mut Context, attempt: &Attempt, bytes: u64) {
        let id = attempt.task.stage;
        let Some(Stage { kind: StageKind::Result(result), .. }) = self.stages.get_mut(&id) else { return };
        let delivered = &mut result.delivered;
        let Some(slot) = delivered.slots.get_mut(attempt.key as usize).filter(|done| !**done) else { return };
        *slot = true;
        delivered.count += 1;
        delivered.bytes = delivered.bytes.saturating_add(bytes);
        let total = delivered.bytes;
        let limit = cx.config.max_result_size;
        if limit > 0 && total > limit {
            let problem = format!(
                " returned {total} bytes of results, more than the {limit} of spark.driver.maxResultSize\n  \
                 raise that setting, or write the data out instead of bringing it to the driver"
            );
            return self.abort_stage(cx, id, &problem);
        }
        cx.command(Command::Deliver { job: result.job, slot: attempt.key, task: attempt.task.id });
        self.task_succeeded(cx, attempt);
    }

    fn task_succeeded(&mut self, cx: &mut Context, attempt: &Attempt) {
        let id = attempt.task.stage;
        self.tasks.succeed(cx, attempt);
        let Some(stage) = self.stages.get_mut(&id) else { return };
        let finished = stage.finished(&self.outputs);
        if finished > stage.high_water {
            stage.high_water = finished;
            for job in &stage.jobs {
                if let Some(job) = self.jobs.get_mut(job) {
                    job.setbacks.note_progress();
                }
            }
        }
        if finished == stage.partitions() {
            stage.strikes.clear();
            stage.proven_needs.clear();
            let shuffle = stage.shuffle();
            self.set_state(cx, id, StageState::Idle, None);
            if let Some(shuffle) = shuffle {
                self.tell_children(id, shuffle);
            }
            self.finish_jobs_ending_in(cx, id);
        } else if self.tasks.has_finished(id) {
            // Outputs that were not this attempt's to compute were lost while it ran.
            self.resubmit(cx, id, None);
        }
    }

    fn tell_children(&mut self, id: StageId, completed: ShuffleId) {
        for child in self.stages.get(&id).map(|stage| stage.children.clone()).unwrap_or_default() {
            let unblocked = match self.stages.get_mut(&child).map(|child| &mut child.state) {
                Some(StageState::Waiting(awaited) | StageState::Running { repairing: awaited, .. }) => {
                    awaited.remove(&completed);
                    awaited.is_empty()
                }
                _ => false,
            };
            if unblocked {
                self.to_review.insert(child);
            }
        }
    }
}

fn end_reason(outcome: &Outcome) -> EndReason {
    match outcome {
        Outcome::MapOutput(_) | Outcome::Result(_) => EndReason::Success,
        Outcome::FetchFailed(failure) => EndReason::FetchFailed(failure.clone()),
        Outcome::Failed(message) => EndReason::Failed(message.clone()),
        Outcome::Fatal(FatalError { message, .. }) => EndReason::Fatal(message.clone()),
        Outcome::Killed => EndReason::Killed,
    }
}

pub(super) fn times(count: usize) -> String {
    if count == 1 { "once".into() } else { format!("{count} times") }
}
