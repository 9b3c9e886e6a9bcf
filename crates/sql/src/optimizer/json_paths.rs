//! Parses a column of JSON once for all the `get_json_object` calls of one projection or filter.
//!
//! ```text
//! Projection: get_json_object(j, '$.a'),     ->    Projection: found.c0, found.c1
//!             get_json_object(j, '$.b')              Projection: _json_paths(j, '$.a', '$.b') AS found
//! ```
//!
//! A document can be too large to parse. So a column is left alone unless one of its calls is sure to see every row.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, Projection, ident};
use firesteel_functions::{Context, JsonPathCall, Typed};
use recursive::recursive;

use super::Rewritten;

/// A column, and all that is taken from its documents.
struct Shared {
    column: Column,
    paths: Vec<String>,
    /// A struct with a field for each path.
    found: Typed,
}

pub fn parse_once(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(plan.transform_down(move_calls_down)?.data.transform_up(share_documents)?.data)
}

/// Moves a projection's calls to the projection below it, if that parses the same column. An aggregate's keys and its
/// arguments are computed in two such steps.
fn move_calls_down(node: LogicalPlan) -> Rewritten<LogicalPlan> {
    let LogicalPlan::Projection(upper) = &node else { return Ok(Transformed::no(node)) };
    let LogicalPlan::Projection(lower) = &*upper.input else { return Ok(Transformed::no(node)) };
    let mut parsed = Vec::new();
    for expr in &lower.expr {
        add_certain_calls(expr, &mut parsed)?;
    }
    parsed.retain(|call| lower.expr.iter().any(|expr| matches!(expr, Expr::Column(kept) if kept == call.column)));
    if parsed.is_empty() {
        return Ok(Transformed::no(node));
    }
    let mut below = lower.expr.clone();
    let mut move_call = |part: Expr| {
        if !JsonPathCall::of(&part).is_some_and(|call| parsed.iter().any(|other| other.column == call.column)) {
            return Ok(Transformed::no(part));
        }
        let name = format!("path#json {}", below.len());
        below.push(part.alias(&name));
        Ok(Transformed::yes(ident(name)))
    };
    let names = NamePreserver::new(&node);
    let mut above = Vec::new();
    for expr in &upper.expr {
        above.push(names.save(expr).restore(expr.clone().transform_up(&mut move_call)?.data));
    }
    let input = Arc::new(LogicalPlan::Projection(Projection::try_new(below, Arc::clone(&lower.input))?));
    let projection = Projection::try_new_with_schema(above, input, Arc::clone(&upper.schema))?;
    Ok(Transformed::yes(LogicalPlan::Projection(projection)))
}

fn share_documents(node: LogicalPlan) -> Rewritten<LogicalPlan> {
    let (exprs, input) = match &node {
        LogicalPlan::Projection(projection) => (&projection.expr[..], &projection.input),
        LogicalPlan::Filter(filter) => (std::slice::from_ref(&filter.predicate), &filter.input),
        _ => return Ok(Transformed::no(node)),
    };
    let shared = shared_columns(exprs)?;
    if shared.is_empty() {
        return Ok(Transformed::no(node));
    }
    let names = NamePreserver::new(&node);
    let rewritten =
        |expr: &Expr| Ok(names.save(expr).restore(expr.clone().transform_up(|part| as_field(part, &shared))?.data));
    let mut exprs = exprs.iter().map(rewritten).collect::<Result<Vec<_>>>()?;

    let is_filter = matches!(node, LogicalPlan::Filter(_));
    let used: HashSet<_> = exprs.iter().flat_map(Expr::column_refs).collect();
    let kept = input.schema().columns().into_iter().filter(|column| is_filter || used.contains(column));
    let mut below: Vec<_> = kept.map(Expr::Column).collect();
    let mut above = below.clone();
    below.extend(shared.into_iter().enumerate().map(|(at, shared)| shared.found.expr.alias(column_name(at))));
    let mut input = LogicalPlan::Projection(Projection::try_new(below, Arc::clone(input))?);
    if is_filter {
        input = LogicalPlan::Filter(Filter::try_new(exprs.remove(0), Arc::new(input))?);
    } else {
        above = exprs;
    }
    let projection = Projection::try_new_with_schema(above, Arc::new(input), Arc::clone(node.schema()))?;
    Ok(Transformed::yes(LogicalPlan::Projection(projection)))
}

/// The analyzer's names have a number after the `#`, so this is none of them.
fn column_name(at: usize) -> String {
    format!("found#json {at}")
}

/// The columns that would be parsed more than once.
fn shared_columns(exprs: &[Expr]) -> Result<Vec<Shared>> {
    let mut certain = Vec::new();
    let mut all = Vec::new();
    for expr in exprs {
        add_certain_calls(expr, &mut certain)?;
        expr.apply(|part| {
            all.extend(JsonPathCall::of(part));
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    let mut seen_columns = HashSet::new();
    let mut shared = Vec::new();
    for call in certain.iter().filter(|call| seen_columns.insert(call.column)) {
        let mut paths: Vec<_> =
            all.iter().filter(|other| other.column == call.column).map(|other| other.path).collect();
        if paths.len() > 1 {
            paths.sort_unstable();
            paths.dedup();
            let found = call.at_paths(&paths)?;
            let paths = paths.into_iter().map(str::to_owned).collect();
            shared.push(Shared { column: call.column.clone(), paths, found });
        }
    }
    Ok(shared)
}

/// Adds the calls that are computed for every row.
#[recursive]
fn add_certain_calls<'a>(expr: &'a Expr, calls: &mut Vec<JsonPathCall<'a>>) -> Result<TreeNodeRecursion> {
    calls.extend(JsonPathCall::of(expr));
    let mut is_first = true;
    // Of `CASE`, `AND` and `OR`, only the first part sees every row.
    expr.apply_children(|child| {
        if std::mem::take(&mut is_first) || !expr.short_circuits() {
            add_certain_calls(child, calls)?;
        }
        Ok(TreeNodeRecursion::Continue)
    })
}

/// The field that takes the place of a call.
fn as_field(part: Expr, shared: &[Shared]) -> Rewritten<Expr> {
    if let Some(call) = JsonPathCall::of(&part)
        && let Some(at) = shared.iter().position(|shared| shared.column == *call.column)
        && let Ok(field) = shared[at].paths.binary_search_by(|path| path.as_str().cmp(call.path))
    {
        let found = Typed::new(ident(column_name(at)), shared[at].found.ty.clone());
        return Ok(Transformed::yes(Context::default().field(found, field)?.expr));
    }
    Ok(Transformed::no(part))
}
