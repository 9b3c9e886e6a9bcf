//! The part of a stage that has been planned so far.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::unnest::UnnestExec;
use recursive::recursive;

use super::choices::Estimate;
use super::rerun::is_positional;
use super::{KeyExpr, PhysicalPlan, with_inputs};
use crate::exec_error::Result;
use crate::stage::{Branch, SourceExec, row_bytes};

/// How many rows a generator such as `explode` is taken to make of each.
const GUESSED_ROWS_PER_LIST: u64 = 8;

#[derive(Clone)]
pub struct Fragment {
    pub branches: Vec<Branch>,
    /// A guess at the size of the rows in memory.
    pub bytes: u64,
    /// Whether the guess is unlikely to be far too low, as it can be after a join.
    pub size_is_reliable: bool,
    /// Sets of columns. Rows that agree on all of any one set are in the same task.
    pub clusters: Vec<Vec<usize>>,
    /// Whether the tasks' rows, one task after the other, are in an order that must be kept.
    pub is_ordered: bool,
}

/// Whether any operator of a plan, or of the plans nested in its leaves, passes a test.
#[recursive]
pub fn contains(plan: &PhysicalPlan, test: &dyn Fn(&PhysicalPlan) -> bool) -> bool {
    let nested = plan.downcast_ref::<SourceExec>().into_iter().flat_map(|leaf| &leaf.origin.nested);
    test(plan)
        || plan.children().into_iter().chain(nested.map(|branch| &branch.plan)).any(|input| contains(input, test))
}

/// The position of the column that a key is, if it is no more than a column.
pub fn position(key: &KeyExpr) -> Option<usize> {
    key.downcast_ref::<Column>().map(Column::index)
}

/// All of a schema's columns, as the outputs of a projection.
pub fn columns(schema: &Schema) -> impl Iterator<Item = (KeyExpr, String)> {
    schema
        .fields()
        .iter()
        .enumerate()
        .map(|(at, field)| (Arc::new(Column::new(field.name(), at)) as KeyExpr, field.name().clone()))
}

/// Keys as the outputs of a projection.
pub fn key_columns(keys: &[KeyExpr]) -> impl Iterator<Item = (KeyExpr, String)> {
    keys.iter().enumerate().map(|(at, key)| (Arc::clone(key), format!("key {at}")))
}

/// A plan whose columns have the names in `schema`.
fn renamed(plan: PhysicalPlan, schema: &Schema) -> Result<PhysicalPlan> {
    let own = plan.schema();
    if own.fields().iter().zip(schema.fields()).all(|(own, wanted)| own.name() == wanted.name()) {
        return Ok(plan);
    }
    let outputs = columns(&own).zip(schema.fields()).map(|((column, _), wanted)| (column, wanted.name().clone()));
    Ok(Arc::new(ProjectionExec::try_new(outputs, plan)?))
}

impl Fragment {
    pub fn new(plan: PhysicalPlan, tasks: usize, bytes: u64) -> Self {
        Self {
            branches: vec![Branch { plan, tasks }],
            bytes,
            size_is_reliable: true,
            clusters: Vec::new(),
            is_ordered: false,
        }
    }

    /// The tasks of all the arms, in one stage. Nothing is shuffled.
    pub fn union(arms: Vec<Self>, schema: &Schema) -> Result<Self> {
        let bytes = arms.iter().map(|arm| arm.bytes).fold(0, u64::saturating_add);
        let size_is_reliable = arms.iter().all(|arm| arm.size_is_reliable);
        // An arm's partitions are numbered from 0 for the functions within it, and on from the last arm's for those above.
        let apart = |(at, arm): (usize, Self)| match at > 0 && arm.has_operator(&is_positional) {
            true => arm.some_partitions(0..arm.tasks() as u32),
            false => Ok(arm),
        };
        let arms = arms.into_iter().enumerate().map(apart).collect::<Result<Vec<_>>>()?;
        let branches = arms
            .into_iter()
            .flat_map(|arm| arm.branches)
            .map(|Branch { plan, tasks }| Ok(Branch { plan: renamed(plan, schema)?, tasks }))
            .collect::<Result<_>>()?;
        // Spark gives the arms one after the other, and people rely on that.
        Ok(Self { branches, bytes, size_is_reliable, clusters: Vec::new(), is_ordered: true })
    }

    pub(super) fn estimate(&self) -> Estimate {
        let may_drop_rows = |node: &PhysicalPlan| !node.is::<SourceExec>() && !node.is::<ProjectionExec>();
        Estimate {
            bytes: self.bytes,
            size_is_reliable: self.size_is_reliable,
            may_shrink: self.has_operator(&may_drop_rows),
            row_bytes: row_bytes(&self.schema()),
            tasks: self.tasks(),
        }
    }

    pub fn has_operator(&self, test: &dyn Fn(&PhysicalPlan) -> bool) -> bool {
        self.branches.iter().any(|branch| contains(&branch.plan, test))
    }

    /// The number of partitions.
    pub fn tasks(&self) -> usize {
        self.branches.iter().map(|branch| branch.tasks).sum()
    }

    /// The columns. Any of them may hold NULLs, since they can in one branch and not in another.
    pub fn schema(&self) -> Arc<Schema> {
        let fields: Vec<_> = self.branches[0]
            .plan
            .schema()
            .fields()
            .iter()
            .map(|field| field.as_ref().clone().with_nullable(true))
            .collect();
        Arc::new(Schema::new(fields))
    }

    /// Puts a step on top of each branch. The size changes as the width of the rows does.
    pub fn map(self, step: impl Fn(PhysicalPlan) -> Result<PhysicalPlan>) -> Result<Self> {
        let branches = self
            .branches
            .iter()
            .map(|branch| Ok(Branch { plan: step(Arc::clone(&branch.plan))?, tasks: branch.tasks }))
            .collect::<Result<Vec<_>>>()?;
        let growth = row_bytes(&branches[0].plan.schema()) as f64 / row_bytes(&self.schema()) as f64;
        Ok(Self { branches, bytes: (self.bytes as f64 * growth) as u64, ..self })
    }

    /// Adds an operator that works on each row by itself.
    pub fn narrow(self, node: &PhysicalPlan) -> Result<Self> {
        let is_as_wide = self.schema().fields().len() == node.schema().fields().len();
        let mut result = self.map(|input| with_inputs(node, [input]))?;
        if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
            let moved =
                |&column: &usize| projection.expr().iter().position(|output| position(&output.expr) == Some(column));
            result.clusters =
                result.clusters.iter().filter_map(|cluster| cluster.iter().map(moved).collect()).collect();
        } else if node.is::<UnnestExec>() {
            result.bytes = result.bytes.saturating_mul(GUESSED_ROWS_PER_LIST);
            result.size_is_reliable = false;
            result.clusters.clear();
        } else if !is_as_wide {
            result.clusters.clear();
        }
        Ok(result)
    }

    pub fn clustered_by(self, keys: &[KeyExpr]) -> Self {
        Self { clusters: keys.iter().map(position).collect::<Option<_>>().into_iter().collect(), ..self }
    }

    pub fn is_clustered_by(&self, keys: &[KeyExpr]) -> bool {
        self.clusters
            .iter()
            .any(|cluster| cluster.iter().all(|&column| keys.iter().any(|key| position(key) == Some(column))))
    }

    /// The branches, with some more columns at the end of their rows.
    pub fn with_keys(&self, keys: &[KeyExpr]) -> Result<Vec<Branch>> {
        let extended = |plan: PhysicalPlan| {
            let all: Vec<_> = columns(&plan.schema()).chain(key_columns(keys)).collect();
            Ok(if keys.is_empty() { plan } else { Arc::new(ProjectionExec::try_new(all, plan)?) as PhysicalPlan })
        };
        Ok(self.clone().map(extended)?.branches)
    }
}
