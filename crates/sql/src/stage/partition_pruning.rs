//! Leaves out the files of the partitions that a join's keys rule out. The driver has left out those that the query's
//! own filters do.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, new_null_array};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::cast::as_boolean_array;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr, split_conjunction};
use firesteel_tables::{FileScan, FileTask};

use super::{MayMatch, batch};
use crate::exec_error::Result;

fn may_pass(scan: &FileScan, file: &FileTask, schema: &SchemaRef, term: &Arc<dyn PhysicalExpr>) -> Result<bool> {
    let mut values = Vec::new();
    for column in collect_columns(term) {
        let Some(value) = scan.partition_value(&schema.fields()[column.index()], file)? else { return Ok(true) };
        values.push((column.index(), value.to_array()?));
    }
    let mut row: Vec<ArrayRef> = schema.fields().iter().map(|field| new_null_array(field.data_type(), 1)).collect();
    for (at, value) in values {
        row[at] = value;
    }
    Ok(as_boolean_array(&term.evaluate(&batch(schema, row, 1)?)?.into_array(1)?)?.true_count() == 1)
}

/// The files that may have rows which pass the runtime filters in `filter`.
pub fn prune(
    scan: &FileScan,
    mut files: Vec<FileTask>,
    schema: &SchemaRef,
    filter: Option<&Arc<dyn PhysicalExpr>>,
) -> Result<Vec<FileTask>> {
    let is_runtime_filter = |term: &&Arc<dyn PhysicalExpr>| {
        term.downcast_ref::<ScalarFunctionExpr>().is_some_and(|call| call.name() == MayMatch::NAME)
    };
    for term in filter.into_iter().flat_map(split_conjunction).filter(is_runtime_filter) {
        let kept = |file| may_pass(scan, &file, schema, term).map(|passes| passes.then_some(file)).transpose();
        files = files.into_iter().filter_map(kept).collect::<Result<_>>()?;
    }
    Ok(files)
}
