//! Rules out rows of a row group by the bounds that the page index has for each page.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, SchemaRef};
use datafusion::common::Column;
use datafusion::physical_expr::utils::{collect_columns, conjunction, split_conjunction};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use datafusion::physical_plan::PhysicalExpr;
use parquet::file::metadata::page_index::PageIndexProvider;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::page_index::offset_index::OffsetIndexMetaData;
use parquet::file::reader::ChunkReader;

use super::bytes::FileBytes;
use super::decoder::Reading;
use super::statistics::Statistics;

/// A column's index is no longer read in a file once it has ruled out nothing in this many row groups in a row.
const MOST_MISSES: u32 = 2;
/// In an object store, a smaller chunk is decoded sooner than its index is fetched.
const LEAST_REMOTE_BYTES: i64 = 8 << 20;
/// A larger index is not read.
const MOST_INDEX_BYTES: u64 = 1 << 20;

/// The index of one column chunk.
#[derive(Debug)]
pub struct Pages {
    bounds: ColumnIndexMetaData,
    /// The rows of each page.
    pub rows: Vec<Range<usize>>,
}

impl Pages {
    /// `None` if there is no index, or it cannot be read. The pages themselves tell the truth in that case.
    fn read(reading: &Reading, chunk: &ColumnChunkMetaData, rows: usize) -> Option<Self> {
        let fetch = |range: Option<Range<u64>>| {
            let range = range.filter(|range| !range.is_empty() && range.end - range.start <= MOST_INDEX_BYTES)?;
            FileBytes::new(&reading.file, [], 0).get_bytes(range.start, (range.end - range.start) as usize).ok()
        };
        let bounds = decode_column_index(&fetch(chunk.column_index_range())?, chunk.column_type()).ok()?;
        let offsets = decode_offset_index(&fetch(chunk.offset_index_range())?).ok()?;
        let starts = offsets.page_locations().iter().map(|page| usize::try_from(page.first_row_index).ok());
        let edges: Vec<usize> = starts.chain([Some(rows)]).collect::<Option<_>>()?;
        let rows: Vec<_> = edges.windows(2).map(|edges| edges[0]..edges[1]).collect();
        let is_sound = edges[0] == 0
            && !rows.iter().any(Range::is_empty)
            && bounds.num_pages() == rows.len() as u64
            && bounds.null_counts().is_none_or(|counts| counts.len() == rows.len() && counts.iter().all(|&n| n >= 0));
        is_sound.then_some(Self { bounds, rows })
    }
}

impl PageIndexProvider for Pages {
    fn has_offset_indexes(&self) -> bool {
        false
    }

    fn has_column_indexes(&self) -> bool {
        true
    }

    fn column_index(&self, _: usize, _: usize) -> Option<&ColumnIndexMetaData> {
        Some(&self.bounds)
    }

    fn offset_index(&self, _: usize, _: usize) -> Option<&OffsetIndexMetaData> {
        None
    }

    fn as_any(&self) -> &dyn std::any::Any {
        self
    }
}

/// The terms that read one column and no other. Each column has pages of its own.
struct ColumnTest {
    column: Column,
    predicate: Arc<PruningPredicate>,
    misses: Cell<u32>,
}

pub struct PagePruner {
    tests: Vec<ColumnTest>,
    wanted: Vec<Field>,
}

impl PagePruner {
    pub fn new(filter: Option<&Arc<dyn PhysicalExpr>>, schema: &SchemaRef, wanted: &[Field]) -> Self {
        let terms = filter.map(split_conjunction).unwrap_or_default();
        let terms: Vec<_> = terms.into_iter().map(|term| (collect_columns(term), term)).collect();
        let test = |field: &Field| {
            let own = terms.iter().filter(|(read, _)| read.len() == 1 && read.iter().all(|c| c.name() == field.name()));
            let own: Vec<_> = own.map(|(_, term)| Arc::clone(term)).collect();
            let condition = (!own.is_empty()).then(|| conjunction(own))?;
            let predicate = PruningPredicateBuilder::new().with_file_schema(Arc::clone(schema)).build(condition)?;
            Some(ColumnTest { column: Column::new_unqualified(field.name()), predicate, misses: Cell::new(0) })
        };
        Self { tests: wanted.iter().filter_map(test).collect(), wanted: wanted.to_vec() }
    }

    /// The rows of a row group that may pass, as sorted ranges.
    pub fn candidates(&self, reading: &Reading, group: &RowGroupMetaData) -> Vec<Range<usize>> {
        let mut ruled_out = Vec::new();
        for test in self.tests.iter().filter(|test| test.misses.get() < MOST_MISSES) {
            let pages = self.ruled_out(test, reading, group).unwrap_or_default();
            test.misses.update(|misses| if pages.is_empty() { misses + 1 } else { 0 });
            ruled_out.extend(pages);
        }
        ruled_out.sort_by_key(|rows| rows.start);
        let mut candidates = Vec::new();
        let mut start = 0;
        for rows in ruled_out {
            candidates.push(start..rows.start);
            start = start.max(rows.end);
        }
        candidates.push(start..group.num_rows() as usize);
        candidates.retain(|rows| !rows.is_empty());
        candidates
    }

    fn ruled_out(&self, test: &ColumnTest, reading: &Reading, group: &RowGroupMetaData) -> Option<Vec<Range<usize>>> {
        let Reading { footer, calendars, file, .. } = reading;
        let statistics = Statistics { footer, calendars, groups: vec![group], pages: None, wanted: &self.wanted };
        let chunk = group.column(statistics.leaf_with_page_bounds(&test.column)?);
        if !file.path.starts_with('/') && chunk.compressed_size() < LEAST_REMOTE_BYTES {
            return None;
        }
        let pages = Pages::read(reading, chunk, group.num_rows() as usize).filter(|pages| pages.rows.len() > 1)?;
        let verdicts = test.predicate.prune(&Statistics { pages: Some(&pages), ..statistics }).ok()?;
        Some(pages.rows.into_iter().zip(verdicts).filter(|(_, may_pass)| !may_pass).map(|(rows, _)| rows).collect())
    }
}
