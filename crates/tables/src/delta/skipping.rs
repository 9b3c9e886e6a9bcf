//! Leaves out the files in which no row can pass a scan's filters, by their partition values and their statistics.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use firesteel_functions::evaluation;
use firesteel_types::column::array_of;
use firesteel_types::time::Zone;
use firesteel_types::{Field, SparkType, Value, text};
use serde_json::Value as Json;

use super::actions::Add;
use super::schema::Layout;
use super::snapshot::Replay;
use crate::{Result, TableDefinition, partitions};

/// Some writers put a decimal through a double, which holds this many digits for certain.
const EXACT_DIGITS: u8 = 15;

/// The filters of one scan.
pub struct FileFilter {
    table: TableDefinition,
    layout: Layout,
    filters: Vec<Expr>,
    zone: Zone,
    /// `None` if statistics cannot help.
    by_statistics: Option<Arc<PruningPredicate>>,
}

impl FileFilter {
    pub fn new(table: &TableDefinition, layout: &Layout, filters: &[Expr], zone: Zone) -> Self {
        let table = TableDefinition {
            columns: layout.columns.clone(),
            partitioned_by: layout.partitioned_by.clone(),
            ..table.clone()
        };
        let schema = Arc::new(Schema::new(layout.columns.iter().map(Field::storage).collect::<Vec<_>>()));
        let is_usable = |filter: &&Expr| {
            let has_only_columns = filter.column_refs().iter().all(|column| schema.index_of(&column.name).is_ok());
            has_only_columns && !filter.is_volatile() && !partitions::is_decided_by_partition(&table, filter)
        };
        let by_statistics = conjunction(filters.iter().filter(is_usable).cloned().map(unnormalize_col))
            .and_then(|filter| evaluation::compile(filter, &schema).ok())
            .and_then(|filter| PruningPredicateBuilder::new().with_file_schema(Arc::clone(&schema)).build(filter));
        Self { table, layout: layout.clone(), filters: filters.to_vec(), zone, by_statistics }
    }

    /// How much of the log it takes to judge a file.
    pub fn needs(&self) -> Replay {
        if self.by_statistics.is_some() { Replay::FilesWithStatistics } else { Replay::Files }
    }

    /// The files that may have a row which passes.
    pub fn keep(&self, files: Vec<Add>) -> Result<Vec<Add>> {
        let Layout { physical_names, partitioned_by, .. } = &self.layout;
        let value = |file: usize, depth: usize| files[file].partition_value(&physical_names[partitioned_by[depth]]);
        let passes = partitions::pass(&self.table, files.len(), value, &self.filters, self.zone)?;
        let files = those(files, passes);
        let Some(predicate) = self.by_statistics.as_ref().filter(|_| !files.is_empty()) else { return Ok(files) };
        let mut passes = Vec::new();
        // Parsed statistics take many times the room of their text.
        for some in files.chunks(256) {
            let parse =
                |file: &Add| file.stats.as_ref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
            let statistics = Statistics { layout: &self.layout, files: some.iter().map(parse).collect() };
            passes.extend(predicate.prune(&statistics).unwrap_or_else(|_| vec![true; some.len()]));
        }
        Ok(those(files, passes))
    }
}

fn those(files: Vec<Add>, are_kept: Vec<bool>) -> Vec<Add> {
    files.into_iter().zip(are_kept).filter_map(|(file, is_kept)| is_kept.then_some(file)).collect()
}

/// What is missing, or cannot be read, rules nothing out.
struct Statistics<'a> {
    layout: &'a Layout,
    files: Vec<Json>,
}

impl Statistics<'_> {
    /// A column's type, and what each file has for it under one heading.
    fn entries(&self, heading: &'static str, column: &Column) -> Option<(&SparkType, impl Iterator<Item = &Json>)> {
        let at = self.layout.columns.iter().position(|own| own.name == column.name)?;
        let name = &self.layout.physical_names[at];
        let ty = Some(&self.layout.columns[at].ty)
            .filter(|ty| !ty.is_nested() && !self.layout.partitioned_by.contains(&at))?;
        Some((ty, self.files.iter().map(move |file| &file[heading][name])))
    }

    /// `slack` is added to a timestamp, in microseconds.
    fn bounds(&self, heading: &'static str, column: &Column, slack: i64) -> Option<ArrayRef> {
        let (ty, entries) = self.entries(heading, column)?;
        array_of(&ty.storage(), entries.map(|entry| bound(entry, ty, slack).unwrap_or_default())).ok()
    }
}

/// Floats have none, since some writers leave NaN out of them. Nor has a `CHAR`, which is padded when it is read.
fn bound<'a>(entry: &'a Json, ty: &SparkType, slack: i64) -> Option<Value<'a>> {
    match *ty {
        SparkType::String | SparkType::Varchar(_) | SparkType::Date => text::parse(entry.as_str()?, ty, Zone::UTC),
        SparkType::Timestamp | SparkType::TimestampNtz => {
            Some(Value::Int(text::parse(entry.as_str()?, ty, Zone::UTC)?.int().checked_add(slack)?))
        }
        SparkType::Decimal(..=EXACT_DIGITS, _) => {
            text::parse(&entry.as_f64()?.to_string(), ty, Zone::UTC).map(Value::into_owned)
        }
        _ if ty.is_integer() => text::fitted(entry.as_i64()?, ty),
        _ => None,
    }
}

impl PruningStatistics for Statistics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds("minValues", column, -999)
    }

    /// Writers cut timestamps to milliseconds.
    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds("maxValues", column, 999)
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.entries("nullCount", column)?.1.map(Json::as_u64).collect::<UInt64Array>()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.files.iter().map(|file| file["numRecords"].as_u64()).collect::<UInt64Array>()))
    }

    fn num_containers(&self) -> usize {
        self.files.len()
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
