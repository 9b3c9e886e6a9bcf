//! Limits. They give the first rows in the order of the partitions, and run no more partitions than that takes.
//!
//! ```text
//! Limit 10           Stage 3   Limit 10 of stages 1 and 2, in order
//!   Filter     =>    Stage 2   Limit 10, Filter and Scan of partitions 2 to 5, since the first had too few rows
//!     Scan           Stage 1   Limit 10, Filter and Scan of partition 1
//! ```

use std::sync::Arc;

use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;

use super::ordering::MAX_TOP_ROWS;
use super::{Fragment, PhysicalPlan, Planner};
use crate::exec_error::Result;
use crate::stage::{Partitioning, ShuffleSlice, SourceExec, row_bytes};

/// Each round runs this many times as many partitions as the one before it.
const GROWTH: u32 = 4;

impl Planner<'_> {
    pub(super) async fn limit(&self, input: Fragment, skip: usize, fetch: Option<usize>) -> Result<Fragment> {
        let input = Fragment { is_ordered: true, ..input };
        let may_drop_rows = |node: &PhysicalPlan| !node.is::<SourceExec>() && !node.is::<ProjectionExec>();
        let first_rows = match fetch.map(|fetch| fetch.saturating_add(skip)) {
            _ if input.tasks() == 1 => input,
            // The rows will soon be found, and the task then starts no further partition.
            Some(..=MAX_TOP_ROWS) if !input.has_operator(&may_drop_rows) => input.coalesce(1)?,
            Some(wanted) => self.find_first_rows(input, wanted).await?,
            None => self.gather(input, "a limit").await?,
        };
        let mut result = first_rows.map(|plan| Ok(Arc::new(GlobalLimitExec::new(plan, skip, fetch))))?;
        if let Some(fetch) = fetch {
            let bytes = (fetch as u64).saturating_mul(4 * row_bytes(&result.schema()));
            result.bytes = if result.size_is_reliable { bytes.min(result.bytes) } else { bytes };
            result.size_is_reliable = true;
        }
        Ok(result)
    }

    /// One task's rows, which start with the first `wanted` of the input's.
    async fn find_first_rows(&self, input: Fragment, wanted: usize) -> Result<Fragment> {
        let input = input.map(|plan| Ok(Arc::new(LocalLimitExec::new(plan, wanted))))?;
        if self.is_dry {
            return self.gather(input, "a limit").await;
        }
        let tasks = input.tasks() as u32;
        let mut parts = Vec::new();
        let mut round = 0..1;
        let mut found = 0;
        let mut is_indeterminate = false;
        while !round.is_empty() && (found < wanted as u64 || parts.is_empty()) {
            let rows = input.some_partitions(round.clone())?;
            let shuffled = self.shuffle(&rows, &[], Partitioning::RoundRobin, 1, "gather for a limit").await?;
            found += shuffled.sizes.total.rows;
            is_indeterminate |= shuffled.is_indeterminate();
            parts.push(shuffled.read(vec![ShuffleSlice { is_ordered: true, ..ShuffleSlice::whole(0..1) }]));
            round = round.end..tasks.min(round.end + GROWTH * round.len() as u32);
        }
        // A stage that is lost may give fewer rows the second time. Only then does the task get as far as these.
        if is_indeterminate && !round.is_empty() {
            parts.push(Fragment { bytes: 0, ..input.some_partitions(round.start..tasks)? });
        }
        Fragment::union(parts, &input.schema())?.coalesce(1)
    }
}
