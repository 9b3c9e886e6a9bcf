//! Tells which parts of a plan give the same rows. Each use of a CTE, a view or a DataFrame has its own names for the
//! columns, so a step is compared with its columns named by their positions.

use std::collections::HashMap;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{NullEquality, UnnestOptions};
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, ident};
use firesteel_functions::evaluation::any;
use recursive::recursive;

use crate::stage::{self, TableIdentity};

/// Plans with the same shape give the same rows, with their columns in the same order. A plan's shape is greater than
/// those of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shape(usize);

/// What a step says besides its expressions.
#[derive(PartialEq, Eq, Hash)]
enum Kind {
    Scan(TableIdentity),
    Projection,
    Filter,
    Aggregate { keys: usize },
    Window,
    Join { kind: JoinType, keys: usize, nulls: NullEquality },
    Union,
    Unnest(UnnestOptions),
}

#[derive(PartialEq, Eq, Hash)]
struct Step {
    kind: Kind,
    exprs: Vec<Expr>,
    inputs: Vec<Shape>,
}

/// The shapes of some plans that have not been optimized. They must outlive this, since it knows them by address.
#[derive(Default)]
pub struct Shapes {
    steps: HashMap<Step, Shape>,
    of_inputs: HashMap<*const LogicalPlan, Shape>,
}

/// Whether an expression gives the same for a row wherever it stands.
pub fn is_self_contained(expr: &Expr) -> bool {
    !any(expr, |part| {
        part.is_volatile_node()
            || matches!(part, Expr::OuterReferenceColumn(..) | Expr::SetComparison(_))
            || matches!(part, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_))
    })
}

fn kind(plan: &LogicalPlan) -> Option<Kind> {
    Some(match plan {
        LogicalPlan::TableScan(scan)
            if scan.projection.is_none() && scan.filters.is_empty() && scan.fetch.is_none() =>
        {
            Kind::Scan(stage::identity(scan))
        }
        LogicalPlan::Projection(_) => Kind::Projection,
        LogicalPlan::Filter(_) => Kind::Filter,
        LogicalPlan::Aggregate(aggregate) => Kind::Aggregate { keys: aggregate.group_expr.len() },
        LogicalPlan::Window(_) => Kind::Window,
        LogicalPlan::Join(join) if !join.null_aware => {
            Kind::Join { kind: join.join_type, keys: join.on.len(), nulls: join.null_equality }
        }
        LogicalPlan::Union(_) => Kind::Union,
        LogicalPlan::Unnest(unnest) => Kind::Unnest(unnest.options.clone()),
        _ => return None,
    })
}

/// A step's expressions, with no aliases and with each column named by its place among those of the inputs.
fn expressions_by_position(plan: &LogicalPlan) -> Option<Vec<Expr>> {
    let mut places = HashMap::new();
    for (at, field) in plan.inputs().into_iter().flat_map(|input| input.schema().fields()).enumerate() {
        places.entry(field.name()).and_modify(|place| *place = None).or_insert(Some(at));
    }
    let mut has_unknown_column = false;
    let mut by_position = |part: Expr| {
        Ok(match part {
            Expr::Alias(alias) => Transformed::yes(*alias.expr),
            Expr::Column(column) => {
                let place = places.get(&column.name).copied().flatten();
                has_unknown_column |= place.is_none();
                Transformed::yes(ident(place.unwrap_or_default().to_string()))
            }
            other => Transformed::no(other),
        })
    };
    let mut exprs = Vec::new();
    for expr in plan.expressions() {
        exprs.push(Some(expr).filter(is_self_contained)?.transform_up(&mut by_position).ok()?.data);
    }
    (!has_unknown_column).then_some(exprs)
}

impl Shapes {
    /// The shape of a plan, unless it has a step that may give other rows each time. `visit` sees each part that has one.
    #[recursive]
    pub fn add(&mut self, plan: &LogicalPlan, visit: &mut dyn FnMut(&LogicalPlan, Shape)) -> Option<Shape> {
        for input in plan.inputs() {
            if let Some(shape) = self.add(input, visit) {
                self.of_inputs.insert(input, shape);
            }
        }
        let next = Shape(self.steps.len());
        let shape = *self.steps.entry(self.step(plan)?).or_insert(next);
        visit(plan, shape);
        Some(shape)
    }

    /// The shape of a part of a plan that has been added. Its inputs must be those that it had then.
    pub fn of(&self, plan: &LogicalPlan) -> Option<Shape> {
        self.steps.get(&self.step(plan)?).copied()
    }

    fn step(&self, plan: &LogicalPlan) -> Option<Step> {
        let inputs = plan.inputs().into_iter().map(|input| self.of_inputs.get(&std::ptr::from_ref(input)).copied());
        Some(Step { inputs: inputs.collect::<Option<_>>()?, kind: kind(plan)?, exprs: expressions_by_position(plan)? })
    }
}
