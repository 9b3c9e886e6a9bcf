//! Turns the runtime's events into records.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use firesteel_runtime::event::{self, Event, JobPlan, SchedulerEvent};
use firesteel_runtime::{Settings, is_secret, shown};
use firesteel_scheduler::{
    self as scheduler, ExecutorId, Holder, JobId, LossKind, ShuffleId, StageId, TaskDescription, TaskId, TaskKind,
};

use super::VERSION;
use super::record::*;
use crate::figures::clipped;

/// The most bytes that are kept of a statement, of a message, and of an operator's description.
const STATEMENT_BYTES: usize = 32 << 10;
const MESSAGE_BYTES: usize = 4 << 10;
const OPERATOR_BYTES: usize = 400;
const MAX_OPERATORS: usize = 300;
/// A shorter value turns up by chance.
const SHORTEST_SECRET: usize = 6;

#[derive(Default)]
pub struct Recorder {
    /// The values of secret settings, which a variable or a message may have put into other text.
    secrets: BTreeSet<String>,
    /// Each executor's node and zone.
    places: HashMap<ExecutorId, (Text, Option<Text>)>,
    launched: HashMap<TaskId, Moment>,
    submitted: HashMap<(StageId, u32), Moment>,
    /// Who last had each map partition's output.
    holders: HashMap<ShuffleId, HashMap<u32, ExecutorId>>,
    /// The stage that ran each numbered part of a statement's plan.
    parts: BTreeMap<(u32, usize), StageId>,
    /// What came ahead of the next job's start, and of the next task's end.
    plan: Option<(JobId, JobPlan)>,
    report: Option<(TaskId, event::TaskMetrics, event::ShuffleRead)>,
}

impl Recorder {
    /// A recorder, and the records that a log starts with.
    pub fn start(settings: &Settings, id: &str, time: Moment) -> (Self, [Record; 3]) {
        let mut recorder = Self::default();
        let given = settings.given.iter().filter(|(key, _)| *key != "spark.app.name");
        given.for_each(|(key, value)| recorder.learn(key, value));
        let release = concat!("Firesteel ", env!("CARGO_PKG_VERSION")).into();
        let environment = Environment {
            settings: settings.given.iter().map(|(key, value)| (key.clone(), shown(key, value).to_owned())).collect(),
            own: EnvironmentFacts {
                defaults: settings.defaults().map(|(key, value)| (key.into(), value.into())).collect(),
            },
            ..Environment::default()
        };
        let user = std::env::var("USER").as_deref().unwrap_or("firesteel").into();
        let start = ApplicationStart { name: recorder.message(&settings.app_name), id: id.into(), time, user };
        (
            recorder,
            [LogStart { release, own: Some(LogFacts { version: VERSION }) }.into(), environment.into(), start.into()],
        )
    }

    pub fn end(&self, time: Moment, failure: Option<&str>) -> Record {
        let own = Ending { failure: failure.map(|cause| self.message(cause)) };
        ApplicationEnd { time, code: failure.is_some().into(), own }.into()
    }

    fn learn(&mut self, key: &str, value: &str) {
        // A variable's quotes are SQL's, and a plan shows its value without them.
        let bare = value.trim_matches(['\'', '"']);
        if bare.len() >= SHORTEST_SECRET && is_secret(key, value) {
            self.secrets.insert(bare.into());
        }
    }

    fn text(&self, text: &str, most: usize) -> Text {
        // Of two secrets that start alike, the longer goes first.
        clipped(&self.secrets.iter().rfold(text.to_owned(), |text, secret| text.replace(secret, "*********")), most)
            .into()
    }

    fn message(&self, text: &str) -> Text {
        self.text(text, MESSAGE_BYTES)
    }

    pub fn take(&mut self, time: Moment, event: Event, out: &mut Vec<Record>) {
        let record = match event {
            Event::Scheduler(event) => self.scheduled(time, event),
            Event::TaskMetrics(task, metrics, read) => return self.report = Some((task.id, metrics, read)),
            Event::JobPlanned(job, plan) => return self.plan = Some((job, plan)),
            Event::ShuffleReleased(shuffle) => return drop(self.holders.remove(&shuffle)),
            Event::OutputMoved(shuffle, map, heir) => {
                self.holders.get_mut(&shuffle).map(|holders| holders.insert(map, heir));
                return;
            }
            Event::NodeZone(node, zone) => {
                for (executor, place) in self.places.iter_mut().filter(|(_, place)| place.0 == node.0) {
                    place.1 = zone.clone().map(|zone| zone.0);
                    out.push(ExecutorZone { executor: Number(executor.0), zone: place.1.clone() }.into());
                }
                return;
            }
            Event::PeakMemory(executor, bytes) => PeakMemory { executor: Number(executor.0), bytes }.into(),
            Event::LocalityWait(_, wait) if wait.as_millis() == 0 => return,
            Event::LocalityWait(stage, wait) => LocalityWait { stage: stage.0, millis: wait.as_millis() as u64 }.into(),
            Event::CacheUsed(dataset, name, partitions) => {
                CacheUsed { dataset: dataset.0, name: self.message(&name), partitions }.into()
            }
            Event::CacheChanged(executor, dataset, partition, block) => {
                let bytes = block.map(|block| block.bytes);
                let in_memory = block.is_some_and(|block| block.in_memory);
                CacheChanged { dataset: dataset.0, partition, executor: Number(executor.0), bytes, in_memory }.into()
            }
            Event::CacheReleased(dataset) => CacheReleased { dataset: dataset.0 }.into(),
            Event::OperationStart(statement, name, text) => {
                StatementStart { statement: statement.0, time, name, text: self.text(&text, STATEMENT_BYTES) }.into()
            }
            Event::SettingChanged(key, value) => {
                value.iter().for_each(|value| self.learn(&key, value));
                let value = value.map(|value| self.message(shown(&key, &value)));
                SettingChanged { key: self.message(&key), value }.into()
            }
            Event::OperationEnd(statement, failure) => {
                self.parts.retain(|(owner, _), _| *owner != statement.0);
                StatementEnd { statement: statement.0, time, failure: failure.map(|cause| self.message(&cause)) }.into()
            }
        };
        out.push(record);
    }

    fn scheduled(&mut self, time: Moment, event: SchedulerEvent) -> Record {
        match event {
            SchedulerEvent::JobStart { job, name, stages } => {
                let plan = self.plan.take().filter(|(planned, _)| *planned == job).map(|(_, plan)| plan);
                let operators = plan
                    .as_ref()
                    .zip(stages.last())
                    .map(|(plan, last)| self.operators(plan, last.id))
                    .unwrap_or_default();
                Record::JobStart(JobStart {
                    job: job.0,
                    time,
                    stages: stages
                        .iter()
                        .map(|stage| StageInfo { tasks: stage.partitions, ..self.stage(stage) })
                        .collect(),
                    stage_ids: stages.iter().map(|stage| stage.id.0).collect(),
                    properties: JobProperties { name: self.message(&name) },
                    own: JobFacts { statement: plan.map(|plan| plan.operation.0), operators },
                })
            }
            SchedulerEvent::JobEnd(job, outcome) => {
                let name = if outcome.is_ok() { "JobSucceeded" } else { "JobFailed" }.into();
                let exception = outcome
                    .err()
                    .map(|error| Exception { message: self.message(&error.to_string()), stack: Vec::new() });
                JobEnd { job: job.0, time, result: JobResult { name, exception } }.into()
            }
            SchedulerEvent::StageSubmitted(stage) => {
                self.submitted.insert((stage.id, stage.attempt), time);
                StageSubmitted { stage: StageInfo { submitted: Some(time), ..self.stage(&stage) } }.into()
            }
            SchedulerEvent::StageCompleted(stage, failure) => {
                let submitted = self.submitted.remove(&(stage.id, stage.attempt));
                let failure = failure.map(|cause| self.message(&cause));
                StageCompleted { stage: StageInfo { submitted, completed: Some(time), failure, ..self.stage(&stage) } }
                    .into()
            }
            SchedulerEvent::TaskStart(task) => {
                self.launched.insert(task.id, time);
                TaskStart { stage: task.stage.0, stage_attempt: task.stage_attempt, task: self.task(&task, time) }
                    .into()
            }
            SchedulerEvent::TaskEnd(task, reason) => self.task_end(time, &task, reason).into(),
            SchedulerEvent::ExecutorAdded { executor, name, node, zone, cores } => {
                let node = node.0;
                let zone = zone.map(|zone| zone.0);
                self.places.insert(executor, (node.clone(), zone.clone()));
                let info = ExecutorInfo { node, cores, logs: Properties::new() };
                ExecutorAdded {
                    time,
                    executor: Number(executor.0),
                    info,
                    own: ExecutorFacts { name: name.into(), zone },
                }
                .into()
            }
            SchedulerEvent::ExecutorRemoved(executor, loss) => {
                let kind = match loss.kind {
                    LossKind::Crashed => "Crashed",
                    LossKind::Disrupted => "Disrupted",
                    LossKind::Retired => "Retired",
                };
                let own = LossFacts { kind: kind.into(), advice: loss.advice.map(Text::from) };
                ExecutorRemoved { time, executor: Number(executor.0), reason: self.message(&loss.message), own }.into()
            }
        }
    }

    /// A plan numbers its own stages from 1. Here they get the numbers that they have everywhere else in the log.
    fn operators(&mut self, plan: &JobPlan, last: StageId) -> Vec<(u32, Text)> {
        self.parts.extend(plan.number.map(|number| ((plan.operation.0, number), last)));
        let renumbered = |line: &str| {
            let start = ["Read stage ", "Broadcast of stage "].into_iter().find(|start| line.starts_with(start))?;
            let (number, rest) = line[start.len()..].split_once(' ')?;
            Some(format!("{start}{} {rest}", self.parts.get(&(plan.operation.0, number.parse().ok()?))?.0))
        };
        let shown = |line: &str| self.text(renumbered(line).as_deref().unwrap_or(line), OPERATOR_BYTES);
        plan.operators.iter().take(MAX_OPERATORS).map(|(depth, line)| (*depth, shown(line))).collect()
    }

    fn stage(&self, stage: &scheduler::StageInfo) -> StageInfo {
        let shuffle = if let TaskKind::ShuffleMap(shuffle) = stage.kind { Some(shuffle.0) } else { None };
        StageInfo {
            id: stage.id.0,
            attempt: stage.attempt,
            name: self.message(&stage.name),
            tasks: stage.tasks,
            parents: stage.parents.iter().map(|parent| parent.0).collect(),
            own: StageFacts { missing: stage.tasks, shuffle },
            ..StageInfo::default()
        }
    }

    fn zone(&self, executor: ExecutorId) -> Option<Text> {
        self.places.get(&executor)?.1.clone()
    }

    fn task(&self, task: &TaskDescription, launched: Moment) -> TaskInfo {
        TaskInfo {
            id: task.id.0,
            index: task.partition,
            attempt: task.attempt,
            partition: task.partition,
            launched,
            executor: Number(task.executor.0),
            node: self.places.get(&task.executor).map(|place| place.0.clone()).unwrap_or_default(),
            locality: task.locality.to_string().into(),
            speculative: task.speculative,
            ..TaskInfo::default()
        }
    }

    fn task_end(&mut self, time: Moment, task: &TaskDescription, reason: scheduler::EndReason) -> TaskEnd {
        let succeeded = reason == scheduler::EndReason::Success;
        let killed = reason == scheduler::EndReason::Killed;
        let launched = self.launched.remove(&task.id).unwrap_or(time);
        let mut own = TaskFacts { zone: self.zone(task.executor), ..TaskFacts::default() };
        if succeeded && let TaskKind::ShuffleMap(shuffle) = task.kind {
            let earlier = self.holders.entry(shuffle).or_default().insert(task.partition, task.executor);
            own.recomputed_for = earlier.map(|holder| Number(holder.0));
        }
        let report = self.report.take().filter(|(id, ..)| *id == task.id);
        TaskEnd {
            stage: task.stage.0,
            stage_attempt: task.stage_attempt,
            kind: if matches!(task.kind, TaskKind::Result(_)) { "ResultTask" } else { "ShuffleMapTask" }.into(),
            reason: self.reason(task, reason),
            task: TaskInfo { finished: time, failed: !succeeded && !killed, killed, ..self.task(task, launched) },
            metrics: report.map(|(_, metrics, read)| self.metrics(&metrics, read, &mut own)),
            own,
        }
    }

    fn metrics(&self, metrics: &event::TaskMetrics, read: event::ShuffleRead, own: &mut TaskFacts) -> TaskMetrics {
        let mut by_zone = BTreeMap::new();
        for &(source, bytes) in &metrics.shuffle_sources {
            if let Holder::Executor(source) = source {
                let zone = self.places.get(&source).and_then(|(_, zone)| zone.as_ref());
                *by_zone.entry(zone).or_default() += bytes;
            }
        }
        own.by_zone = by_zone.into_iter().map(|(zone, bytes)| (zone.cloned().unwrap_or_default(), bytes)).collect();
        own.other_zone = read.other_zone;
        own.backup = read.backup;
        let operators = metrics.operators.iter().filter(|(place, ..)| (*place as usize) < MAX_OPERATORS);
        let operators: Vec<_> = operators.map(|&(place, rows, time)| (place, rows, time.as_micros() as u64)).collect();
        own.operators = (!operators.is_empty()).then_some(operators);
        let remote = read.same_node + read.same_zone + read.other_zone + read.backup;
        TaskMetrics {
            run_millis: metrics.run_time.as_millis() as u64,
            spill: metrics.spill_bytes,
            read: ShuffleRead { remote, local: read.same_executor, ..ShuffleRead::default() },
            write: ShuffleWrite { bytes: metrics.shuffle_write_bytes, nanos: 0 },
            input: Input { bytes: metrics.input_bytes },
            ..TaskMetrics::default()
        }
    }

    fn reason(&self, task: &TaskDescription, reason: scheduler::EndReason) -> EndReason {
        let named = |name: &str| EndReason { name: name.into(), ..EndReason::default() };
        match reason {
            scheduler::EndReason::Success => named("Success"),
            scheduler::EndReason::Resubmitted => named("Resubmitted"),
            scheduler::EndReason::Killed => {
                EndReason { kill: Some("it was no longer needed".into()), ..named("TaskKilled") }
            }
            scheduler::EndReason::Failed(cause) | scheduler::EndReason::Fatal(cause) => EndReason {
                class: Some("TaskFailure".into()),
                description: Some(self.message(&cause)),
                stack: Some(Vec::new()),
                ..named("ExceptionFailure")
            },
            scheduler::EndReason::FetchFailed(failure) => EndReason {
                shuffle: Some(failure.shuffle.0),
                map: Some(failure.map),
                map_index: Some(failure.map),
                reduce: Some(task.partition),
                message: Some(self.message(&failure.message)),
                ..named("FetchFailed")
            },
            scheduler::EndReason::ExecutorLost(loss) => EndReason {
                executor: Some(Number(task.executor.0)),
                is_to_blame: Some(loss.kind == LossKind::Crashed),
                loss: Some(self.message(&loss.message)),
                ..named("ExecutorLostFailure")
            },
        }
    }
}
