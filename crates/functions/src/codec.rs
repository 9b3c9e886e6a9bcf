//! Takes the functions in a plan to another process that runs the same binary.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::not_impl_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SessionStateDefaults, TaskContext};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::from_proto::parse_physical_expr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use datafusion_proto::protobuf;
use firesteel_types::{Semantics, SparkError, SparkType};
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::families::{aggregates, windows};
use crate::kernel::{Kernel, Site, Spec};
use crate::lambda::Compiled;
use crate::python::FrameFunction;
use crate::registry::Overloads;

/// The part of a plan's codec that knows functions.
#[derive(Debug, Default)]
pub struct FunctionCodec {
    /// The partition of the task that a decoded plan is for.
    pub partition: u32,
}

#[derive(Message)]
struct EncodedKernel {
    #[prost(uint32, tag = 1)]
    number: u32,
    /// The [`Details`], as JSON.
    #[prost(bytes, tag = 2)]
    details: Vec<u8>,
    #[prost(message, repeated, tag = 3)]
    lambdas: Vec<EncodedLambda>,
}

#[derive(Message)]
struct EncodedLambda {
    #[prost(message, required, tag = 1)]
    schema: protobuf::Schema,
    #[prost(message, required, tag = 2)]
    body: protobuf::PhysicalExprNode,
    #[prost(uint32, tag = 3)]
    params: u32,
    #[prost(uint32, tag = 4)]
    first_captured: u32,
}

/// What a kernel carries. Types are written as SQL, since JSON could not nest as deep.
#[derive(Serialize, Deserialize)]
struct Details {
    types: Vec<String>,
    returns: String,
    semantics: Semantics,
    site: Site,
}

fn unknown(name: &str) -> DataFusionError {
    SparkError::unsupported(format_args!("the function {name}")).into()
}

impl PhysicalExtensionCodec for FunctionCodec {
    fn try_decode(
        &self,
        _: &[u8],
        _: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        not_impl_err!("an operator inside a function")
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        _: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        not_impl_err!("{} inside a function", node.name())
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        let Some(kernel) = Kernel::of(function) else { return Ok(()) };
        let lambda = |lambda: &Compiled| {
            Ok(EncodedLambda {
                schema: lambda.schema.as_ref().try_into()?,
                body: serialize_physical_expr(&lambda.body, self)?,
                params: lambda.params as u32,
                first_captured: lambda.first_captured as u32,
            })
        };
        let details = Details {
            types: kernel.types.iter().map(SparkType::sql).collect(),
            returns: kernel.returns.sql(),
            semantics: kernel.semantics,
            site: kernel.site.clone(),
        };
        let encoded = EncodedKernel {
            number: kernel.overload.number as u32,
            details: serde_json::to_vec(&details).map_err(SparkError::new)?,
            lambdas: kernel.lambdas.iter().map(lambda).collect::<Result<_>>()?,
        };
        bytes.extend(encoded.encode_to_vec());
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        if bytes.is_empty() {
            let mut builtin = SessionStateDefaults::default_scalar_functions().into_iter();
            return builtin.find(|function| function.name() == name).ok_or_else(|| unknown(name));
        }
        let encoded = EncodedKernel::decode(bytes).map_err(SparkError::new)?;
        let overload = Overloads::internal(name)?.0.get(encoded.number as usize).ok_or_else(|| unknown(name))?;
        let lambda = |lambda: &EncodedLambda| {
            let schema = Schema::try_from(&lambda.schema)?;
            let body = parse_physical_expr(&lambda.body, &TaskContext::default(), &schema, self)?;
            Ok(Compiled {
                schema: Arc::new(schema),
                body,
                params: lambda.params as usize,
                first_captured: lambda.first_captured as usize,
            })
        };
        let lambdas = encoded.lambdas.iter().map(lambda).collect::<Result<_>>()?;
        let details: Details = serde_json::from_slice(&encoded.details).map_err(SparkError::new)?;
        let types = details.types.iter().map(|ty| ty.parse()).collect::<Result<_, SparkError>>()?;
        let spec = Spec { types, returns: details.returns.parse()?, semantics: details.semantics };
        let mut kernel = Kernel::new(overload, spec, lambdas, details.site);
        kernel.position.partition = self.partition;
        Ok(Arc::new(kernel.into()))
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.extend(FrameFunction::of(function).map(Message::encode_to_vec).unwrap_or_default());
        Ok(())
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        if name == FrameFunction::NAME {
            return Ok(FrameFunction::decode(bytes).map_err(SparkError::new)?.into_udaf()?);
        }
        aggregates::accumulators::named(name).map(aggregates::with_headroom).ok_or_else(|| unknown(name))
    }

    fn try_decode_udwf(&self, name: &str, _: &[u8]) -> Result<Arc<WindowUDF>> {
        windows::named(name).ok_or_else(|| unknown(name))
    }
}
