//! Decodes some columns of one row group. Where the rows turn out wider than the footer says, it goes on in smaller
//! batches.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchReader, new_null_array};
use datafusion::arrow::datatypes::Field;
use firesteel_storage::files::FileInfo;
use firesteel_types::refuse;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelector};
use parquet::basic::Type;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::ColumnDescriptor;

use super::bytes::FileBytes;
use super::calendars::Calendars;
use super::footer::Footer;
use super::meter::{Excess, Meter, MeteredPages, Terms};
use super::{conversion, extent, schema, unreadable};
use crate::Result;
use crate::files::Columns;
use crate::files::limits::{Limits, mebibytes, value_width};
use firesteel_types::size::BATCH_ROWS;

/// A batch may take this many times what it should, since the meter knows only the most that it can take.
const SLACK: usize = 4;

/// A column of the table.
pub struct Wanted {
    pub field: Field,
    /// The file's leaf columns that hold it. There are none if the file lacks it.
    pub leaves: Range<usize>,
}

impl Wanted {
    /// What each value or NULL of one of its leaves takes while it is decoded, apart from the bytes of a string.
    fn width(&self, leaf: &ColumnDescriptor) -> usize {
        let stored = match leaf.physical_type() {
            Type::FIXED_LEN_BYTE_ARRAY => leaf.type_length().max(0) as usize,
            Type::BOOLEAN => 1,
            Type::INT32 | Type::FLOAT | Type::BYTE_ARRAY => 4,
            Type::INT64 | Type::INT96 | Type::DOUBLE => 8,
        };
        let levels = if leaf.max_rep_level() > 0 { 2 * size_of::<i16>() } else { 0 };
        // The table's type can be wider than the file's, and its structs can have more fields.
        levels + stored.max(value_width(self.field.data_type()) / self.leaves.len())
    }
}

/// What is read of a file.
pub struct Reading {
    pub file: FileInfo,
    pub footer: Footer,
    pub calendars: Calendars,
    pub wanted: Vec<Wanted>,
    pub limits: Limits,
}

/// Some of the wanted columns in a row group, from one row on.
#[derive(Clone)]
pub struct Part {
    pub reading: Rc<Reading>,
    pub row_group: usize,
    pub columns: Range<usize>,
    pub first_row: usize,
}

impl Part {
    pub fn wanted(&self) -> &[Wanted] {
        &self.reading.wanted[self.columns.clone()]
    }

    fn metadata(&self) -> &RowGroupMetaData {
        self.reading.footer.metadata.metadata().row_group(self.row_group)
    }

    pub fn extents(&self) -> impl Iterator<Item = Range<u64>> {
        self.wanted().iter().flat_map(|wanted| wanted.leaves.clone()).map(|leaf| extent(self.metadata().column(leaf)))
    }

    /// The average size of a decoded row, as far as the footer tells.
    pub fn row_bytes(&self) -> usize {
        let group = self.metadata();
        let mut bytes: usize = 1;
        for wanted in self.wanted() {
            if wanted.leaves.is_empty() {
                bytes = bytes.saturating_add(value_width(wanted.field.data_type()));
            }
            for chunk in &group.columns()[wanted.leaves.clone()] {
                let fixed = chunk.num_values().saturating_mul(wanted.width(chunk.column_descr()) as i64);
                let strings = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
                let total = fixed.saturating_add(strings).max(chunk.uncompressed_size()).max(0);
                bytes = bytes.saturating_add((total / group.num_rows().max(1)) as usize);
            }
        }
        bytes
    }
}

/// Batches have a power of two of rows, so that those of different columns end at the same rows.
pub fn batch_rows(at_most: usize) -> usize {
    1 << at_most.clamp(1, BATCH_ROWS).ilog2()
}

pub enum Step {
    Batch(Columns),
    End,
    /// The pages of so many columns do not fit in memory together. The rest must be read in fewer at a time.
    TooManyColumns,
}

pub struct Decoder {
    /// What is still to be read.
    pub part: Part,
    batch_rows: usize,
    batch_bytes: usize,
    bytes: FileBytes,
    meter: Arc<Meter>,
    reader: Option<Reader>,
}

struct Reader {
    batches: ParquetRecordBatchReader,
    /// The place in those batches of each wanted column that the file has.
    places: Vec<Option<usize>>,
}

impl Decoder {
    pub fn new(part: Part, batch_rows: usize, batch_bytes: usize) -> Self {
        let limits = part.reading.limits;
        let meter = Meter::new(Terms {
            first_row: part.first_row,
            batch_rows,
            leaves: part.wanted().iter().map(|wanted| wanted.leaves.len()).sum(),
            batch_bytes: SLACK * batch_bytes,
            row_bytes: limits.row,
            page_bytes: page_bytes(&part),
        });
        let bytes = FileBytes::new(&part.reading.file, part.extents(), limits.read_ahead);
        Self { part, batch_rows, batch_bytes, bytes, meter, reader: None }
    }

    pub fn step(&mut self) -> Result<Step> {
        loop {
            let error = match self.decode() {
                Ok(Some(batch)) => {
                    self.part.first_row += batch.num_rows();
                    return self.converted(&batch).map(Step::Batch);
                }
                Ok(None) => return Ok(Step::End),
                Err(error) => error,
            };
            self.reader = None;
            let path = &self.part.reading.file.path;
            match self.meter.excess() {
                None => return Err(self.bytes.explain(error)),
                Some(Excess::Batch(bytes)) => {
                    let rows = (self.batch_rows * SLACK * self.batch_bytes / bytes / 2).min(self.batch_rows / 4);
                    let smaller = Self::new(self.part.clone(), batch_rows(rows), self.batch_bytes);
                    // What has been read ahead is often just what is needed again.
                    *self = Self { bytes: self.bytes.clone(), ..smaller };
                }
                Some(Excess::Row) => refuse!(
                    "a row of {} needs more than {}, which is the limit for one row; \
                     the limit grows with the executors' memory for each core",
                    path,
                    mebibytes(self.part.reading.limits.row)
                ),
                Some(Excess::Pages) if self.part.columns.len() > 1 => return Ok(Step::TooManyColumns),
                Some(Excess::Pages) => refuse!(
                    "the pages of the column {} in {} need more than {}; \
                     write the file with smaller pages, or give the executors more memory for each core",
                    self.part.wanted()[0].field.name(),
                    path,
                    mebibytes(page_bytes(&self.part))
                ),
            }
        }
    }

    fn decode(&mut self) -> Result<Option<RecordBatch>, Box<dyn std::error::Error>> {
        let reader = match &mut self.reader {
            Some(reader) => reader,
            None => {
                let reader = self.open()?;
                self.reader.insert(reader)
            }
        };
        self.meter.start_batch();
        Ok(reader.batches.next().transpose()?)
    }

    fn open(&self) -> Result<Reader, Box<dyn std::error::Error>> {
        let part = &self.part;
        let group = part.metadata();
        let mut widths = HashMap::new();
        for wanted in part.wanted() {
            widths.extend(wanted.leaves.clone().map(|leaf| (leaf, wanted.width(group.column(leaf).column_descr()))));
        }
        let levels = part.reading.footer.levels(widths.keys().copied())?;
        let chunks = Chunks { decoder: self, widths };
        let rows = chunks.num_rows();
        let rest = [RowSelector::skip(part.first_row), RowSelector::select(rows.saturating_sub(part.first_row))];
        let selection = (part.first_row > 0).then(|| rest.into_iter().collect());
        let batch_rows = self.batch_rows.min(rows);
        let batches = ParquetRecordBatchReader::try_new_with_row_groups(&levels, &chunks, batch_rows, selection)?;

        let stored = batches.schema();
        let places = part.wanted().iter().map(|wanted| schema::find(stored.fields(), &wanted.field));
        Ok(Reader { batches, places: places.collect::<Result<_, _>>()? })
    }

    /// The wanted columns, in the table's types. One that the file lacks is NULL.
    fn converted(&self, batch: &RecordBatch) -> Result<Columns> {
        let reading = &self.part.reading;
        let places = self.reader.iter().flat_map(|reader| &reader.places);
        let mut arrays = Vec::new();
        for (Wanted { field, .. }, place) in self.part.wanted().iter().zip(places) {
            arrays.push(match *place {
                Some(at) => conversion::convert(batch.column(at), field.data_type(), &reading.calendars)
                    .map_err(|why| unreadable(field, &reading.file.path, why))?,
                None => new_null_array(field.data_type(), batch.num_rows()),
            });
        }
        Ok(Columns { arrays, rows: batch.num_rows() })
    }
}

/// A lone column gets more, since nothing else is left to try. Spark puts at least 100 values in a page.
fn page_bytes(part: &Part) -> usize {
    let pages = part.reading.limits.pages;
    if part.columns.len() == 1 { pages / 2 * 5 } else { pages }
}

/// Gives Arrow's reader the pages of a row group, through the meter.
struct Chunks<'a> {
    decoder: &'a Decoder,
    widths: HashMap<usize, usize>,
}

impl RowGroups for Chunks<'_> {
    fn num_rows(&self) -> usize {
        self.decoder.part.metadata().num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        let Decoder { part, bytes, meter, .. } = self.decoder;
        let pages = MeteredPages::new(bytes, part.metadata().column(leaf), self.widths[&leaf], meter)?;
        Ok(Box::new(OneChunk(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.decoder.part.metadata()))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.decoder.part.reading.footer.metadata.metadata()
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
