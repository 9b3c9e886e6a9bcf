//! Writes one Parquet file, with row groups as large as the task's memory allows.

use std::io::{self, Write};
use std::sync::{Arc, mpsc};

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{FieldRef, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves};
use parquet::basic::Compression;
use parquet::file::properties::{
    DEFAULT_DATA_PAGE_ROW_COUNT_LIMIT, DEFAULT_MAX_ROW_GROUP_ROW_COUNT, EnabledStatistics, WriterProperties,
};
use parquet::file::writer::SerializedFileWriter;

use super::cardinality::outgrows_dictionary;
use super::mapping::relabelled;
use super::row_group::ARRAY_BYTES;
use super::{ParquetCodec, WriteCalendar, variant};
use crate::Result;
use crate::files::limits::Limits;
use firesteel_types::size;

/// What the encoder of a leaf column takes however few its values are, and what a Zstandard context adds to that.
const ENCODER_BYTES: usize = 128 << 10;
const ZSTD_BYTES: usize = 1 << 20;
/// What the writer keeps for the footer, for each leaf in each row group and for each page.
const CHUNK_METADATA_BYTES: usize = 1 << 10;
const PAGE_METADATA_BYTES: usize = 128;

/// Where the file's bytes go.
pub type Output<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// The library must own what it writes to, so the bytes wait in a channel. They stay in pieces, which take the place
/// of the pages that they are copied from.
struct Pipe(mpsc::Sender<Vec<u8>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// One column of the row group that is being built.
#[derive(Default)]
struct Column {
    /// One for each leaf, once encoding has begun.
    encoders: Vec<ArrowColumnWriter>,
    /// Values that are not encoded yet.
    waiting: Vec<ArrayRef>,
}

impl Column {
    fn encode(&mut self, field: &FieldRef, properties: &WriterProperties) -> Result<()> {
        if self.encoders.is_empty() {
            // The library makes encoders only for all the columns of a file, so this is a file of one column.
            let alone = Arc::new(Schema::new([Arc::clone(field)]));
            let limit = properties.dictionary_page_size_limit();
            let mut properties = properties.clone();
            if self.waiting.first().is_some_and(|start| outgrows_dictionary(start, limit)) {
                properties = properties.into_builder().set_dictionary_enabled(false).build();
            }
            self.encoders = open(io::sink(), alone, &properties)?.1.create_column_writers(0)?;
        }
        for array in self.waiting.drain(..) {
            for (encoder, leaf) in self.encoders.iter_mut().zip(compute_leaves(field, &array)?) {
                encoder.write(&leaf)?;
            }
        }
        Ok(())
    }
}

fn open<W: Write + Send>(
    output: W,
    schema: SchemaRef,
    properties: &WriterProperties,
) -> Result<(SerializedFileWriter<W>, ArrowRowGroupWriterFactory)> {
    let options = ArrowWriterOptions::new().with_properties(properties.clone()).with_skip_arrow_metadata(true);
    let options = options.with_parquet_schema(variant::parquet_schema(&schema, properties.coerce_types())?);
    Ok(ArrowWriter::try_new_with_options(output, schema, options)?.into_serialized_writer()?)
}

pub struct Writer {
    file: SerializedFileWriter<Pipe>,
    written: mpsc::Receiver<Vec<u8>>,
    schema: SchemaRef,
    properties: WriterProperties,
    calendar: WriteCalendar,
    limits: Limits,
    /// Whether encoders for all columns would take too much. The rows then wait as they are, and are encoded one
    /// column at a time when the row group is full.
    is_wide: bool,
    columns: Vec<Column>,
    rows: usize,
    waiting_bytes: usize,
    footer_bytes: usize,
}

impl Writer {
    pub fn new(schema: &SchemaRef, codec: ParquetCodec, calendar: WriteCalendar, limits: Limits) -> Result<Self> {
        let schema = &Arc::new(variant::for_writing(schema));
        let compression = codec.compression();
        let properties = WriterProperties::builder()
            // This gives the parts of lists and maps the names that Parquet's specification has for them.
            .set_coerce_types(true)
            .set_compression(compression)
            .set_key_value_metadata(Some(calendar.properties()))
            .build();
        let (pipe, written) = mpsc::channel();
        let (file, _) = open(Pipe(pipe), Arc::clone(schema), &properties)?;
        let encoder_bytes = ENCODER_BYTES + if matches!(compression, Compression::ZSTD(_)) { ZSTD_BYTES } else { 0 };
        Ok(Self {
            is_wide: file.schema_descr().num_columns() * encoder_bytes > limits.row_group / 2,
            file,
            written,
            schema: Arc::clone(schema),
            properties,
            calendar,
            limits,
            columns: schema.fields().iter().map(|_| Column::default()).collect(),
            rows: 0,
            waiting_bytes: 0,
            footer_bytes: 0,
        })
    }

    /// Whether further rows should go to another file. The footer grows with the columns times the row groups.
    pub fn is_full(&self) -> bool {
        self.footer_bytes >= self.limits.written_footer
    }

    pub fn write(&mut self, batch: &RecordBatch, output: Output<'_>) -> Result<()> {
        let bytes = size::of_batch(batch);
        let is_huge = bytes / batch.num_rows().max(1) > self.limits.row_group / 2;
        if is_huge || self.rows + batch.num_rows() > DEFAULT_MAX_ROW_GROUP_ROW_COUNT {
            self.end_row_group(None, output)?;
        }
        for ((column, array), field) in self.columns.iter_mut().zip(batch.columns()).zip(self.schema.fields()) {
            column.waiting.push(relabelled(&self.calendar.rebase(array)?, field.data_type())?);
        }
        self.rows += batch.num_rows();
        if is_huge {
            // The dictionary, the least value and the greatest would each be one more copy.
            let plain = self.properties.clone().into_builder().set_dictionary_enabled(false);
            return self.end_row_group(Some(plain.set_statistics_enabled(EnabledStatistics::None).build()), output);
        }
        let held = if self.is_wide {
            self.waiting_bytes += bytes + ARRAY_BYTES * self.file.schema_descr().num_columns();
            self.waiting_bytes
        } else {
            for (column, field) in self.columns.iter_mut().zip(self.schema.fields()) {
                column.encode(field, &self.properties)?;
            }
            self.columns.iter().flat_map(|column| &column.encoders).map(ArrowColumnWriter::memory_size).sum()
        };
        if held >= self.limits.row_group { self.end_row_group(None, output) } else { Ok(()) }
    }

    /// `properties` take the place of the usual ones, for the columns whose encoding has not begun.
    fn end_row_group(&mut self, properties: Option<WriterProperties>, output: Output<'_>) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let pages = self.rows / DEFAULT_DATA_PAGE_ROW_COUNT_LIMIT;
        self.footer_bytes +=
            self.file.schema_descr().num_columns() * (CHUNK_METADATA_BYTES + pages * PAGE_METADATA_BYTES);
        self.rows = 0;
        self.waiting_bytes = 0;

        let mut row_group = self.file.next_row_group()?;
        for (column, field) in self.columns.iter_mut().zip(self.schema.fields()) {
            column.encode(field, properties.as_ref().unwrap_or(&self.properties))?;
            for encoder in std::mem::take(&mut column.encoders) {
                encoder.close()?.append_to_row_group(&mut row_group)?;
                self.written.try_iter().try_for_each(|bytes| output(&bytes))?;
            }
        }
        row_group.close()?;
        Ok(())
    }

    pub fn finish(mut self, output: Output<'_>) -> Result<()> {
        self.end_row_group(None, output)?;
        self.file.into_inner()?;
        self.written.try_iter().try_for_each(|bytes| output(&bytes))
    }
}
