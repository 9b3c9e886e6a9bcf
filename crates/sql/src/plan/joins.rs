//! Joins. One side is usually shuffled and measured first, and its size decides what becomes of the other.
//!
//! ```text
//!                if b turns out small        otherwise
//! Join           Join                        Join
//!   a      =>      a                           shuffle of a by its keys
//!   b              broadcast of b              shuffle of b by its keys
//! ```
//!
//! [`choices`](super::choices) decides, and this file carries that out.

use std::sync::Arc;

use datafusion::common::{JoinType, NullEquality};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode};
use firesteel_types::SparkError;
use recursive::recursive;

use super::choices::{self, Estimate, JoinFacts, JoinStart, JoinStrategy};
use super::fragment::{contains, position};
use super::pending_filters::{self, PendingFilter};
use super::shuffled::Shuffled;
use super::sides::{Side, Sides, can_broadcast, gives_both};
use super::{Fragment, KeyExpr, PhysicalPlan, Planner, runtime_filters, with_inputs};
use crate::exec_error::Result;
use crate::stage::{Partitioning, ShuffleSlice, SourceExec};

/// A join of any sort.
#[derive(Clone, Copy)]
struct JoinNode<'p> {
    node: &'p PhysicalPlan,
    kind: JoinType,
}

/// A join on equal keys.
struct EquiJoin<'p> {
    join: JoinNode<'p>,
    keys: Sides<Vec<KeyExpr>>,
    nulls_match: bool,
    facts: JoinFacts,
}

/// The bytes that a plan reads from its tables.
#[recursive]
fn scanned_bytes(plan: &PhysicalPlan) -> u64 {
    let own = plan.downcast_ref::<SourceExec>().map_or(0, |source| source.origin.bytes);
    plan.children().into_iter().map(scanned_bytes).fold(own, u64::saturating_add)
}

impl<'p> JoinNode<'p> {
    fn inputs(self) -> Sides<&'p PhysicalPlan> {
        let inputs = self.node.children();
        Sides::new(inputs[0], inputs[1])
    }

    /// The join on other inputs. It builds its table from the side `build`, and streams the other.
    fn rebuilt(self, inputs: Sides<PhysicalPlan>, build: Side) -> Result<PhysicalPlan> {
        let node = with_inputs(self.node, inputs.into_array())?;
        if build == Side::Left {
            Ok(node)
        } else if let Some(join) = node.downcast_ref::<HashJoinExec>() {
            Ok(join.swap_inputs(PartitionMode::CollectLeft)?)
        } else if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
            Ok(join.swap_inputs()?)
        } else if let Some(join) = node.downcast_ref::<CrossJoinExec>() {
            Ok(join.swap_inputs()?)
        } else {
            Err(SparkError::unsupported(node.name()).into())
        }
    }

    /// Adds the join to the tasks of the side `host`. The other side has one branch, whose plan each of them runs too.
    fn in_tasks_of(self, host: Side, sides: Sides<&Fragment>, build: Side) -> Result<Fragment> {
        let guest = sides[host.other()];
        let guest_plan = &guest.branches[0].plan;
        let mut result =
            sides[host].clone().map(|plan| self.rebuilt(Sides::with(host, plan, Arc::clone(guest_plan)), build))?;

        // Otherwise some of the join's rows have NULLs in the host's columns, or lack those columns.
        let rows_follow_host = can_broadcast(self.kind, host.other());
        if !rows_follow_host {
            result.clusters.clear();
        } else if host == Side::Right && gives_both(self.kind) {
            let left_width = guest_plan.schema().fields().len();
            result.clusters.iter_mut().flatten().for_each(|column| *column += left_width);
        }
        result.size_is_reliable &= rows_follow_host && !gives_both(self.kind);
        if !result.size_is_reliable {
            result.bytes = result.bytes.max(guest.bytes);
        }
        result.is_ordered = false;
        Ok(result)
    }

    /// Adds the join to the tasks of `streamed`, each of which builds a table from all of `held`, the side `build`.
    fn holding(self, build: Side, held: &Fragment, streamed: &Fragment) -> Result<Fragment> {
        self.in_tasks_of(build.other(), Sides::with(build, held, streamed), build)
    }
}

impl Planner<'_> {
    pub(super) async fn hash_join(&self, node: &PhysicalPlan, exec: &HashJoinExec) -> Result<Fragment> {
        if exec.null_aware {
            return Err(SparkError::unsupported("a null-aware join").into());
        }
        let join = self.equijoin(node, exec);
        let mut result = match self.tuning.early_side(&join.facts) {
            Some(side) => self.join_to_early_side(&join, side).await?,
            None => self.join_by_size(&join).await?,
        };
        if exec.contains_projection() {
            result.clusters.clear();
        }
        Ok(result)
    }

    fn equijoin<'p>(&self, node: &'p PhysicalPlan, exec: &HashJoinExec) -> EquiJoin<'p> {
        let join = JoinNode { node, kind: *exec.join_type() };
        let (left, right) = exec.on().iter().cloned().unzip();
        let keys: Sides<Vec<KeyExpr>> = Sides::new(left, right);
        let is_hinted = |keys: &Vec<KeyExpr>| {
            keys.iter().flat_map(collect_columns).any(|column| self.hinted.contains(column.name()))
        };
        let inputs = join.inputs();
        let name = |key: &KeyExpr| Some(key.downcast_ref::<Column>()?.name().to_owned());
        let names: Option<Vec<_>> = exec.on().iter().flat_map(|(left, right)| [left, right]).map(name).collect();
        let rows = names.and_then(|names| self.join_rows?.get(&names));
        let facts = JoinFacts {
            guessed_rows: rows.map(|[left, right]| Sides::new(left as u64, right as u64)),
            kind: join.kind,
            is_hinted: keys.as_ref().map(is_hinted),
            is_filtered: inputs.map(|input| contains(input, &|node| node.is::<FilterExec>() || node.fetch().is_some())),
            has_join_or_aggregate: inputs
                .map(|input| contains(input, &|node| node.is::<HashJoinExec>() || node.is::<AggregateExec>())),
            scanned_bytes: inputs.map(scanned_bytes),
            has_volatile_keys: keys.left.iter().chain(&keys.right).any(is_volatile),
        };
        EquiJoin { join, keys, nulls_match: exec.null_equality == NullEquality::NullEqualsNull, facts }
    }

    async fn plan_both_sides(&self, join: JoinNode<'_>) -> Result<Sides<Fragment>> {
        self.both_at_once(async |planner, side| planner.plan_stages(join.inputs()[side]).await?.merged_if_small()).await
    }

    async fn shuffle_side(&self, join: &EquiJoin<'_>, side: Side, rows: &Fragment, reducers: u32) -> Result<Shuffled> {
        self.shuffle_by(rows, &join.keys[side], reducers, "a join").await
    }

    /// Shuffles a side that may turn out small.
    async fn measure_side(&self, join: &EquiJoin<'_>, side: Side, rows: &Fragment, reducers: u32) -> Result<Shuffled> {
        let max_copied_bytes = self.tuning.max_copied_bytes(&join.facts, side);
        self.shuffle_and_copy(rows, &join.keys[side], reducers, max_copied_bytes).await
    }

    /// Measures one side while the other's earlier stages run. Those that its keys are to filter wait for them.
    async fn join_to_early_side(&self, join: &EquiJoin<'_>, early: Side) -> Result<Fragment> {
        let inputs = join.join.inputs();
        let other = early.other();
        let (sender, pending) = PendingFilter::new();
        let is_filtering = self.tuning.filters_early(&join.facts, early);
        let other_plan = match is_filtering {
            true => runtime_filters::push_down(inputs[other], &join.keys[other], &pending)?,
            false => Arc::clone(inputs[other]),
        };
        let run_early_side = async |planner: &Self| {
            let rows = planner.plan_stages(inputs[early]).await?.merged_if_small()?;
            let other_guess =
                Estimate { bytes: join.facts.scanned_bytes[other], size_is_reliable: true, ..rows.estimate() };
            let reducers = self.tuning.reducers(&[rows.estimate(), other_guess]);
            let mut measured = planner.measure_side(join, early, &rows, reducers).await?;
            let is_broadcast = self.tuning.broadcasts(&join.facts, early, measured.sizes.total.bytes);
            let held = if is_broadcast { Some(planner.broadcast(&mut measured).await?) } else { None };
            let filter = match is_filtering {
                true => planner.runtime_filter(&measured, &join.keys[early], join.nulls_match).await?,
                false => None,
            };
            // With no filter the sender is dropped, which also ends the wait.
            drop(filter.map(move |filter| sender.send(filter)));
            Ok((measured, held))
        };
        let plan_other_side = async |planner: &Self| planner.plan_stages(&other_plan).await?.merged_if_small();
        let ((measured, held), other_rows) = self.two_at_once(run_early_side, plan_other_side).await?;
        match held {
            Some(held) => join.join.holding(early, &held, &other_rows),
            None => self.shuffle_other_side(join, early, &measured, &other_rows).await,
        }
    }

    /// Runs the earlier stages of both sides at once, and goes on by their sizes.
    async fn join_by_size(&self, join: &EquiJoin<'_>) -> Result<Fragment> {
        let sides = self.plan_both_sides(join.join).await?;
        let estimates = sides.as_ref().map(Fragment::estimate);
        let reducers = self.tuning.reducers(&estimates.into_array());
        match self.tuning.start_join(&join.facts, estimates) {
            JoinStart::InOneTask { build } => join.join.holding(build, &sides[build], &sides[build.other()]),
            JoinStart::ShuffleBoth => {
                let shuffle =
                    async |planner: &Self, side| planner.shuffle_side(join, side, &sides[side], reducers).await;
                self.shuffled_join(join, self.both_at_once(shuffle).await?.as_ref())
            }
            JoinStart::Measure(first) => {
                let measured = self.measure_side(join, first, &sides[first], reducers).await?;
                self.join_to_measured(join, first, measured, sides[first.other()].clone()).await
            }
        }
    }

    async fn join_to_measured(
        &self,
        join: &EquiJoin<'_>,
        side: Side,
        mut measured: Shuffled,
        mut other_rows: Fragment,
    ) -> Result<Fragment> {
        match self.tuning.join_strategy(&join.facts, side, measured.sizes.total, other_rows.estimate()) {
            JoinStrategy::Broadcast => join.join.holding(side, &self.broadcast(&mut measured).await?, &other_rows),
            JoinStrategy::FilterAndShuffle => {
                if let Some(filter) = self.runtime_filter(&measured, &join.keys[side], join.nulls_match).await? {
                    let keys = &join.keys[side.other()];
                    other_rows = other_rows.map(|plan| pending_filters::filtered(plan, keys, &filter))?;
                }
                self.shuffle_other_side(join, side, &measured, &other_rows).await
            }
            JoinStrategy::Shuffle => self.shuffle_other_side(join, side, &measured, &other_rows).await,
        }
    }

    /// Shuffles the other side as `side` has been, and joins the two.
    async fn shuffle_other_side(
        &self,
        join: &EquiJoin<'_>,
        side: Side,
        measured: &Shuffled,
        other_rows: &Fragment,
    ) -> Result<Fragment> {
        let other = self.shuffle_side(join, side.other(), other_rows, measured.sizes.reducers()).await?;
        self.shuffled_join(join, Sides::with(side, measured, &other))
    }

    /// The start of a stage whose tasks each join some partitions of both sides.
    fn shuffled_join(
        &self,
        EquiJoin { join, keys, .. }: &EquiJoin<'_>,
        shuffles: Sides<&Shuffled>,
    ) -> Result<Fragment> {
        let sizes = shuffles.map(|shuffled| &shuffled.sizes);
        let slices = self.tuning.join_slices(join.kind, sizes);
        let sides = Sides::from_fn(|side| shuffles[side].read(slices[side].clone()).clustered_by(&keys[side]));
        let host = if can_broadcast(join.kind, Side::Right) { Side::Left } else { Side::Right };
        let mut result = join.in_tasks_of(host, sides.as_ref(), choices::build_side(sizes, &slices))?;

        if slices.left.iter().chain(&slices.right).any(ShuffleSlice::is_split) {
            result.clusters.clear();
        } else if join.kind == JoinType::Inner {
            let left_width = sides.left.schema().fields().len();
            let right_keys: Option<Vec<_>> = keys.right.iter().map(|key| Some(left_width + position(key)?)).collect();
            result.clusters.extend(right_keys);
        }
        Ok(result)
    }

    /// A join with no keys, in which every task needs all of one side.
    pub(super) async fn loop_join(&self, node: &PhysicalPlan) -> Result<Fragment> {
        let conditional = node.downcast_ref::<NestedLoopJoinExec>();
        let join = JoinNode { node, kind: conditional.map_or(JoinType::Inner, |join| *join.join_type()) };
        let sides = self.plan_both_sides(join).await?;
        let estimates = sides.as_ref().map(Fragment::estimate);
        let mut result = match self.tuning.build_side_in_one_task(estimates) {
            Some(build) => join.holding(build, &sides[build], &sides[build.other()])?,
            None => {
                let build = choices::held_side(join.kind, estimates);
                let held = self.whole_for_each_task(&sides[build]).await?;
                let mut streamed = sides[build.other()].clone();
                if !can_broadcast(join.kind, build) {
                    streamed = self.gather(streamed, "a full join").await?;
                }
                join.holding(build, &held, &streamed)?
            }
        };
        // A condition usually keeps a small part of all pairs, but a cross join keeps them all.
        if conditional.is_none() {
            let right_rows = estimates.right.bytes / estimates.right.row_bytes;
            result.bytes = result.bytes.max(estimates.left.bytes.saturating_mul(right_rows));
        }
        result.clusters.clear();
        Ok(result)
    }

    /// A leaf that gives every task all of some rows: from a broadcast if they are few, or else from a shuffle.
    async fn whole_for_each_task(&self, rows: &Fragment) -> Result<Fragment> {
        let mut shuffled = self.shuffle(rows, &[], Partitioning::RoundRobin, 1, "gather for a join").await?;
        if self.tuning.fits_broadcast(shuffled.sizes.total.bytes, false) {
            self.broadcast(&mut shuffled).await
        } else {
            Ok(shuffled.read(vec![ShuffleSlice::whole(0..1)]))
        }
    }
}
