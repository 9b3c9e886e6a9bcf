//! The entry point, which routes each input and then lets both halves act on it.

use std::ops::Range;

use crate::allocation::Allocator;
use crate::context::Context;
use crate::dag::DagScheduler;
use crate::{
    Command, Config, DatasetId, Demand, Event, ExecutorId, FetchFailure, Footprint, Holder, Input, MapBlock, MapBlocks,
    ShuffleId, StageId, TaskId, Time,
};

/// The scheduler. After each call to [`handle`](Self::handle), drain its commands and events and read its deadline.
///
/// The same settings, inputs and times always give the same commands and events.
pub struct Scheduler {
    cx: Context,
    dag: DagScheduler,
    allocator: Option<Allocator>,
}

impl Scheduler {
    /// A scheduler with no jobs and no executors.
    pub fn new(config: Config) -> Self {
        let allocator = config.allocation.as_ref().map(Allocator::new);
        Self { dag: DagScheduler::new(&config), allocator, cx: Context::new(config) }
    }

    /// Acts on an input, and on every deadline up to `now`. A time before the last one counts as the last one.
    pub fn handle(&mut self, now: Time, input: Input) {
        let Self { cx, dag, allocator } = self;
        cx.now = cx.now.max(now);
        match input {
            Input::Submit(spec) => dag.submit(cx, spec),
            Input::CancelJob(job) => dag.cancel_job(cx, job),
            Input::CancelGroup { group, future_jobs } => dag.cancel_group(cx, group, future_jobs),
            Input::AbortAll(reason) => dag.abort_all(cx, &reason),
            Input::ExecutorAdded { executor, name, node, cores } => {
                dag.tasks.add_executor(cx, executor, name, node, cores);
            }
            Input::ExecutorDecommissioning(executor) => dag.executor_decommissioning(cx, executor),
            Input::ExecutorDisconnected(executor) => dag.executor_disconnected(cx, executor),
            Input::ExecutorLost(executor, loss) => dag.executor_lost(cx, executor, loss),
            Input::NodeZone(node, zone) => dag.tasks.set_zone(cx, node, zone),
            Input::TaskRunning(task) => dag.tasks.confirm_running(task),
            Input::TaskEnded(task, outcome) => dag.task_ended(cx, task, outcome),
            Input::OutputCopied { shuffle, map, task, to } => dag.outputs.add_copy(shuffle, map, task, to, &cx.cluster),
            Input::BlockCached(task, dataset, partition) => dag.block_cached(cx, task, dataset, partition),
            Input::BlockEvicted(executor, dataset, partition) => dag.block_evicted(executor, dataset, partition),
            Input::ReleaseShuffle(shuffle) => dag.release_shuffle(shuffle),
            Input::ReleaseDataset(dataset) => dag.release_dataset(cx, dataset),
            Input::Tick => {}
        }
        dag.advance(cx);
        match allocator {
            Some(allocator) => allocator.offer_and_adjust(cx, dag),
            None => dag.tasks.offer(cx, dag.outputs.epoch(), cx.config.startup_executors),
        }
    }

    /// The next thing to do.
    pub fn poll_command(&mut self) -> Option<Command> {
        self.cx.commands.pop_front()
    }

    /// The next thing to tell listeners.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.cx.events.pop_front()
    }

    /// When to send [`Input::Tick`], if nothing else has happened by then.
    pub fn next_deadline(&self) -> Option<Time> {
        let allocation = self.allocator.as_ref().and_then(Allocator::next_deadline);
        [self.dag.next_deadline(), self.dag.tasks.next_deadline(&self.cx), allocation].into_iter().flatten().min()
    }

    /// A stage whose tasks leave a slot empty just now, because they wait for one nearer to their data.
    pub fn waiting_for_locality(&self) -> Option<StageId> {
        self.dag.tasks.locality_wait.map(|(_, stage)| stage)
    }

    /// Where the input of some reduce partitions is.
    ///
    /// # Errors
    ///
    /// A failure with no source, if any map output is missing or there is no such shuffle or partition.
    pub fn map_blocks(&self, shuffle: ShuffleId, reducers: Range<u32>) -> Result<MapBlocks, FetchFailure> {
        self.dag.outputs.blocks(shuffle, reducers, &self.cx.cluster)
    }

    /// Who has an attempt's output, best first: executors that stay, executors that drain, and the backup. Empty if
    /// that attempt is not the registered one.
    pub fn holders(&self, shuffle: ShuffleId, map: u32, task: TaskId) -> Vec<Holder> {
        self.dag.outputs.holders(shuffle, map, task, &self.cx.cluster)
    }

    /// The outputs that an executor holds, and that neither the backup nor another executor that stays does, each with
    /// its whole size. A released shuffle counts for as long as an active job uses it.
    pub fn sole_outputs(&self, executor: ExecutorId) -> Vec<(ShuffleId, MapBlock)> {
        self.dag.outputs.sole_outputs(executor, &self.cx.cluster)
    }

    /// How many tasks have been launched on an executor and have not ended, killed ones included.
    pub fn running_on(&self, executor: ExecutorId) -> u32 {
        self.dag.tasks.running_on(executor)
    }

    /// How many executors there should be, not counting those that drain. `None` without dynamic allocation.
    ///
    /// If there are more, leave them: the scheduler retires them when they have been idle.
    pub fn executors_wanted(&self) -> Option<u32> {
        self.allocator.as_ref().map(Allocator::wanted)
    }

    /// The executors that hold a cached partition.
    pub fn cache_locations(&self, dataset: DatasetId, partition: u32) -> &[ExecutorId] {
        self.dag.caches.locations(dataset, partition)
    }

    /// The work that waits for executors, including tasks that are being held.
    pub fn demand(&self) -> Demand {
        self.dag.tasks.demand()
    }

    /// Counts what it remembers. This visits every executor, shuffle and cached dataset.
    pub fn footprint(&self) -> Footprint {
        let mut footprint = Footprint::default();
        self.cx.cluster.measure(&mut footprint);
        self.dag.measure(&mut footprint);
        if let Some(allocator) = &self.allocator {
            allocator.measure(&mut footprint);
        }
        footprint
    }
}
