//! A Python aggregate over a window. It is called once for each distinct frame, where a list of each row's frame could take
//! the square of the partition's size.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility};
use firesteel_types::{SparkError, SparkType};
use prost::Message;

use super::{PythonCall, TITLE, interpreter};
use crate::families::aggregates::Collection;

/// What a plan carries of it.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct FrameFunction {
    #[prost(bytes, tag = 1)]
    pub pickle: Vec<u8>,
    #[prost(string, repeated, tag = 2)]
    pub keywords: Vec<String>,
    /// As SQL.
    #[prost(string, tag = 3)]
    pub returns: String,
    #[prost(string, tag = 4)]
    pub zone: String,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct OverFrames {
    function: Arc<FrameFunction>,
    storage: DataType,
    signature: Signature,
}

impl FrameFunction {
    pub const NAME: &str = "python aggregate";

    pub fn into_udaf(self) -> Result<Arc<AggregateUDF>, SparkError> {
        let storage = self.returns.parse::<SparkType>()?.storage();
        let signature = Signature::any(1, Volatility::Immutable);
        Ok(Arc::new(OverFrames { function: Arc::new(self), storage, signature }.into()))
    }

    pub fn of(udaf: &AggregateUDF) -> Option<&Self> {
        udaf.inner().downcast_ref::<OverFrames>().map(|udaf| &*udaf.function)
    }
}

impl AggregateUDFImpl for OverFrames {
    fn name(&self) -> &str {
        FrameFunction::NAME
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.storage.clone())
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let rows = Collection::list(TITLE, args.expr_fields[0].data_type().clone());
        Ok(Box::new(Frame { function: Arc::clone(&self.function), storage: self.storage.clone(), rows }))
    }
}

#[derive(Debug)]
struct Frame {
    function: Arc<FrameFunction>,
    storage: DataType,
    rows: Collection,
}

impl Accumulator for Frame {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.rows.update_batch(values)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.rows.merge_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.rows.state()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let FrameFunction { pickle, keywords, zone, .. } = &*self.function;
        let args = vec![self.rows.evaluate()?.to_array()?];
        let call = PythonCall { pickle, keywords, args, rows: 1, returns: &self.storage, zone };
        ScalarValue::try_from_array(&interpreter()?.call(call)?, 0)
    }

    fn size(&self) -> usize {
        self.rows.size()
    }
}
