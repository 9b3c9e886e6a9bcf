//! A stage's plan as bytes. A leaf travels as its number among the stage's sources, which an executor decodes once.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::datatypes::Schema;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use datafusion_proto::protobuf;
use firesteel_functions::FunctionCodec;
use firesteel_runtime::codec;
use firesteel_tables::Pushdown;
use firesteel_types::SparkError;
use parking_lot::Mutex;
use prost::Message;

use super::{MayMatch, Origin, Source, SourceExec};
use crate::plan::PythonExec;

pub(super) fn encode_schema(schema: &Schema) -> Result<Vec<u8>> {
    Ok(protobuf::Schema::try_from(schema)?.encode_to_vec())
}

pub(super) fn decode_schema(bytes: &[u8]) -> Result<Schema> {
    Ok(Schema::try_from(&protobuf::Schema::decode(bytes).map_err(SparkError::new)?)?)
}

#[derive(Debug, Default)]
pub struct Codec {
    /// All tasks share the list, which is long in a union of many arms.
    pub sources: Mutex<Arc<Vec<Arc<Source>>>>,
    /// The number, within its branch, of the task that a decoded plan is for. A branch's only task reads everything.
    pub task: Option<usize>,
    pub functions: FunctionCodec,
}

impl Codec {
    pub fn encode(&self, plan: &Arc<dyn ExecutionPlan>) -> Result<Bytes> {
        physical_plan_to_bytes_with_extension_codec(Arc::clone(plan), self)
    }

    pub fn decode(&self, bytes: &[u8], context: &TaskContext) -> Result<Arc<dyn ExecutionPlan>> {
        physical_plan_from_bytes_with_extension_codec(bytes, context, self)
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        if let Some(python) = node.downcast_ref::<PythonExec>() {
            let schema = Bytes::from(encode_schema(&python.schema())?);
            return Ok(codec::encode_into(bytes, &(&*python.function, schema)).map_err(SparkError::new)?);
        }
        let leaf = node.downcast_ref::<SourceExec>().ok_or_else(|| SparkError::unsupported(node.name()))?;
        let mut sources = self.sources.lock();
        let schema = Bytes::from(encode_schema(&leaf.schema())?);
        codec::encode_into(bytes, &(sources.len(), schema, &leaf.pushdown.usage)).map_err(SparkError::new)?;
        Arc::make_mut(&mut sources).push(Arc::clone(&leaf.source));
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if let [input] = inputs {
            let (function, schema): (_, Bytes) = codec::decode(bytes).map_err(SparkError::new)?;
            return Ok(Arc::new(PythonExec::new(Arc::clone(input), function, Arc::new(decode_schema(&schema)?))));
        }
        let (number, schema, usage): (usize, Bytes, _) = codec::decode(bytes).map_err(SparkError::new)?;
        let source = Arc::clone(&self.sources.lock()[number]);
        Ok(Arc::new(SourceExec {
            task: self.task,
            pushdown: Pushdown { usage, ..Pushdown::default() },
            ..SourceExec::new(Arc::new(decode_schema(&schema)?), source, Origin::default())
        }))
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        match function.inner().downcast_ref::<MayMatch>() {
            Some(filter) => Ok(codec::encode_into(bytes, &filter.set).map_err(SparkError::new)?),
            None => self.functions.try_encode_udf(function, bytes),
        }
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        match name {
            MayMatch::NAME => Ok(Arc::new(MayMatch::new(codec::decode(bytes).map_err(SparkError::new)?).into())),
            _ => self.functions.try_decode_udf(name, bytes),
        }
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, bytes: &mut Vec<u8>) -> Result<()> {
        self.functions.try_encode_udaf(function, bytes)
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        self.functions.try_decode_udaf(name, bytes)
    }

    fn try_decode_udwf(&self, name: &str, bytes: &[u8]) -> Result<Arc<WindowUDF>> {
        self.functions.try_decode_udwf(name, bytes)
    }
}
