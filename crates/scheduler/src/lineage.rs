//! What the scheduler is told of a job: the shape of its datasets, and none of their code.

use std::sync::Arc;

use crate::{DatasetId, ExecutorId, JobId, NodeName, ShuffleId, ZoneName};

/// A job to run.
#[derive(Clone, Debug)]
pub struct JobSpec {
    /// Its number.
    pub id: JobId,
    /// The action and its source line, such as `collect at src/main.rs:20`.
    pub name: Arc<str>,
    /// Every dataset that the target depends on, parents before children.
    pub lineage: Vec<Arc<Dataset>>,
    /// What to compute.
    pub target: Target,
    /// A label by which several jobs can be cancelled together.
    pub group: Option<Arc<str>>,
    /// The pool whose fair share of the slots it runs in. Jobs that name none are one pool.
    pub pool: Option<Arc<str>>,
}

/// What a job computes.
#[derive(Clone, Debug)]
pub enum Target {
    /// Some partitions of a dataset.
    Result {
        /// The dataset.
        dataset: DatasetId,
        /// The partitions wanted. The result of `partitions[n]` is delivered in slot `n`.
        partitions: Vec<u32>,
        /// Whether the caller acts on no result until the job ends, so that results can be taken back.
        revocable: bool,
    },
    /// A shuffle's map outputs, with no reader.
    MapStage(Shuffle),
}

/// One step of a lineage.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// Its number.
    pub id: DatasetId,
    /// The operator and its source line, such as `map at src/main.rs:12`.
    pub name: Arc<str>,
    /// How many partitions it has.
    pub partitions: u32,
    /// What it reads.
    pub dependencies: Vec<Dependency>,
    /// Where each partition would rather be computed. Empty if none has a preference.
    pub hints: Vec<Vec<Location>>,
    /// Whether executors keep its partitions once they have computed them.
    ///
    /// This saves work and does not fix content. A partition is computed afresh whenever a task finds no copy: after an
    /// eviction or a loss, or while another task is still computing it. If the dataset is indeterminate, two tasks of
    /// one job may then see different records, just as if it were not cached. Only a shuffle's output is held to one
    /// generation.
    pub cached: bool,
    /// How a rerun of this step may differ from its first run.
    pub rerun: Rerun,
}

/// How a dataset reads a parent.
#[derive(Clone, Debug)]
pub enum Dependency {
    /// Within one task.
    Narrow {
        /// The parent.
        parent: DatasetId,
        /// Which of the parent's partitions each partition reads.
        mapping: Mapping,
    },
    /// Across a shuffle: partition `n` reads reduce partition `n` of every map output.
    Shuffle(Shuffle),
}

/// Which partitions of a narrow parent a partition reads.
#[derive(Clone, Debug)]
pub enum Mapping {
    /// The one with its own number.
    OneToOne,
    /// The parent's partitions appear in order from this partition on, as in a union.
    Offset(u32),
    /// Those listed for it.
    Listed {
        /// The partition that the first list is for. One that has no list, as in another arm of a union, reads none.
        first: u32,
        /// A list for each partition from there on.
        lists: Vec<Vec<u32>>,
    },
}

/// A redistribution of a dataset's records.
#[derive(Clone, Debug)]
pub struct Shuffle {
    /// Its number.
    pub id: ShuffleId,
    /// The operator that asked for it and its source line. The map stage takes this name.
    pub name: Arc<str>,
    /// The dataset whose partitions the map tasks compute.
    pub parent: DatasetId,
    /// How many parts each map output has.
    pub reducers: u32,
}

/// How a step's output may differ when it is computed again. Input that may differ in content makes any step's
/// output differ too, and a shuffle delivers its records in no fixed order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rerun {
    /// Only as its input does.
    #[default]
    LikeInput,
    /// In the order of its records.
    Unordered,
    /// In content, if its input comes in another order: sampling, or dealing records out in turn.
    OrderSensitive,
    /// In content, whatever its input.
    Volatile,
}

/// A place to run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// One executor, which implies its node and zone.
    Executor(ExecutorId),
    /// Any executor on a node, which implies its zone.
    Node(NodeName),
    /// Any executor in a zone.
    Zone(ZoneName),
}
