//! `input_file_name()`, as a column that is carried up from the `_metadata` of the scan below it.
//!
//! ```text
//! Projection: input_file_name()        Projection: file
//!   Filter                       =>      Filter
//!     Projection: a                        Projection: a, _metadata.file_path AS file
//!       Scan                                 Scan
//! ```

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection, Union, ident};
use firesteel_functions::Typed;
use firesteel_functions::evaluation::any;
use firesteel_functions::position::INPUT_FILE_NAME;
use firesteel_types::{Result, SparkType, position, refuse};
use recursive::recursive;

use crate::Analyzer;
use crate::layout::Layout;
use crate::rows::{Attribute, Rows, Visibility};

fn is_call(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(call) if call.name() == INPUT_FILE_NAME)
}

pub fn asks_for_file_name(expr: &Expr) -> bool {
    any(expr, is_call)
}

impl Analyzer<'_> {
    /// An expression on `input`, with a new column of that in the place of each call.
    pub(crate) fn with_file_names(&mut self, expr: Expr, input: &mut Rows) -> Result<Expr> {
        if !asks_for_file_name(&expr) {
            return Ok(expr);
        }
        let file = Attribute { visibility: Visibility::Qualified, ..self.attribute("file", SparkType::String) };
        input.plan = self.carrying(&input.plan, &file.id)?;
        let replace = |part| Ok(if is_call(&part) { Transformed::yes(file.expr()) } else { Transformed::no(part) });
        let expr = expr.transform_up(replace)?.data;
        input.columns.push(file);
        Ok(expr)
    }

    /// The plan with one more column, `id`, which has the name of each row's file.
    #[recursive]
    fn carrying(&self, plan: &LogicalPlan, id: &str) -> Result<LogicalPlan> {
        let projected = |input: LogicalPlan, exprs: Vec<Expr>| Projection::try_new(exprs, Arc::new(input));
        let own_columns = || plan.schema().columns().into_iter().map(Expr::Column);
        Ok(match plan {
            LogicalPlan::TableScan(_) | LogicalPlan::Values(_) | LogicalPlan::EmptyRelation(_) => {
                let exprs = own_columns().chain([self.file_name_in(plan)?.alias(id)]).collect();
                LogicalPlan::Projection(projected(plan.clone(), exprs)?)
            }
            LogicalPlan::Projection(projection) => {
                let exprs = projection.expr.iter().cloned().chain([ident(id)]).collect();
                LogicalPlan::Projection(projected(self.carrying(&projection.input, id)?, exprs)?)
            }
            LogicalPlan::Union(union) => {
                let arms = union.inputs.iter().map(|arm| self.carrying(arm, id).map(Arc::new));
                LogicalPlan::Union(Union::try_new_with_loose_types(arms.collect::<Result<_>>()?)?)
            }
            LogicalPlan::Unnest(unnest) => LogicalPlanBuilder::from(self.carrying(&unnest.input, id)?)
                .unnest_columns_with_options(unnest.exec_columns.clone(), unnest.options.clone())?
                .build()?,
            _ if matches!(plan, LogicalPlan::Filter(_) | LogicalPlan::Sort(_) | LogicalPlan::Limit(_))
                || Layout::of(plan).is_some() =>
            {
                plan.with_new_exprs(plan.expressions(), vec![self.carrying(plan.inputs()[0], id)?])?
            }
            _ => refuse!(
                Unsupported,
                "input_file_name cannot follow a join, a grouping or a window; select it before that"
            ),
        })
    }

    /// The file of a leaf's rows. As in Spark, it is empty for rows that come from none.
    fn file_name_in(&self, leaf: &LogicalPlan) -> Result<Expr> {
        let is_own = |column: &&Typed| column.expr.try_as_col().is_some_and(|column| leaf.schema().has_column(column));
        let Some(metadata) = self.metadata_columns.iter().find(is_own) else { return Ok(Typed::text("").expr) };
        let SparkType::Struct(fields) = &metadata.ty else { refuse!(Internal, "a table's metadata is not a struct") };
        let Some(at) = position(fields, "file_path") else { refuse!(Internal, "a table's metadata has no path") };
        let path = self.context.field(metadata.clone(), at)?;
        // Spark writes a local path with one slash in `_metadata`, and with three here.
        Ok(self.context.apply("regexp_replace", [path, Typed::text("^file:/"), Typed::text("file:///")])?.expr)
    }
}
