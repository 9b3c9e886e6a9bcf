//! The part of a stage that has been planned so far.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::projection::ProjectionExec;

use super::{Key, Plan, with_inputs};
use crate::fault::Result;
use crate::stage::{Branch, row_bytes};

#[derive(Clone)]
pub struct Fragment {
    pub branches: Vec<Branch>,
    /// A guess at the size of its rows in memory.
    pub bytes: u64,
    /// Whether the guess is unlikely to be far too low, as it can be after a join.
    pub is_bounded: bool,
    /// Sets of columns. Rows that agree on all of any one set are in the same task.
    pub clusters: Vec<Vec<usize>>,
    /// Whether its tasks' rows, one task after the other, are in an order that must be kept.
    pub is_ordered: bool,
}

pub fn position(key: &Key) -> Option<usize> {
    key.downcast_ref::<Column>().map(Column::index)
}

pub fn columns(schema: &Schema) -> impl Iterator<Item = (Key, String)> {
    schema
        .fields()
        .iter()
        .enumerate()
        .map(|(at, field)| (Arc::new(Column::new(field.name(), at)) as Key, field.name().clone()))
}

/// Keys as the outputs of a projection.
pub fn key_columns(keys: &[Key]) -> impl Iterator<Item = (Key, String)> {
    keys.iter().enumerate().map(|(at, key)| (Arc::clone(key), format!("key {at}")))
}

impl Fragment {
    pub fn new(plan: Plan, tasks: usize, bytes: u64) -> Self {
        Self {
            branches: vec![Branch { plan, tasks }],
            bytes,
            is_bounded: true,
            clusters: Vec::new(),
            is_ordered: false,
        }
    }

    pub fn union(sides: Vec<Self>, schema: &Schema) -> Result<Self> {
        let (mut branches, mut bytes, mut is_bounded) = (Vec::new(), 0u64, true);
        for side in sides {
            (bytes, is_bounded) = (bytes.saturating_add(side.bytes), is_bounded && side.is_bounded);
            for branch in side.branches {
                let own = branch.plan.schema();
                let renamed: Vec<_> = columns(&own)
                    .zip(schema.fields())
                    .map(|((column, _), field)| (column, field.name().clone()))
                    .collect();
                let is_alike = own.fields().iter().zip(schema.fields()).all(|(own, all)| own.name() == all.name());
                branches.push(if is_alike {
                    branch
                } else {
                    branch.with(Arc::new(ProjectionExec::try_new(renamed, Arc::clone(&branch.plan))?))
                });
            }
        }
        // Spark gives the sides one after the other, and people rely on that.
        Ok(Self { branches, bytes, is_bounded, clusters: Vec::new(), is_ordered: true })
    }

    pub fn tasks(&self) -> usize {
        self.branches.iter().map(|branch| branch.tasks).sum()
    }

    /// Its columns. Any of them may hold NULLs, since they can in one branch and not in another.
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

    /// With a step on top of each branch. Its size changes as the width of its rows does.
    pub fn map(self, step: impl Fn(Plan) -> Result<Plan>) -> Result<Self> {
        let branches = self
            .branches
            .iter()
            .map(|branch| Ok(branch.with(step(Arc::clone(&branch.plan))?)))
            .collect::<Result<Vec<_>>>()?;
        let growth = row_bytes(&branches[0].plan.schema()) as f64 / row_bytes(&self.schema()) as f64;
        Ok(Self { branches, bytes: (self.bytes as f64 * growth) as u64, ..self })
    }

    /// With an operator that works on each row by itself.
    pub fn narrow(self, node: &Plan) -> Result<Self> {
        let is_as_wide = self.schema().fields().len() == node.schema().fields().len();
        let mut result = self.map(|input| with_inputs(node, [input]))?;
        if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
            let moved =
                |&column: &usize| projection.expr().iter().position(|output| position(&output.expr) == Some(column));
            result.clusters =
                result.clusters.iter().filter_map(|cluster| cluster.iter().map(moved).collect()).collect();
        } else if node.name() == "UnnestExec" {
            (result.bytes, result.is_bounded, result.clusters) = (result.bytes.saturating_mul(8), false, Vec::new());
        } else if !is_as_wide {
            result.clusters.clear();
        }
        Ok(result)
    }

    pub fn clustered_by(self, keys: &[Key]) -> Self {
        Self { clusters: keys.iter().map(position).collect::<Option<_>>().into_iter().collect(), ..self }
    }

    pub fn is_clustered_by(&self, keys: &[Key]) -> bool {
        self.clusters
            .iter()
            .any(|cluster| cluster.iter().all(|&column| keys.iter().any(|key| position(key) == Some(column))))
    }

    /// Its branches, with some more columns at the end of their rows.
    pub fn with_keys(&self, keys: &[Key]) -> Result<Vec<Branch>> {
        let extended = |plan: Plan| {
            let all: Vec<_> = columns(&plan.schema()).chain(key_columns(keys)).collect();
            Ok(if keys.is_empty() { plan } else { Arc::new(ProjectionExec::try_new(all, plan)?) as Plan })
        };
        Ok(self.clone().map(extended)?.branches)
    }
}
