//! A runtime filter whose keys are still being computed. It is pushed down the other side of its join at once, so that
//! side can run its own small tables meanwhile, and only the stage that the filter lands in waits for it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::error::Result as Executed;
use datafusion::logical_expr::{
    ColumnarValue, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::BinaryExpr;
use datafusion::physical_plan::filter::FilterExec;
use firesteel_types::error;
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::Shared;

use super::key_sets::{RuntimeFilter, is_plain};
use super::rerun::{is_positional, is_unseeded};
use super::{Fragment, KeyExpr, PhysicalPlan, guarded_part};
use crate::exec_error::Result;

/// Stands in a plan as a function of the keys. If the sender is dropped, there is no filter.
#[derive(Clone, Debug)]
pub struct PendingFilter {
    filter: Shared<oneshot::Receiver<RuntimeFilter>>,
    signature: Signature,
}

impl PendingFilter {
    pub fn new() -> (oneshot::Sender<RuntimeFilter>, Self) {
        let (sender, receiver) = oneshot::channel();
        (sender, Self { filter: receiver.shared(), signature: Signature::variadic_any(Volatility::Stable) })
    }

    /// The plan with the filter on top.
    pub fn above(&self, plan: PhysicalPlan, keys: &[KeyExpr]) -> Result<PhysicalPlan> {
        let function = ScalarUDF::from(self.clone()).into();
        let result = Field::new(self.name(), DataType::Boolean, false).into();
        let call = ScalarFunctionExpr::new(self.name(), function, keys.to_vec(), result, Arc::default());
        Ok(Arc::new(FilterExec::try_new(Arc::new(call), plan)?))
    }

    /// The pending filter that an operator is, and its keys.
    pub fn of(node: &PhysicalPlan) -> Option<(&Self, &[KeyExpr])> {
        let call = node.downcast_ref::<FilterExec>()?.predicate().downcast_ref::<ScalarFunctionExpr>()?;
        Some((call.fun().inner().downcast_ref()?, call.args()))
    }

    /// Waits for the filter, and applies it.
    pub async fn apply(&self, rows: Fragment, keys: &[KeyExpr]) -> Result<Fragment> {
        match self.filter.clone().await {
            Ok(filter) => rows.map(|plan| filtered(plan, keys, &filter)),
            Err(oneshot::Canceled) => Ok(rows),
        }
    }
}

/// Whether a filter on these keys may see an operator's input. They must not fail on rows that the operator drops, and
/// what it gives for a row must not depend on the rows before that.
pub fn can_apply_to_input(node: &PhysicalPlan, keys: &[KeyExpr]) -> bool {
    keys.iter().all(is_plain) && node.fetch().is_none() && !is_unseeded(node) && !is_positional(node)
}

/// The plan with a runtime filter on top. That joins the filter which is there, since a scan sees only one.
pub fn filtered(plan: PhysicalPlan, keys: &[KeyExpr], filter: &RuntimeFilter) -> Result<PhysicalPlan> {
    let can_join = can_apply_to_input(&plan, keys);
    let condition = filter.condition(keys);
    Ok(Arc::new(match plan.downcast_ref::<FilterExec>().filter(|own| can_join && own.projection().is_none()) {
        Some(own) => FilterExec::try_new(with_term(own.predicate(), condition)?, Arc::clone(own.input()))?,
        None => FilterExec::try_new(condition, plan)?,
    }))
}

/// Adds a term that cannot fail to a condition, ahead of its terms that can.
fn with_term(condition: &KeyExpr, term: KeyExpr) -> Result<KeyExpr> {
    let Some(earlier) = guarded_part(condition) else {
        return Ok(Arc::new(BinaryExpr::new(Arc::clone(condition), Operator::And, term)));
    };
    let mut parts: Vec<KeyExpr> = condition.children().into_iter().cloned().collect();
    parts[0] = with_term(earlier, term)?;
    Ok(Arc::clone(condition).with_new_children(parts)?)
}

impl PartialEq for PendingFilter {
    fn eq(&self, other: &Self) -> bool {
        self.filter.ptr_eq(&other.filter)
    }
}

impl Eq for PendingFilter {}

impl Hash for PendingFilter {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.filter.ptr_hash(state);
    }
}

impl ScalarUDFImpl for PendingFilter {
    fn name(&self) -> &str {
        "pending filter"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Executed<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Executed<ColumnarValue> {
        Err(error!(Internal, "a runtime filter was used before it had its keys").into())
    }
}
