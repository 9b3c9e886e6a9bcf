//! Stages, their states, and the bookkeeping that goes with a change of state.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::DagScheduler;
use super::eviction::CacheReaders;
use super::fetch_failure::Strike;
use crate::context::Context;
use crate::map_output::MapOutputTracker;
use crate::plan::Plan;
use crate::{Event, JobId, ShuffleId, StageId, StageInfo, TaskKind, Time};

pub(super) enum StageState {
    /// It is finished, or nothing needs it for now.
    Idle,
    /// It is needed, and its next attempt starts when these shuffles are complete.
    Waiting(BTreeSet<ShuffleId>),
    /// An attempt is under way. Its unlaunched tasks are held while any shuffle that they need is being repaired.
    Running { attempt: StageInfo, repairing: BTreeSet<ShuffleId> },
    /// A fetch failed. It pauses so that the other failures with the same cause can come in.
    Failed { resubmit_at: Time },
    /// It is out of attempts, unless an executor that it blames turns out to have been disrupted. With no deadline,
    /// such an executor has disconnected and its fate is sure to be reported.
    AwaitingVerdict { deadline: Option<Time> },
}

impl StageState {
    /// Needed, but not yet reviewed.
    pub fn unreviewed() -> Self {
        Self::Waiting(BTreeSet::new())
    }

    pub fn awaits(&self, shuffle: ShuffleId) -> bool {
        match self {
            Self::Waiting(shuffles) | Self::Running { repairing: shuffles, .. } => shuffles.contains(&shuffle),
            Self::Idle | Self::Failed { .. } | Self::AwaitingVerdict { .. } => false,
        }
    }

    fn deadline(&self) -> Option<Time> {
        match self {
            Self::Failed { resubmit_at } => Some(*resubmit_at),
            Self::AwaitingVerdict { deadline } => *deadline,
            Self::Idle | Self::Waiting(_) | Self::Running { .. } => None,
        }
    }
}

pub(super) enum StageKind {
    ShuffleMap(ShuffleMapStage),
    Result(ResultStage),
}

pub(super) struct ShuffleMapStage {
    pub shuffle: ShuffleId,
    /// Whether the outputs go when the stage does.
    pub released: bool,
}

pub(super) struct ResultStage {
    pub job: JobId,
    pub revocable: bool,
    /// The partition for each slot.
    pub partitions: Vec<u32>,
    pub delivered: Deliveries,
}

pub(super) struct Deliveries {
    pub slots: Vec<bool>,
    pub count: u32,
    pub bytes: u64,
}

impl Deliveries {
    pub fn none_of(slots: usize) -> Self {
        Self { slots: vec![false; slots], count: 0, bytes: 0 }
    }
}

pub(super) struct Stage {
    pub id: StageId,
    pub name: Arc<str>,
    pub kind: StageKind,
    pub plan: Arc<Plan>,
    /// The step of `plan` that its tasks compute.
    pub step: usize,
    /// Every shuffle that its tasks may read, in order.
    pub parents: Vec<ShuffleId>,
    pub children: BTreeSet<StageId>,
    pub jobs: BTreeSet<JobId>,
    /// Changed only through [`DagScheduler::set_state`].
    pub state: StageState,
    /// How many attempts have been submitted.
    pub attempts: u32,
    pub strikes: Vec<Strike>,
    /// The parents that a task has failed to read. They are needed whatever the caches seem to hold.
    pub proven_needs: BTreeSet<ShuffleId>,
    /// The most partitions that it has had finished at once.
    pub high_water: u32,
    /// Built at the first eviction that finds it running without all of its parents.
    pub cache_readers: OnceLock<CacheReaders>,
}

impl Stage {
    pub fn shuffle(&self) -> Option<ShuffleId> {
        match &self.kind {
            StageKind::ShuffleMap(map) => Some(map.shuffle),
            StageKind::Result(_) => None,
        }
    }

    pub fn task_kind(&self) -> TaskKind {
        match &self.kind {
            StageKind::ShuffleMap(map) => TaskKind::ShuffleMap(map.shuffle),
            StageKind::Result(result) => TaskKind::Result(result.job),
        }
    }

    pub fn partitions(&self) -> u32 {
        match &self.kind {
            StageKind::ShuffleMap(_) => self.plan.steps[self.step].dataset.partitions,
            StageKind::Result(result) => result.partitions.len() as u32,
        }
    }

    /// The partition that the task with this key computes.
    pub fn partition_of(&self, key: u32) -> u32 {
        match &self.kind {
            StageKind::ShuffleMap(_) => key,
            StageKind::Result(result) => result.partitions[key as usize],
        }
    }

    pub fn finished(&self, outputs: &MapOutputTracker) -> u32 {
        match &self.kind {
            StageKind::ShuffleMap(map) => outputs.available(map.shuffle),
            StageKind::Result(result) => result.delivered.count,
        }
    }

    /// The key and partition of each task that is still to do, in order of key.
    pub fn missing(&self, outputs: &MapOutputTracker) -> Vec<(u32, u32)> {
        match &self.kind {
            StageKind::ShuffleMap(map) => {
                outputs.missing(map.shuffle).map(|partition| (partition, partition)).collect()
            }
            StageKind::Result(ResultStage { partitions, delivered, .. }) => {
                (0..).zip(partitions.iter().copied()).filter(|&(slot, _)| !delivered.slots[slot as usize]).collect()
            }
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stage {} ({})", self.id, self.name)
    }
}

impl DagScheduler {
    /// The stage as it stands, under the number of its latest attempt.
    pub(super) fn stage_info(&self, stage: &Stage) -> StageInfo {
        let mut parents: Vec<_> = stage.parents.iter().filter_map(|id| self.map_stages.get(id)).copied().collect();
        parents.sort_unstable();
        StageInfo {
            id: stage.id,
            attempt: stage.attempts.saturating_sub(1),
            kind: stage.task_kind(),
            name: stage.name.clone(),
            parents,
            partitions: stage.partitions(),
            tasks: stage.partitions() - stage.finished(&self.outputs),
        }
    }

    /// Changes a stage's state. An attempt that was under way ends, with `failure` as the reason, and becomes a zombie.
    pub(super) fn set_state(&mut self, cx: &mut Context, id: StageId, state: StageState, failure: Option<&str>) {
        let Some(stage) = self.stages.get_mut(&id) else { return };
        if let Some(deadline) = stage.state.deadline() {
            self.timers.remove(&(deadline, id));
        }
        if let Some(deadline) = state.deadline() {
            self.timers.insert((deadline, id));
        }
        if let StageState::Running { attempt, .. } = std::mem::replace(&mut stage.state, state) {
            self.tasks.retire(id);
            cx.event(Event::StageCompleted(attempt, failure.map(str::to_owned)));
        }
    }

    /// Ends a stage's attempt, if it has one, and has the stage considered for another.
    pub(super) fn resubmit(&mut self, cx: &mut Context, id: StageId, failure: Option<&str>) {
        self.set_state(cx, id, StageState::unreviewed(), failure);
        self.to_review.insert(id);
    }
}
