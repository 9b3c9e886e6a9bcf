//! One step of the scheduler: an input goes in, and its commands are carried out and its events passed on.

use bytes::Bytes;
use firesteel_scheduler::{
    Command, EndReason, Input, JobError, LossKind, Outcome, TaskDescription, TaskId, TaskKind, Time,
};
use tokio::time::Instant;

use super::{Killed, MainLoop};
use crate::AccumulatorId;
use crate::driver::accumulators::Work;
use crate::event::{Event, SchedulerEvent, TaskMetrics};
use crate::job::JobUpdate;
use crate::protocol::{TaskReport, ToExecutor};

/// What came with a task's end, while the scheduler decides what to make of it.
struct InHand {
    task: TaskId,
    result: Bytes,
    metrics: Option<TaskMetrics>,
    sums: Vec<(AccumulatorId, Bytes)>,
}

impl MainLoop {
    pub(super) fn task_ended(&mut self, TaskReport(task, outcome, result, metrics, sums): TaskReport) {
        self.killed.remove(&task);
        self.step(Input::TaskEnded(task, outcome), Some(InHand { task, result, metrics: Some(metrics), sums }));
    }

    pub(super) fn feed(&mut self, input: Input) {
        self.step(input, None);
    }

    fn step(&mut self, input: Input, mut in_hand: Option<InHand>) {
        let mut inputs = vec![input];
        while let Some(input) = inputs.pop() {
            self.scheduler.handle(Time(self.started.elapsed()), input);
            self.time_locality_wait();
            let mut finished = Vec::new();
            while let Some(command) = self.scheduler.poll_command() {
                match command {
                    Command::Finish(job, outcome) => finished.push((job, outcome)),
                    command => inputs.extend(self.obey(command, in_hand.as_ref())),
                }
            }
            while let Some(event) = self.scheduler.poll_event() {
                self.on_event(event, in_hand.as_mut());
            }
            // Last, so that a caller finds its accumulators up to date.
            for (job, outcome) in finished {
                let work = Work::Stage(TaskKind::Result(job));
                if self.jobs.is_probe(job) {
                    self.accumulators.void(work)
                } else {
                    self.accumulators.settle(work)
                }
                self.jobs.finish(job, outcome);
            }
        }
    }

    fn time_locality_wait(&mut self) {
        let waiting = self.scheduler.waiting_for_locality();
        if waiting != self.locality_wait.map(|(stage, _)| stage) {
            let next = waiting.map(|stage| (stage, Instant::now()));
            if let Some((stage, since)) = std::mem::replace(&mut self.locality_wait, next) {
                self.emit(&Event::LocalityWait(stage, since.elapsed()));
            }
        }
    }

    /// Carries out a command. What it gives back is for the scheduler.
    fn obey(&mut self, command: Command, in_hand: Option<&InHand>) -> Option<Input> {
        match command {
            Command::Launch(task) => return self.launch(task),
            Command::Retire(executor) => self.begin_drain(executor, LossKind::Retired),
            Command::Kill(executor, task) => {
                if self.executors.is_live(executor) {
                    self.killed.entry(task).or_insert(Killed { executor, waiters: Vec::new() });
                }
                self.executors.send(executor, ToExecutor::Kill(task));
            }
            Command::Deliver { job, slot, task } => {
                let update = match in_hand.filter(|in_hand| in_hand.task == task) {
                    Some(in_hand) => JobUpdate::Result(slot, in_hand.result.clone()),
                    None => JobUpdate::Finished(Err(JobError::Failed(format!("task {task}'s result is not at hand")))),
                };
                self.jobs.tell(job, update);
            }
            Command::Retract(job) => {
                self.accumulators.void(Work::Stage(TaskKind::Result(job)));
                self.jobs.tell(job, JobUpdate::Retract);
            }
            Command::DropCache(dataset) => self.executors.broadcast(&ToExecutor::DropCache(dataset)),
            Command::Finish(job, outcome) => self.jobs.finish(job, outcome),
        }
        None
    }

    fn launch(&mut self, task: TaskDescription) -> Option<Input> {
        let (code, is_unsent) = match self.jobs.code_for(&task) {
            Ok(found) => found,
            Err(error) => return Some(Input::TaskEnded(task.id, Outcome::Fatal(error.to_string().into()))),
        };
        if is_unsent {
            self.executors.send(task.executor, ToExecutor::Payload((task.stage, task.stage_attempt), code.clone()));
        }
        let wanted = code.payload.task_blobs.get(task.partition as usize).into_iter().flatten();
        let blobs = wanted.filter_map(|blob| Some((*blob, self.blobs.get(blob)?.clone()))).collect();
        self.executors.send(task.executor, ToExecutor::Launch(task, blobs));
        None
    }

    fn on_event(&mut self, event: SchedulerEvent, in_hand: Option<&mut InHand>) {
        match &event {
            SchedulerEvent::StageCompleted(stage, _) => {
                let key = (stage.id, stage.attempt);
                for executor in self.jobs.forget_payload(key) {
                    self.executors.send_later(executor, ToExecutor::ForgetPayload(key));
                }
            }
            SchedulerEvent::TaskEnd(task, reason) => {
                if let Some(held) = in_hand.filter(|held| held.task == task.id)
                    && let Some(metrics) = held.metrics.take()
                {
                    if *reason == EndReason::Success {
                        self.accumulators.enter(Work::Stage(task.kind), task.partition, std::mem::take(&mut held.sums));
                    }
                    let read = self.executors.classify(task.executor, &metrics.shuffle_sources);
                    self.emit(&Event::TaskMetrics(*task, metrics, read));
                }
            }
            _ => {}
        }
        self.crashes.observe(&event);
        self.emit(&Event::Scheduler(event));
    }

    pub(super) fn emit(&mut self, event: &Event) {
        self.listeners.iter_mut().for_each(|listener| listener.on_event(event));
    }
}
