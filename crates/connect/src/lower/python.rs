//! Python UDFs.

use std::sync::Arc;

use firesteel_plan::{Call, ExprKind, PythonFunction};
use firesteel_types::refuse;

use super::Lowering;
use crate::Tenancy;
use crate::data_types;
use crate::failure::{Failure, Result};
use crate::proto::CommonInlineUserDefinedFunction;
use crate::proto::common_inline_user_defined_function::Function;

/// Of `PythonEvalType`: a plain function with pickles, one with Arrow, and a pandas function of series.
const SCALAR_EVAL_TYPES: [i32; 3] = [100, 101, 200];

impl Lowering<'_> {
    pub fn python_function(&self, message: &CommonInlineUserDefinedFunction) -> Result<Arc<PythonFunction>> {
        let name = &message.function_name;
        // A function could read all that the server can, and the other sessions' rows.
        let (Some(Function::PythonUdf(function)), Tenancy::Program) = (&message.function, &self.session.tenancy) else {
            return Err(Failure::unsupported(format_args!("the user-defined function {name}")));
        };
        if !SCALAR_EVAL_TYPES.contains(&function.eval_type) {
            return Err(Failure::unsupported(format_args!(
                "{name}, which is an iterator, aggregate or arrow_udf function,"
            )));
        }
        Ok(Arc::new(PythonFunction {
            pickle: function.command.to_vec(),
            returns: data_types::from_proto(function.output_type.as_ref())?,
            is_deterministic: message.deterministic,
        }))
    }

    pub(super) fn python_call(&mut self, message: CommonInlineUserDefinedFunction) -> Result<ExprKind> {
        let function = self.python_function(&message)?;
        // Spark would give both uses one value. The launcher makes the pickles of two calls differ.
        if !function.is_deterministic && !self.nondeterministic_calls.insert(function.pickle.clone()) {
            let name = &message.function_name;
            refuse!(
                Unsupported,
                "one column of the nondeterministic {name} is used twice here; add it with withColumn first"
            );
        }
        let python = Some(function);
        let args = self.exprs(&message.arguments)?;
        Ok(ExprKind::Call(Box::new(Call { name: message.function_name, args, python, ..Call::default() })))
    }
}
