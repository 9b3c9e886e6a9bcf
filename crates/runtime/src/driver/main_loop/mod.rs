//! The driver's loop: turns messages and time into scheduler inputs, and scheduler commands into messages.

mod departures;
mod steps;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use firesteel_scheduler::{
    ExecutorId, Holder, Input, JobError, JobSpec, LossKind, Scheduler, StageId, TaskId, TaskKind,
};
use firesteel_storage::files::StoreSettings;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, MissedTickBehavior};

use super::accumulators::{Accumulators, Work};
use super::backups::Backups;
use super::crashes::CrashBudget;
use super::executors::Executors;
use super::inbox::{Cancel, Message, Resource};
use super::jobs::Jobs;
use crate::backend::{Order, Report, Wanted};
use crate::event::{Event, Listener};
use crate::map_table::PackedTables;
use crate::protocol::{Answer, MapOutput, PackedBlocks, Question, ToDriver, ToExecutor, Welcome};
use crate::{BlobId, Settings};
use departures::Drain;

/// How often silence is counted and the backend is told what waits.
const TICK: Duration = Duration::from_millis(250);
/// How often the log says that jobs are waiting with no executor at all.
const STARVED_WARNING: Duration = Duration::from_secs(30);
/// How many messages are handled between two looks at the timers and the backend.
const MESSAGES_AT_ONCE: usize = 32;
/// How long a backend may take to remove its executors.
const BACKEND_STOP: Duration = Duration::from_secs(20);

/// The driver's end of a [`crate::backend::BackendLink`].
pub struct Backend {
    pub wanted: watch::Sender<Wanted>,
    pub orders: mpsc::UnboundedSender<Order>,
    pub reports: mpsc::UnboundedReceiver<Report>,
    /// `None` once it has ended.
    pub running: Option<JoinHandle<Result<(), String>>>,
}

/// A task that has been told to stop, and has not yet said that it has.
struct Killed {
    executor: ExecutorId,
    waiters: Vec<std::sync::mpsc::Sender<()>>,
}

pub struct MainLoop {
    settings: Settings,
    started: Instant,
    scheduler: Scheduler,
    backend: Backend,
    listeners: Vec<Box<dyn Listener>>,
    executors: Executors,
    drains: BTreeMap<ExecutorId, Drain>,
    backups: Option<Backups>,
    jobs: Jobs,
    killed: HashMap<TaskId, Killed>,
    stores: StoreSettings,
    blobs: HashMap<BlobId, Bytes>,
    map_tables: PackedTables,
    accumulators: Accumulators,
    crashes: CrashBudget,
    /// Whether any job has been submitted.
    has_worked: bool,
    starved: Duration,
    /// The stage that waits for locality, and since when.
    locality_wait: Option<(StageId, Instant)>,
    /// Why no job can run any more.
    broken: Option<String>,
}

impl MainLoop {
    pub fn new(
        settings: Settings,
        backend: Backend,
        backups: Option<Backups>,
        listeners: Vec<Box<dyn Listener>>,
    ) -> Self {
        Self {
            scheduler: Scheduler::new(settings.scheduler.clone()),
            crashes: CrashBudget::new(settings.max_executor_failures, settings.failure_validity),
            stores: settings.stores.clone(),
            settings,
            started: Instant::now(),
            backend,
            listeners,
            executors: Executors::default(),
            drains: BTreeMap::new(),
            backups,
            jobs: Jobs::default(),
            killed: HashMap::new(),
            blobs: HashMap::new(),
            map_tables: PackedTables::default(),
            accumulators: Accumulators::default(),
            has_worked: false,
            starved: Duration::ZERO,
            locality_wait: None,
            broken: None,
        }
    }

    /// Runs until it is told to stop, and then until the backend has removed its executors.
    pub async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Message>) {
        let mut tick = tokio::time::interval_at(self.started + TICK, TICK);
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut messages = Vec::new();
        'running: loop {
            let deadline = self.scheduler.next_deadline().and_then(|time| self.started.checked_add(time.0));
            tokio::select! {
                // Reports come first, so that zones are known before the executors in them.
                biased;
                Some(report) = self.backend.reports.recv() => self.on_report(report),
                Some(ended) = async { Some(self.backend.running.as_mut()?.await) } => {
                    self.backend.running = None;
                    let cause = ended.unwrap_or_else(|panic| Err(panic.to_string())).err();
                    self.break_down(cause.unwrap_or_else(|| "no more executors can be started".into()));
                }
                _ = tick.tick() => self.on_tick(),
                Some(()) = async { tokio::time::sleep_until(deadline?).await; Some(()) } => self.feed(Input::Tick),
                count = inbox.recv_many(&mut messages, MESSAGES_AT_ONCE) => if count == 0 {
                    break;
                },
            }
            for message in messages.drain(..) {
                match message {
                    Message::Stop => break 'running,
                    message => self.on_message(message),
                }
            }
        }
        drop(inbox);
        self.feed(Input::AbortAll("the driver is stopping".into()));
        self.executors.broadcast(&ToExecutor::Goodbye);
        drop(self.backend.orders);
        if let Some(running) = self.backend.running {
            match tokio::time::timeout(BACKEND_STOP, running).await {
                Ok(Ok(Ok(()))) => {}
                Ok(Ok(Err(cause))) => tracing::warn!("{cause}"),
                _ => tracing::warn!("some executors may not have been removed"),
            }
        }
        let backups = self.backups;
        let _ = tokio::task::spawn_blocking(move || drop(backups)).await;
    }

    fn on_message(&mut self, message: Message) {
        match message {
            Message::Submit(id, job, caller) => {
                self.jobs.add(id, job.code, job.is_probe, job.properties, caller);
                if let Some(cause) = &self.broken {
                    return self.jobs.finish(id, Err(JobError::Failed(cause.clone())));
                }
                for dataset in job.lineage.iter().filter(|dataset| dataset.cached) {
                    self.emit(&Event::CacheUsed(dataset.id, Arc::clone(&dataset.name), dataset.partitions));
                }
                if let Some(plan) = job.plan {
                    self.emit(&Event::JobPlanned(id, plan));
                }
                let spec = JobSpec {
                    id,
                    name: job.name,
                    lineage: job.lineage,
                    target: job.target,
                    group: job.group,
                    pool: job.pool,
                };
                self.feed(Input::Submit(spec));
                self.has_worked = true;
                if self.backend.wanted.borrow().executors == 0 {
                    self.publish_wanted();
                }
            }
            Message::Cancel(Cancel::Job(job)) => self.feed(Input::CancelJob(job)),
            Message::Cancel(Cancel::Group { group, future_jobs }) => {
                self.feed(Input::CancelGroup { group, future_jobs })
            }
            Message::Cancel(Cancel::All) => {
                self.jobs.ids().into_iter().for_each(|job| self.feed(Input::CancelJob(job)))
            }
            Message::Release(Resource::Cache(dataset)) => {
                self.feed(Input::ReleaseDataset(dataset));
                self.accumulators.settle(Work::Cache(dataset));
                self.executors.broadcast(&ToExecutor::DropCache(dataset));
                self.emit(&Event::CacheReleased(dataset));
            }
            Message::Announce(event) => self.emit(&event),
            Message::Hold(blobs, contents) => self.blobs.extend(blobs.iter().zip(contents)),
            Message::Release(Resource::Blobs(blobs)) => blobs.iter().for_each(|blob| drop(self.blobs.remove(&blob))),
            Message::Release(Resource::Shuffle(shuffle)) => {
                self.feed(Input::ReleaseShuffle(shuffle));
                self.accumulators.settle(Work::Stage(TaskKind::ShuffleMap(shuffle)));
                self.executors.broadcast_later(&ToExecutor::DropShuffle(shuffle));
                self.backups.iter_mut().for_each(|backups| backups.release(shuffle));
                self.emit(&Event::ShuffleReleased(shuffle));
            }
            Message::Release(Resource::Broadcast(blob)) => {
                self.blobs.remove(&blob);
                self.executors.broadcast_later(&ToExecutor::DropBroadcast(blob));
            }
            Message::OpenAccumulator(id, updates) => self.accumulators.open(id, &updates),
            Message::Confirm(reply) => drop(self.backend.orders.send(Order::Confirm(reply))),
            Message::AwaitKilled(waiter) => self.killed.values_mut().for_each(|task| task.waiters.push(waiter.clone())),
            Message::Stores(stores) if stores == self.stores => {}
            Message::Stores(stores) => {
                self.executors.broadcast(&ToExecutor::Stores(stores.clone()));
                self.stores = stores;
            }
            Message::Attached(hello, connection) => {
                if self.executors.admit(&hello, connection) {
                    let executor = hello.executor;
                    let cores = self.settings.executor_cores;
                    let welcome = ToExecutor::Welcome(Welcome {
                        settings: self.settings.given.clone(),
                        in_cluster: self.settings.in_cluster,
                        stores: self.stores.clone(),
                        backup_folder: self.backups.as_ref().map(|backups| backups.folder().to_owned()),
                    });
                    self.executors.send(executor, welcome);
                    self.feed(Input::ExecutorAdded { executor, name: hello.name, node: hello.node, cores });
                }
            }
            Message::From(executor, message) => self.on_executor_message(executor, message),
            // It now counts as silent, which bounds the wait for the backend to report its fate.
            Message::Detached(executor) => self.feed(Input::ExecutorDisconnected(executor)),
            Message::Stop => {}
        }
    }

    fn on_executor_message(&mut self, executor: ExecutorId, message: ToDriver) {
        match message {
            ToDriver::Running(task) => self.feed(Input::TaskRunning(task)),
            ToDriver::Ended(report) => self.task_ended(*report),
            ToDriver::Leaving => {
                tracing::info!("{} is being drained", self.executors.describe(executor));
                self.begin_drain(executor, LossKind::Disrupted);
                self.feed(Input::ExecutorDecommissioning(executor));
                self.publish_wanted();
                self.advance_drain(executor);
            }
            ToDriver::TookOver(from, outcome) => self.took_over(executor, from, outcome),
            ToDriver::BackedUp(Ok(output @ MapOutput { shuffle, map, task })) => {
                self.backups.iter_mut().for_each(|backups| backups.add(output));
                self.feed(Input::OutputCopied { shuffle, map, task, to: Holder::Backup });
            }
            ToDriver::BackedUp(Err(cause)) => self.backups.iter_mut().for_each(|backups| backups.failed(&cause)),
            ToDriver::Ask(number, question) => {
                let answer = self.answer(question);
                self.executors.send(executor, ToExecutor::Answer(number, answer));
            }
            ToDriver::PeakMemory(bytes) => self.emit(&Event::PeakMemory(executor, bytes)),
            ToDriver::Cached(task, dataset, partition, block) => {
                self.feed(Input::BlockCached(task, dataset, partition));
                self.emit(&Event::CacheChanged(executor, dataset, partition, Some(block)));
            }
            ToDriver::CacheMoved(dataset, partition, block) => {
                self.emit(&Event::CacheChanged(executor, dataset, partition, Some(block)));
            }
            ToDriver::Evicted(dataset, partition) => {
                self.feed(Input::BlockEvicted(executor, dataset, partition));
                self.emit(&Event::CacheChanged(executor, dataset, partition, None));
            }
            ToDriver::Accumulated(dataset, partition, sums) => {
                self.accumulators.enter(Work::Cache(dataset), partition, sums)
            }
            ToDriver::Hello(_) | ToDriver::Heartbeat => {}
        }
    }

    fn answer(&mut self, question: Question) -> Answer {
        match question {
            Question::Blob(blob) => Answer::Blob(self.blobs.get(&blob).cloned()),
            Question::Holders(shuffle, outputs) => {
                let holders = outputs.into_iter().map(|(map, task)| self.scheduler.holders(shuffle, map, task));
                Answer::Holders(
                    holders.map(|all| all.into_iter().map(|one| self.executors.source(one)).collect()).collect(),
                )
            }
            Question::CacheHolders(dataset, partition) => {
                let holders = self.scheduler.cache_locations(dataset, partition);
                Answer::CacheHolders(holders.iter().map(|&holder| self.executors.peer(holder)).collect())
            }
            Question::MapBlocks(shuffle, reducers) => {
                Answer::MapBlocks(self.scheduler.map_blocks(shuffle, reducers).map(|blocks| PackedBlocks {
                    table: self.map_tables.get(blocks.locations, |executor| self.executors.peer(executor)),
                    recent: None,
                    non_empty: blocks.non_empty.into_iter().flat_map(u64::to_le_bytes).collect(),
                }))
            }
        }
    }

    fn on_report(&mut self, report: Report) {
        match report {
            Report::Lost(executor, loss) => self.lose(executor, loss),
            Report::Blamed(executor, loss) => self.charge(executor, &format!("executor {executor}"), &loss),
            Report::Zones(zones) => {
                for (node, zone) in self.executors.set_zones(zones) {
                    self.emit(&Event::NodeZone(node.clone(), zone.clone()));
                    self.feed(Input::NodeZone(node, zone));
                }
            }
        }
    }

    fn on_tick(&mut self) {
        self.executors.flush();
        let limit = self.settings.network_timeout;
        for executor in self.executors.silent(TICK, limit) {
            self.dismiss(executor, format!("nothing was heard from it for {limit:?}"));
        }
        for executor in self.drains.keys().copied().collect::<Vec<_>>() {
            self.advance_drain(executor);
        }
        let starved = self.is_starved();
        self.starved = if starved { self.starved + TICK } else { Duration::ZERO };
        if starved && self.starved.as_millis().is_multiple_of(STARVED_WARNING.as_millis()) {
            tracing::warn!(
                "jobs have waited {:?} for an executor; in a cluster, `kubectl describe sparkjob` says why",
                self.starved
            );
        }
        self.publish_wanted();
    }

    /// Executors are first asked for at the first job or the first tick, whichever comes sooner. Most programs submit a
    /// job at once, and its tasks then say where the executors should be.
    fn publish_wanted(&mut self) {
        let target = self.scheduler.executors_wanted().unwrap_or(self.settings.executors);
        let target = if target == 0 && self.needs_heir() { 1 } else { target };
        let executors = if self.broken.is_some() { 0 } else { target };
        let demand = if self.has_worked { self.scheduler.demand() } else { self.settings.data_locations.as_demand() };
        let wanted = Wanted {
            executors,
            most_pending: self.settings.max_pending_pods,
            demand,
            leaving: self.leaving(),
            starved: self.is_starved(),
        };
        if *self.backend.wanted.borrow() != wanted {
            self.backend.wanted.send_replace(wanted);
        }
    }

    fn is_starved(&self) -> bool {
        self.executors.is_empty() && !self.jobs.is_empty()
    }

    fn break_down(&mut self, cause: String) {
        self.feed(Input::AbortAll(cause.clone()));
        self.broken.get_or_insert(cause);
        self.publish_wanted();
    }
}
