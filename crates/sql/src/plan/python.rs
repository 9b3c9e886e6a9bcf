//! The operator for the analyzer's [`PythonStep`]. A projection below it computes the arguments.
//!
//! ```text
//! Python: f(a + 1) as result           PythonExec
//!   input: a, b                  =>      Projection: a, b, a + 1
//!                                          input
//! ```

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::internal_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result as Planned;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{LogicalPlan, UserDefinedLogicalNode};
use datafusion::physical_expr::create_physical_expr;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use firesteel_analyzer::{PythonStep, StreamedCall, Streaming};
use serde::{Deserialize, Serialize};

use super::fragment::columns;
use super::{Fragment, KeyExpr, PhysicalPlan, Planner};
use crate::exec_error::Result;
use crate::stage::properties_of;

/// What a task needs of a [`StreamedCall`].
#[derive(Serialize, Deserialize)]
pub struct StreamedFunction {
    pub pickle: Bytes,
    pub keywords: Vec<String>,
    pub zone: String,
    pub streaming: Streaming,
    pub is_deterministic: bool,
}

/// Its columns are the first of its input's, and then the function's result. The input's other columns are the arguments.
pub struct PythonExec {
    input: PhysicalPlan,
    pub function: Arc<StreamedFunction>,
    properties: Arc<PlanProperties>,
}

impl PythonExec {
    pub fn new(input: PhysicalPlan, function: StreamedFunction, schema: SchemaRef) -> Self {
        Self { input, function: Arc::new(function), properties: properties_of(schema) }
    }
}

impl Planner<'_> {
    pub(super) async fn python(&self, node: &PhysicalPlan, python: &PythonExec) -> Result<Fragment> {
        let input = self.plan_stages(&python.input).await?;
        let (bytes, size_is_reliable) = (input.bytes, input.size_is_reliable);
        let rows = Fragment { clusters: Vec::new(), ..input.narrow(node)? };
        let size_is_reliable = size_is_reliable && python.function.streaming == Streaming::Extend;
        Ok(Fragment { bytes: bytes.max(rows.bytes), size_is_reliable, ..rows })
    }
}

/// Tells DataFusion's planner what to do with a [`PythonStep`].
pub struct PythonPlanner;

#[async_trait]
impl ExtensionPlanner for PythonPlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        logical_inputs: &[&LogicalPlan],
        physical_inputs: &[PhysicalPlan],
        session: &dyn Session,
        context: &PhysicalPlanningContext,
    ) -> Planned<Option<PhysicalPlan>> {
        let Some(step) = node.as_any().downcast_ref::<PythonStep>() else { return Ok(None) };
        let StreamedCall { function, keywords, zone, streaming } = step.call.clone();
        let input = Arc::clone(&physical_inputs[0]);
        let mut outputs: Vec<_> = columns(&input.schema()).filter(|_| streaming.keeps_input()).collect();
        for (at, arg) in step.args.iter().enumerate() {
            let value = create_physical_expr(arg, logical_inputs[0].schema(), session.execution_props(), context)?;
            outputs.push((value, format!("argument {at}")));
        }
        let input = Arc::new(ProjectionExec::try_new(outputs, input)?);
        let pickle = function.pickle.clone().into();
        let function =
            StreamedFunction { pickle, keywords, zone, streaming, is_deterministic: function.is_deterministic };
        Ok(Some(Arc::new(PythonExec::new(input, function, Arc::clone(node.schema().inner())))))
    }
}

impl fmt::Debug for PythonExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for PythonExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.function.streaming {
            Streaming::Partition => "rows for each partition",
            Streaming::Groups(_) => "rows for each group",
            Streaming::Extend => "a value for each row",
            Streaming::Generate { .. } => "rows for each row",
        };
        write!(f, "{}: {what}", self.name())
    }
}

impl ExecutionPlan for PythonExec {
    fn name(&self) -> &str {
        "PythonExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&PhysicalPlan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&KeyExpr) -> Planned<TreeNodeRecursion>,
    ) -> Planned<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<PhysicalPlan>) -> Planned<PhysicalPlan> {
        let (function, properties) = (Arc::clone(&self.function), Arc::clone(&self.properties));
        Ok(Arc::new(Self { input: children.remove(0), function, properties }))
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Planned<SendableRecordBatchStream> {
        internal_err!("Python runs only among a task's own operators")
    }
}
