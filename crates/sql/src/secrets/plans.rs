//! Describes the stages of a statement that a secret reaches.
//!
//! ```text
//! FilterExec: sha2(concat(email#1@0, pepper), 256) = 9f86d0
//! FilterExec: (sha2(concat(email@0, *********), *********) = *********)
//! ```
//!
//! The optimizer does not say what a constant was folded from, so every constant is masked. An operator's own
//! description is never used: the line is built from its kind, its functions and its public columns.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal, NotExpr,
    TryCastExpr,
};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use firesteel_syntax::MASK;

use super::Mask;
use crate::stage::SourceExec;

/// How the titles start that have nothing of the statement in them.
const FIXED_TITLES: [&str; 11] = [
    "broadcast",
    "collect keys for a Bloom filter",
    "finding the columns",
    "gather for ",
    "keep for reuse",
    "reading the result",
    "result",
    "sample for ",
    "shuffle by range for ",
    "round-robin shuffle",
    "value of a subquery",
];

pub fn title(title: &str, mask: &Mask) -> String {
    if FIXED_TITLES.iter().any(|fixed| title.starts_with(fixed)) {
        title.to_owned()
    } else if let Some((keys, purpose)) = title.strip_prefix("shuffle by ").and_then(|rest| rest.rsplit_once(" for ")) {
        // A key that is more than a column may hold any text, commas too.
        let keys: Vec<_> = keys.split(", ").map(|key| column(key, mask)).collect();
        format!("shuffle by {} for {purpose}", if keys.contains(&MASK) { MASK.to_owned() } else { keys.join(", ") })
    } else if let Some(view) = title.strip_prefix("cache ") {
        format!("cache {}", mask.value(view))
    } else if let Some(path) = title.strip_prefix("write to ") {
        format!("write to {}", mask.value(path))
    } else {
        MASK.to_owned()
    }
}

/// In a plan, a column's name is followed by `#` and a number.
fn column<'n>(name: &'n str, mask: &Mask) -> &'n str {
    mask.value(name.split_once('#').map_or(name, |(name, _)| name))
}

pub fn operator(plan: &dyn ExecutionPlan, mask: &Mask) -> String {
    if let Some(source) = plan.downcast_ref::<SourceExec>() {
        return leaf(&source.origin.label, mask);
    }
    let mut details = kind(plan);
    let _ = plan.apply_expressions(&mut |expr| {
        details.push(expression(expr, mask));
        Ok(TreeNodeRecursion::Continue)
    });
    if details.is_empty() { plan.name().to_owned() } else { format!("{}: {}", plan.name(), details.join(", ")) }
}

fn leaf(label: &str, mask: &Mask) -> String {
    if ["Read stage ", "Broadcast of stage ", "Local table of "].iter().any(|fixed| label.starts_with(fixed)) {
        label.to_owned()
    } else if let Some((path, files)) = label.strip_prefix("Scan ").and_then(|rest| rest.rsplit_once(" (")) {
        format!("Scan {} ({files}", mask.value(path))
    } else if let Some(view) = label.strip_prefix("Read the cache of ") {
        format!("Read the cache of {}", mask.value(view))
    } else if label.starts_with("Range of ") {
        format!("Range of {MASK} numbers")
    } else {
        MASK.to_owned()
    }
}

/// What tells one join or aggregation from another.
fn kind(plan: &dyn ExecutionPlan) -> Vec<String> {
    if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        let functions: Vec<_> = aggregate.aggr_expr().iter().map(|call| call.fun().name()).collect();
        return vec![format!("mode={:?}", aggregate.mode()), format!("aggr=[{}]", functions.join(", "))];
    }
    let hash = plan.downcast_ref::<HashJoinExec>().map(|join| *join.join_type());
    let nested = plan.downcast_ref::<NestedLoopJoinExec>().map(|join| *join.join_type());
    hash.or(nested).map(|join_type| format!("join_type={join_type}")).into_iter().collect()
}

fn expression(expr: &Arc<dyn PhysicalExpr>, mask: &Mask) -> String {
    if expr.downcast_ref::<Literal>().is_some() {
        return MASK.to_owned();
    }
    if let Some(input) = expr.downcast_ref::<Column>() {
        let name = column(input.name(), mask);
        return format!("{}@{}", if name == MASK { "column" } else { name }, input.index());
    }
    if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
        return format!("({} {} {})", expression(binary.left(), mask), binary.op(), expression(binary.right(), mask));
    }
    let arguments: Vec<_> = expr.children().into_iter().map(|child| expression(child, mask)).collect();
    format!("{}({})", function(expr), arguments.join(", "))
}

fn function(expr: &Arc<dyn PhysicalExpr>) -> &str {
    if let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() {
        return call.fun().name();
    }
    let kinds = [
        (expr.downcast_ref::<CaseExpr>().is_some(), "CASE"),
        (expr.downcast_ref::<CastExpr>().is_some(), "CAST"),
        (expr.downcast_ref::<TryCastExpr>().is_some(), "TRY_CAST"),
        (expr.downcast_ref::<InListExpr>().is_some_and(InListExpr::negated), "NOT IN"),
        (expr.downcast_ref::<InListExpr>().is_some(), "IN"),
        (expr.downcast_ref::<LikeExpr>().is_some_and(LikeExpr::negated), "NOT LIKE"),
        (expr.downcast_ref::<LikeExpr>().is_some(), "LIKE"),
        (expr.downcast_ref::<IsNullExpr>().is_some(), "isnull"),
        (expr.downcast_ref::<IsNotNullExpr>().is_some(), "isnotnull"),
        (expr.downcast_ref::<NotExpr>().is_some(), "NOT"),
    ];
    kinds.into_iter().find(|(is_of_kind, _)| *is_of_kind).map_or("expression", |(_, name)| name)
}
