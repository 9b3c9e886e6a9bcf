//! Takes an analysed query to the stages that compute it.

use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, LazyLock};

use crate::optimizer;
use crate::optimizer::{JoinRows, Rules};
use datafusion::config::ConfigOptions;
use datafusion::error::DataFusionError;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use firesteel_functions::constants::Constants;

use crate::exec_error::Result;
use crate::plan::{Fragment, LayoutPlanner, PhysicalPlan, Planner, PythonPlanner};
use crate::stage;

/// The plan that DataFusion's planner has made.
#[derive(Debug)]
struct Intercepted(PhysicalPlan);

impl fmt::Display for Intercepted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the plan was taken before its check")
    }
}

impl std::error::Error for Intercepted {}

/// Stops DataFusion's planner before that checks the plan for the distribution and ordering that it lacks. The plan
/// leaves as an error, so the rule holds nothing, and all queries can share one session.
#[derive(Debug)]
struct Intercept;

impl PhysicalOptimizerRule for Intercept {
    fn optimize(&self, plan: PhysicalPlan, _: &ConfigOptions) -> datafusion::error::Result<PhysicalPlan> {
        Err(DataFusionError::External(Box::new(Intercepted(plan))))
    }

    fn name(&self) -> &str {
        "intercept"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn new_session() -> SessionStateBuilder {
    SessionStateBuilder::new().with_config(stage::session_config())
}

async fn plan_in_datafusion(
    plan: &LogicalPlan,
    session: &SessionState,
    layouts: LayoutPlanner,
) -> datafusion::error::Result<PhysicalPlan> {
    DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(layouts), Arc::new(PythonPlanner)])
        .create_physical_plan(plan, session)
        .await
}

/// A plan's operators for one partition, with nothing added for distribution or ordering.
async fn operators(plan: &LogicalPlan) -> Result<PhysicalPlan> {
    static SESSION: LazyLock<SessionState> =
        LazyLock::new(|| new_session().with_physical_optimizer_rules(vec![Arc::new(Intercept)]).build());
    let outcome = plan_in_datafusion(plan, &SESSION, LayoutPlanner::ForStages).await;
    if let Err(error) = &outcome
        && let DataFusionError::External(cause) = error.find_root()
        && let Some(Intercepted(operators)) = cause.downcast_ref()
    {
        return Ok(stage::prune_fields(operators)?);
    }
    Ok(outcome?)
}

impl Planner<'_> {
    /// Runs all of a query's stages but the last, and gives the plan for that. Blocks until they have ended.
    pub fn prepare(&self, plan: LogicalPlan, rules: Rules) -> Result<Fragment> {
        self.context().wait(self.plan_query(plan, rules, &RefCell::default()))
    }

    /// As [`prepare`](Self::prepare), without blocking. `constants` counts the values of the query's subqueries.
    pub async fn plan_query(
        &self,
        plan: LogicalPlan,
        rules: Rules,
        constants: &RefCell<Constants>,
    ) -> Result<Fragment> {
        let resolved = self.resolve_subqueries(plan, rules, constants).await?;
        let simple = match rules {
            Rules::All => self.simplify_and_reuse(resolved).await?,
            Rules::Essential => optimizer::simplify(resolved, rules)?,
        };
        self.plan_simplified(simple, rules).await
    }

    /// As [`plan_query`](Self::plan_query), for a plan that the optimizer's rules have been applied to.
    pub async fn plan_simplified(&self, mut plan: LogicalPlan, rules: Rules) -> Result<Fragment> {
        if rules == Rules::All {
            plan = optimizer::rearrange(plan, self.hinted)?;
        }
        let join_rows = JoinRows::of(&plan);
        let operators = operators(&optimizer::finish(plan)?).await?;
        self.knowing(&join_rows).plan_stages(&operators).await
    }

    /// The whole query as one task, with the operators that DataFusion itself chooses.
    pub fn unsplit(&self, plan: LogicalPlan) -> Result<Fragment> {
        self.context().wait(async {
            let resolved = self.resolve_subqueries(plan, Rules::All, &RefCell::default()).await?;
            let optimized = optimizer::optimize(resolved, Rules::All)?;
            Ok(Fragment::new(
                plan_in_datafusion(&optimized, &new_session().build(), LayoutPlanner::ForOneTask).await?,
                1,
                0,
            ))
        })
    }
}
