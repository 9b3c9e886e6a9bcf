//! Writes one task's rows as files, in the folders that its partition columns name.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::partition;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use firesteel_runtime::Task;
use firesteel_storage::output::{OutputFileWriter, StagedFile, Staging};
use firesteel_types::column::Reader;
use firesteel_types::formats::TimeFormats;
use firesteel_types::{Field, Semantics, SparkType, Value, column, json, refuse};
use serde::{Deserialize, Serialize};

use super::delimited::DelimitedOptions;
use super::json::JsonOptions;
use super::limits::Limits;
use super::{FileFormat, RebaseModes, avro, csv, parquet, text};
use crate::{Result, TableDefinition, TableSettings, partitions};

/// A task goes on in a new file past this size.
pub const FILE_BYTES: usize = 1 << 30;
/// Text is handed on once there is this much. A batch can take many times its size as text.
const TEXT_BYTES: usize = 256 << 10;

/// What all the tasks of a write do with their rows.
#[derive(Debug, Serialize, Deserialize)]
pub struct FileWriter {
    staging: Staging,
    format: FileFormat,
    semantics: Semantics,
    rebase: RebaseModes,
    max_records: Option<NonZeroUsize>,
    /// The table's columns, with `STRING` for `CHAR` and `VARCHAR`.
    columns: Vec<Field>,
    /// The positions of the partition columns. A task's rows must be sorted by these.
    pub partitioned_by: Vec<usize>,
}

impl FileWriter {
    pub(crate) fn new(
        table: &TableDefinition,
        format: &FileFormat,
        max_records: Option<NonZeroUsize>,
        staging: Staging,
        settings: &TableSettings,
    ) -> Result<Self> {
        let plain = |column: &Field| Field::new(&column.name, column.ty.without_lengths(), true);
        Ok(Self {
            staging,
            format: format.for_writing(table, settings)?,
            max_records,
            semantics: settings.semantics,
            rebase: settings.rebase_in_write,
            columns: table.columns.iter().map(plain).collect(),
            partitioned_by: table.partitioned_by.clone(),
        })
    }

    /// Writes a task's rows, which have the table's columns. The files stay unpublished.
    pub fn write<E: From<crate::Error>>(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch, E>>,
        task: &Task,
    ) -> Result<Vec<StagedFile>, E> {
        let mut files = TaskFiles::new(self, task);
        for batch in batches {
            files.write(&batch?)?;
        }
        // Even an empty table gets one file, so that its columns are known.
        if files.open.is_none() && task.description().partition == 0 && self.partitioned_by.is_empty() {
            files.open = Some(files.start_file(String::new())?);
        }
        Ok(files.finish()?)
    }

    fn folder(&self, batch: &RecordBatch, row: usize) -> Result<String> {
        let level = |&at: &usize| {
            let Field { name, ty, .. } = &self.columns[at];
            partitions::folder(name, &Reader::new(batch.column(at))?.get(row), ty, &self.semantics)
        };
        Ok(self.partitioned_by.iter().map(level).collect::<Result<_, _>>()?)
    }
}

/// The runs of rows that are in one partition. `partitioned_by` has the positions of the partition columns.
pub fn partition_runs(batch: &RecordBatch, partitioned_by: &[usize]) -> Result<Vec<Range<usize>>> {
    let keys: Vec<_> = partitioned_by.iter().map(|&at| Arc::clone(batch.column(at))).collect();
    let mut runs =
        if keys.is_empty() { std::iter::once(0..batch.num_rows()).collect() } else { partition(&keys)?.ranges() };
    runs.retain(|run| !run.is_empty());
    Ok(runs)
}

/// How many more rows a file may get.
pub fn room_for_rows(rows: usize, max_records: Option<NonZeroUsize>) -> usize {
    max_records.map_or(usize::MAX, |most| most.get() - rows)
}

/// The files of one task.
struct TaskFiles<'a> {
    writer: &'a FileWriter,
    /// The positions of the columns that are stored in the files.
    stored: Vec<usize>,
    fields: Arc<[Field]>,
    schema: SchemaRef,
    limits: Limits,
    output: Output<'a>,
    open: Option<OpenFile<'a>>,
}

struct OpenFile<'a> {
    folder: String,
    rows: usize,
    encoder: Encoder<'a>,
}

enum Encoder<'a> {
    Parquet(Box<parquet::Writer>),
    Avro(Box<avro::Writer>),
    Csv(Box<csv::Writer<'a>>),
    Json(&'a JsonOptions, Box<TimeFormats>),
    Plain,
    Delimited(&'a DelimitedOptions),
}

struct Output<'a> {
    parts: OutputFileWriter,
    /// The size of the open file.
    bytes: usize,
    /// The encoding of text. `None` is UTF-8.
    encoding: Option<&'a str>,
    line_end: &'a str,
}

impl<'a> TaskFiles<'a> {
    fn new(writer: &'a FileWriter, task: &Task) -> Self {
        let stored: Vec<_> = (0..writer.columns.len()).filter(|at| !writer.partitioned_by.contains(at)).collect();
        let fields: Arc<[_]> = stored.iter().map(|&at| writer.columns[at].clone()).collect();
        let extension = match &writer.format {
            FileFormat::Parquet(options) => options.codec().extension(),
            FileFormat::Avro(options) => options.codec().extension(),
            FileFormat::Orc(_) | FileFormat::Binary => "",
            FileFormat::Csv(_) => ".csv",
            FileFormat::Json(_) => ".json",
            FileFormat::Plain(_) | FileFormat::Delimited(_) => ".txt",
        };
        let text = writer.format.text();
        let compression = text.and_then(|text| text.compression);
        let description = task.description();
        let parts =
            OutputFileWriter::new(&writer.staging, description.partition, description.id.0, extension, compression)
                .uploading_within(task.budget());
        Self {
            writer,
            stored,
            schema: Arc::new(Schema::new(fields.iter().map(Field::storage).collect::<Vec<_>>())),
            fields,
            limits: Limits::of(task),
            output: Output {
                parts,
                bytes: 0,
                encoding: text.and_then(|text| text.encoding.as_deref()),
                line_end: text.map_or("\n", |text| text.line_end()),
            },
            open: None,
        }
    }

    fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        for mut run in partition_runs(rows, &self.writer.partitioned_by)? {
            while !run.is_empty() {
                let mut file = self.file_with_room(self.writer.folder(rows, run.start)?)?;
                let length = run.len().min(room_for_rows(file.rows, self.writer.max_records));
                let columns = self.stored.iter().map(|&at| rows.column(at).slice(run.start, length)).collect();
                file.encoder.write(&column::batch(&self.schema, columns, length)?, &self.fields, &mut self.output)?;
                file.rows += length;
                run.start += length;
                self.open = Some(file);
            }
        }
        Ok(())
    }

    /// Takes the open file if it is in `folder` and has room. Otherwise that file ends, and another starts.
    fn file_with_room(&mut self, folder: String) -> Result<OpenFile<'a>> {
        if let Some(file) = self.open.take() {
            if file.folder == folder
                && self.output.bytes < FILE_BYTES
                && !file.encoder.is_full()
                && room_for_rows(file.rows, self.writer.max_records) > 0
            {
                return Ok(file);
            }
            file.encoder.finish(&mut self.output)?;
        }
        self.start_file(folder)
    }

    fn start_file(&mut self, folder: String) -> Result<OpenFile<'a>> {
        let writer = self.writer;
        self.output.parts.move_to(&folder)?;
        self.output.bytes = 0;
        let mut header = String::new();
        let encoder = match &writer.format {
            FileFormat::Parquet(options) => {
                let calendar = parquet::WriteCalendar::new(writer.rebase, writer.semantics.zone)?;
                Encoder::Parquet(Box::new(parquet::Writer::new(&self.schema, options.codec(), calendar, self.limits)?))
            }
            FileFormat::Avro(options) => {
                let output = &mut |bytes: &[u8]| self.output.append(bytes);
                Encoder::Avro(Box::new(avro::Writer::new(options, writer.semantics.zone, output)?))
            }
            FileFormat::Orc(_) | FileFormat::Binary => refuse!(Internal, "this format is only read"),
            FileFormat::Csv(options) => {
                let csv = csv::Writer::new(options)?;
                if options.has_header {
                    csv.write_header(&self.fields, &mut header);
                }
                Encoder::Csv(Box::new(csv))
            }
            FileFormat::Json(options) => Encoder::Json(options, Box::new(options.text.records.time_formats()?)),
            FileFormat::Plain(_) => Encoder::Plain,
            FileFormat::Delimited(options) => {
                // Readers skip the first line, whatever it holds.
                if options.has_header {
                    let names: Value<'_> = self.fields.iter().map(|field| Value::from(field.name.as_str())).collect();
                    options.write(&names, &SparkType::array(SparkType::String, false), 0, &mut header)?;
                    header.push('\n');
                }
                Encoder::Delimited(options)
            }
        };
        self.output.append_text(&header)?;
        Ok(OpenFile { folder, rows: 0, encoder })
    }

    fn finish(mut self) -> Result<Vec<StagedFile>> {
        let Some(file) = self.open else { return Ok(Vec::new()) };
        file.encoder.finish(&mut self.output)?;
        Ok(self.output.parts.finish()?)
    }
}

impl Encoder<'_> {
    fn write(&mut self, batch: &RecordBatch, fields: &Arc<[Field]>, output: &mut Output<'_>) -> Result<()> {
        let line_end = output.line_end;
        match self {
            Self::Parquet(writer) => writer.write(batch, &mut |bytes| output.append(bytes)),
            Self::Avro(writer) => writer.write(batch, &mut |bytes| output.append(bytes)),
            Self::Csv(writer) => {
                let columns = readers(batch)?;
                output.append_rows(batch, |row, text| Ok(writer.write_row(&columns, fields, row, text)?))
            }
            Self::Json(options, times) => {
                let encoder = json::Encoder::of_rows(batch.columns(), fields, times, options.json.style)?;
                output.append_rows(batch, |row, text| Ok(encoder.write(row, text).map(|()| text.push_str(line_end))?))
            }
            Self::Delimited(options) => {
                let row_type = SparkType::Struct(Arc::clone(fields));
                let columns = readers(batch)?;
                output.append_rows(batch, |row, text| {
                    let values = columns.iter().map(|column| column.get(row)).collect();
                    options.write(&values, &row_type, 0, text).map(|()| text.push('\n'))
                })
            }
            Self::Plain => {
                let columns = readers(batch)?;
                output.append_rows(batch, |row, text| {
                    columns.iter().for_each(|column| text.push_str(column.get(row).text()));
                    text.push_str(line_end);
                    Ok(())
                })
            }
        }
    }

    fn is_full(&self) -> bool {
        matches!(self, Self::Parquet(writer) if writer.is_full())
    }

    fn finish(self, output: &mut Output<'_>) -> Result<()> {
        match self {
            Self::Parquet(writer) => writer.finish(&mut |bytes| output.append(bytes)),
            Self::Avro(mut writer) => writer.end_block(&mut |bytes| output.append(bytes)),
            Self::Csv(..) | Self::Json(..) | Self::Plain | Self::Delimited(_) => Ok(()),
        }
    }
}

fn readers(batch: &RecordBatch) -> Result<Vec<Reader<'_>>> {
    batch.columns().iter().map(|column| Ok(Reader::new(column)?)).collect()
}

impl Output<'_> {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len();
        Ok(self.parts.write(bytes)?)
    }

    fn append_text(&mut self, text: &str) -> Result<()> {
        self.append(&text::encode(text, self.encoding, self.bytes == 0))
    }

    /// Appends the text that `write_row` makes of each row.
    fn append_rows(
        &mut self,
        batch: &RecordBatch,
        mut write_row: impl FnMut(usize, &mut String) -> Result<()>,
    ) -> Result<()> {
        let mut text = String::new();
        for row in 0..batch.num_rows() {
            if text.len() >= TEXT_BYTES {
                self.append_text(&text)?;
                text.clear();
            }
            write_row(row, &mut text)?;
        }
        self.append_text(&text)
    }
}
