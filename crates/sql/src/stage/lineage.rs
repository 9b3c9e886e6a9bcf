//! Stages as the scheduler sees them: datasets that read each other's shuffles.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use firesteel_runtime::{JobCode, Lease, Payload};
use firesteel_scheduler::{Dataset, Dependency, Location, Mapping, Shuffle, ShuffleId, TaskKind};

use super::explain::StageText;
use super::{Origin, Source, SourceExec};
use crate::exec_error::Result;
use crate::plan::PhysicalPlan;

/// Some tasks that run one plan. A stage has several after a union.
#[derive(Clone)]
pub struct Branch {
    pub plan: PhysicalPlan,
    pub tasks: usize,
}

/// One leaf of a stage's plans.
pub(super) struct StageInput {
    pub origin: Arc<Origin>,
    /// If the leaf reads a shuffle, the reducers that each of the stage's tasks takes.
    pub reducers: Vec<Vec<u32>>,
}

impl StageInput {
    pub fn dependency(self) -> Option<Dependency> {
        let parent = self.origin.exchange.as_ref()?.output.id;
        Some(Dependency::Narrow { parent, mapping: Mapping::Listed(self.reducers) })
    }
}

/// What a stage's tasks read, and where they would rather run.
pub(super) struct StageInputs {
    pub leaves: Vec<StageInput>,
    /// The preferred places of each task. There is an entry for every task.
    pub hints: Vec<Vec<Location>>,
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
        let mut inputs = Self { leaves: Vec::new(), hints: vec![Vec::new(); tasks] };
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
        }
        let mut reducers = Vec::new();
        if let Source::Shuffle(_, slices) = &*leaf.source {
            reducers.resize(self.hints.len(), Vec::new());
            for reader in readers {
                reducers[reader.task].extend(slices[reader.partition].reducers.clone());
            }
            reducers.iter_mut().for_each(Vec::dedup);
        }
        self.leaves.push(StageInput { origin: Arc::clone(&leaf.origin), reducers });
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
}

/// The code of a job's last stage, and of every stage that would have to run again if its output were lost.
#[derive(Default)]
pub(super) struct JobStages {
    pub result: Option<Payload>,
    pub maps: HashMap<ShuffleId, Arc<Exchange>>,
}

impl JobStages {
    /// Adds all that `last` reads, directly or not. Gives the datasets of these and of `last`, parents first.
    pub fn add_ancestors(&mut self, last: &PreparedStage) -> Vec<Arc<Dataset>> {
        let mut lineage = vec![Arc::clone(&last.dataset)];
        let mut pending = last.origins.clone();
        while let Some(origin) = pending.pop() {
            if let Some(exchange) = &origin.exchange
                && self.maps.insert(exchange.shuffle.id, Arc::clone(exchange)).is_none()
            {
                lineage.extend([&exchange.stage.dataset, &exchange.output].map(Arc::clone));
                pending.extend_from_slice(&exchange.stage.origins);
            }
        }
        // A dataset is made after its parents.
        lineage.sort_by_key(|dataset| dataset.id);
        lineage
    }
}

impl JobCode for JobStages {
    fn payload(&self, kind: TaskKind) -> Option<firesteel_runtime::Result<Payload>> {
        let payload = match kind {
            TaskKind::Result(_) => self.result.as_ref()?,
            TaskKind::ShuffleMap(shuffle) => &self.maps.get(&shuffle)?.stage.payload,
        };
        Some(Ok(payload.clone()))
    }
}
