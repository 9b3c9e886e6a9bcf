//! The task scheduler, which places the tasks of task sets in executors' slots. It knows nothing of how stages depend
//! on one another.

mod attempts;
mod delay;
mod load;
mod offer;
mod pending;
mod pools;
mod retry;
mod slots;
mod speculation;
mod task_set;

use std::collections::{BTreeMap, BTreeSet};

use self::attempts::Attempts;
pub(crate) use self::attempts::{Attempt, Phase};
use self::load::Backlog;
pub(crate) use self::load::Load;
use self::pools::Pools;
pub(crate) use self::pools::{PoolName, Priority};
use self::slots::Slots;
use self::task_set::TaskSetManager;
pub(crate) use self::task_set::{Fault, Gate, Sequel, TaskSet, TaskSpec};
use crate::cluster::{Departure, Presence};
use crate::context::Context;
use crate::{
    Config, Demand, Event, ExecutorId, Footprint, Location, NodeName, StageId, TaskDescription, TaskId, Time, ZoneName,
};

pub(crate) struct TaskScheduler {
    sets: BTreeMap<StageId, TaskSetManager>,
    pools: Pools,
    /// The sets held until enough executors have joined. `None` once start-up is over.
    startup_hold: Option<BTreeSet<StageId>>,
    slots: Slots,
    attempts: Attempts,
    /// The sum of what each set last counted.
    backlog: Backlog,
    /// When the earliest wait for a nearer slot ends, and whose it is.
    pub locality_wait: Option<(Time, StageId)>,
    speculation_deadline: Option<Time>,
}

/// An attempt that its executor has reported on.
pub(crate) struct Ended {
    pub attempt: Attempt,
    /// Whether it was the last task that kept its executor fenced.
    pub lifted_fence: bool,
}

impl TaskScheduler {
    pub fn new(config: &Config) -> Self {
        Self {
            sets: BTreeMap::new(),
            pools: Pools::default(),
            startup_hold: (config.startup_executors > 0).then(BTreeSet::new),
            slots: Slots::new(config.seed, config.allocation.is_some()),
            backlog: Backlog::default(),
            attempts: Attempts::default(),
            locality_wait: None,
            speculation_deadline: None,
        }
    }

    pub fn add_executor(&mut self, cx: &mut Context, executor: ExecutorId, name: String, node: NodeName, cores: u32) {
        let capacity = cores / cx.config.task_cpus.max(1);
        if !cx.cluster.add(executor, name.clone(), node.clone(), capacity > 0) {
            return;
        }
        let zone = cx.cluster.zone(&node).cloned();
        cx.event(Event::ExecutorAdded { executor, name, node, zone, cores });
        self.slots.add(executor, capacity as usize);
        self.refresh_ladders(cx, executor);
    }

    /// Stops offering an executor that is still connected, and returns whether it had been staying.
    pub fn decommission_executor(&mut self, cx: &mut Context, executor: ExecutorId, departure: Departure) -> bool {
        let was_staying = cx.cluster.decommission(executor, departure);
        if was_staying {
            self.slots.close(executor);
            self.refresh_ladders(cx, executor);
        }
        was_staying
    }

    /// Stops offering an executor. Its attempts stay as they are.
    pub fn disconnect_executor(&mut self, cx: &mut Context, executor: ExecutorId) {
        cx.cluster.set_presence(executor, Presence::Disconnected);
        self.slots.close(executor);
        self.refresh_ladders(cx, executor);
    }

    /// Ends a disconnected executor's attempts, and returns them to be settled.
    pub fn remove_executor(&mut self, executor: ExecutorId) -> Vec<Attempt> {
        self.slots.remove(executor).into_iter().filter_map(|task| self.remove_attempt(task)).collect()
    }

    pub fn set_zone(&mut self, cx: &mut Context, node: NodeName, zone: Option<ZoneName>) {
        let before = cx.cluster.set_zone(&node, zone.clone());
        if before == zone {
            return;
        }
        let zones = before.into_iter().chain(zone).map(Location::Zone);
        let places: Vec<_> = zones.chain([Location::Node(node)]).collect();
        for set in self.sets.values_mut() {
            set.refresh(cx, &places);
            set.offered_to = None;
        }
    }

    /// Takes a stage's next attempt. The last one must have been retired.
    pub fn submit(&mut self, cx: &Context, set: TaskSet) {
        let set = TaskSetManager::new(cx, set);
        let stage = set.stage;
        if let Some(held) = &mut self.startup_hold
            && set.may_wait()
        {
            held.insert(stage);
        }
        self.sets.insert(stage, set);
        self.wake(stage);
    }

    /// Makes a stage's set a zombie: it launches nothing more, though its running attempts may still succeed.
    pub fn retire(&mut self, stage: StageId) {
        let Some(set) = self.sets.remove(&stage) else { return };
        self.pools.dequeue(&set.priority, stage);
        self.backlog.replace(set.counted, Backlog::default());
        if let Some(held) = &mut self.startup_hold {
            held.remove(&stage);
        }
        if self.sets.is_empty() {
            self.speculation_deadline = None;
        }
    }

    /// Kills the attempts of a stage whose set has been retired.
    pub fn kill_stage(&mut self, cx: &mut Context, stage: StageId) {
        self.attempts.kill(cx, stage, 0..=u32::MAX);
    }

    /// Gives no new task to any executor that still runs a killed one older than `before`, until that has ended.
    pub fn fence_killed_attempts(&mut self, before: TaskId) {
        for task in self.attempts.killed().into_iter().take_while(|task| task.id < before) {
            self.slots.fence(task.executor, task.id);
        }
    }

    pub fn has_fences(&self) -> bool {
        self.slots.has_fences()
    }

    pub fn set_gate(&mut self, cx: &Context, stage: StageId, gate: Gate) {
        let Some(set) = self.sets.get_mut(&stage).filter(|set| set.gate != gate) else { return };
        if std::mem::replace(&mut set.gate, gate) == Gate::Closed {
            set.restart_delay(cx);
        }
        self.wake(stage);
    }

    pub fn set_priority(&mut self, stage: StageId, priority: Priority) {
        let Some(set) = self.sets.get_mut(&stage) else { return };
        let before = std::mem::replace(&mut set.priority, priority);
        if before.job != set.priority.job && self.pools.dequeue(&before, stage) {
            self.pools.enqueue(&set.priority, stage);
        }
    }

    pub fn confirm_running(&mut self, task: TaskId) {
        self.attempts.confirm_running(task);
    }

    /// Frees an attempt's slot. Unless it was killed, the caller must then pass it to [`succeed`](Self::succeed) or
    /// [`fail`](Self::fail), or retire its set.
    pub fn end(&mut self, task: TaskId) -> Option<Ended> {
        let attempt = self.remove_attempt(task)?;
        Some(Ended { lifted_fence: self.slots.vacate(attempt.task.executor, task), attempt })
    }

    /// Finishes an attempt's task in whichever set now has it, and kills its other copies.
    pub fn succeed(&mut self, cx: &mut Context, winner: &Attempt) {
        let stage = winner.task.stage;
        self.attempts.kill(cx, stage, winner.key..=winner.key);
        if let Some(set) = self.sets.get_mut(&stage) {
            set.finish(cx, winner);
        }
        self.recount(stage);
        self.watch_for_slow_tasks(cx, stage);
    }

    pub fn fail(&mut self, cx: &Context, attempt: &Attempt, fault: Fault) -> Sequel {
        let stage = attempt.task.stage;
        let sequel = self.sets.get_mut(&stage).map_or(Sequel::Unchanged, |set| set.fail(cx, attempt, fault));
        if matches!(sequel, Sequel::Requeued) {
            self.wake(stage);
        }
        self.watch_for_slow_tasks(cx, stage);
        sequel
    }

    /// Requeues a task of a launching set if it had finished, and returns the attempt that had finished it.
    pub fn reopen(&mut self, stage: StageId, key: u32) -> Option<TaskDescription> {
        let winner = self.sets.get_mut(&stage)?.reopen(key)?;
        self.wake(stage);
        Some(winner)
    }

    /// Whether a stage has a launching set, all of whose tasks have finished.
    pub fn has_finished(&self, stage: StageId) -> bool {
        self.sets.get(&stage).is_some_and(|set| set.finished() == set.len())
    }

    pub fn launching_stages(&self) -> impl Iterator<Item = StageId> {
        self.sets.keys().copied()
    }

    /// Whether a stage's launching set has this task, waiting or running.
    pub fn is_unfinished(&self, stage: StageId, key: u32) -> bool {
        self.sets.get(&stage).is_some_and(|set| set.is_unfinished(key))
    }

    pub fn pending_partitions(&self, stage: StageId) -> impl Iterator<Item = u32> {
        self.sets.get(&stage).into_iter().flat_map(TaskSetManager::pending_partitions)
    }

    pub fn running_partitions(&self, stage: StageId) -> impl Iterator<Item = u32> {
        self.attempts.of_stage(stage).map(|attempt| attempt.task.partition)
    }

    pub fn executor_of(&self, task: TaskId) -> Option<ExecutorId> {
        self.attempts.get(task).map(|attempt| attempt.task.executor)
    }

    pub fn running_on(&self, executor: ExecutorId) -> u32 {
        u32::try_from(self.slots.taken(executor)).unwrap_or(u32::MAX)
    }

    /// An executor that may have become idle or ceased to be. These are recorded only under dynamic allocation.
    pub fn poll_turned(&mut self) -> Option<ExecutorId> {
        self.slots.poll_turned()
    }

    pub fn next_task_id(&self) -> TaskId {
        self.attempts.next_id()
    }

    pub fn next_deadline(&self, cx: &Context) -> Option<Time> {
        let held = self.startup_hold.as_ref().is_some_and(|held| !held.is_empty());
        let startup = held.then_some(Time(cx.config.startup_wait));
        [self.locality_wait.map(|(ends, _)| ends), self.speculation_deadline, startup].into_iter().flatten().min()
    }

    pub fn demand(&self) -> Demand {
        let narrow = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let mut places: BTreeMap<&Location, usize> = BTreeMap::new();
        for set in self.sets.values() {
            for (place, tasks) in set.pending.demand() {
                *places.entry(place).or_default() += tasks;
            }
        }
        let mut demand = Demand {
            pending_tasks: narrow(self.backlog.total()),
            running_tasks: narrow(self.attempts.count()),
            ..Demand::default()
        };
        for (place, tasks) in places {
            match place {
                Location::Executor(_) => {}
                Location::Node(node) => demand.nodes.push((node.clone(), narrow(tasks))),
                Location::Zone(zone) => demand.zones.push((zone.clone(), narrow(tasks))),
            }
        }
        demand
    }

    pub fn measure(&self, footprint: &mut Footprint) {
        footprint.work += self.sets.len() + self.startup_hold.as_ref().map_or(0, BTreeSet::len);
        footprint.work += self.backlog.total();
        self.pools.measure(footprint);
        self.attempts.measure(footprint);
        self.slots.measure(footprint);
    }

    fn remove_attempt(&mut self, task: TaskId) -> Option<Attempt> {
        self.attempts.remove(task).inspect(|attempt| self.pools.task_ended(&attempt.pool))
    }

    /// Has every free executor offered to a set in the next round.
    fn wake(&mut self, stage: StageId) {
        self.recount(stage);
        let held = self.startup_hold.as_ref().is_some_and(|held| held.contains(&stage));
        if let Some(set) = self.sets.get_mut(&stage).filter(|_| !held) {
            set.offered_to = None;
            self.pools.enqueue(&set.priority, stage);
        }
    }

    fn refresh_ladders(&mut self, cx: &Context, executor: ExecutorId) {
        let places: Vec<_> = cx.cluster.places(executor).collect();
        for set in self.sets.values_mut() {
            set.refresh(cx, &places);
            // An executor that a task names reveals a node and a zone, whose other executors may be free.
            if set.pending.is_preferred(&Location::Executor(executor)) {
                set.offered_to = None;
            }
        }
    }

    fn end_startup_if_due(&mut self, cx: &Context, expected: u32) {
        let due = cx.cluster.joined() >= u64::from(expected) || cx.now.0 >= cx.config.startup_wait;
        for stage in self.startup_hold.take_if(|_| due).into_iter().flatten() {
            if let Some(set) = self.sets.get_mut(&stage) {
                set.restart_delay(cx);
            }
            self.wake(stage);
        }
    }
}
