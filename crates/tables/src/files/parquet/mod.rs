//! Reads and writes Parquet files. Columns are found by name in each file, and brought to the table's types.
//! Avro and ORC borrow those rules, and Avro the calendars too.

mod bytes;
mod calendars;
mod conversion;
mod decoder;
mod encodings;
mod footer;
pub mod mapping;
mod meter;
mod options;
mod passes;
mod row_group;
mod sampling;
mod schema;
mod statistics;
mod variant;
mod write_calendar;
mod writer;

use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::array::Int64Array;
use datafusion::arrow::datatypes::{Field, SchemaRef};
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use datafusion::physical_plan::PhysicalExpr;
use firesteel_runtime::Task;
use firesteel_storage::input::Split;
use firesteel_types::column::array_of;
use firesteel_types::{SparkError, Value, error};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

pub use self::bytes::FileBytes;
use super::Columns;
use super::limits::{self, Limits};
use crate::Result;
pub use calendars::Calendars;
pub use conversion::convert;
use decoder::{Part, Reading, Wanted};
pub use footer::Footer;
pub use options::{ParquetCodec, ParquetOptions, RebaseMode, RebaseModes};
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
    /// The columns that `filter` refers to.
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
    let verdicts =
        predicate.and_then(|predicate| predicate.prune(&Statistics { footer, calendars, groups, wanted }).ok());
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

pub fn read(
    split: &Split,
    options: &ParquetOptions,
    request: Request<'_>,
    task: Task,
) -> Result<impl Iterator<Item = Result<Columns>> + use<>> {
    let file = split.file.clone();
    let footer = Footer::read(&file, limits::footer_bytes(task.settings()))?;
    let calendars = Calendars::new(&footer, options);
    let groups = row_groups(&footer, &calendars, split, &request);
    let first_rows = request.has_row_index.then(|| first_rows(&footer));
    let locate = |field: Field| {
        let found = schema::find(footer.fields(), &field).map_err(|why| unreadable(&field, &file.path, why))?;
        Ok(Wanted { field, leaves: found.map_or(0..0, |column| footer.leaves(column)) })
    };
    let wanted: Vec<Wanted> = request.wanted.into_iter().map(locate).collect::<Result<_>>()?;
    let default_of = |(at, wanted): (usize, &Wanted)| {
        let (_, value) = request.defaults.iter().find(|(name, _)| name == wanted.field.name())?;
        wanted.leaves.is_empty().then(|| (at, value.clone()))
    };
    let defaults: Rc<[_]> = wanted.iter().enumerate().filter_map(default_of).collect();
    let reading = Rc::new(Reading { file, footer, calendars, wanted, limits: Limits::of(&task) });
    Ok(groups.into_iter().flat_map(move |row_group| {
        let part = Part { reading: Rc::clone(&reading), row_group, columns: 0..reading.wanted.len(), first_row: 0 };
        task.metrics().input_bytes += part.extents().map(|extent| extent.end - extent.start).sum::<u64>();
        let mut row_index = first_rows.as_ref().map(|first_rows| first_rows[row_group]..);
        let defaults = Rc::clone(&defaults);
        RowGroup::new(part, task.clone()).map(move |columns| {
            let mut columns = columns?;
            for (at, value) in &*defaults {
                columns.arrays[*at] =
                    array_of(columns.arrays[*at].data_type(), std::iter::repeat_n(value, columns.rows))?;
            }
            if let Some(row_index) = &mut row_index {
                columns.arrays.push(Arc::new(row_index.take(columns.rows).collect::<Int64Array>()));
            }
            Ok(columns)
        })
    }))
}
