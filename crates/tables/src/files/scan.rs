//! Reads a file in a task, and adds the columns that are not stored in it.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::FilterBuilder;
use datafusion::arrow::datatypes::{self as arrow, FieldRef, Int64Type, SchemaRef};
use datafusion::common::ScalarValue;
use firesteel_runtime::{AccumulatorId, Task, accumulate};
use firesteel_storage::input::Split;
use firesteel_types::column::{self, scalar};
use firesteel_types::size::{self, RowSizes};
use firesteel_types::time::Zone;
use firesteel_types::{ErrorClass, Field, Value, refuse};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::deleted_rows::DeletedRows;
use super::limits::Limits;
use super::metadata::{self, SplitMetadata};
use super::parquet::mapping::{ColumnMapping, relabelled};
use super::read_ahead::{Layout, ReadAhead, Steps};
use super::text::{RecordReader, TextScan};
use super::{Batches, ColumnUsage, Columns, FileFormat, Pushdown, SkippedFiles, avro, binary, csv, json, orc, parquet};
use crate::{Engine, Result, TableDefinition, defaults, partitions};

/// What all the tasks of a scan share.
#[derive(Debug, Serialize, Deserialize)]
pub struct FileScan {
    format: FileFormat,
    /// The zone of timestamps in partition values.
    zone: Zone,
    /// The names of the columns that are in the files, in order.
    file_columns: Vec<String>,
    partition_columns: Vec<String>,
    metadata_column: String,
    warnings: AccumulatorId,
    /// How the files name the columns.
    mapping: ColumnMapping,
    /// The columns with their ids and stored names, if there is a mapping.
    mapped_columns: Vec<Field>,
    /// The values of some columns in the files that lack them.
    defaults: Vec<(String, Value<'static>)>,
    skipped: SkippedFiles,
}

/// A file, or a range of one, that a task reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileTask {
    /// The file and the range.
    pub split: Split,
    /// The value of each partition column, as text.
    pub partition_values: Vec<Option<String>>,
    /// The rows that are left out.
    pub deleted: Vec<DeletedRows>,
    /// The upper half of each row's [`ROW_ID`].
    pub number: u32,
}

/// A hidden column that a table may offer: the number of a row's file, and in the lower 32 bits its position there.
pub const ROW_ID: &str = "firesteel row id";

/// Where a column of the output comes from.
enum ColumnSource {
    /// The next of the arrays that the format's reader gives.
    File,
    Partition(ScalarValue),
    Metadata(SplitMetadata),
    /// [`ROW_ID`], with the file's number.
    RowId(u32),
}

impl FileScan {
    pub(crate) fn new(table: &TableDefinition, format: &FileFormat, engine: &dyn Engine) -> Result<Self> {
        let settings = engine.table_settings()?;
        let in_files = table.columns.iter().enumerate().filter(|(at, _)| !table.partitioned_by.contains(at));
        Ok(Self {
            format: format.with_settings(&settings)?,
            zone: settings.semantics.zone,
            file_columns: in_files.map(|(_, column)| column.name.clone()).collect(),
            partition_columns: table.partition_columns().map(|column| column.name.clone()).collect(),
            metadata_column: metadata::column(format, &table.columns).name,
            warnings: engine.warnings_accumulator(&table.path),
            mapping: ColumnMapping::None,
            mapped_columns: Vec::new(),
            defaults: defaults::in_old_files(&table.columns, format, settings.semantics)?,
            skipped: SkippedFiles::default(),
        })
    }

    /// The same scan, of files that store these columns by their ids or under other names.
    pub(crate) fn mapped(self, mapping: ColumnMapping, columns: &[Field]) -> Self {
        let mapped_columns = if mapping == ColumnMapping::None { Vec::new() } else { columns.to_vec() };
        Self { mapping, mapped_columns, ..self }
    }

    pub(crate) fn is_parquet(&self) -> bool {
        matches!(self.format, FileFormat::Parquet(_))
    }

    /// The value that a column has in all of a file's rows, if it is a partition column.
    pub fn partition_value(&self, column: &FieldRef, file: &FileTask) -> Result<Option<ScalarValue>> {
        let source = self.source(&Field::from_storage(column)?, file)?;
        Ok(if let ColumnSource::Partition(value) = source { Some(value) } else { None })
    }

    /// The same scan, which passes over these files.
    pub(crate) fn skipping(self, skipped: SkippedFiles) -> Self {
        Self { skipped, ..self }
    }

    /// Whether the reader takes [terms](Pushdown::terms) that read a column.
    pub fn can_filter_by(&self, column: &FieldRef) -> bool {
        let is_stored = self.file_columns.contains(column.name()) && column.name() != ROW_ID;
        matches!(self.format, FileFormat::Parquet(_)) && is_stored && !column.data_type().is_nested()
    }

    /// What [`read`](Self::read) gives for each of a task's files in turn. Those in an object store are fetched ahead.
    pub fn read_all(
        self: Arc<Self>,
        files: Vec<FileTask>,
        schema: SchemaRef,
        pushdown: Pushdown,
        task: Task,
    ) -> Batches {
        Box::new(ReadAhead::new(self, files, schema, pushdown, task))
    }

    /// How a reader goes through a file for the columns in `schema`.
    pub(super) fn layout(&self, schema: &SchemaRef) -> Layout {
        let has_content = || schema.fields().iter().any(|field| *field.data_type() == arrow::DataType::Binary);
        match &self.format {
            FileFormat::Parquet(_) | FileFormat::Orc(_) => Layout::Columnar,
            FileFormat::Binary if !has_content() => Layout::Unread,
            _ => Layout::Sequential,
        }
    }

    /// What will be read of a columnar file, as far as its footer tells.
    pub(super) fn steps(&self, file: &FileTask, schema: &SchemaRef, pushdown: &Pushdown, task: &Task) -> Result<Steps> {
        let FileFormat::Parquet(options) = &self.format else { return Ok(Steps::default()) };
        let (_, request) = self.request(file, schema, pushdown)?;
        parquet::ranges::steps(&file.split, options, request, task)
    }

    /// The columns in `schema`, of the rows of one file.
    pub fn read(&self, file: &FileTask, schema: &SchemaRef, pushdown: &Pushdown, task: &Task) -> Result<Batches> {
        let (skipped, warnings) = (self.skipped, self.warnings);
        let info = file.split.file.clone();
        let reading_task = task.clone();
        let skip = move |error| -> Result<()> {
            accumulate(warnings, skipped.excuse(&info, error)?);
            reading_task.set_input(None);
            Ok(())
        };
        let batches = match self.open(file, schema, pushdown, task) {
            Ok(batches) => batches,
            Err(error) => return skip(error).map(|()| Box::new(std::iter::empty()) as Batches),
        };
        let until_skipped =
            move |batch: Result<RecordBatch>| batch.map(Some).or_else(|error| skip(error).map(|()| None));
        Ok(Box::new(batches.map(until_skipped).map_while(Result::transpose).fuse()))
    }

    /// Where each column in `schema` comes from, and what is wanted of the file itself.
    fn request<'a>(
        &'a self,
        file: &FileTask,
        schema: &'a SchemaRef,
        pushdown: &'a Pushdown,
    ) -> Result<(Vec<ColumnSource>, parquet::Request<'a>)> {
        let sources = schema.fields().iter().map(|field| self.source(&Field::from_storage(field)?, file));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let in_file = schema.fields().iter().zip(&sources).filter(|(_, source)| matches!(source, ColumnSource::File));
        let as_stored = |field: &FieldRef| match self.mapped_columns.iter().find(|column| column.name == *field.name())
        {
            Some(column) => self.mapping.for_reading(column),
            None => Ok(field.as_ref().clone()),
        };
        let wanted = in_file.map(|(field, _)| as_stored(field)).collect::<Result<Vec<_>>>()?;
        let usage_of = |at: usize| pushdown.usage.get(at).cloned().unwrap_or(ColumnUsage::Whole);
        let usage = (0..sources.len()).filter(|&at| matches!(sources[at], ColumnSource::File)).map(usage_of).collect();
        let (filter, terms) = (pushdown.bounds.as_ref(), &pushdown.terms[..]);
        let has_row_index = !file.deleted.is_empty() || sources.iter().any(ColumnSource::needs_row_index);
        Ok((
            sources,
            parquet::Request { wanted, defaults: &self.defaults, has_row_index, filter, terms, usage, schema },
        ))
    }

    fn open(&self, file: &FileTask, schema: &SchemaRef, pushdown: &Pushdown, task: &Task) -> Result<FileBatches> {
        let (sources, request) = self.request(file, schema, pushdown)?;
        let has_row_index = request.has_row_index;

        task.set_input(Some(&file.split.file.path));
        let decoded = match &self.format {
            FileFormat::Parquet(options) => {
                parquet::read(&file.split, options, request, task.clone()).map(|columns| Box::new(columns) as Decoded)
            }
            FileFormat::Avro(options) => avro::Reader::open(&file.split, options, request.wanted, task)
                .map(|columns| Box::new(columns) as Decoded),
            FileFormat::Orc(_) => {
                let request = parquet::Request { defaults: &[], ..request };
                orc::read(&file.split, request, &self.file_columns, self.zone, task)
                    .map(|columns| Box::new(columns) as Decoded)
            }
            FileFormat::Binary => binary::read(&file.split.file, &request.wanted, task)
                .map(|row| Box::new(std::iter::once(Ok(row))) as Decoded),
            FileFormat::Csv(options) => self.read_text::<csv::Reader>(options, &request.wanted, &file.split, task),
            FileFormat::Json(options) => self.read_text::<json::Reader>(options, &request.wanted, &file.split, task),
            FileFormat::Plain(options) => {
                self.read_text::<super::plain::Reader>(options, &request.wanted, &file.split, task)
            }
            FileFormat::Delimited(options) => {
                self.read_text::<super::delimited::Reader>(options, &request.wanted, &file.split, task)
            }
        };
        Ok(FileBatches {
            decoded: decoded.map_err(|error| error.or_class(ErrorClass::FailedReadFile))?,
            pieces: Vec::new().into_iter(),
            has_row_index,
            deleted: DeletedRows::union(&file.deleted)?,
            added_bytes: sources.iter().map(ColumnSource::added_bytes).sum::<Result<usize>>()?,
            batch_bytes: Limits::of(task).batch,
            sources,
            schema: Arc::clone(schema),
            task: task.clone(),
        })
    }

    fn source(&self, column: &Field, file: &FileTask) -> Result<ColumnSource> {
        let Field { name, ty, .. } = column;
        if *name == self.metadata_column {
            return Ok(ColumnSource::Metadata(SplitMetadata::new(&file.split, &self.format)?));
        }
        if name == ROW_ID {
            return Ok(ColumnSource::RowId(file.number));
        }
        let Some(level) = self.partition_columns.iter().position(|column| column == name) else {
            return Ok(ColumnSource::File);
        };
        let value = partitions::value(name, file.partition_values[level].as_deref(), ty, self.zone)?;
        Ok(ColumnSource::Partition(scalar(ty, &value)?))
    }

    fn read_text<R: RecordReader + 'static>(
        &self,
        options: &R::Options,
        wanted: &[arrow::Field],
        split: &Split,
        task: &Task,
    ) -> Result<Decoded> {
        let wanted = wanted.iter().map(Field::from_storage).collect::<Result<Vec<_>, _>>()?;
        Ok(Box::new(TextScan::<R>::open(split, options, &self.file_columns, &wanted, self.warnings, task)?))
    }
}

impl ColumnSource {
    fn needs_row_index(&self) -> bool {
        match self {
            Self::File | Self::Partition(_) => false,
            Self::Metadata(metadata) => metadata.has_row_index(),
            Self::RowId(_) => true,
        }
    }

    /// What the column adds to the size of each row that a reader gives.
    fn added_bytes(&self) -> Result<usize> {
        let constants = match self {
            Self::File | Self::RowId(_) => &[],
            Self::Partition(value) => std::slice::from_ref(value),
            Self::Metadata(metadata) => &metadata.constants[..],
        };
        constants.iter().map(|constant| Ok(size::of_array(&constant.to_array()?))).sum()
    }
}

/// The wanted columns that are stored in a file, and then the rows' positions if those are wanted.
type Decoded = Box<dyn Iterator<Item = Result<Columns>>>;

struct FileBatches {
    decoded: Decoded,
    /// What is left of the latest item of `decoded`.
    pieces: std::vec::IntoIter<Columns>,
    has_row_index: bool,
    deleted: RoaringBitmap,
    sources: Vec<ColumnSource>,
    schema: SchemaRef,
    /// What each row gains from the columns that are not in the file.
    added_bytes: usize,
    batch_bytes: usize,
    task: Task,
}

impl FileBatches {
    /// Cuts columns that would take far more than a batch should.
    fn cut(&self, columns: Columns) -> Vec<Columns> {
        let Columns { arrays, rows } = &columns;
        let bytes = rows * self.added_bytes + arrays.iter().map(|array| size::of_array(array)).sum::<usize>();
        if bytes <= 2 * self.batch_bytes && *rows > 0 {
            return vec![columns];
        }
        let sizes = RowSizes::of(arrays);
        let mut pieces = Vec::new();
        let mut start = 0;
        while start < *rows {
            let length =
                size::rows_that_fit((start..*rows).map(|row| sizes.get(row) + self.added_bytes), self.batch_bytes);
            pieces.push(Columns {
                arrays: arrays.iter().map(|array| array.slice(start, length)).collect(),
                rows: length,
            });
            start += length;
        }
        pieces
    }

    fn without_deleted(&self, columns: Columns) -> Result<Columns> {
        let Some(positions) = columns.arrays.last().filter(|_| !self.deleted.is_empty()) else { return Ok(columns) };
        let positions = positions.as_primitive::<Int64Type>();
        let kept =
            BooleanArray::from_unary(positions, |row| !u32::try_from(row).is_ok_and(|row| self.deleted.contains(row)));
        let kept = FilterBuilder::new(&kept).optimize().build();
        let arrays = columns.arrays.iter().map(|array| kept.filter(array)).collect::<Result<_, _>>()?;
        Ok(Columns { arrays, rows: kept.count() })
    }

    fn complete(&self, Columns { mut arrays, rows }: Columns) -> Result<RecordBatch> {
        let row_index = arrays.pop_if(|_| self.has_row_index);
        for (at, (source, field)) in self.sources.iter().zip(self.schema.fields()).enumerate() {
            let array = match source {
                ColumnSource::File => relabelled(&arrays.remove(at), field.data_type())?,
                ColumnSource::Partition(value) => value.to_array_of_size(rows)?,
                ColumnSource::Metadata(metadata) => {
                    metadata.build(rows, row_index.clone().filter(|_| metadata.has_row_index()))?
                }
                ColumnSource::RowId(file) => row_ids(*file, row_index.as_ref())?,
            };
            arrays.insert(at, array);
        }
        Ok(column::batch(&self.schema, arrays, rows)?)
    }
}

fn row_ids(file: u32, row_index: Option<&ArrayRef>) -> Result<ArrayRef> {
    let Some(positions) = row_index.map(AsArray::as_primitive::<Int64Type>) else {
        refuse!(Internal, "the reader has not given its rows' positions")
    };
    if positions.values().last().is_some_and(|&last| last > u32::MAX.into()) {
        refuse!(LimitExceeded, "rows cannot be changed in a file that has more than {} of them", u32::MAX);
    }
    Ok(Arc::new(positions.unary::<_, Int64Type>(|row| i64::from(file) << 32 | row)))
}

impl Iterator for FileBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(piece) = self.pieces.next() {
                return Some(self.complete(piece));
            }
            match self.decoded.next().map(|columns| self.without_deleted(columns?)) {
                Some(Ok(columns)) => self.pieces = self.cut(columns).into_iter(),
                Some(Err(error)) => return Some(Err(error.or_class(ErrorClass::FailedReadFile))),
                None => {
                    self.task.set_input(None);
                    return None;
                }
            }
        }
    }
}
