//! Datasets of opaque bytes, for a front end whose records only it can read. Python's RDDs are these.
//!
//! A frame is its length in four big-endian bytes, and then that many bytes. It usually holds a batch of records. Frames
//! move between steps, and lie in shuffles and caches, as chunks: runs of whole frames.

mod actions;
pub mod chunk;
mod moves;
mod sources;

use std::sync::Arc;

use bytes::Bytes;
use firesteel_runtime::shipping::Code;
use firesteel_runtime::{Result, StorageLevel, Task, TaskResult};
use firesteel_scheduler::{DatasetId, Rerun};
use firesteel_storage::input::Listing;
use serde::{Deserialize, Serialize};

use crate::graph::Node;
pub use crate::graph::Site;
use crate::plan::{Plan, Recipe};
use crate::{Data, Lineage, Rdd};
pub use actions::{RunJob, SavedAs};
pub use moves::Routing;
pub use sources::FileLayout;

/// A partition's frames. After an error it is not read again.
pub type Chunks = Box<dyn Iterator<Item = TaskResult<Vec<u8>>>>;

/// A dataset of frames. Clones are the same dataset.
#[derive(Clone)]
pub struct Frames {
    /// Each of its batches is a chunk, so only operators that leave batches whole may be used on it.
    rdd: Rdd<u8>,
    node: Arc<Node>,
}

impl Frames {
    fn of(rdd: Rdd<u8>) -> Result<Self> {
        Ok(Self { node: rdd.node.clone()?, rdd })
    }

    /// How many partitions it has.
    pub fn partitions(&self) -> u32 {
        self.node.dataset.partitions
    }

    /// The scheduler's number for it.
    pub fn dataset(&self) -> DatasetId {
        self.node.dataset.id
    }

    /// The files that it depends on.
    pub fn listings(&self) -> Vec<Arc<Listing>> {
        self.node.listings()
    }

    /// Adds all that a job needs to compute it.
    pub fn add_to(&self, lineage: &mut Lineage) {
        self.node.add_to(lineage);
    }

    /// What a task of another front end reads it with. That task's dataset must depend on [this one](Self::dataset).
    pub fn reader(&self) -> Result<FramesReader> {
        self.node.steps().map(FramesReader)
    }

    /// What `compute` makes of each partition, whose number it is given. It must capture nothing.
    pub fn map_partitions<S: Data>(
        &self,
        site: &Site,
        state: S,
        compute: impl Fn(&Arc<S>, &Task, u32, Chunks) -> TaskResult<Chunks> + Send + Sync + 'static,
    ) -> Result<Self> {
        let compute = Code::new(compute);
        Self::of(self.rdd.narrow(site, Rerun::LikeInput, state, move |state, step, input| {
            compute(state, &step.task, step.partition, input)
        }))
    }

    /// Keeps each partition once it has been computed.
    pub fn persist(&self, level: StorageLevel) -> Result<()> {
        let recipe = Recipe::new(&(self.dataset(), level), |state, step| {
            let (dataset, level) = **state;
            let chunks =
                step.task.cached((dataset, step.partition), level, |parts| chunk::store(step.input(0)?, parts))?;
            Ok(Box::new(chunks) as Chunks)
        })?;
        self.node.persist(&self.rdd.driver, recipe);
        Ok(())
    }

    /// Drops the partitions that were kept, and keeps no more.
    pub fn unpersist(&self) {
        self.node.unpersist();
    }
}

/// The code that computes the partitions of some [`Frames`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FramesReader(Bytes);

impl FramesReader {
    /// Starts to compute a partition.
    pub fn read(&self, partition: u32, task: &Task) -> TaskResult<Chunks> {
        Plan::open(&self.0)?.output(partition, task)
    }
}
