//! Groups the uses of a plan's [repeated parts](super::repeats) by the rows that they want, and gives each group a plan.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, Projection, TableScan, ident};
use firesteel_types::Result;

use super::repeats::{self, Repeat, position, renamed};
use super::shapes::Shape;
use super::{Rules, estimate, simplify};

/// The uses of a repeated part that want the same rows. Each column is thus computed only for rows that some use wants
/// it for, so nothing fails that would not have failed otherwise.
pub struct Uses {
    shape: Shape,
    filters: Vec<Expr>,
    /// The positions of the columns that any of them reads, in order.
    columns: Vec<usize>,
    /// How many want all the rows. One with a limit stops early if it computes its own.
    count: usize,
    least_uses: usize,
    /// At first the whole part, and in the end a simplified plan of their rows and columns.
    pub plan: LogicalPlan,
}

fn map_columns(expr: Expr, change: impl Fn(Column) -> Expr) -> datafusion::error::Result<Expr> {
    let changed = expr.transform_up(|part| match part {
        Expr::Column(column) => Ok(Transformed::yes(change(column))),
        other => Ok(Transformed::no(other)),
    });
    Ok(changed?.data)
}

/// Whether a plan ends in joins that may give more rows than they read. Those would fill the disk, where they could stream.
fn may_multiply_rows(plan: &LogicalPlan) -> bool {
    let mut has_join = false;
    let mut inputs = Vec::new();
    let _ = plan.apply(|step| {
        has_join |= matches!(step, LogicalPlan::Join(_));
        if matches!(step, LogicalPlan::TableScan(_) | LogicalPlan::Aggregate(_) | LogicalPlan::Window(_)) {
            inputs.push(step);
            return Ok(TreeNodeRecursion::Jump);
        }
        Ok(TreeNodeRecursion::Continue)
    });
    let rows = |plan| estimate(plan).map(|statistics| statistics.rows);
    has_join
        && rows(plan).zip(inputs.into_iter().map(rows).sum::<Option<f64>>()).is_none_or(|(given, read)| given > read)
}

impl Uses {
    /// The one use that a step is, if it is a scan of a repeated part.
    fn of(step: &LogicalPlan) -> datafusion::error::Result<Option<Self>> {
        let LogicalPlan::TableScan(TableScan { source, filters, projection, fetch, .. }) = step else {
            return Ok(None);
        };
        let Ok(provider) = source_as_provider(source) else { return Ok(None) };
        let Some(&Repeat { shape, ref plan, least_uses }) = provider.downcast_ref() else { return Ok(None) };
        let unqualified = |filter: &Expr| map_columns(filter.clone(), |column| ident(column.name));
        Ok(Some(Self {
            shape,
            filters: filters.iter().map(unqualified).collect::<Result<_, _>>()?,
            columns: projection.clone().unwrap_or_else(|| (0..plan.schema().fields().len()).collect()),
            count: usize::from(fetch.is_none()),
            least_uses,
            plan: plan.clone(),
        }))
    }

    fn have_rows_of(&self, other: &Self) -> bool {
        self.shape == other.shape && self.filters == other.filters
    }

    /// The plan must have been filled in.
    pub fn are_worth_keeping(&self) -> bool {
        self.count >= self.least_uses && !may_multiply_rows(&self.plan)
    }

    fn narrow_plan(&mut self) -> Result<()> {
        self.columns.sort_unstable();
        self.columns.dedup();
        let column = |at: usize| Expr::from(self.plan.schema().qualified_field(at));
        let mut plan = self.plan.clone();
        if let Some(condition) = conjunction(self.filters.iter().cloned()) {
            let condition = map_columns(condition, |named| position(&named).map_or(Expr::Column(named), column))?;
            plan = LogicalPlan::Filter(Filter::try_new(condition, Arc::new(plan))?);
        }
        let outputs = self.columns.iter().copied().map(column).collect();
        self.plan = simplify(LogicalPlan::Projection(Projection::try_new(outputs, Arc::new(plan))?), Rules::All)?;
        Ok(())
    }
}

fn add_uses(plan: &LogicalPlan, all: &mut Vec<Uses>) -> Result<()> {
    plan.apply(|step| {
        if let Some(own) = Uses::of(step)? {
            match all.iter_mut().find(|uses| uses.have_rows_of(&own)) {
                Some(uses) => {
                    uses.count += own.count;
                    uses.columns.extend(own.columns);
                }
                None => all.push(own),
            }
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(())
}

/// Simplifies a plan and its repeated parts. It and their plans still have to be [filled in](fill_in).
pub fn simplify_in_parts(plan: &LogicalPlan) -> Result<(LogicalPlan, Vec<Uses>)> {
    let simple = simplify(repeats::mark(plan)?, Rules::All)?;
    let (mut waiting, mut done) = (Vec::new(), Vec::new());
    add_uses(&simple, &mut waiting)?;
    // A part comes after all that contain it, so that all of its uses have been seen.
    while let Some(at) = (0..waiting.len()).max_by_key(|&at| waiting[at].shape) {
        let mut uses = waiting.remove(at);
        uses.narrow_plan()?;
        add_uses(&uses.plan, &mut waiting)?;
        done.push(uses);
    }
    done.reverse();
    Ok((simple, done))
}

/// The plan with each use replaced by the plan in `ready` that has its rows. `None` if one is not there yet.
pub fn fill_in(plan: &LogicalPlan, ready: &[Uses]) -> Result<Option<LogicalPlan>> {
    let mut is_whole = true;
    let filled = plan.clone().transform_up(|step| {
        let Some(own) = Uses::of(&step)? else { return Ok(Transformed::no(step)) };
        let Some(uses) = ready.iter().find(|uses| uses.have_rows_of(&own)) else {
            is_whole = false;
            return Ok(Transformed::no(step));
        };
        let positions = own.columns.iter().map(|at| uses.columns.partition_point(|other| other < at));
        renamed(uses.plan.clone(), positions, step.schema()).map(Transformed::yes)
    })?;
    Ok(is_whole.then_some(filled.data))
}
