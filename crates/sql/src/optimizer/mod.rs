//! DataFusion's optimizer, with what Spark's semantics need around it.

mod aggregate_inputs;
mod early_aggregates;
mod estimates;
mod fences;
mod join_order;
mod json_paths;
mod long_lists;
mod pushdown;
mod repeats;
mod selectivity;
mod shapes;
pub(crate) mod uses;

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::decorrelate_predicate_subquery::DecorrelatePredicateSubquery;
use datafusion::optimizer::scalar_subquery_to_join::ScalarSubqueryToJoin;
use datafusion::optimizer::{Optimizer, OptimizerContext, OptimizerRule};
use firesteel_functions::Context;
use firesteel_functions::constants::{Constants, MAX_LITERAL_BYTES};
use firesteel_functions::evaluation::{Rewritten, any, guard};
use firesteel_types::{Result, SparkType, refuse, size_limit};

pub(crate) use estimates::{JoinRows, estimate};
use pushdown::SafePushDownFilter;
pub(crate) use shapes::Shapes;

/// The function that stands for a subquery's value in a plan that is only to be shown.
const UNKNOWN_VALUE: &str = "_subquery";

/// Which of the optimizer's rules to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// All of them.
    All,
    /// Only those without which a plan cannot run. Tests compare the others with this.
    Essential,
}

impl Rules {
    fn optimizer(self) -> Optimizer {
        match self {
            Self::All => {
                let pushdown: Arc<dyn OptimizerRule + Send + Sync> = Arc::new(SafePushDownFilter::default());
                let rules = Optimizer::new().rules.into_iter();
                Optimizer::with_rules(
                    rules
                        .map(|rule| if rule.name() == pushdown.name() { Arc::clone(&pushdown) } else { rule })
                        .collect(),
                )
            }
            Self::Essential => Optimizer::with_rules(vec![
                Arc::new(DecorrelatePredicateSubquery::new()),
                Arc::new(ScalarSubqueryToJoin::new()),
            ]),
        }
    }
}

/// The plan to run. Its scalar subqueries must be correlated ones: the others have been replaced by their values.
pub fn optimize(plan: LogicalPlan, rules: Rules) -> Result<LogicalPlan> {
    finish(simplify(plan, rules)?)
}

/// Applies the rules, after which no subquery is left.
pub(crate) fn simplify(plan: LogicalPlan, rules: Rules) -> Result<LogicalPlan> {
    static OPTIONS: LazyLock<Arc<ConfigOptions>> = LazyLock::new(|| {
        let mut options = ConfigOptions::default();
        options.optimizer.enable_leaf_expression_pushdown = false;
        Arc::new(options)
    });
    let context = OptimizerContext::new_with_config_options(Arc::clone(&OPTIONS));
    let mut folded = Constants::default();
    let plan = if rules == Rules::All {
        fences::close_positional(fences::add(rewrite(plan, |expr| folded.fold(expr))?)?)?
    } else {
        plan
    };
    let plan = size_limit::with(MAX_LITERAL_BYTES, || rules.optimizer().optimize(plan, &context, |_, _| {}))?;
    let plan = fences::remove(plan)?;
    let is_subquery = |expr: &Expr| {
        matches!(expr, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_) | Expr::OuterReferenceColumn(..))
    };
    if plan.exists(|node| Ok(node.expressions().iter().any(|expr| any(expr, is_subquery))))? {
        refuse!(Unsupported, "a subquery cannot stand here; write it as a join");
    }
    Ok(plan)
}

/// The rules that go by statistics. `hinted` are the columns of the relations that have a broadcast hint.
pub(crate) fn rearrange(plan: LogicalPlan, hinted: &HashSet<String>) -> Result<LogicalPlan> {
    let ordered = join_order::order_joins(plan, hinted)?.data;
    Ok(ordered.transform_down(early_aggregates::aggregate_early)?.data)
}

/// Gets a simplified plan ready to run.
pub(crate) fn finish(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut written = Constants::default();
    let plan = rewrite(plan, |expr| guard(expr)?.transform_data(|expr| written.write_out(expr)))?;
    let plan = plan.transform_up(long_lists::hide_from_statistics)?.data;
    let plan = plan.transform_up(aggregate_inputs::project_wide_inputs)?.data;
    Ok(json_paths::parse_once(plan)?)
}

/// Changes each expression of a plan and of its subqueries, and keeps the names of their columns.
pub fn rewrite(
    plan: LogicalPlan,
    mut change: impl FnMut(Expr) -> Rewritten<Expr>,
) -> datafusion::error::Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|node| {
        let names = NamePreserver::new(&node);
        node.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(change(expr)?.update_data(|expr| name.restore(expr)))
        })
    });
    Ok(rewritten?.data)
}

/// Stands for a subquery's value in a plan that is only to be shown.
pub fn unknown_value(ty: DataType) -> Result<Expr> {
    Ok(Context::default().kernel(UNKNOWN_VALUE, [], SparkType::from_storage(&ty)?)?.expr)
}
