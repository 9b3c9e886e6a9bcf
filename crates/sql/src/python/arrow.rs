//! Columns on their way to Python and back. Each message is a whole Arrow stream of one batch.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, new_null_array};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, Int32Type, IntervalYearMonthType, Schema};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use firesteel_types::{column, error};

use crate::exec_error::Result;
use crate::stage;

/// pyarrow has no arrays of months, and Spark gives Python their number.
fn for_python(column: &ArrayRef) -> ArrayRef {
    match column.as_primitive_opt::<IntervalYearMonthType>() {
        Some(months) => Arc::new(months.reinterpret_cast::<Int32Type>()),
        None => Arc::clone(column),
    }
}

/// Some arguments, and then if there are results, a column of NULLs that shows their type.
pub fn encode_arguments(args: &[ArrayRef], rows: usize, returns: Option<&DataType>) -> Result<Vec<u8>> {
    let wanted = returns.map(|returns| new_null_array(returns, rows));
    let columns: Vec<_> = args.iter().chain(&wanted).map(for_python).collect();
    let field = |(at, column): (usize, &ArrayRef)| Field::new(format!("_{at}"), column.data_type().clone(), true);
    let schema = Schema::new(columns.iter().enumerate().map(field).collect::<Vec<_>>());
    let batch = stage::batch(&schema.into(), columns, rows)?;
    let mut writer = StreamWriter::try_new(Vec::with_capacity(stage::size::of_batch(&batch) + 1024), &batch.schema())?;
    writer.write(&batch)?;
    Ok(writer.into_inner()?)
}

pub fn decode_results(bytes: &[u8]) -> Result<RecordBatch> {
    let batch = StreamReader::try_new(bytes, None)?.next().transpose()?;
    Ok(batch.ok_or_else(|| error!(Internal, "a Python worker sent no batch"))?)
}

/// A column that Python has made, in the one form that the engine has for its type.
pub fn from_python(values: &ArrayRef, storage: &DataType) -> Result<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    Ok(column::with_plain_nans(cast_with_options(values, storage, &options)?)?)
}
