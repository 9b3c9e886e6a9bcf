//! Runs one task's plan.

use std::sync::LazyLock;

use datafusion::execution::TaskContext;
use datafusion::prelude::SessionConfig;
use firesteel_runtime::{Task, TaskOutput};
use firesteel_types::size_limit;
use serde::{Deserialize, Serialize};

use super::plans::EncodedPlans;
use super::{BATCH_ROWS, Sink, Work};
use crate::exec;
use crate::exec_error::Result;
use crate::python::TaskPython;

/// Arrow's offsets and the shuffle's blocks could not hold much more.
const MAX_VALUE_BYTES: usize = 1000 << 20;

/// DataFusion's settings, on the driver and in tasks. What is turned off assumes that one process sees all partitions.
pub fn session_config() -> SessionConfig {
    static CONFIG: LazyLock<SessionConfig> = LazyLock::new(new_session_config);
    CONFIG.clone()
}

fn new_session_config() -> SessionConfig {
    let mut config = SessionConfig::new().with_target_partitions(1).with_batch_size(BATCH_ROWS);
    for feature in [
        "optimizer.enable_dynamic_filter_pushdown",
        "optimizer.enable_round_robin_repartition",
        "execution.enable_nlj_coordinated_fallback",
    ] {
        config = config.set_bool(&format!("datafusion.{feature}"), false);
    }
    // A column may count as nullable only in the physical plan, as one from `IN (subquery)` does above a union.
    config.set_bool("datafusion.execution.skip_physical_aggregate_schema_check", true)
}

/// What plans are decoded with. It holds nothing of any task.
pub fn task_context() -> &'static TaskContext {
    static CONTEXT: LazyLock<TaskContext> =
        LazyLock::new(|| TaskContext::default().with_session_config(session_config()));
    &CONTEXT
}

/// The work of a stage that runs plans.
#[derive(Serialize, Deserialize)]
pub struct PlanWork {
    pub plans: EncodedPlans,
    pub sink: Sink,
    pub max_hash_table_bytes: Option<u64>,
    /// Whether DataFusion's own operators run the plan. Tests compare ours with them.
    pub is_reference: bool,
}

/// The most bytes that one value or one row may have. On its way to a file or a shuffle it is copied a few times.
pub fn value_bytes(task: &Task) -> usize {
    (task.settings().task_memory() as usize / 4).clamp(1 << 20, MAX_VALUE_BYTES)
}

impl Work for PlanWork {
    fn run(&self, task: &Task) -> Result<TaskOutput> {
        size_limit::with(value_bytes(task), || TaskPython::new(task).scope(|| self.run_plan(task)))
    }
}

impl PlanWork {
    fn run_plan(&self, task: &Task) -> Result<TaskOutput> {
        let (plan, mut place) = self.plans.decode(task.description().partition)?;
        let context = exec::OperatorContext::new(task, &plan, self.max_hash_table_bytes);
        if self.is_reference {
            return self.sink.take(&plan.schema(), exec::start_in_datafusion(&plan, &context)?, task);
        }
        let (batches, meter) = exec::start(&plan, &context)?;
        let output = self.sink.take(&plan.schema(), batches, task)?;
        meter.report(&mut place, &mut task.metrics());
        Ok(output)
    }
}
