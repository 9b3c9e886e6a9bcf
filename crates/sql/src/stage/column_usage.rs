//! Tells each scan of files which of its columns, and which fields of those, the operators above it look at.
//!
//! ```text
//! Projection: s.a                  Projection: s.a
//!   Filter: true            =>       Filter: true
//!     Scan: s, n where n > 1           Scan: s, n where n > 1; decodes only s.a, and gives NULLs for n
//! ```
//!
//! A task does this for its own plan. The driver does it first for the whole query, since a task cannot see which
//! fields are used beyond a shuffle.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinSide, JoinType, ScalarValue};
use datafusion::error::Result;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{Column, IsNotNullExpr, IsNullExpr, Literal};
use datafusion::physical_expr::window::StandardWindowExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::{ChildrenPropertiesMode, PhysicalExpr, ReplaceChildrenOptions};
use firesteel_tables::ColumnUsage::{self, Fields, Unused, Whole};
use firesteel_tables::Pushdown;
use recursive::recursive;

use super::{Source, SourceExec};
use crate::exec::window_calls;
use crate::plan::PhysicalPlan;

type Expr = Arc<dyn PhysicalExpr>;

pub fn tell_scans(plan: PhysicalPlan) -> Result<PhysicalPlan> {
    Ok(tell(&plan, all(&plan, Whole))?.data)
}

/// As [`tell_scans`], for a whole query, unless it reads no nested column of a file.
pub fn prune_fields(plan: &PhysicalPlan) -> Result<PhysicalPlan> {
    let has_nested = |node: &PhysicalPlan| node.schema().fields().iter().any(|field| field.data_type().is_nested());
    let reads_nested = plan.exists(|node| Ok(scan_of(node).is_some() && has_nested(node)))?;
    if reads_nested { tell_scans(Arc::clone(plan)) } else { Ok(Arc::clone(plan)) }
}

fn scan_of(node: &PhysicalPlan) -> Option<&SourceExec> {
    node.downcast_ref::<SourceExec>().filter(|leaf| matches!(*leaf.source, Source::Files(_)))
}

fn all(plan: &PhysicalPlan, usage: ColumnUsage) -> Vec<ColumnUsage> {
    vec![usage; plan.schema().fields().len()]
}

/// `usage` is that of the node's own columns.
#[recursive]
fn tell(node: &PhysicalPlan, mut usage: Vec<ColumnUsage>) -> Result<Transformed<PhysicalPlan>> {
    if let Some(leaf) = scan_of(node)
        && usage.iter().any(|usage| *usage != Whole)
    {
        for (usage, in_query) in usage.iter_mut().zip(&leaf.pushdown.usage).filter(|(usage, _)| **usage == Whole) {
            usage.clone_from(in_query);
        }
        let pushdown = Pushdown { usage, ..leaf.pushdown.clone() };
        return Ok(Transformed::yes(Arc::new(SourceExec { pushdown, ..leaf.clone() })));
    }
    let inputs = node.children();
    let usages = of_inputs(node, usage).unwrap_or_else(|| inputs.iter().map(|input| all(input, Whole)).collect());
    let told = inputs.into_iter().zip(usages).map(|(input, usage)| tell(input, usage)).collect::<Result<Vec<_>>>()?;
    if !told.iter().any(|input| input.transformed) {
        return Ok(Transformed::no(Arc::clone(node)));
    }
    let inputs = told.into_iter().map(|input| input.data).collect();
    let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute);
    Ok(Transformed::yes(Arc::clone(node).replace_children(inputs, options)?))
}

/// How an operator uses the columns of each input, if that is known.
fn of_inputs(node: &PhysicalPlan, outputs: Vec<ColumnUsage>) -> Option<Vec<Vec<ColumnUsage>>> {
    if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        return of_join(join, outputs);
    }
    if node.is::<UnionExec>() {
        return Some(vec![outputs; node.children().len()]);
    }
    let mut input = all(node.children().first()?, Unused);
    if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        projection.expr().iter().zip(outputs).for_each(|(output, usage)| note(&output.expr, usage, &mut input));
    } else if let Some(filter) = node.downcast_ref::<FilterExec>() {
        pass_on(outputs, filter.projection().as_deref(), &mut input);
        note(filter.predicate(), Whole, &mut input);
    } else if let Some(sort) = node.downcast_ref::<SortExec>() {
        input = outputs;
        sort.expr().iter().for_each(|key| note(&key.expr, Whole, &mut input));
    } else if node.is::<LocalLimitExec>() || node.is::<GlobalLimitExec>() {
        input = outputs;
    } else if let Some(unnest) = node.downcast_ref::<UnnestExec>() {
        let [list] = unnest.list_column_indices() else { return None };
        input = Some(outputs).filter(|outputs| outputs.len() == input.len() && list.depth == 1)?;
        input[list.index_in_input_schema].add(Fields(BTreeMap::new()));
    } else if let Some(calls) = window_calls(node) {
        input = outputs.into_iter().take(input.len()).collect();
        for call in calls {
            // The condition of a `FILTER` clause is not among a call's expressions.
            let is_plain = call.as_any().is::<StandardWindowExpr>();
            let read = Some(call.all_expressions()).filter(|_| is_plain)?;
            let read = read.args.iter().chain(&read.partition_by_exprs).chain(&read.order_by_exprs);
            read.for_each(|expr| note(expr, Whole, &mut input));
        }
    } else {
        let takes_rows = |node: &&AggregateExec| matches!(node.mode(), AggregateMode::Partial | AggregateMode::Single);
        let aggregate = node.downcast_ref::<AggregateExec>().filter(takes_rows)?;
        let mut read = aggregate.group_expr().input_exprs();
        read.extend(aggregate.filter_expr().iter().flatten().cloned());
        for call in aggregate.aggr_expr() {
            read.extend(call.expressions());
            read.extend(call.order_bys().iter().map(|key| Arc::clone(&key.expr)));
        }
        read.iter().for_each(|expr| note(expr, Whole, &mut input));
    }
    Some(vec![input])
}

fn of_join(join: &HashJoinExec, outputs: Vec<ColumnUsage>) -> Option<Vec<Vec<ColumnUsage>>> {
    let mut left = all(join.left(), Unused);
    let mut right = all(join.right(), Unused);
    let projection = join.projection.as_deref();
    match join.join_type() {
        JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full => {
            let left_count = left.len();
            left.append(&mut right);
            pass_on(outputs, projection, &mut left);
            right = left.split_off(left_count);
        }
        JoinType::LeftSemi | JoinType::LeftAnti => pass_on(outputs, projection, &mut left),
        JoinType::RightSemi | JoinType::RightAnti => pass_on(outputs, projection, &mut right),
        JoinType::LeftMark | JoinType::RightMark => return None,
    }
    for (left_key, right_key) in join.on() {
        note(left_key, Whole, &mut left);
        note(right_key, Whole, &mut right);
    }
    for column in join.filter().iter().flat_map(|filter| filter.column_indices()) {
        match column.side {
            JoinSide::Left => left[column.index] = Whole,
            JoinSide::Right => right[column.index] = Whole,
            JoinSide::None => return None,
        }
    }
    Some(vec![left, right])
}

/// Notes the use of outputs that are copies of the input's columns: those in `projection`, or else all.
fn pass_on(outputs: Vec<ColumnUsage>, projection: Option<&[usize]>, input: &mut [ColumnUsage]) {
    for (at, usage) in outputs.into_iter().enumerate() {
        input[projection.map_or(at, |columns| columns[at])].add(usage);
    }
}

/// Notes what an expression looks at, if its own value is used so.
#[recursive]
fn note(expr: &Expr, usage: ColumnUsage, input: &mut [ColumnUsage]) {
    if let Some(column) = expr.downcast_ref::<Column>() {
        input[column.index()].add(usage);
    } else if let Some((value, at)) = field_of(expr) {
        note(value, Fields(BTreeMap::from([(at, usage)])), input);
    } else {
        // Anything else is computed even if it is not used, and might fail on NULLs.
        let is_null_test = expr.is::<IsNullExpr>() || expr.is::<IsNotNullExpr>();
        let usage = if is_null_test { Fields(BTreeMap::new()) } else { Whole };
        expr.children().into_iter().for_each(|child| note(child, usage.clone(), input));
    }
}

/// The struct, or the array of structs, of which an expression takes a field, and the field's position.
fn field_of(expr: &Expr) -> Option<(&Expr, usize)> {
    let call = expr.downcast_ref::<ScalarFunctionExpr>().filter(|call| matches!(call.name(), "_field" | "_fields"))?;
    let [value, position] = call.args() else { return None };
    let ScalarValue::Int32(Some(at)) = position.downcast_ref::<Literal>()?.value() else { return None };
    Some((value, usize::try_from(*at).ok()?))
}
