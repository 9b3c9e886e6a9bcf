//! Sorts, and the shuffle by ranges that they need.
//!
//! ```text
//! Sort             Sort                            Sort: top 10          Sort: top 10
//!   input    =>      shuffle by ranges               input         =>      gather
//!                      input                                                 Sort: top 10
//!                                                                              input
//! ```

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use firesteel_runtime::codec;

use super::choices::{Estimate, range_bounds};
use super::fragment::position;
use super::{Fragment, KeyExpr, PhysicalPlan, Planner};
use crate::exec::window_calls;
use crate::exec_error::Result;
use crate::stage::{KeyOrder, Partitioning, Sample, Sink};

/// The most rows for which each task sorts its own before a shuffle, so as to send only its best.
pub const MAX_TOP_ROWS: usize = 10_000;
/// Keys sampled for each partition that a sort is likely to have.
const KEYS_PER_PARTITION: u64 = 60;
/// Keys sampled for each partition that was asked for. Spark takes as many, so small tables are cut alike.
const KEYS_PER_WANTED_PARTITION: u64 = 300;
const MAX_SAMPLED_KEYS: u64 = 1_000_000;

/// Each task's rows, in the order of some keys.
pub fn sorted_by(input: PhysicalPlan, keys: impl IntoIterator<Item = (KeyExpr, SortOptions)>) -> Result<PhysicalPlan> {
    let ordering = LexOrdering::new(keys.into_iter().map(|(key, options)| PhysicalSortExpr::new(key, options)));
    Ok(ordering.map_or(Arc::clone(&input), |ordering| Arc::new(SortExec::new(ordering, input))))
}

/// Whether each task's rows are in the order of some columns already, as they are after a window with that order.
pub fn is_sorted_by(mut plan: &PhysicalPlan, keys: Vec<PhysicalSortExpr>) -> bool {
    let column_of = |key: &PhysicalSortExpr| Some((position(&key.expr)?, key.options));
    let mut wanted: Option<Vec<_>> = keys.iter().map(column_of).collect();
    while let Some(columns) = wanted {
        if let Some(sort) = plan.downcast_ref::<SortExec>() {
            return sort.expr().iter().map_while(column_of).take(columns.len()).eq(columns);
        }
        wanted = if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            columns
                .into_iter()
                .map(|(at, options)| Some((position(&projection.expr().get(at)?.expr)?, options)))
                .collect()
        } else if window_calls(plan).is_some()
            || plan.downcast_ref::<FilterExec>().is_some_and(|it| it.projection().is_none())
        {
            // A window's own results come after its input's columns.
            let width = plan.children()[0].schema().fields().len();
            Some(columns).filter(|columns| columns.iter().all(|&(at, _)| at < width))
        } else {
            return false;
        };
        plan = plan.children()[0];
    }
    false
}

fn sort_each_task(input: Fragment, sort: &SortExec) -> Result<Fragment> {
    input.map(|plan| Ok(Arc::new(SortExec::new(sort.expr().clone(), plan).with_fetch(sort.fetch()))))
}

impl Planner<'_> {
    pub(super) async fn sort(&self, input: Fragment, sort: &SortExec) -> Result<Fragment> {
        let gather = |rows: Fragment| self.gather(Fragment { is_ordered: false, ..rows }, "a sort");
        let placed = if input.tasks() == 1 {
            input
        } else if sort.fetch().is_some_and(|rows| rows <= MAX_TOP_ROWS) {
            gather(sort_each_task(input, sort)?).await?
        } else if self.tuning.sorts_in_one_task(input.estimate()) {
            gather(input).await?
        } else {
            self.shuffle_by_range(&input, sort.expr(), None, "a sort").await?
        };
        let sorted = Fragment { is_ordered: true, ..sort_each_task(placed, sort)? };
        if sort.fetch().is_some() { self.limit(sorted, 0, sort.fetch()).await } else { Ok(sorted) }
    }

    /// Shuffles so that each task's keys come before the next one's. The input runs twice: first to be sampled. With a
    /// `count`, the tasks get like numbers of rows, and there are fewer only for lack of distinct keys.
    pub(super) async fn shuffle_by_range(
        &self,
        input: &Fragment,
        ordering: &[PhysicalSortExpr],
        count: Option<u32>,
        purpose: &str,
    ) -> Result<Fragment> {
        let keys: Vec<_> = ordering.iter().map(|key| Arc::clone(&key.expr)).collect();
        let orders: Vec<KeyOrder> = ordering.iter().map(|key| key.options.into()).collect();
        let guess = input.estimate();
        let all_keys = match count {
            Some(count) => (KEYS_PER_WANTED_PARTITION * u64::from(count)).min(MAX_SAMPLED_KEYS),
            None => KEYS_PER_PARTITION * u64::from(self.tuning.reducers(&[guess])),
        };
        let keys_per_task = (all_keys / input.tasks() as u64).max(KEYS_PER_PARTITION) as usize;
        let sink = Sink::Sample { orders: orders.clone(), max_keys: keys_per_task };
        let results = self.run_into(&format!("sample for {purpose}"), &input.with_keys(&keys)?, sink).await?;
        let samples = results.iter().map(|result| codec::decode(result)).collect::<Result<Vec<Sample>, _>>()?;

        let title = format!("shuffle by range for {purpose}");
        if let Some(count) = count {
            let bounds = range_bounds(&samples, count, |sample| sample.rows);
            let reducers = if self.is_dry { count } else { bounds.len() as u32 + 1 };
            let shuffled = self.shuffle(input, &keys, Partitioning::Range { orders, bounds }, reducers, &title).await?;
            return Ok(shuffled.read_each());
        }
        let bytes = if self.is_dry { input.bytes } else { samples.iter().map(|sample| sample.bytes).sum() };
        let reducers = self.tuning.reducers(&[Estimate { bytes, size_is_reliable: true, ..guess }]);
        let bounds = range_bounds(&samples, reducers, |sample| sample.bytes);
        let shuffled = self.shuffle(input, &keys, Partitioning::Range { orders, bounds }, reducers, &title).await?;
        Ok(self.read_coalesced(&shuffled))
    }
}
