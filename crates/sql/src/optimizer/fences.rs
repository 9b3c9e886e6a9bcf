//! Keeps DataFusion from merging a long chain of projections into one deep expression. It names each expression anew at
//! each merge, so a chain of a thousand steps would take minutes.
//!
//! ```text
//! Projection: a + 1 AS a             Projection: a + 1 + 1 ... AS a
//!   Projection: a + 1 AS a     =>      Fence
//!     ... 998 more                       Projection: a + 1 + 1 ... AS a
//! ```
//!
//! A fence also stands above each call such as `rand(seed)`, whose values depend on which rows it sees.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use datafusion::common::DFSchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};
use firesteel_functions::position::is_positional;
use recursive::recursive;

/// How deep a column's expression may be, with those below it written out, and still be merged into the next.
const MAX_MERGED_DEPTH: usize = 32;

/// A step that does nothing, and that no projection is merged through. A filter may pass unless it reads a deep column.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Hash)]
struct Fence {
    input: LogicalPlan,
    deep_columns: BTreeSet<String>,
    /// Whether no filter and no limit may pass at all.
    is_closed: bool,
}

/// Puts a closed fence above each step that must see all of its rows.
pub fn close_positional(plan: LogicalPlan) -> Result<LogicalPlan> {
    let fenced = plan.transform_up(|step| {
        let mut is_found = false;
        // A condition of a join sees pairs in no fixed order anyway.
        if !matches!(step, LogicalPlan::Join(_)) {
            step.apply_expressions(|expr| {
                is_found |= is_positional(expr);
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        if !is_found {
            return Ok(Transformed::no(step));
        }
        let node = Arc::new(Fence { input: step, deep_columns: BTreeSet::new(), is_closed: true });
        Ok(Transformed::yes(LogicalPlan::Extension(Extension { node })))
    });
    Ok(fenced?.data)
}

/// Puts a fence below each projection whose input has a deep column.
pub fn add(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut depths = HashMap::new();
    let fenced = plan.transform_up(|step| {
        let LogicalPlan::Projection(mut projection) = step else { return Ok(Transformed::no(step)) };
        let inputs = projection.input.schema().fields().iter().map(|field| field.name());
        let deep_columns: BTreeSet<_> =
            inputs.filter(|&id| depths.get(id).is_some_and(|&depth| depth > MAX_MERGED_DEPTH)).cloned().collect();
        let is_fenced = !deep_columns.is_empty();
        if is_fenced {
            depths.retain(|id, _| !deep_columns.contains(id));
            let node =
                Arc::new(Fence { input: Arc::unwrap_or_clone(projection.input), deep_columns, is_closed: false });
            projection.input = Arc::new(LogicalPlan::Extension(Extension { node }));
        }
        for (expr, field) in projection.expr.iter().zip(projection.schema.fields()) {
            depths.insert(field.name().clone(), depth(expr, &depths)?);
        }
        Ok(Transformed::new_transformed(LogicalPlan::Projection(projection), is_fenced))
    });
    Ok(fenced?.data)
}

pub fn remove(plan: LogicalPlan) -> Result<LogicalPlan> {
    let bare = plan.transform_up(|step| {
        if let LogicalPlan::Extension(extension) = &step
            && let Some(fence) = extension.node.as_any().downcast_ref::<Fence>()
        {
            return Ok(Transformed::yes(fence.input.clone()));
        }
        Ok(Transformed::no(step))
    });
    Ok(bare?.data)
}

#[recursive]
fn depth(expr: &Expr, columns: &HashMap<String, usize>) -> Result<usize> {
    match expr {
        Expr::Column(column) => Ok(columns.get(&column.name).copied().unwrap_or(0)),
        Expr::Alias(alias) => depth(&alias.expr, columns),
        _ => {
            let mut deepest = 0;
            expr.apply_children(|child| {
                deepest = deepest.max(depth(child, columns)?);
                Ok(TreeNodeRecursion::Continue)
            })?;
            Ok(deepest + 1)
        }
    }
}

impl UserDefinedLogicalNodeCore for Fence {
    fn name(&self) -> &str {
        "Fence"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.input.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fence")
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { input: inputs.remove(0), deep_columns: self.deep_columns.clone(), is_closed: self.is_closed })
    }

    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        match self.is_closed {
            true => self.schema().fields().iter().map(|field| field.name().clone()).collect(),
            false => self.deep_columns.iter().cloned().collect(),
        }
    }

    fn necessary_children_exprs(&self, output_columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![output_columns.to_vec()])
    }

    fn supports_limit_pushdown(&self) -> bool {
        !self.is_closed
    }
}
