//! Reads columns of any type and encoding through Arrow's reader, all the rows of a batch at a time.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchReader};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelector};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::bytes::FileBytes;
use super::decoder::{Failure, Part};
use super::meter::{Meter, MeteredPages};
use super::schema;

pub struct GeneralColumns {
    batches: ParquetRecordBatchReader,
    /// The place in those batches of each of the part's columns that is read here.
    places: HashMap<usize, usize>,
    /// The latest batch, and its rows in the row group.
    batch: RecordBatch,
    span: Range<usize>,
}

impl GeneralColumns {
    /// Opens some of a part's columns at its first row.
    pub fn open(
        part: &Part,
        columns: &[usize],
        batch_rows: usize,
        bytes: &FileBytes,
        meter: &Arc<Meter>,
    ) -> Result<Self, Failure> {
        let group = part.metadata();
        let mut widths = HashMap::new();
        for wanted in columns.iter().map(|&column| &part.wanted()[column]) {
            widths.extend(wanted.leaves.iter().map(|&leaf| (leaf, wanted.width(group.column(leaf).column_descr()))));
        }
        let levels = part.reading.footer.levels(widths.keys().copied())?;
        let chunks = Chunks { part, bytes, meter, widths };
        let rest = [RowSelector::skip(part.first_row), RowSelector::select(part.rows() - part.first_row)];
        let selection = (part.first_row > 0).then(|| rest.into_iter().collect());
        let batch_rows = batch_rows.min(part.rows());
        let batches = ParquetRecordBatchReader::try_new_with_row_groups(&levels, &chunks, batch_rows, selection)?;

        let stored = batches.schema();
        let mut places = HashMap::new();
        for &column in columns {
            let place = schema::find(stored.fields(), &part.wanted()[column].field);
            places.extend(place.map_err(|why| Failure::Decoding(why.into()))?.map(|place| (column, place)));
        }
        Ok(Self { batches, places, batch: RecordBatch::new_empty(stored), span: part.first_row..part.first_row })
    }

    /// A column's values in a batch, in the file's type. The batches before it are decoded and dropped.
    pub fn read(&mut self, column: usize, span: &Range<usize>, meter: &Meter) -> Result<Option<ArrayRef>, Failure> {
        while self.span.end < span.end {
            let batch = self.batches.next().transpose().map_err(|error| Failure::Decoding(error.into()))?;
            let Some(batch) = batch else { break };
            self.span = self.span.end..self.span.end + batch.num_rows();
            self.batch = batch;
            if self.span.end <= span.start {
                meter.start_batch();
            }
        }
        if self.span.start != span.start || self.span.end < span.end {
            return Err(ParquetError::General("a column has fewer rows than its row group".into()).into());
        }
        Ok(self.places.get(&column).map(|&place| self.batch.column(place).slice(0, span.len())))
    }
}

/// Gives Arrow's reader the pages of a row group, through the meter.
struct Chunks<'a> {
    part: &'a Part,
    bytes: &'a FileBytes,
    meter: &'a Arc<Meter>,
    widths: HashMap<usize, usize>,
}

impl RowGroups for Chunks<'_> {
    fn num_rows(&self) -> usize {
        self.part.rows()
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        let Self { part, bytes, meter, widths } = self;
        let pages = MeteredPages::new(bytes, part.metadata().column(leaf), widths[&leaf], part.first_row, meter)?;
        Ok(Box::new(OneChunk(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.part.metadata()))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.part.reading.footer.metadata.metadata()
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
