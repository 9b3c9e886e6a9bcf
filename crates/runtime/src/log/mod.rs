//! The log on standard error.

mod bars;
mod filter;
mod json;

use std::collections::HashMap;
use std::sync::OnceLock;

use firesteel_scheduler::{EndReason, ExecutorId, LossKind, StageId};
use tracing::level_filters::LevelFilter;
use tracing::{debug, info, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, reload};

use crate::Settings;
use crate::event::{Event, Listener, SchedulerEvent, ShuffleRead};
use bars::AboveBars;
pub(crate) use bars::ShownBars;
pub use bars::progress_bars;
use filter::FilteredFields;
pub use filter::{Filter, filtered};
use json::JsonLines;

/// Libraries whose detail is of no use to users, and could show secrets.
const QUIET: [&str; 10] =
    ["h2", "hyper", "hyper_util", "kube", "object_store", "reqwest", "rustls", "tonic", "tower", "tower_http"];

static LEVEL: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();

/// Sends `tracing` events to standard error, unless the program has a subscriber of its own.
pub fn install(settings: &Settings) {
    let (filter, handle) = reload::Layer::new(targets(settings.log_level));
    let writer = match progress_bars(&settings.ui) {
        Some(bars) => BoxMakeWriter::new(move || AboveBars(bars)),
        None => BoxMakeWriter::new(std::io::stderr),
    };
    let lines = tracing_subscriber::fmt::layer().fmt_fields(FilteredFields).with_target(false).with_writer(writer);
    let lines = if settings.ui.has_json_log { lines.event_format(JsonLines).boxed() } else { lines.boxed() };
    if tracing_subscriber::registry().with(filter).with(lines).try_init().is_ok() {
        let _ = LEVEL.set(handle);
    }
}

/// Changes the level of the log that [`install`] started, in this process.
pub fn set_level(level: LevelFilter) {
    if let Some(handle) = LEVEL.get() {
        let _ = handle.reload(targets(level));
    }
}

fn targets(level: LevelFilter) -> Targets {
    Targets::new().with_default(level).with_targets(QUIET.map(|name| (name, level.min(LevelFilter::WARN))))
}

/// Writes events to the log.
#[derive(Default)]
pub(crate) struct LogListener {
    /// What each running stage attempt has read so far.
    reads: HashMap<(StageId, u32), ShuffleRead>,
    /// What each executor is called, and its node.
    executors: HashMap<ExecutorId, String>,
}

impl Listener for LogListener {
    fn on_event(&mut self, event: &Event) {
        match event {
            Event::Scheduler(event) => self.on_scheduler_event(event),
            Event::TaskMetrics(task, metrics, read) => {
                if let Some(total) = self.reads.get_mut(&(task.stage, task.stage_attempt)) {
                    *total += *read;
                }
                debug!(
                    stage = task.stage.0,
                    partition = task.partition,
                    executor = task.executor.0,
                    locality = %task.locality,
                    millis = metrics.run_time.as_millis(),
                    input_bytes = metrics.input_bytes,
                    same_executor_bytes = read.same_executor,
                    same_node_bytes = read.same_node,
                    same_zone_bytes = read.same_zone,
                    other_zone_bytes = read.other_zone,
                    backup_bytes = read.backup,
                    shuffle_write_bytes = metrics.shuffle_write_bytes,
                    spill_bytes = metrics.spill_bytes,
                    "task {} ended",
                    task.id
                );
            }
            Event::ShuffleReleased(shuffle) => debug!("shuffle {shuffle} released"),
            _ => {}
        }
    }
}

impl LogListener {
    fn on_scheduler_event(&mut self, event: &SchedulerEvent) {
        match event {
            SchedulerEvent::JobStart { job, name, .. } => info!("job {job} started: {name}"),
            SchedulerEvent::JobEnd(job, Ok(())) => info!("job {job} succeeded"),
            SchedulerEvent::JobEnd(job, Err(_)) => info!("job {job} did not succeed"),
            SchedulerEvent::StageSubmitted(stage) => {
                self.reads.insert((stage.id, stage.attempt), ShuffleRead::default());
                info!(attempt = stage.attempt, tasks = stage.tasks, "stage {} started: {}", stage.id, stage.name);
            }
            SchedulerEvent::StageCompleted(stage, failure) => {
                let read = self.reads.remove(&(stage.id, stage.attempt)).unwrap_or_default();
                info!(
                    attempt = stage.attempt,
                    same_executor_bytes = read.same_executor,
                    same_node_bytes = read.same_node,
                    same_zone_bytes = read.same_zone,
                    other_zone_bytes = read.other_zone,
                    backup_bytes = read.backup,
                    "stage {} {}",
                    stage.id,
                    if failure.is_some() { "was interrupted" } else { "finished" }
                );
            }
            SchedulerEvent::TaskEnd(task, EndReason::Failed(message)) => {
                warn!(
                    "stage {}, partition {} failed on executor {}: {message}",
                    task.stage, task.partition, task.executor
                );
            }
            // The job's own error says why.
            SchedulerEvent::TaskEnd(task, EndReason::Fatal(_)) => {
                info!(
                    "stage {}, partition {} failed for good on executor {}",
                    task.stage, task.partition, task.executor
                );
            }
            SchedulerEvent::TaskEnd(task, EndReason::FetchFailed(failure)) => {
                info!(
                    "stage {}, partition {} could not read its input: {}",
                    task.stage, task.partition, failure.message
                );
            }
            SchedulerEvent::ExecutorAdded { executor, name, node, zone, cores } => {
                self.executors.insert(*executor, format!("{name}, {node}"));
                info!(%node, zone = zone.as_ref().map(|zone| &*zone.0), cores, "executor {executor} ({name}) is ready");
            }
            SchedulerEvent::ExecutorRemoved(executor, loss) => {
                let name = self.executors.remove(executor).unwrap_or_default();
                if loss.kind == LossKind::Retired {
                    info!("executor {executor} ({name}) was retired: {}", loss.message);
                } else {
                    warn!("executor {executor} ({name}) was lost: {}", loss.message);
                }
            }
            SchedulerEvent::TaskStart(_) | SchedulerEvent::TaskEnd(..) => {}
        }
    }
}
