//! Thins one side of a join by the keys of the other, before it is aggregated, joined or shuffled.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use firesteel_runtime::codec;

use super::fragment::{columns, key_columns, position};
use super::joins::{gives_both, may_copy};
use super::rerun::is_random;
use super::shuffled::Shuffled;
use super::{Key, Plan, Planner, with_inputs};
use crate::fault::Result;
use crate::stage::{Sieve, Sink, SourceExec};

/// The driver builds a sieve on one thread, and every executor holds it.
const MAX_KEYS: u64 = 4_000_000;

/// Whether a row of this side that has no match adds nothing to the join's rows.
fn may_drop(kind: JoinType, side: usize) -> bool {
    may_copy(kind, side) || matches!(kind, JoinType::LeftSemi | JoinType::RightSemi)
}

fn has(plan: &Plan, is_wanted: impl Fn(&Plan) -> bool) -> bool {
    plan.exists(|node| Ok(is_wanted(node))).unwrap_or(false)
}

/// Whether it may lack many of the keys in its tables.
fn is_filtered(plan: &Plan) -> bool {
    has(plan, |node| node.name() == "FilterExec" || node.fetch().is_some())
}

/// The bytes that it reads.
pub fn weight(plan: &Plan) -> u64 {
    let own = plan.downcast_ref::<SourceExec>().map_or(0, |source| source.origin.bytes);
    plan.children().into_iter().map(weight).fold(own, u64::saturating_add)
}

pub fn filtered(plan: Plan, keys: &[Key], sieve: &Sieve) -> Result<Plan> {
    Ok(Arc::new(FilterExec::try_new(sieve.condition(keys.to_vec()), plan)?))
}

/// The plan with the sieve as near its tables as it can be. All the rows of a key are still kept or dropped together,
/// so no operator on the way sees a part of a group.
pub fn sunk(plan: &Plan, keys: &[Key], sieve: &Sieve) -> Result<Plan> {
    let places: Option<Vec<usize>> = keys.iter().map(position).collect();
    let passed = match places {
        Some(places) if !is_random(plan)? && plan.fetch().is_none() => through(plan, &places, sieve)?,
        _ => None,
    };
    passed.map_or_else(|| filtered(Arc::clone(plan), keys, sieve), Ok)
}

fn pick(choices: &[Key], places: &[usize]) -> Option<Vec<Key>> {
    places.iter().map(|&at| choices.get(at).filter(|key| !is_volatile(key)).cloned()).collect()
}

fn own_columns(plan: &Plan) -> Vec<Key> {
    columns(&plan.schema()).map(|(column, _)| column).collect()
}

/// The operator with a sieve beneath it, if that is as good as one on these of its columns.
fn through(node: &Plan, places: &[usize], sieve: &Sieve) -> Result<Option<Plan>> {
    let beneath = |node: &Plan, keys: Option<Vec<Key>>| {
        keys.map(|keys| with_inputs(node, [sunk(node.children()[0], &keys, sieve)?])).transpose()
    };
    if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        let outputs: Vec<Key> = projection.expr().iter().map(|output| Arc::clone(&output.expr)).collect();
        beneath(node, pick(&outputs, places))
    } else if let Some(filter) = node.downcast_ref::<FilterExec>() {
        // A scan skips row groups by the filter that is right above it.
        let is_free = filter.projection().is_none() && filter.input().downcast_ref::<SourceExec>().is_none();
        beneath(node, pick(&own_columns(node), places).filter(|_| is_free))
    } else if let Some(last) = node.downcast_ref::<AggregateExec>() {
        let Some(first) = last.input().downcast_ref::<AggregateExec>() else { return Ok(None) };
        let groups = first.group_expr();
        let keys = pick(&groups.input_exprs(), places).filter(|_| groups.is_single());
        beneath(last.input(), keys)?.map(|first| with_inputs(node, [first])).transpose()
    } else if let Some(join) = node.downcast_ref::<HashJoinExec>().filter(|join| !join.contains_projection()) {
        through_join(node, join, places, sieve)
    } else {
        Ok(None)
    }
}

fn through_join(node: &Plan, join: &HashJoinExec, places: &[usize], sieve: &Sieve) -> Result<Option<Plan>> {
    let (kind, mut inputs) = (*join.join_type(), [join.left(), join.right()].map(Arc::clone));
    // To drop rows of the other side of an outer join would add rows with NULLs.
    for side in (0..2).filter(|&side| may_copy(kind, 1 - side)) {
        let offset = if side == 1 && gives_both(kind) { join.left().schema().fields().len() } else { 0 };
        let places: Option<Vec<usize>> = places.iter().map(|at| at.checked_sub(offset)).collect();
        let Some(keys) = places.and_then(|places| pick(&own_columns(&inputs[side]), &places)) else { continue };
        inputs[side] = sunk(&inputs[side], &keys, sieve)?;
        let twin = |key: &Key| {
            let mut pairs = join.on().iter().map(|(left, right)| [left, right]);
            pairs.find(|pair| position(pair[side]) == position(key)).map(|pair| Arc::clone(pair[1 - side]))
        };
        if let Some(twins) = keys.iter().map(twin).collect::<Option<Vec<_>>>().filter(|_| may_drop(kind, side)) {
            inputs[1 - side] = sunk(&inputs[1 - side], &twins, sieve)?;
        }
        return with_inputs(node, inputs).map(Some);
    }
    Ok(None)
}

impl Planner<'_> {
    /// Whether the keys of this side may thin the other, which has about this many bytes.
    pub(super) fn thins(&self, join: &HashJoinExec, side: usize, other_bytes: u64) -> bool {
        self.jobs.settings.sieve_bytes.is_some_and(|least| other_bytes >= least)
            && may_drop(*join.join_type(), 1 - side)
            && is_filtered([join.left(), join.right()][side])
            && !self.is_hinted(join, 1 - side)
            && !join.on().iter().any(|(left, right)| is_volatile(left) || is_volatile(right))
    }

    /// The side to run before any of the other's joins and aggregates, so that its sieve can go beneath them.
    pub(super) fn leader(&self, join: &HashJoinExec) -> Option<usize> {
        let inputs = [join.left(), join.right()];
        let weights = inputs.map(weight);
        (0..2).find(|&side| {
            let (other, bytes) = (inputs[1 - side], weights[1 - side]);
            // The leader is always shuffled, so it must not be far heavier than the work that it can save.
            let most = if is_filtered(other) { bytes / 2 } else { bytes.saturating_mul(4) };
            weights[side] <= most
                && self.thins(join, side, bytes)
                && has(other, |node| matches!(node.name(), "AggregateExec" | "HashJoinExec"))
        })
    }

    /// The sieve of a measured side, unless it has too many keys, or might have others if it ran again.
    pub(super) fn sieve(&self, measured: &Shuffled, keys: &[Key]) -> Result<Option<Sieve>> {
        let rows = measured.tally.rows;
        if rows > MAX_KEYS || !self.is_small(rows * Sieve::KEY_BYTES, true) || measured.may_differ() {
            return Ok(None);
        }
        let whole =
            self.read_merged(measured).map(|plan| Ok(Arc::new(ProjectionExec::try_new(key_columns(keys), plan)?)))?;
        let reports = self.results("collect keys for a Bloom filter", &whole.branches, Sink::Sieve)?;
        let (words, lease) = self.jobs.driver.new_broadcast(codec::encode(&Sieve::build(&reports))?);
        self.jobs.sieves.lock().push(lease);
        Ok(Some(Sieve::new(words)))
    }
}
