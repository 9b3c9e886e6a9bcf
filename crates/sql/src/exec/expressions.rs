//! Projections and filters, which compute on as many rows at a time as fit in a batch.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::{concat, filter_record_batch};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::common::cast::as_boolean_array;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::expressions::{Column, Literal};
use datafusion::physical_plan::PhysicalExpr;
use datafusion::physical_plan::filter::FilterExec;
use firesteel_functions::position::PositionalCalls;
use firesteel_types::size_limit;

use super::{OperatorContext, batches};
use crate::exec_error::{ExecError, Result};
use crate::python::AdditionsCheckpoint;
use crate::stage::{self, Batches, size};

pub type Expr = Arc<dyn PhysicalExpr>;

/// After so many slices in a row have fitted, the next is twice as long.
const SLICES_BEFORE_GROWTH: u32 = 4;

/// Computes expressions under a [size limit](size_limit). When they pass it, it tries again with fewer rows.
pub struct Evaluator {
    exprs: Vec<Expr>,
    /// These are rewound before a retry, so that they skip no numbers.
    positional: PositionalCalls,
    max_bytes: usize,
    /// DataFusion repeats a literal for each row, as in a `CASE`, without asking any limit.
    max_rows: usize,
    slice_rows: usize,
    fitted: u32,
}

/// The bytes that each copy of a value takes in an array.
fn repeated_bytes(value: &ScalarValue) -> usize {
    value.data_type().primitive_width().unwrap_or_else(|| value.size() - size_of::<ScalarValue>() + size_of::<i32>())
}

fn largest_literal(expr: &Expr) -> usize {
    match expr.downcast_ref::<Literal>() {
        Some(literal) => repeated_bytes(literal.value()),
        None => expr.children().into_iter().map(largest_literal).max().unwrap_or(0),
    }
}

impl Evaluator {
    pub fn new(exprs: Vec<Expr>, context: &OperatorContext) -> Self {
        let max_bytes = 2 * context.batch_bytes;
        let max_rows = (max_bytes / exprs.iter().map(largest_literal).fold(1, usize::max)).max(1);
        Self { positional: PositionalCalls::of(&exprs), exprs, max_bytes, max_rows, slice_rows: max_rows, fitted: 0 }
    }

    /// Some of the first rows of a batch, and each expression's values for them.
    fn evaluate_slice(&mut self, batch: &RecordBatch) -> Result<(RecordBatch, Vec<ArrayRef>)> {
        loop {
            let rows = self.slice_rows.min(batch.num_rows());
            let slice = if rows == batch.num_rows() { batch.clone() } else { batch.slice(0, rows) };
            let limit = if rows > 1 { self.max_bytes } else { size_limit::current() };
            let checkpoint = self.positional.checkpoint();
            let additions = AdditionsCheckpoint::now();
            match size_limit::for_expressions(limit, || self.evaluate(&slice)) {
                Ok(values) => {
                    self.fitted += u32::from(rows == self.slice_rows);
                    if self.fitted == SLICES_BEFORE_GROWTH {
                        self.resize(2 * rows);
                    }
                    return Ok((slice, values));
                }
                Err(ExecError::Spark(error)) if error.is_too_large() && rows > 1 => {
                    checkpoint.rewind();
                    additions.rewind();
                    self.resize(rows / 2);
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn resize(&mut self, rows: usize) {
        self.slice_rows = rows.min(self.max_rows);
        self.fitted = 0;
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let mut results = Vec::with_capacity(self.exprs.len());
        let mut computed_bytes = 0;
        for expr in &self.exprs {
            let values = expr.evaluate(batch)?;
            computed_bytes += match &values {
                ColumnarValue::Array(_) if expr.is::<Column>() => 0,
                ColumnarValue::Array(array) => size::of_array(array),
                ColumnarValue::Scalar(value) => repeated_bytes(value) * batch.num_rows(),
            };
            size_limit::check("a row", computed_bytes)?;
            results.push(values.into_array(batch.num_rows())?);
        }
        Ok(results)
    }

    /// The value of its one expression, a condition, for every row of a batch that has some.
    pub fn test(&mut self, batch: RecordBatch) -> Result<ArrayRef> {
        let mut parts = Vec::new();
        let mut rest = Some(batch);
        while let Some(batch) = rest {
            let (slice, values) = self.evaluate_slice(&batch)?;
            parts.extend(values);
            rest = batches::after(&batch, slice.num_rows());
        }
        Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }
}

pub fn project(mut input: Batches, outputs: Vec<Expr>, schema: SchemaRef, context: &OperatorContext) -> Batches {
    let mut evaluator = Evaluator::new(outputs, context);
    let mut rest = None;
    batches::from_fn(move || {
        let Some(batch) = rest.take().map(Ok).or_else(|| input.next()).transpose()? else { return Ok(None) };
        let (slice, columns) = evaluator.evaluate_slice(&batch)?;
        rest = batches::after(&batch, slice.num_rows());
        stage::batch(&schema, columns, slice.num_rows()).map(Some)
    })
}

pub fn filter(input: Batches, filter: &FilterExec, context: &OperatorContext) -> Batches {
    let mut evaluator = Evaluator::new(vec![Arc::clone(filter.predicate())], context);
    let kept_columns = filter.projection().clone();
    let filtered = input.map(move |batch| {
        let batch = batch?;
        let passes = evaluator.test(batch.clone())?;
        let narrowed = match &kept_columns {
            Some(columns) => batch.project(columns)?,
            None => batch,
        };
        Ok(filter_record_batch(&narrowed, as_boolean_array(&passes)?)?)
    });
    batches::coalesce(Box::new(filtered), context.batch_bytes)
}

/// An operator's input, in which each of its keys or arguments is a column. Those that were not are added at the end.
pub struct Extended {
    pub rows: Batches,
    pub schema: SchemaRef,
    /// The column of each expression.
    pub columns: Vec<usize>,
}

pub fn extend(input: Batches, schema: &SchemaRef, exprs: &[Expr], context: &OperatorContext) -> Result<Extended> {
    let mut fields = schema.fields().to_vec();
    let mut outputs: Vec<Expr> =
        fields.iter().enumerate().map(|(at, field)| Arc::new(Column::new(field.name(), at)) as Expr).collect();
    let mut columns = Vec::new();
    for expr in exprs {
        if let Some(column) = expr.downcast_ref::<Column>() {
            columns.push(column.index());
        } else {
            columns.push(fields.len());
            fields.push(Arc::new(Field::new("computed", expr.data_type(schema)?, true)));
            outputs.push(Arc::clone(expr));
        }
    }
    if fields.len() == schema.fields().len() {
        return Ok(Extended { rows: input, schema: Arc::clone(schema), columns });
    }
    let schema = Arc::new(Schema::new(fields));
    let rows = batches::split(project(input, outputs, Arc::clone(&schema), context), context.batch_bytes);
    Ok(Extended { rows, schema, columns })
}

/// Some of a batch's columns.
pub fn pick(batch: &RecordBatch, columns: &[usize]) -> Vec<ArrayRef> {
    columns.iter().map(|&at| Arc::clone(batch.column(at))).collect()
}
