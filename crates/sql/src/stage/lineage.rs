//! Stages as the scheduler sees them: datasets that read each other's shuffles.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use firesteel_rdd::Lineage;
use firesteel_rdd::frames::Frames;
use firesteel_runtime::{BlobId, Lease, Payload};
use firesteel_scheduler::{Dataset, DatasetId, Dependency, Location, Mapping, Shuffle};
use recursive::recursive;

use super::explain::StageText;
use super::{Origin, Source, SourceExec};
use crate::exec_error::Result;
use crate::plan::PhysicalPlan;

/// A task that reads more shares of a scan than this, as after `coalesce`, asks for the later lists as it needs them.
const MAX_LISTS_WITH_TASK: usize = 8;

/// Some tasks that run one plan. A stage has several after a union.
#[derive(Clone)]
pub struct Branch {
    pub plan: PhysicalPlan,
    pub tasks: usize,
}

/// One leaf of a stage's plans.
pub(super) struct StageInput {
    pub origin: Arc<Origin>,
    /// The first of the stage's tasks that reads the leaf.
    pub first_task: u32,
    /// If the leaf reads a shuffle or an RDD, the partitions of it that each task from that one on takes.
    pub partitions: Vec<Vec<u32>>,
}

impl StageInput {
    pub fn dependency(self) -> Option<Dependency> {
        let shuffle = self.origin.exchange.as_ref().map(|exchange| exchange.output.id);
        let parent = shuffle.or(self.origin.rdd.as_ref().map(Frames::dataset))?;
        Some(Dependency::Narrow { parent, mapping: Mapping::Listed { first: self.first_task, lists: self.partitions } })
    }
}

/// What a stage's tasks read, and where they would rather run.
pub(super) struct StageInputs {
    pub leaves: Vec<StageInput>,
    /// The preferred places of each task. There is an entry for every task.
    pub hints: Vec<Vec<Location>>,
    /// The lists of files that go with each task. It is empty if no task has any.
    pub blobs: Vec<Vec<BlobId>>,
}

/// One of a stage's tasks, and a partition of some plans that it runs.
#[derive(Clone, Copy)]
struct Reader {
    task: usize,
    partition: usize,
}

impl StageInputs {
    pub fn of(branches: &[Branch]) -> Result<Self> {
        let tasks = branches.iter().map(|branch| branch.tasks).sum();
        let mut inputs = Self { leaves: Vec::new(), hints: vec![Vec::new(); tasks], blobs: Vec::new() };
        let readers: Vec<_> = (0..tasks).map(|task| Reader { task, partition: task }).collect();
        inputs.add_branches(branches, &readers)?;
        Ok(inputs)
    }

    /// `readers` are in the order of their partitions.
    fn add_branches(&mut self, branches: &[Branch], mut readers: &[Reader]) -> Result<()> {
        let mut first = 0;
        for branch in branches {
            let own;
            (own, readers) =
                readers.split_at(readers.partition_point(|reader| reader.partition < first + branch.tasks));
            branch.plan.apply(|node| {
                if let Some(leaf) = node.downcast_ref::<SourceExec>() {
                    let shares = |&Reader { task, partition }: &Reader| {
                        let number = (branch.tasks > 1).then_some(partition - first);
                        leaf.source.shares_of(number).map(move |partition| Reader { task, partition })
                    };
                    self.add_leaf(leaf, &own.iter().flat_map(shares).collect::<Vec<_>>())?;
                }
                Ok(TreeNodeRecursion::Continue)
            })?;
            first += branch.tasks;
        }
        Ok(())
    }

    fn add_leaf(&mut self, leaf: &SourceExec, readers: &[Reader]) -> Result<()> {
        if let Some(nested) = leaf.nested() {
            let group = |&Reader { task, partition }: &Reader| {
                nested.groups[partition].clone().map(move |inner| Reader { task, partition: inner as usize })
            };
            let mut inner: Vec<_> = readers.iter().flat_map(group).collect();
            inner.sort_by_key(|reader| reader.partition);
            return self.add_branches(&leaf.origin.nested, &inner);
        }
        // A task that reads several shares would rather be near the first.
        for reader in readers {
            if let Some(hints) = leaf.origin.hints.get(reader.partition)
                && self.hints[reader.task].is_empty()
            {
                self.hints[reader.task].clone_from(hints);
            }
            if let Source::Files(files) = &*leaf.source
                && let Some(list) = files.list_on_driver(reader.partition)
            {
                self.blobs.resize(self.hints.len(), Vec::new());
                if self.blobs[reader.task].len() < MAX_LISTS_WITH_TASK {
                    self.blobs[reader.task].push(list);
                }
            }
        }
        let tasks = readers.iter().map(|reader| reader.task);
        let first_task = tasks.clone().min().unwrap_or(0);
        let mut partitions = Vec::new();
        if leaf.origin.exchange.is_some() || leaf.origin.rdd.is_some() {
            partitions.resize(tasks.max().map_or(0, |last| last + 1 - first_task), Vec::new());
            for reader in readers {
                let own = reader.partition as u32;
                partitions[reader.task - first_task].extend(match (&*leaf.source, &leaf.origin.rdd) {
                    (Source::Shuffle(_, slices), _) => slices[reader.partition].reducers.clone(),
                    (_, rdd) => own..rdd.as_ref().map_or(0, Frames::partitions).min(own + 1),
                });
            }
            partitions.iter_mut().for_each(Vec::dedup);
        }
        self.leaves.push(StageInput { origin: Arc::clone(&leaf.origin), first_task: first_task as u32, partitions });
        Ok(())
    }
}

/// A stage that is ready to be submitted.
pub struct PreparedStage {
    pub(super) dataset: Arc<Dataset>,
    pub(super) payload: Payload,
    pub(super) origins: Vec<Arc<Origin>>,
    /// `None` if the stage runs no plan, and so is not shown.
    pub(super) text: Option<Arc<StageText>>,
    /// Whether a task that runs again may give other rows, and not just the same in another order.
    pub is_indeterminate: bool,
}

impl PreparedStage {
    pub fn dataset(&self) -> DatasetId {
        self.dataset.id
    }

    /// Adds the stage's dataset, and all that it reads, directly or not.
    #[recursive]
    pub fn add_to(&self, lineage: &mut Lineage) {
        lineage.add_dataset(Arc::clone(&self.dataset));
        let mut pending = self.origins.clone();
        while let Some(origin) = pending.pop() {
            origin.rdd.iter().for_each(|rdd| rdd.add_to(lineage));
            if let Some(exchange) = origin.exchange.as_ref().filter(|exchange| exchange.add_to(lineage)) {
                pending.extend_from_slice(&exchange.stage.origins);
            }
        }
    }

    /// The number by which later stages name this one, or 0 if it is not shown.
    pub fn number(&self) -> usize {
        self.text.as_ref().map_or(0, |text| text.number)
    }
}

/// A map stage. Its output is kept for as long as the exchange is.
pub struct Exchange {
    pub shuffle: Shuffle,
    /// The output, as a dataset with a partition for each reducer.
    pub(super) output: Arc<Dataset>,
    pub stage: PreparedStage,
    pub(super) _lease: Lease,
}

impl Exchange {
    pub fn maps(&self) -> u32 {
        self.stage.dataset.partitions
    }

    /// Adds the stage, and says whether it is new.
    pub(super) fn add_to(self: &Arc<Self>, lineage: &mut Lineage) -> bool {
        let exchange = Arc::clone(self);
        lineage.add_map_stage(self.shuffle.id, move || Ok(exchange.stage.payload.clone()));
        lineage.add_dataset(Arc::clone(&self.stage.dataset));
        lineage.add_dataset(Arc::clone(&self.output))
    }
}
