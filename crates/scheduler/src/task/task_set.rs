//! The tasks of one stage attempt, and the state of each.

use std::collections::BTreeMap;
use std::time::Duration;

use super::attempts::Attempt;
use super::delay::{Delay, WAITING_RUNGS};
use super::load::Backlog;
use super::pending::PendingTasks;
use super::pools::Priority;
use super::retry::{Avoided, Retries};
use crate::context::Context;
use crate::{ExecutorId, Locality, Location, StageId, TaskDescription, TaskKind};

/// The tasks of one stage attempt, as the DAG scheduler hands them over.
pub(crate) struct TaskSet {
    pub stage: StageId,
    pub attempt: u32,
    pub kind: TaskKind,
    pub priority: Priority,
    /// In order of key.
    pub tasks: Vec<TaskSpec>,
    /// Whether its preferences are worth waiting for.
    pub patient: bool,
}

pub(crate) struct TaskSpec {
    /// What the task's output is filed under, the same in every stage attempt: a map task's partition, or a result
    /// task's slot.
    pub key: u32,
    pub partition: u32,
    pub preferences: Vec<Location>,
}

/// What a task set may launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gate {
    Open,
    /// No speculative copies, since they would lack input.
    NoCopies,
    Closed,
}

/// Whether an attempt that gave no output uses up one of its task's tries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    Counted,
    Uncounted,
}

/// What became of a task after an attempt gave no output.
pub(crate) enum Sequel {
    Requeued,
    /// Another copy still runs, or the attempt belonged to a zombie set.
    Unchanged,
    /// It has failed this many times, which is too many.
    Exhausted(usize),
}

enum TaskState {
    Pending,
    Running { copies: u32 },
    Finished(TaskDescription),
}

struct Task {
    key: u32,
    partition: u32,
    state: TaskState,
    launches: u32,
    /// Where its counted failures were.
    failed_on: Vec<ExecutorId>,
    /// Where its other ended attempts were.
    left: Vec<ExecutorId>,
}

/// A stage's one launching task set. A zombie set has no manager: only its running attempts remain.
pub(super) struct TaskSetManager {
    pub stage: StageId,
    pub attempt: u32,
    pub kind: TaskKind,
    pub priority: Priority,
    pub gate: Gate,
    /// Pending tasks that have never failed.
    pub pending: PendingTasks,
    /// Pending tasks that have.
    pub retries: Retries,
    /// Slow tasks that wait for a second copy.
    pub speculatable: BTreeMap<usize, Avoided>,
    /// Its share of the task scheduler's backlog.
    pub counted: Backlog,
    pub delay: Delay,
    /// The level down to which every executor that was free in the last round has been offered in vain.
    pub offered_to: Option<Locality>,
    /// How long the successful attempts took. Kept only for speculation.
    pub durations: Vec<Duration>,
    tasks: Vec<Task>,
    finished: usize,
}

impl TaskSetManager {
    pub fn new(cx: &Context, set: TaskSet) -> Self {
        let pending = PendingTasks::new(set.tasks.iter().map(|task| task.preferences.as_slice()), &cx.cluster);
        let mut delay = Delay::new(&cx.config, set.patient);
        delay.reset(Locality::ProcessLocal, cx.now, &pending);
        let tasks = set.tasks.into_iter().map(|TaskSpec { key, partition, .. }| Task {
            key,
            partition,
            state: TaskState::Pending,
            launches: 0,
            failed_on: Vec::new(),
            left: Vec::new(),
        });
        Self {
            stage: set.stage,
            attempt: set.attempt,
            kind: set.kind,
            priority: set.priority,
            gate: Gate::Open,
            pending,
            retries: Retries::default(),
            speculatable: BTreeMap::new(),
            counted: Backlog::default(),
            delay,
            offered_to: None,
            durations: Vec::new(),
            tasks: tasks.collect(),
            finished: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn finished(&self) -> usize {
        self.finished
    }

    pub fn is_unfinished(&self, key: u32) -> bool {
        self.index_of(key).is_some_and(|index| !matches!(self.tasks[index].state, TaskState::Finished(_)))
    }

    pub fn wants_slots(&self) -> bool {
        let has_tasks = self.pending.len() > 0 || !self.retries.is_empty();
        match self.gate {
            Gate::Open => has_tasks || !self.speculatable.is_empty(),
            Gate::NoCopies => has_tasks,
            Gate::Closed => false,
        }
    }

    /// Whether it could leave a slot empty for the sake of a preference.
    pub fn may_wait(&self) -> bool {
        self.pending.nearest_preference().is_some_and(|nearest| self.delay.waits_from(nearest))
    }

    pub fn restart_delay(&mut self, cx: &Context) {
        self.delay.reset(Locality::ProcessLocal, cx.now, &self.pending);
    }

    pub fn pending_partitions(&self) -> impl Iterator<Item = u32> {
        self.retries.iter().chain(self.pending.iter()).map(|index| self.tasks[index].partition)
    }

    /// Rebuilds the ladder after these places have changed, and moves up to the best rung that is new.
    pub fn refresh(&mut self, cx: &Context, places: &[Location]) {
        let before = WAITING_RUNGS.map(|rung| self.pending.has(rung));
        for place in places {
            self.pending.refresh(place, &cx.cluster);
        }
        let gained = WAITING_RUNGS.into_iter().zip(before).find(|&(rung, had)| !had && self.pending.has(rung));
        if let Some((rung, _)) = gained.filter(|&(rung, _)| rung < self.delay.level()) {
            self.delay.reset(rung, cx.now, &self.pending);
        }
    }

    /// Records a launch, and returns the task's key and partition and the number of this try.
    pub fn start(&mut self, index: usize) -> (u32, u32, u32) {
        self.dequeue(index);
        let task = &mut self.tasks[index];
        let running = if let TaskState::Running { copies } = task.state { copies } else { 0 };
        task.state = TaskState::Running { copies: running + 1 };
        task.launches += 1;
        (task.key, task.partition, task.launches - 1)
    }

    /// Records a success, which may be a zombie set's.
    pub fn finish(&mut self, cx: &Context, winner: &Attempt) {
        let Some(index) = self.index_of(winner.key) else { return };
        self.dequeue(index);
        let before = std::mem::replace(&mut self.tasks[index].state, TaskState::Finished(winner.task));
        self.finished += usize::from(!matches!(before, TaskState::Finished(_)));
        if cx.config.speculation.is_some() {
            self.durations.push(cx.now.since(winner.launched));
        }
    }

    pub fn fail(&mut self, cx: &Context, attempt: &Attempt, fault: Fault) -> Sequel {
        let Some(index) = self.index_of_own(attempt) else { return Sequel::Unchanged };
        let task = &mut self.tasks[index];
        let TaskState::Running { copies } = &mut task.state else { return Sequel::Unchanged };
        *copies -= 1;
        let others_run = *copies > 0;
        match fault {
            Fault::Counted => task.failed_on.push(attempt.task.executor),
            Fault::Uncounted => task.left.push(attempt.task.executor),
        }
        let failures = task.failed_on.len();
        if !others_run {
            self.enqueue(index);
        }
        if fault == Fault::Counted && failures >= cx.config.max_task_failures as usize {
            Sequel::Exhausted(failures)
        } else if others_run {
            Sequel::Unchanged
        } else {
            Sequel::Requeued
        }
    }

    /// Requeues a finished task whose output was lost, and returns the attempt that had written it.
    pub fn reopen(&mut self, key: u32) -> Option<TaskDescription> {
        let index = self.index_of(key)?;
        let TaskState::Finished(winner) = self.tasks[index].state else { return None };
        self.finished -= 1;
        self.tasks[index].left.push(winner.executor);
        self.enqueue(index);
        Some(winner)
    }

    /// The task of an attempt, if that is its only copy and no other has been asked for.
    pub fn sole_copy(&self, attempt: &Attempt) -> Option<usize> {
        self.index_of_own(attempt).filter(|index| {
            matches!(self.tasks[*index].state, TaskState::Running { copies: 1 })
                && !self.speculatable.contains_key(index)
        })
    }

    pub fn ask_for_copy(&mut self, cx: &Context, index: usize, running_on: ExecutorId) {
        let task = &self.tasks[index];
        let visited = [&task.failed_on[..], &task.left, &[running_on]].concat();
        self.speculatable.insert(index, Avoided::nodes_of(&visited, &cx.cluster));
    }

    fn index_of(&self, key: u32) -> Option<usize> {
        // A first attempt usually has every key.
        if self.tasks.get(key as usize).is_some_and(|task| task.key == key) {
            return Some(key as usize);
        }
        self.tasks.binary_search_by_key(&key, |task| task.key).ok()
    }

    fn index_of_own(&self, attempt: &Attempt) -> Option<usize> {
        self.index_of(attempt.key).filter(|_| attempt.task.stage_attempt == self.attempt)
    }

    fn enqueue(&mut self, index: usize) {
        self.speculatable.remove(&index);
        let task = &mut self.tasks[index];
        task.state = TaskState::Pending;
        if task.failed_on.is_empty() {
            self.pending.push(index);
        } else {
            self.retries.insert(&task.failed_on, index);
        }
    }

    fn dequeue(&mut self, index: usize) {
        self.pending.remove(index);
        self.retries.remove(&self.tasks[index].failed_on, index);
        self.speculatable.remove(&index);
    }
}
