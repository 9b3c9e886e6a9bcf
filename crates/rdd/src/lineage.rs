//! All that one job may have to compute. Its datasets can belong to several front ends, as when a DataFrame is made from an RDD.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use firesteel_runtime::{JobCode, Payload, Result};
use firesteel_scheduler::{Dataset, DatasetId, Rerun, ShuffleId, TaskKind};

/// A dataset of another front end.
pub trait Foreign: Send + Sync {
    /// Its number.
    fn dataset(&self) -> DatasetId;

    /// Adds it, and all that it depends on.
    fn add_to(&self, lineage: &mut Lineage);
}

/// Makes a stage's payload, and keeps whatever the stage needs.
type StageCode = Box<dyn Fn() -> Result<Payload> + Send>;

/// A job's datasets, with the code of its last stage and of every stage that would run again if its output were lost.
#[derive(Default)]
pub struct Lineage {
    datasets: BTreeMap<DatasetId, Arc<Dataset>>,
    map_stages: HashMap<ShuffleId, StageCode>,
    result_stage: Option<StageCode>,
}

impl Lineage {
    /// Adds a dataset, and says whether it is new.
    pub fn add_dataset(&mut self, dataset: Arc<Dataset>) -> bool {
        self.datasets.insert(dataset.id, dataset).is_none()
    }

    /// Adds the stage that writes a shuffle.
    pub fn add_map_stage(&mut self, shuffle: ShuffleId, payload: impl Fn() -> Result<Payload> + Send + 'static) {
        self.map_stages.insert(shuffle, Box::new(payload));
    }

    /// Adds the stage whose results go to the driver.
    pub fn set_result_stage(&mut self, payload: impl Fn() -> Result<Payload> + Send + 'static) {
        self.result_stage = Some(Box::new(payload));
    }

    /// The datasets. Each is made after its parents, so those come first.
    pub fn datasets(&self) -> Vec<Arc<Dataset>> {
        self.datasets.values().cloned().collect()
    }

    /// Whether any of the datasets could hold other records when it is computed again.
    pub fn may_be_indeterminate(&self) -> bool {
        self.datasets.values().any(|dataset| matches!(dataset.rerun, Rerun::OrderSensitive | Rerun::Volatile))
    }
}

impl JobCode for Lineage {
    fn payload(&self, kind: TaskKind) -> Option<Result<Payload>> {
        let stage = match kind {
            TaskKind::Result(_) => self.result_stage.as_ref(),
            TaskKind::ShuffleMap(shuffle) => self.map_stages.get(&shuffle),
        };
        stage.map(|payload| payload())
    }
}
