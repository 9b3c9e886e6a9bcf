//! The statistics of row groups or of pages, as far as they can be trusted to rule out rows.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, ScalarValue};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, ConvertedType, SortOrder, Type};
use parquet::file::metadata::{FileMetaData, RowGroupMetaData};
use parquet::file::statistics::Statistics as ChunkStatistics;

use super::RebaseMode;
use super::calendars::Calendars;
use super::conversion::convert;
use super::footer::Footer;
use super::page_index::Pages;
use super::schema::find;

pub struct Statistics<'a> {
    pub footer: &'a Footer,
    pub calendars: &'a Calendars,
    pub groups: Vec<&'a RowGroupMetaData>,
    /// If given, the statistics are those of these pages of one column, in the only row group.
    pub pages: Option<&'a Pages>,
    pub wanted: &'a [Field],
}

/// A column that is both in the table and in the file.
struct Source<'a> {
    converter: StatisticsConverter<'a>,
    /// The column's type in the table.
    ty: &'a DataType,
}

impl Statistics<'_> {
    fn source(&self, column: &Column) -> Option<Source<'_>> {
        let wanted = self.wanted.iter().find(|field| *field.name() == column.name)?;
        let ty = wanted.data_type();
        if ty.is_nested() {
            return None;
        }
        let metadata = &self.footer.metadata;
        let fields = self.footer.fields();
        let name = fields[find(fields, wanted).ok()??].name();
        let converter = StatisticsConverter::try_new(name, metadata.schema(), metadata.parquet_schema()).ok()?;
        Some(Source { converter: converter.with_missing_null_counts_as_zero(false), ty })
    }

    /// The column, if its bounds still bound its values once both are converted.
    fn bounded_source(&self, column: &Column) -> Option<Source<'_>> {
        let source = self.source(column)?;
        // Bounds leave out NaN, which is above every number. Rebasing can change the order of two timestamps.
        let stored = source.converter.arrow_field().data_type();
        if source.ty.is_floating() || self.calendars.timestamp_mode(stored, source.ty) == RebaseMode::Legacy {
            return None;
        }
        let leaf = source.converter.parquet_column_index()?;
        let file = self.footer.metadata.metadata().file_metadata();
        let mut chunks = self.groups.iter().filter_map(|group| group.column(leaf).statistics());
        chunks.all(|chunk| has_sound_bounds(chunk, file, leaf)).then_some(source)
    }

    /// The leaf of a column, if the bounds of its pages can be trusted. They can without those of its chunks only if
    /// the file names their order, and they need no check of their length.
    pub fn leaf_with_page_bounds(&self, column: &Column) -> Option<usize> {
        let source = self.bounded_source(column)?;
        let leaf = source.converter.parquet_column_index()?;
        let file = self.footer.metadata.metadata().file_metadata();
        let is_plain = match file.schema_descr().column(leaf).physical_type() {
            Type::BOOLEAN | Type::INT32 | Type::INT64 => true,
            Type::BYTE_ARRAY => matches!(source.converter.arrow_field().data_type(), DataType::Utf8 | DataType::Binary),
            _ => false,
        };
        let is_ordered =
            matches!(file.column_order(leaf), ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::SIGNED | SortOrder::UNSIGNED));
        (is_plain && is_ordered).then_some(leaf)
    }
}

fn has_sound_bounds(chunk: &ChunkStatistics, file: &FileMetaData, leaf: usize) -> bool {
    let bounds = [chunk.min_bytes_opt(), chunk.max_bytes_opt()];
    if bounds == [None, None] {
        return true;
    }
    let column = file.schema_descr().column(leaf);
    let is_bytes = matches!(column.physical_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
    if is_bytes && column.converted_type() == ConvertedType::DECIMAL {
        // Until Arrow 4, when it took another name, the C++ writer compared these wrongly.
        let is_miscompared = file.created_by().is_some_and(|writer| writer.starts_with("parquet-cpp version"));
        let is_number = |bound: &[u8]| {
            let is_cut = column.physical_type() == Type::FIXED_LEN_BYTE_ARRAY
                && usize::try_from(column.type_length()) != Ok(bound.len());
            !is_cut && (1..=size_of::<i128>()).contains(&bound.len())
        };
        if is_miscompared || !bounds.into_iter().flatten().all(is_number) {
            return false;
        }
    }
    match file.column_order(leaf) {
        ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::SIGNED | SortOrder::UNSIGNED) if !chunk.is_min_max_deprecated() => {
            true
        }
        // Old writers compared every number, and each byte of a string or a decimal, as if it had a sign.
        ColumnOrder::TYPE_DEFINED_ORDER(_) | ColumnOrder::UNDEFINED => {
            column.physical_type() == Type::BOOLEAN || !is_bytes && column.sort_order() == SortOrder::SIGNED
        }
        _ => false,
    }
}

impl PruningStatistics for Statistics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        let Source { converter, ty } = self.bounded_source(column)?;
        let bounds = match self.pages {
            Some(pages) => converter.data_page_mins(pages, &[0]),
            None => converter.row_group_mins(self.groups.iter().copied()),
        };
        convert(&bounds.ok()?, ty, self.calendars).ok()
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        let Source { converter, ty } = self.bounded_source(column)?;
        let bounds = match self.pages {
            Some(pages) => converter.data_page_maxes(pages, &[0]),
            None => converter.row_group_maxes(self.groups.iter().copied()),
        };
        convert(&bounds.ok()?, ty, self.calendars).ok()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        let converter = self.source(column)?.converter;
        let counts = match self.pages {
            Some(pages) => converter.data_page_null_counts(pages, &[0]),
            None => converter.row_group_null_counts(self.groups.iter().copied()),
        };
        Some(Arc::new(counts.ok()?))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        let counts: UInt64Array = match self.pages {
            Some(pages) => pages.rows.iter().map(|rows| rows.len() as u64).collect(),
            None => self.groups.iter().map(|group| group.num_rows() as u64).collect(),
        };
        Some(Arc::new(counts))
    }

    fn num_containers(&self) -> usize {
        self.pages.map_or(self.groups.len(), |pages| pages.rows.len())
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
