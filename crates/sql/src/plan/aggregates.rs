//! Aggregates. Each task aggregates its own rows before the shuffle, unless the rows of each group are in one task already.
//!
//! ```text
//! Aggregate: final          Aggregate: final                 Aggregate: single
//!   Aggregate: partial  =>    shuffle by the keys      or      input
//!     input                     Aggregate: partial
//!                                 input
//! ```

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use firesteel_functions::aggregates::follows_order;
use firesteel_types::SparkError;

use super::rerun::is_positional;
use super::{Fragment, PhysicalPlan, Planner};
use crate::exec_error::Result;
use crate::stage::row_bytes;

/// Whether an aggregate computes with floats. Their last digit follows the partitions, which must then be Spark's.
fn rounds(aggregate: &AggregateExec) -> bool {
    aggregate
        .aggr_expr()
        .iter()
        .any(|call| call.field().data_type().is_floating() && !matches!(call.fun().name(), "min" | "max"))
}

impl Planner<'_> {
    pub(super) async fn aggregate(&self, last: &AggregateExec) -> Result<Fragment> {
        let first =
            last.input().downcast_ref::<AggregateExec>().ok_or_else(|| SparkError::unsupported("this aggregate"))?;
        let mut input = self.plan_stages(first.input()).await?;
        if !is_positional(last.input()) && !rounds(last) {
            input = input.merged_if_small()?;
        }
        let input_keys = first.group_expr().input_exprs();
        let output_keys = first.output_group_expr();
        let phase = |mode, like: &AggregateExec, input: PhysicalPlan| {
            let groups = like.group_expr().clone();
            let calls = like.aggr_expr().to_vec();
            let filters = like.filter_expr().to_vec();
            Ok(Arc::new(AggregateExec::try_new(mode, groups, calls, filters, input, first.input_schema())?)
                as PhysicalPlan)
        };
        let mut result = if self.is_together(&input, &input_keys) {
            input.map(|plan| phase(AggregateMode::Single, first, plan))?
        } else {
            let mut partial = input.map(|plan| phase(AggregateMode::Partial, first, plan))?;
            // `first` and `collect_list` after a sort must meet the tasks' states in order.
            partial.is_ordered &=
                input_keys.is_empty() || first.aggr_expr().iter().any(|call| follows_order(call.fun().name()));
            let states = self.cluster(partial, &output_keys, "an aggregate").await?;
            states.map(|plan| phase(AggregateMode::Final, last, plan))?
        };
        let schema = last.schema();
        if input_keys.is_empty() && schema.fields().iter().all(|field| !field.data_type().is_nested()) {
            result.bytes = row_bytes(&schema);
            result.size_is_reliable = true;
        }
        // The keys that the input was clustered by are among the grouping keys, but may be fewer.
        Ok(Fragment { is_ordered: false, ..result }.clustered_by(&output_keys))
    }
}
