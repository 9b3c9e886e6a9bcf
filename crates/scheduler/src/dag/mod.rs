//! The DAG scheduler, which cuts jobs into stages, runs each when its input exists, and repairs what is lost. It
//! knows nothing of cores.
//!
//! Handlers only record what happened and mark the stages that it may concern. `advance` then decides what runs.

mod advance;
mod completion;
mod eviction;
mod fetch_failure;
mod job;
mod loss;
mod preferences;
mod provenance;
mod rollback;
mod stage;
mod storage;
mod submit;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use self::job::ActiveJob;
use self::provenance::Provenance;
use self::stage::Stage;
use crate::cache::CacheTracker;
use crate::hash::Map;
use crate::map_output::MapOutputTracker;
use crate::task::TaskScheduler;
use crate::{Config, DatasetId, Footprint, JobId, ShuffleId, StageId, TaskId, Time};

pub(crate) struct DagScheduler {
    pub tasks: TaskScheduler,
    pub outputs: MapOutputTracker,
    pub caches: CacheTracker,
    jobs: BTreeMap<JobId, ActiveJob>,
    /// Every stage of every active job, skipped ones included.
    stages: BTreeMap<StageId, Stage>,
    map_stages: Map<ShuffleId, StageId>,
    next_stage: u32,
    /// The stages whose needs may have changed.
    to_review: BTreeSet<StageId>,
    /// The deadline of each stage whose state has one.
    timers: BTreeSet<(Time, StageId)>,
    provenance: Provenance,
    /// The cached datasets that killed tasks of an older generation may yet write to.
    tainted: BTreeSet<DatasetId>,
    /// The first task launched after the latest rollback, if there has been one.
    last_rollback: Option<TaskId>,
    cancelled_groups: VecDeque<Arc<str>>,
}

impl DagScheduler {
    pub fn new(config: &Config) -> Self {
        Self {
            tasks: TaskScheduler::new(config),
            outputs: MapOutputTracker::default(),
            caches: CacheTracker::default(),
            jobs: BTreeMap::new(),
            stages: BTreeMap::new(),
            map_stages: Map::default(),
            next_stage: 0,
            to_review: BTreeSet::new(),
            timers: BTreeSet::new(),
            provenance: Provenance::default(),
            tainted: BTreeSet::new(),
            last_rollback: None,
            cancelled_groups: VecDeque::new(),
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.timers.first().map(|&(deadline, _)| deadline)
    }

    pub fn measure(&self, footprint: &mut Footprint) {
        footprint.work += self.jobs.len() + self.stages.len() + self.map_stages.len();
        footprint.work += self.to_review.len() + self.timers.len() + self.tainted.len();
        footprint.cluster += self.cancelled_groups.len();
        self.tasks.measure(footprint);
        self.outputs.measure(footprint);
        self.caches.measure(footprint);
        self.provenance.measure(footprint);
    }

    fn map_stage(&self, shuffle: ShuffleId) -> Option<&Stage> {
        self.stages.get(self.map_stages.get(&shuffle)?)
    }

    /// A shuffle's map stage as messages name it.
    fn describe_shuffle(&self, shuffle: ShuffleId) -> String {
        self.map_stage(shuffle).map_or_else(|| format!("shuffle {shuffle}"), Stage::to_string)
    }
}
