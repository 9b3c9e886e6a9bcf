//! Reads and writes Parquet files. Columns are found by name in each file, and brought to the table's types.
//! Avro and ORC borrow those rules, and Avro the calendars too.

mod batch;
mod bytes;
mod calendars;
mod cardinality;
mod conversion;
mod decoder;
mod encodings;
mod flat;
mod footer;
pub mod footer_cache;
mod general;
mod leaves;
pub mod mapping;
mod meter;
mod options;
mod page_index;
mod passes;
pub mod ranges;
mod row_filter;
mod row_group;
mod sampling;
mod schema;
mod selection;
mod statistics;
mod variant;
mod write_calendar;
mod writer;

use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, SchemaRef};
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use datafusion::physical_plan::PhysicalExpr;
use firesteel_runtime::Task;
use firesteel_storage::input::Split;
use firesteel_types::{SparkError, Value, error};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

pub use self::bytes::FileBytes;
use super::limits::{self, Limits};
use super::{ColumnUsage, Columns, FilterTerm};
use crate::Result;
pub use calendars::Calendars;
pub use conversion::convert;
use decoder::{Part, Reading, Wanted};
pub use footer::{Footer, TAIL};
use leaves::used_leaves;
pub use options::{ParquetCodec, ParquetOptions, RebaseMode, RebaseModes};
use page_index::PagePruner;
use row_filter::RowFilter;
use row_group::RowGroup;
pub use sampling::Sample;
pub use schema::{columns, find, merge_columns, spark_type};
use statistics::Statistics;
pub use write_calendar::WriteCalendar;
pub use writer::{Output, Writer};

/// What a scan wants of a file.
pub struct Request<'a> {
    pub wanted: Vec<Field>,
    /// The values of some columns in a file that lacks them. Any other is NULL there.
    pub defaults: &'a [(String, Value<'static>)],
    /// Whether each row's position in the file is added as a last column.
    pub has_row_index: bool,
    /// Row groups in which nothing can pass this are left out.
    pub filter: Option<&'a Arc<dyn PhysicalExpr>>,
    /// Conditions on single rows. Only Parquet is given any.
    pub terms: &'a [FilterTerm],
    /// How each wanted column is used above the scan.
    pub usage: Vec<ColumnUsage>,
    /// The columns that `filter` and `terms` refer to.
    pub schema: &'a SchemaRef,
}

pub fn unreadable(column: &Field, path: &str, why: SparkError) -> SparkError {
    let mut error = error!("cannot read {} from {path}: {why}", column.name());
    error.class = why.class;
    error.with("path", path).with("column", column.name())
}

/// Where a column chunk is in its file.
pub fn extent(chunk: &ColumnChunkMetaData) -> std::ops::Range<u64> {
    let start =
        chunk.dictionary_page_offset().filter(|&offset| offset > 0).unwrap_or(chunk.data_page_offset()).max(0) as u64;
    start..start + chunk.compressed_size().max(0) as u64
}

/// The row groups whose middle is in the split, less those in which nothing can pass the filter.
fn row_groups(
    footer: &Footer,
    calendars: &Calendars,
    split: &Split,
    Request { wanted, filter, schema, .. }: &Request<'_>,
) -> Vec<usize> {
    let middle = |group: &RowGroupMetaData| {
        group.columns().first().map_or(0, |first| extent(first).start) + group.compressed_size().max(0) as u64 / 2
    };
    let is_owned = |(_, group): &(usize, &RowGroupMetaData)| {
        (split.start..split.end).contains(&middle(group).min(split.file.bytes - 1))
    };
    let (numbers, groups): (Vec<_>, Vec<_>) =
        footer.metadata.metadata().row_groups().iter().enumerate().filter(is_owned).unzip();
    let predicate = filter.and_then(|filter| {
        PruningPredicateBuilder::new().with_file_schema(Arc::clone(schema)).build(Arc::clone(filter))
    });
    let verdicts = predicate
        .and_then(|predicate| predicate.prune(&Statistics { footer, calendars, groups, pages: None, wanted }).ok());
    numbers
        .into_iter()
        .enumerate()
        .filter(|&(at, _)| verdicts.as_ref().is_none_or(|verdicts| verdicts[at]))
        .map(|(_, number)| number)
        .collect()
}

/// The position in the file of each row group's first row.
fn first_rows(footer: &Footer) -> Vec<i64> {
    let groups = footer.metadata.metadata().row_groups().iter();
    groups.scan(0, |next, group| Some(std::mem::replace(next, *next + group.num_rows()))).collect()
}

/// What is to be read of a split, and in which row groups.
fn plan(split: &Split, options: &ParquetOptions, request: Request<'_>, task: &Task) -> Result<(Reading, Vec<usize>)> {
    let file = split.file.clone();
    let footer = Footer::read(&file, limits::footer_bytes(task.settings()))?;
    let calendars = Calendars::new(&footer, options);
    let groups = row_groups(&footer, &calendars, split, &request);
    let filter = RowFilter::new(request.terms, request.schema, &request.wanted)?;
    let locate = |(at, (field, usage)): (usize, (Field, &ColumnUsage))| {
        let found = schema::find(footer.fields(), &field).map_err(|why| unreadable(&field, &file.path, why))?;
        let is_output = *usage != ColumnUsage::Unused;
        let usage = if filter.reads(at) { &ColumnUsage::Whole } else { usage };
        let leaves = match found.map(|column| (footer.fields()[column].data_type(), footer.leaves(column))) {
            Some((_, all)) if all.is_empty() || *usage == ColumnUsage::Whole => all.collect(),
            Some((stored, all)) => used_leaves(stored, all.start, field.data_type(), usage),
            None => Vec::new(),
        };
        let default = request.defaults.iter().find(|(name, _)| name == field.name()).map(|(_, value)| value.clone());
        Ok(Wanted { field, leaves, default, is_output })
    };
    let wanted = request.wanted.into_iter().zip(&request.usage).enumerate().map(locate).collect::<Result<_>>()?;
    Ok((Reading { file, footer, calendars, wanted, filter, limits: Limits::of(task) }, groups))
}

pub fn read(
    split: &Split,
    options: &ParquetOptions,
    request: Request<'_>,
    task: Task,
) -> Result<impl Iterator<Item = Result<Columns>> + use<>> {
    let pruner = PagePruner::new(request.filter, request.schema, &request.wanted);
    let has_row_index = request.has_row_index;
    let (reading, groups) = plan(split, options, request, &task)?;
    let first_rows = has_row_index.then(|| first_rows(&reading.footer));
    let reading = Rc::new(reading);
    Ok(groups.into_iter().flat_map(move |row_group| {
        let candidates = pruner.candidates(&reading, reading.footer.metadata.metadata().row_group(row_group)).into();
        let columns = 0..reading.wanted.len();
        let part = Part { reading: Rc::clone(&reading), row_group, columns, first_row: 0, candidates };
        task.metrics().input_bytes += part.extents().map(|extent| extent.end - extent.start).sum::<u64>();
        RowGroup::new(part, first_rows.as_ref().map(|first_rows| first_rows[row_group]), task.clone())
    }))
}
