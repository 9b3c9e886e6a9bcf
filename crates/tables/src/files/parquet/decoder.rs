//! Decodes some columns of one row group. Where the rows turn out wider than the footer says, it goes on in smaller
//! batches.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, new_null_array};
use datafusion::arrow::datatypes::Field;
use firesteel_storage::files::FileInfo;
use firesteel_types::column::array_of;
use firesteel_types::{Value, refuse};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::schema::types::ColumnDescriptor;

use super::batch::{LazyBatch, Loaded, Selected};
use super::bytes::FileBytes;
use super::calendars::Calendars;
use super::flat::{self, FlatColumn};
use super::footer::Footer;
use super::general::GeneralColumns;
use super::meter::{Excess, Meter, MeteredPages, Terms};
use super::row_filter::RowFilter;
use super::selection::Selection;
use super::{conversion, extent, unreadable};
use crate::files::limits::{Limits, mebibytes, value_width};
use crate::{Error, Result};
use firesteel_types::size::BATCH_ROWS;

/// A batch may take this many times what it should, since the meter knows only the most that it can take.
const SLACK: usize = 4;

/// A column of the table.
pub struct Wanted {
    pub field: Field,
    /// The file's leaf columns that hold what is used of it. There are none if the file lacks it.
    pub leaves: Vec<usize>,
    /// Its value in each row, if the file lacks it and that is not NULL.
    pub default: Option<Value<'static>>,
    /// Whether anything looks at it but the row filter.
    pub is_output: bool,
}

impl Wanted {
    /// What each value or NULL of one of its leaves takes while it is decoded, apart from the bytes of a string.
    pub fn width(&self, leaf: &ColumnDescriptor) -> usize {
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

    /// Its values in a file that lacks it.
    fn absent(&self, rows: usize) -> Result<ArrayRef> {
        Ok(match &self.default {
            Some(value) => array_of(self.field.data_type(), std::iter::repeat_n(value, rows))?,
            None => new_null_array(self.field.data_type(), rows),
        })
    }
}

/// What is read of a file.
pub struct Reading {
    pub file: FileInfo,
    pub footer: Footer,
    pub calendars: Calendars,
    pub wanted: Vec<Wanted>,
    pub filter: RowFilter,
    pub limits: Limits,
}

/// Some of the wanted columns in a row group, from one row on.
#[derive(Clone)]
pub struct Part {
    pub reading: Rc<Reading>,
    pub row_group: usize,
    pub columns: Range<usize>,
    pub first_row: usize,
    /// The rows that the page index has not ruled out, in order.
    pub candidates: Rc<[Range<usize>]>,
}

impl Part {
    pub fn wanted(&self) -> &[Wanted] {
        &self.reading.wanted[self.columns.clone()]
    }

    pub fn rows(&self) -> usize {
        self.metadata().num_rows() as usize
    }

    pub fn metadata(&self) -> &RowGroupMetaData {
        self.reading.footer.metadata.metadata().row_group(self.row_group)
    }

    pub fn extents(&self) -> impl Iterator<Item = Range<u64>> {
        self.wanted().iter().flat_map(|wanted| wanted.leaves.clone()).map(|leaf| extent(self.metadata().column(leaf)))
    }

    /// What one of its columns takes for each row, once its pages are decompressed.
    pub fn stored_bytes_of_a_row(&self, column: usize) -> f64 {
        let chunks = self.wanted()[column].leaves.iter().map(|&leaf| self.metadata().column(leaf));
        chunks.map(|chunk| chunk.uncompressed_size() as f64).sum::<f64>() / self.rows() as f64
    }

    /// Values of one of its columns, in the table's type.
    pub fn converted(&self, column: usize, stored: &ArrayRef) -> Result<ArrayRef> {
        let Reading { file, calendars, .. } = &*self.reading;
        let field = &self.wanted()[column].field;
        Ok(conversion::convert(stored, field.data_type(), calendars)
            .map_err(|why| unreadable(field, &file.path, why))?)
    }

    /// The average size of a decoded row, as far as the footer tells.
    pub fn row_bytes(&self) -> usize {
        let group = self.metadata();
        let mut bytes: usize = 1;
        for wanted in self.wanted() {
            if wanted.leaves.is_empty() {
                bytes = bytes.saturating_add(value_width(wanted.field.data_type()));
            }
            for chunk in wanted.leaves.iter().map(|&leaf| group.column(leaf)) {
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
    /// There may be no rows in it.
    Batch(Selected),
    End,
    /// The pages of so many columns do not fit in memory together. The rest must be read in fewer at a time.
    TooManyColumns,
}

/// Why a batch could not be decoded.
pub enum Failure {
    /// The bytes are corrupt or could not be fetched, or the meter stopped the decoder.
    Decoding(Box<dyn std::error::Error>),
    /// A page is not one for a [`FlatColumn`].
    Irregular,
    Other(Error),
}

impl From<ParquetError> for Failure {
    fn from(error: ParquetError) -> Self {
        Self::Decoding(error.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

pub struct Decoder {
    /// What is still to be read.
    pub part: Part,
    batch_rows: usize,
    batch_bytes: usize,
    bytes: FileBytes,
    meter: Arc<Meter>,
    /// Whether a page has been [irregular](Failure::Irregular), so that Arrow's reader takes all the columns.
    is_irregular: bool,
    readers: Option<Readers>,
}

enum ColumnReader {
    /// Nothing is read from the file.
    Absent,
    Flat(Box<FlatColumn>),
    General,
}

struct Readers {
    columns: Vec<ColumnReader>,
    /// It is opened at the first batch that needs it.
    general: Option<GeneralColumns>,
}

impl Decoder {
    pub fn new(part: Part, batch_rows: usize, batch_bytes: usize) -> Self {
        let bytes = FileBytes::new(&part.reading.file, part.extents(), part.reading.limits.read_ahead);
        let meter = meter_for(&part, batch_rows, batch_bytes);
        Self { part, batch_rows, batch_bytes, bytes, meter, is_irregular: false, readers: None }
    }

    /// Starts again at the part's first row. What has been read ahead is often just what is needed again.
    fn restart(&mut self, batch_rows: usize) {
        self.batch_rows = batch_rows;
        self.meter = meter_for(&self.part, batch_rows, self.batch_bytes);
    }

    /// The next rows. They are filtered if the part has all the wanted columns.
    pub fn step(&mut self) -> Result<Step> {
        while self.part.first_row < self.part.rows() {
            let failure = match self.decode() {
                Ok(selected) => {
                    self.part.first_row = selected.selection.span.end;
                    return Ok(Step::Batch(selected));
                }
                Err(failure) => failure,
            };
            self.readers = None;
            let error = match failure {
                Failure::Decoding(error) => error,
                Failure::Other(error) => return Err(error),
                Failure::Irregular => {
                    self.is_irregular = true;
                    self.restart(self.batch_rows);
                    continue;
                }
            };
            let path = &self.part.reading.file.path;
            match self.meter.excess() {
                None => return Err(self.bytes.explain(error)),
                Some(Excess::Batch(bytes)) => {
                    let rows = (self.batch_rows * SLACK * self.batch_bytes / bytes / 2).min(self.batch_rows / 4);
                    self.restart(batch_rows(rows));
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
        self.check_counts().map_err(|error| self.bytes.explain(error))?;
        Ok(Step::End)
    }

    fn check_counts(&mut self) -> Result<(), ParquetError> {
        let rows = self.part.rows();
        for column in self.readers.take().into_iter().flat_map(|readers| readers.columns) {
            if let ColumnReader::Flat(column) = column
                && let Some(counted) = column.count_rows()?.filter(|&counted| counted != rows)
            {
                return Err(ParquetError::General(format!(
                    "a row group of {rows} rows has {counted} in a column's pages"
                )));
            }
        }
        Ok(())
    }

    fn decode(&mut self) -> Result<Selected, Failure> {
        let readers = match &mut self.readers {
            Some(readers) => readers,
            None => {
                let columns = (0..self.part.columns.len()).map(|column| self.open(column)).collect::<Result<_, _>>()?;
                self.readers.insert(Readers { columns, general: None })
            }
        };
        let Self { part, batch_rows, bytes, meter, .. } = self;
        meter.start_batch();
        let mut source = |column: usize, selection: &Selection| -> Result<Loaded, Failure> {
            let stored = match &mut readers.columns[column] {
                ColumnReader::Absent => None,
                ColumnReader::Flat(reader) => return Ok(Loaded::Encoded(reader.read(selection)?)),
                ColumnReader::General => {
                    let general = match &mut readers.general {
                        Some(general) => general,
                        None => {
                            let is_general = |&at: &usize| matches!(readers.columns[at], ColumnReader::General);
                            let columns: Vec<_> = (0..readers.columns.len()).filter(is_general).collect();
                            readers.general.insert(GeneralColumns::open(part, &columns, *batch_rows, bytes, meter)?)
                        }
                    };
                    general.read(column, &selection.span, meter)?
                }
            };
            Ok(match stored {
                Some(stored) => Loaded::Values(part.converted(column, &stored)?, selection.offsets.clone()),
                None => Loaded::Values(part.wanted()[column].absent(selection.count())?, None),
            })
        };
        let span = part.first_row..part.rows().min(part.first_row + *batch_rows);
        if part.columns.len() == part.reading.wanted.len() {
            LazyBatch::new(part, Selection::within(span, &part.candidates), &mut source).filtered()
        } else {
            LazyBatch::new(part, Selection::all(span), &mut source).unfiltered()
        }
    }

    fn open(&self, column: usize) -> Result<ColumnReader, ParquetError> {
        let wanted = &self.part.wanted()[column];
        let Some(&leaf) = wanted.leaves.first() else { return Ok(ColumnReader::Absent) };
        let footer = &self.part.reading.footer;
        let stored = &footer.fields()[footer.metadata.parquet_schema().get_column_root_idx(leaf)];
        let chunk = self.part.metadata().column(leaf);
        let Some(format) = flat::format_of(chunk, stored.data_type()).filter(|_| !self.is_irregular) else {
            return Ok(ColumnReader::General);
        };
        let pages = MeteredPages::new(&self.bytes, chunk, wanted.width(chunk.column_descr()), 0, &self.meter)?;
        Ok(ColumnReader::Flat(Box::new(FlatColumn::new(pages, chunk.column_descr_ptr(), format))))
    }
}

fn meter_for(part: &Part, batch_rows: usize, batch_bytes: usize) -> Arc<Meter> {
    Meter::new(Terms {
        batch_rows,
        leaves: part.wanted().iter().map(|wanted| wanted.leaves.len()).sum(),
        batch_bytes: SLACK * batch_bytes,
        row_bytes: part.reading.limits.row,
        page_bytes: page_bytes(part),
    })
}

/// A lone column gets more, since nothing else is left to try. Spark puts at least 100 values in a page.
fn page_bytes(part: &Part) -> usize {
    let pages = part.reading.limits.pages;
    if part.columns.len() == 1 { pages / 2 * 5 } else { pages }
}
