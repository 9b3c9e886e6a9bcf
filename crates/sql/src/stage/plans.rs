//! The plans of some branches, in the form in which they reach a task.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::tree_node::TreeNode;
use firesteel_functions::FunctionCodec;
use parking_lot::Mutex;
use recursive::recursive;
use serde::{Deserialize, Serialize};

use super::codec::Codec;
use super::{Branch, Source, SourceExec, column_usage, narrowing, scan_filters, task_context};
use crate::exec;
use crate::exec_error::Result;
use crate::plan::PhysicalPlan;

#[derive(Debug, Serialize, Deserialize)]
struct EncodedBranch {
    tasks: usize,
    /// The number of its first partition among those of all the branches.
    first_partition: usize,
    /// The place of the plan's top operator among those of all the branches.
    first_operator: u32,
    /// Plans hold state, so each partition decodes its own.
    plan: Bytes,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EncodedPlans {
    branches: Vec<EncodedBranch>,
    pub(super) sources: Arc<Vec<Arc<Source>>>,
    /// How many operators the plans have, with those that are nested in their leaves.
    pub operators: u32,
}

/// A leaf that runs the partitions of other plans within its own task, as `coalesce` does.
#[derive(Debug, Serialize, Deserialize)]
pub struct Nested {
    pub plans: EncodedPlans,
    /// The partitions that each task runs, in this order.
    pub groups: Vec<Range<u32>>,
    /// In how many places any one of the plans holds rows.
    pub buffers: usize,
}

impl Nested {
    pub fn new(branches: &[Branch], groups: Vec<Range<u32>>) -> Result<Self> {
        let buffers = branches.iter().map(|branch| exec::buffers_in(&branch.plan)).max().unwrap_or(0);
        Ok(Self { plans: EncodedPlans::new(branches)?, groups, buffers })
    }

    /// The partitions that a task with these shares runs.
    pub fn partitions(&self, shares: Range<usize>) -> Vec<u32> {
        self.groups[shares].iter().cloned().flatten().collect()
    }
}

#[recursive]
fn operators_in(plan: &PhysicalPlan) -> u32 {
    let nested = plan.downcast_ref::<SourceExec>().and_then(SourceExec::nested);
    1 + nested.map_or(0, |nested| nested.plans.operators) + plan.children().into_iter().map(operators_in).sum::<u32>()
}

impl EncodedPlans {
    pub fn new(branches: &[Branch]) -> Result<Self> {
        let codec = Codec::default();
        let mut encoded = Vec::new();
        let mut operators = 0;
        for Branch { plan, tasks } in branches {
            let first_partition = encoded.last().map_or(0, |last: &EncodedBranch| last.first_partition + last.tasks);
            encoded.push(EncodedBranch {
                tasks: *tasks,
                first_partition,
                first_operator: operators,
                plan: codec.encode(plan)?,
            });
            operators += operators_in(plan);
        }
        Ok(Self { branches: encoded, sources: codec.sources.into_inner(), operators })
    }

    /// The branch that a partition belongs to, and its number among that branch's.
    fn branch_of(&self, partition: u32) -> (&EncodedBranch, usize) {
        let partition = partition as usize;
        let branch = &self.branches[self.branches.partition_point(|branch| branch.first_partition <= partition) - 1];
        (branch, partition - branch.first_partition)
    }

    /// The plan of one partition, and the place of its top operator.
    pub fn decode(&self, partition: u32) -> Result<(PhysicalPlan, u32)> {
        let (branch, number) = self.branch_of(partition);
        let codec = Codec {
            sources: Mutex::new(Arc::clone(&self.sources)),
            task: (branch.tasks > 1).then_some(number),
            functions: FunctionCodec { partition },
        };
        let plan = codec.decode(&branch.plan, task_context())?.transform_up(scan_filters::push_into_scan)?.data;
        Ok((column_usage::tell_scans(plan.transform_up(narrowing::narrow)?.data)?, branch.first_operator))
    }
}
