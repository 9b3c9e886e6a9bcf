//! Orders inner joins so that few rows pass between them. It joins the two parts with the smallest result, again and
//! again, and keeps the written order unless that looks clearly worse.
//!
//! ```text
//! Join: sales.day = days.id              Join: sales.item = stock.item
//!   Join: sales.item = stock.item   =>     Join: sales.day = days.id
//!     sales                                  sales
//!     stock                                  days, filtered
//!   days, filtered                         stock
//! ```
//!
//! A join whose condition can fail is never moved, since it could meet rows that an earlier join was written to drop.
//! Nor is one on a range alone, for which there is no guess.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, NullEquality};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Join, JoinConstraint, JoinType, LogicalPlan, Projection};
use firesteel_functions::evaluation::may_fail;
use firesteel_functions::python::needs_task;
use recursive::recursive;

use super::estimates::{Keyed, PAIRS_THAT_PASS, distinct, estimate, share_of_pairs};
use super::selectivity::Input;

/// Another order is taken if at most this share of the written order's rows pass between its joins.
const MAX_COST_RATIO: f64 = 0.8;

/// Some of a graph's relations, with a bit for each.
type Relations = u64;

/// One side of an equality.
struct Key {
    expr: Expr,
    relations: Relations,
    distinct: f64,
}

/// An order of joins.
#[derive(Clone)]
enum Tree {
    Relation(usize),
    Join(Box<Tree>, Box<Tree>),
}

/// The inputs and the conditions of some inner joins that follow each other.
#[derive(Default)]
struct Graph {
    relations: Vec<LogicalPlan>,
    rows: Vec<f64>,
    equalities: Vec<[Key; 2]>,
    /// The other terms, with the relations that each reads.
    terms: Vec<(Expr, Relations)>,
}

/// Some relations that have been joined.
#[derive(Clone)]
struct Part {
    tree: Tree,
    relations: Relations,
    rows: f64,
    /// The rows that its joins give, in all.
    cost: f64,
}

fn is_within(some: Relations, all: Relations) -> bool {
    some & !all == 0
}

/// The join that a plan is, but for projections that only choose columns, if it can be moved.
fn movable_join(mut plan: &LogicalPlan) -> Option<&Join> {
    while let LogicalPlan::Projection(projection) = plan
        && projection.expr.iter().all(|expr| matches!(expr, Expr::Column(_)))
    {
        plan = &projection.input;
    }
    let LogicalPlan::Join(join) = plan else { return None };
    let keys = || join.on.iter().flat_map(|(left, right)| [left, right]);
    let is_movable = join.join_type == JoinType::Inner
        && join.null_equality == NullEquality::NullEqualsNothing
        && (!join.on.is_empty() || join.filter.is_none())
        && keys().all(Expr::any_column_refs)
        && !keys().chain(&join.filter).any(|expr| may_fail(expr) || expr.is_volatile() || needs_task(expr));
    is_movable.then_some(join)
}

/// The written order. Its relations and its joins are added to the lists.
#[recursive]
fn flatten<'p>(plan: &'p LogicalPlan, relations: &mut Vec<&'p LogicalPlan>, joins: &mut Vec<&'p Join>) -> Tree {
    let Some(join) = movable_join(plan) else {
        relations.push(plan);
        return Tree::Relation(relations.len() - 1);
    };
    let left = flatten(&join.left, relations, joins);
    let right = flatten(&join.right, relations, joins);
    joins.push(join);
    Tree::Join(Box::new(left), Box::new(right))
}

impl Graph {
    /// `None` if the order is to stay. A broadcast hint keeps it, and so does a table that has no statistics.
    fn new(relations: &[&LogicalPlan], joins: &[&Join], hinted: &HashSet<String>) -> Option<Self> {
        let mut names = HashSet::new();
        let mut columns = relations.iter().flat_map(|relation| relation.schema().iter());
        let is_plain =
            columns.all(|(table, field)| !hinted.contains(field.name()) && names.insert((table, field.name())));
        if !is_plain || !(3..=Relations::BITS as usize).contains(&relations.len()) {
            return None;
        }
        let statistics = relations.iter().map(|relation| estimate(relation)).collect::<Option<Vec<_>>>()?;
        let read_by = |expr: &Expr| {
            let owner = |column| relations.iter().position(|relation| relation.schema().has_column(column));
            expr.column_refs().into_iter().try_fold(0, |all: Relations, column| Some(all | 1 << owner(column)?))
        };
        let key = |expr: &Expr| {
            let read = read_by(expr)?;
            let first = read.trailing_zeros() as usize;
            let input = Input { schema: relations[first].schema(), statistics: &statistics[first] };
            Some(Key { expr: expr.clone(), relations: read, distinct: distinct(expr, input) })
        };
        let mut graph = Self { rows: statistics.iter().map(|known| known.rows).collect(), ..Self::default() };
        for join in joins {
            for (left, right) in &join.on {
                graph.equalities.push([key(left)?, key(right)?]);
            }
            for term in join.filter.iter().flat_map(split_conjunction) {
                graph.terms.push((term.clone(), read_by(term).filter(|read| read.count_ones() > 1)?));
            }
        }
        graph.relations = relations.iter().map(|&relation| relation.clone()).collect();
        Some(graph)
    }

    /// The equalities that have one key on each side, with the left one first.
    fn keys_between(&self, left: Relations, right: Relations) -> impl Iterator<Item = (&Key, &Key)> {
        let both_ways = self.equalities.iter().flat_map(|[a, b]| [(a, b), (b, a)]);
        both_ways.filter(move |(a, b)| is_within(a.relations, left) && is_within(b.relations, right))
    }

    /// The other terms that first have all their columns when two sides are joined.
    fn terms_between(&self, left: Relations, right: Relations) -> Vec<Expr> {
        let is_new = |read| is_within(read, left | right) && !is_within(read, left) && !is_within(read, right);
        let is_on_one_side = |key: &Key| is_within(key.relations, left) || is_within(key.relations, right);
        let split = self
            .equalities
            .iter()
            .filter(|[a, b]| is_new(a.relations | b.relations) && !(is_on_one_side(a) && is_on_one_side(b)));
        let terms = self.terms.iter().filter(|(_, read)| is_new(*read)).map(|(term, _)| term.clone());
        terms.chain(split.map(|[a, b]| a.expr.clone().eq(b.expr.clone()))).collect()
    }

    fn rows_of_join(&self, left: &Part, right: &Part) -> f64 {
        let keys = self.keys_between(left.relations, right.relations).map(|(a, b)| (a.distinct, b.distinct));
        let (left_keys, right_keys) = keys.unzip();
        let share =
            share_of_pairs(&Keyed { rows: left.rows, keys: left_keys }, &Keyed { rows: right.rows, keys: right_keys });
        let has_terms = !self.terms_between(left.relations, right.relations).is_empty();
        (left.rows * right.rows * share * if has_terms { PAIRS_THAT_PASS } else { 1.0 }).max(1.0)
    }

    fn joined(&self, left: Part, right: Part) -> Part {
        let rows = self.rows_of_join(&left, &right);
        Part {
            relations: left.relations | right.relations,
            rows,
            cost: left.cost + right.cost + rows,
            tree: Tree::Join(Box::new(left.tree), Box::new(right.tree)),
        }
    }

    fn part(&self, tree: &Tree) -> Part {
        match tree {
            Tree::Relation(at) => Part { tree: tree.clone(), relations: 1 << at, rows: self.rows[*at], cost: 0.0 },
            Tree::Join(left, right) => self.joined(self.part(left), self.part(right)),
        }
    }

    /// Parts with no key between them are joined only when no others are left.
    fn greedy_order(&self) -> Part {
        let mut parts: Vec<Part> = (0..self.relations.len()).map(|at| self.part(&Tree::Relation(at))).collect();
        loop {
            let rank = |&(left, right): &(usize, usize)| {
                let has_no_key = self.keys_between(parts[left].relations, parts[right].relations).next().is_none();
                // The bits of a positive number are in its order.
                (has_no_key, self.rows_of_join(&parts[left], &parts[right]).to_bits())
            };
            let pairs = (0..parts.len()).flat_map(|right| (0..right).map(move |left| (left, right)));
            let Some((left, right)) = pairs.min_by_key(rank) else { return parts.remove(0) };
            let right = parts.remove(right);
            parts[left] = self.joined(parts[left].clone(), right);
        }
    }

    /// The plan of an order, and its relations. It keeps the columns that are `wanted`, and those that later joins read.
    fn plan(&self, tree: &Tree, wanted: &HashSet<Column>) -> Result<(LogicalPlan, Relations)> {
        let (left, right) = match tree {
            Tree::Relation(at) => return Ok((self.relations[*at].clone(), 1 << at)),
            Tree::Join(left, right) => (self.plan(left, wanted)?, self.plan(right, wanted)?),
        };
        let ((left, in_left), (right, in_right)) = (left, right);
        let join = Join::try_new(
            Arc::new(left),
            Arc::new(right),
            self.keys_between(in_left, in_right).map(|(a, b)| (a.expr.clone(), b.expr.clone())).collect(),
            conjunction(self.terms_between(in_left, in_right)),
            JoinType::Inner,
            JoinConstraint::On,
            NullEquality::NullEqualsNothing,
            false,
        )?;
        let joined = in_left | in_right;
        let later_keys =
            self.equalities.iter().filter(|[a, b]| !is_within(a.relations | b.relations, joined)).flatten();
        let later_terms = self.terms.iter().filter(|(_, read)| !is_within(*read, joined)).map(|(term, _)| term);
        let later = later_keys.map(|key| &key.expr).chain(later_terms);
        let needed: HashSet<&Column> = later.flat_map(Expr::column_refs).chain(wanted).collect();
        let kept = join.schema.columns().into_iter().filter(|column| needed.contains(column)).collect();
        Ok((keep(LogicalPlan::Join(join), kept)?, joined))
    }
}

fn keep(plan: LogicalPlan, columns: Vec<Column>) -> Result<LogicalPlan> {
    if plan.schema().columns() == columns {
        return Ok(plan);
    }
    let outputs = columns.into_iter().map(Expr::Column).collect();
    Ok(LogicalPlan::Projection(Projection::try_new(outputs, Arc::new(plan))?))
}

/// Orders the joins inside the relations of some joins, and leaves those as they are.
#[recursive]
fn order_within_relations(plan: LogicalPlan, hinted: &HashSet<String>) -> Result<Transformed<LogicalPlan>> {
    match movable_join(&plan) {
        Some(_) => plan.map_children(|input| order_within_relations(input, hinted)),
        None => order_joins(plan, hinted),
    }
}

/// `hinted` are the columns of the relations that have a broadcast hint.
#[recursive]
pub fn order_joins(plan: LogicalPlan, hinted: &HashSet<String>) -> Result<Transformed<LogicalPlan>> {
    if movable_join(&plan).is_none() {
        return plan.map_children(|input| order_joins(input, hinted));
    }
    order_within_relations(plan, hinted)?.transform_data(|plan| {
        let (mut relations, mut joins) = (Vec::new(), Vec::new());
        let written = flatten(&plan, &mut relations, &mut joins);
        let Some(graph) = Graph::new(&relations, &joins, hinted) else { return Ok(Transformed::no(plan)) };
        let (written, best) = (graph.part(&written), graph.greedy_order());
        // The last join gives the same rows in any order, though the guesses differ.
        if best.cost - best.rows > MAX_COST_RATIO * (written.cost - written.rows) {
            return Ok(Transformed::no(plan));
        }
        let columns = plan.schema().columns();
        let (joined, _) = graph.plan(&best.tree, &columns.iter().cloned().collect())?;
        keep(joined, columns).map(Transformed::yes)
    })
}
