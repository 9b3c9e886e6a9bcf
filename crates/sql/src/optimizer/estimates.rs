//! Guesses the rows of a logical plan from the statistics of its tables.

use std::collections::HashMap;

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan};
use firesteel_tables::{ColumnStatistics, Statistics};
use recursive::recursive;

use super::selectivity::Input;
use crate::stage;

/// The distinct values of a key of which nothing is known. Few make a join look large, so that it is done late.
const UNKNOWN_DISTINCT: f64 = 200.0;
/// The share of pairs that pass a term of a join's condition which is not an equality.
pub const PAIRS_THAT_PASS: f64 = 0.5;
const ROWS_PER_LIST: f64 = 4.0;

/// The same columns, in another number of rows.
fn with_rows(mut statistics: Statistics, rows: f64) -> Statistics {
    statistics.rows = rows.max(1.0);
    for column in statistics.columns.iter_mut().flatten() {
        column.distinct = column.distinct.min(statistics.rows);
    }
    statistics
}

/// How many distinct values a key has.
pub fn distinct(key: &Expr, input: Input<'_>) -> f64 {
    input.values_of(key).map_or(UNKNOWN_DISTINCT, |values| values.distinct).min(input.statistics.rows).max(1.0)
}

/// One side of a join on equal keys.
pub struct Keyed {
    pub rows: f64,
    /// The distinct values of each key.
    pub keys: Vec<f64>,
}

/// The share of all pairs whose keys are equal. The side with fewer values is taken to have only values that the other
/// has. Several keys are seldom independent, so together they count as no more values than the smaller side has rows.
pub fn share_of_pairs(left: &Keyed, right: &Keyed) -> f64 {
    let each = left.keys.iter().zip(&right.keys).map(|(own, other)| own.min(left.rows).max(other.min(right.rows)));
    let together = each.clone().product::<f64>().min(left.rows).min(right.rows);
    1.0 / each.fold(together, f64::max).max(1.0)
}

/// The guessed rows on the left and the right of each join of a plan. A join is known by the names of its keys, which it
/// keeps in DataFusion's operators.
#[derive(Default)]
pub struct JoinRows(HashMap<Vec<String>, [f64; 2]>);

impl JoinRows {
    pub fn of(plan: &LogicalPlan) -> Self {
        let mut joins = Self::default();
        if plan.exists(|step| Ok(matches!(step, LogicalPlan::Join(_)))).unwrap_or(false) {
            estimate_noting(plan, &mut joins);
        }
        joins
    }

    /// `keys` has the left and the right key of each pair in turn.
    pub fn get(&self, keys: &[String]) -> Option<[f64; 2]> {
        self.0.get(keys).copied()
    }
}

fn of_join(join: &Join, joins: &mut JoinRows) -> Option<Statistics> {
    let (left, right) = (estimate_noting(&join.left, joins), estimate_noting(&join.right, joins));
    let (mut left, mut right) = (left?, right?);
    let names = join.on.iter().flat_map(|(left, right)| [left, right]).map(|key| Some(key.try_as_col()?.name.clone()));
    joins.0.extend(names.collect::<Option<_>>().map(|names| (names, [left.rows, right.rows])));
    let keyed = |plan: &LogicalPlan, statistics: &Statistics, key: fn(&(Expr, Expr)) -> &Expr| {
        let input = Input { schema: plan.schema(), statistics };
        Keyed { rows: statistics.rows, keys: join.on.iter().map(|pair| distinct(key(pair), input)).collect() }
    };
    let share = share_of_pairs(&keyed(&join.left, &left, |pair| &pair.0), &keyed(&join.right, &right, |pair| &pair.1));
    let pairs = left.rows * right.rows * share * if join.filter.is_some() { PAIRS_THAT_PASS } else { 1.0 };
    let rows = match join.join_type {
        JoinType::Inner => pairs,
        JoinType::Left => pairs.max(left.rows),
        JoinType::Right => pairs.max(right.rows),
        JoinType::Full => pairs.max(left.rows).max(right.rows),
        JoinType::LeftSemi => pairs.min(left.rows),
        JoinType::RightSemi => pairs.min(right.rows),
        JoinType::LeftAnti | JoinType::LeftMark => left.rows,
        JoinType::RightAnti | JoinType::RightMark => right.rows,
    };
    match join.join_type {
        JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full => left.columns.append(&mut right.columns),
        JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => {}
        JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => left = right,
    }
    Some(with_rows(left, rows))
}

fn of_union(arms: &[&LogicalPlan], joins: &mut JoinRows) -> Option<Statistics> {
    let arms = arms.iter().map(|arm| estimate_noting(arm, joins)).collect::<Option<Vec<_>>>()?;
    arms.into_iter().reduce(|all, arm| {
        let either = |(own, other): (Option<ColumnStatistics>, Option<ColumnStatistics>)| {
            Some(ColumnStatistics { distinct: own?.distinct.max(other?.distinct), bounds: None })
        };
        Statistics {
            rows: all.rows + arm.rows,
            columns: all.columns.into_iter().zip(arm.columns).map(either).collect(),
        }
    })
}

/// A step with one input.
fn of_step(plan: &LogicalPlan, input: Input<'_>) -> Statistics {
    let Statistics { rows, columns } = input.statistics;
    let values = |exprs: &[Expr]| exprs.iter().map(|expr| input.values_of(expr)).collect();
    let (rows, columns) = match plan {
        LogicalPlan::Projection(projection) => (*rows, values(&projection.expr)),
        LogicalPlan::Filter(filter) => {
            (rows * input.selectivity(&filter.predicate), input.columns_after(&filter.predicate))
        }
        LogicalPlan::Aggregate(aggregate) => {
            let groups = aggregate.group_expr.iter().map(|key| distinct(key, input)).product();
            (rows.min(groups), values(&aggregate.group_expr))
        }
        LogicalPlan::Unnest(_) => (rows * ROWS_PER_LIST, columns.clone()),
        LogicalPlan::Extension(_) => (*rows, Vec::new()),
        _ => (plan.max_rows().map_or(*rows, |most| rows.min(most as f64)), columns.clone()),
    };
    with_rows(Statistics { rows, columns }, rows)
}

/// `None` if one of the plan's tables has no statistics.
pub fn estimate(plan: &LogicalPlan) -> Option<Statistics> {
    estimate_noting(plan, &mut JoinRows::default())
}

#[recursive]
fn estimate_noting(plan: &LogicalPlan, joins: &mut JoinRows) -> Option<Statistics> {
    let mut statistics = match (plan, &plan.inputs()[..]) {
        (LogicalPlan::TableScan(scan), _) => stage::statistics(scan)?,
        (LogicalPlan::Join(join), _) => of_join(join, joins)?,
        (LogicalPlan::Union(_), arms) => of_union(arms, joins)?,
        (_, [input]) => of_step(plan, Input { schema: input.schema(), statistics: &estimate_noting(input, joins)? }),
        _ => Statistics { rows: plan.max_rows()? as f64, columns: Vec::new() },
    };
    statistics.columns.resize(plan.schema().fields().len(), None);
    let rows = statistics.rows;
    Some(with_rows(statistics, rows))
}
