//! In a task: writes rows as new files in a table's folder, and notes the old rows that they replace.
//!
//! A file counts only once a commit names it. So it is written in its place, under a name that no other attempt has.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Int8Type, Int64Type, Schema, SchemaRef};
use firesteel_analyzer::RowAction;
use firesteel_runtime::{Task, codec};
use firesteel_storage::files::{Upload, Uploads, file_system, is_local, join};
use firesteel_types::column::{self, Reader};
use firesteel_types::time::{self, Zone};
use firesteel_types::{ErrorClass, Semantics, SparkError, SparkType, Value, error, refuse, text};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::actions::{Add, TextMap, uri};
use super::schema::Layout;
use super::statistics::FileStatistics;
use crate::files::limits::Limits;
use crate::files::parquet::mapping::relabelled;
use crate::files::parquet::{self, WriteCalendar};
use crate::files::{FILE_BYTES, partition_runs, room_for_rows};
use crate::{ParquetCodec, RebaseModes, Result, partitions};

/// What is in the names of our files, between their UUID and their extension.
pub const NAME_MARK: &str = "-fs";

/// What a job gives to its writer. Each row starts with the table's columns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WriterInput {
    /// If there are any, the next column says which of these errors the row is, or is NULL.
    pub violations: Vec<(ErrorClass, String)>,
    /// Whether the last two columns are a row id, and the [`RowAction`] for that row.
    pub has_actions: bool,
    /// Whether a row may be named twice.
    pub allows_repeats: bool,
    /// Whether each partition's rows come together already.
    pub is_grouped: bool,
}

/// What all the tasks of a write to a Delta table do with their rows.
#[derive(Debug, Serialize, Deserialize)]
pub struct DataWriter {
    pub(super) table: String,
    pub(super) layout: Layout,
    pub(super) input: WriterInput,
    pub(super) indexed_columns: usize,
    pub(super) codec: ParquetCodec,
    pub(super) rebase: RebaseModes,
    pub(super) max_records: Option<std::num::NonZeroUsize>,
    pub(super) semantics: Semantics,
}

/// What one task has done.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Written {
    pub files: Vec<Add>,
    /// The ids of the rows that were named, and of those among them that are to go, as bitmaps.
    pub matched: Bytes,
    pub removed: Bytes,
    pub updated: u64,
    pub inserted: u64,
}

pub(super) fn several_source_rows() -> SparkError {
    error!(
        DeltaSeveralSourceRows,
        "several rows of the source match one row of the target, so nothing was changed; leave one source row for each key"
    )
}

fn encoded(mut rows: RoaringTreemap) -> Result<Bytes> {
    rows.optimize();
    let mut bytes = Vec::new();
    rows.serialize_into(&mut bytes)?;
    Ok(bytes.into())
}

impl DataWriter {
    /// The positions of the columns by which a task's rows must be sorted.
    pub fn sort_keys(&self) -> &[usize] {
        if self.input.is_grouped { &[] } else { &self.layout.partitioned_by }
    }

    /// Takes a task's rows, and gives the task's result.
    pub fn write<E: From<crate::Error>>(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch, E>>,
        task: &Task,
    ) -> Result<Bytes, E> {
        let mut files = TaskFiles::new(self, task)?;
        for batch in batches {
            files.take(batch?)?;
        }
        Ok(files.finish()?)
    }

    /// The folder for a row, and its partition values.
    fn partition_of(&self, rows: &RecordBatch, row: usize) -> Result<(String, TextMap)> {
        let mut folder = String::new();
        let mut values = TextMap::new();
        for &at in &self.layout.partitioned_by {
            let (name, ty) = (&self.layout.physical_names[at], self.layout.columns[at].ty.without_lengths());
            let value = Reader::new(rows.column(at))?.get(row);
            folder += &partitions::folder(name, &value, &ty, &self.semantics)?;
            let written = partition_text(&value, &ty)?;
            if written.is_none() && !self.layout.columns[at].nullable {
                refuse!(
                    NotNullViolation,
                    "the partition column {} cannot be empty, since it would be read as NULL",
                    self.layout.columns[at].name
                );
            }
            values.insert(name.clone(), written);
        }
        Ok((folder, values))
    }
}

/// A partition value as the log has it.
fn partition_text(value: &Value<'_>, ty: &SparkType) -> Result<Option<String>> {
    let shown = match (value, ty) {
        (Value::Null, _) => return Ok(None),
        (&Value::Int(micros), SparkType::Timestamp) => {
            time::clock(micros)?.format("%Y-%m-%dT%H:%M:%S%.6fZ").to_string()
        }
        (Value::Bytes(_), _) => {
            refuse!(Unsupported, "writing to a table that is partitioned by BINARY is not supported")
        }
        _ => text::show(value, ty, Zone::UTC)?.into_owned(),
    };
    Ok(Some(shown).filter(|shown| !shown.is_empty()))
}

struct TaskFiles<'a> {
    writer: &'a DataWriter,
    task: &'a Task,
    /// The positions of the columns that are stored in the files, and those columns as they are stored.
    stored: Vec<usize>,
    schema: SchemaRef,
    open: Option<OpenFile<'a>>,
    uploads: Uploads,
    matched: RoaringTreemap,
    removed: RoaringTreemap,
    written: Written,
}

struct OpenFile<'a> {
    add: Add,
    rows: usize,
    encoder: parquet::Writer,
    upload: Box<dyn Upload>,
    statistics: FileStatistics<'a>,
}

impl<'a> TaskFiles<'a> {
    fn new(writer: &'a DataWriter, task: &'a Task) -> Result<Self> {
        let Layout { columns, partitioned_by, mapping, .. } = &writer.layout;
        let stored: Vec<_> = (0..columns.len()).filter(|at| !partitioned_by.contains(at)).collect();
        let fields = stored.iter().map(|&at| mapping.for_writing(&columns[at])).collect::<Result<Vec<_>>>()?;
        let (open, matched, removed, written) = Default::default();
        let uploads = Uploads::new(task.budget());
        Ok(Self {
            writer,
            task,
            stored,
            schema: Arc::new(Schema::new(fields)),
            open,
            uploads,
            matched,
            removed,
            written,
        })
    }

    fn take(&mut self, mut rows: RecordBatch) -> Result<()> {
        let DataWriter { layout, input, .. } = self.writer;
        if input.has_actions {
            rows = filter_record_batch(&rows, &self.note_actions(&rows)?)?;
        }
        if !input.violations.is_empty()
            && let Some(number) = rows.column(layout.columns.len()).as_primitive::<Int64Type>().iter().flatten().next()
        {
            let (class, message) = &input.violations[number as usize];
            return Err(SparkError::new(message).of_class(*class).into());
        }
        for run in partition_runs(&rows, &layout.partitioned_by)? {
            self.write_run(rows.slice(run.start, run.len()))?;
        }
        Ok(())
    }

    /// Writes rows of one partition.
    fn write_run(&mut self, mut run: RecordBatch) -> Result<()> {
        while run.num_rows() > 0 {
            let mut file = self.file_with_room(&run)?;
            let length = run.num_rows().min(room_for_rows(file.rows, self.writer.max_records));
            let rows = run.slice(0, length);
            run = run.slice(length, run.num_rows() - length);
            file.rows += length;
            file.statistics.add(rows.columns())?;
            let fields = self.stored.iter().zip(self.schema.fields());
            let arrays =
                fields.map(|(&at, field)| relabelled(rows.column(at), field.data_type())).collect::<Result<_>>()?;
            let OpenFile { add, encoder, upload, .. } = &mut file;
            encoder.write(&column::batch(&self.schema, arrays, length)?, &mut |bytes| append(add, upload, bytes))?;
            self.open = Some(file);
        }
        Ok(())
    }

    /// Notes what becomes of the old rows, and says which of the batch's rows are new.
    fn note_actions(&mut self, rows: &RecordBatch) -> Result<BooleanArray> {
        let ids = rows.column(rows.num_columns() - 2).as_primitive::<Int64Type>();
        let actions = rows.column(rows.num_columns() - 1).as_primitive::<Int8Type>();
        let is = |code: i8, action: RowAction| code == action as i8;
        for (row, &code) in actions.values().iter().enumerate() {
            self.written.updated += u64::from(is(code, RowAction::Update));
            self.written.inserted += u64::from(is(code, RowAction::Insert));
            if ids.is_null(row) {
                continue;
            }
            let id = ids.value(row) as u64;
            if !self.matched.insert(id) && !self.writer.input.allows_repeats {
                return Err(several_source_rows().into());
            }
            if !is(code, RowAction::Keep) {
                self.removed.insert(id);
            }
        }
        Ok(BooleanArray::from_unary(actions, |code| is(code, RowAction::Update) || is(code, RowAction::Insert)))
    }

    /// Takes the open file if it is for these rows' partition and has room. Otherwise that file ends, and another starts.
    fn file_with_room(&mut self, rows: &RecordBatch) -> Result<OpenFile<'a>> {
        let writer = self.writer;
        let (folder, partition_values) = writer.partition_of(rows, 0)?;
        let has_room = |file: &mut OpenFile<'_>| {
            file.add.partition_values == partition_values
                && file.add.size < FILE_BYTES as u64
                && !file.encoder.is_full()
                && room_for_rows(file.rows, writer.max_records) > 0
        };
        if let Some(file) = self.open.take_if(has_room) {
            return Ok(file);
        }
        self.end_file()?;
        let files = file_system(&writer.table)?;
        if is_local(&writer.table) && files.stat(&writer.table)?.is_none() {
            refuse!("cannot write to {}: the folder is not there; do all pods share that volume?", writer.table);
        }
        files.make_folder(&join(&writer.table, &folder))?;
        let partition = self.task.description().partition;
        let path = format!("{folder}part-{partition:05}-{}{NAME_MARK}{}", Uuid::new_v4(), writer.codec.extension());
        let calendar = WriteCalendar::new(writer.rebase, writer.semantics.zone)?;
        Ok(OpenFile {
            rows: 0,
            upload: files.create(&join(&writer.table, &path))?,
            encoder: parquet::Writer::new(&self.schema, writer.codec, calendar, Limits::of(self.task))?,
            statistics: FileStatistics::new(&writer.layout, writer.indexed_columns),
            add: Add { path: uri(&path), partition_values, data_change: true, ..Add::default() },
        })
    }

    fn end_file(&mut self) -> Result<()> {
        let Some(OpenFile { mut add, encoder, mut upload, statistics, .. }) = self.open.take() else { return Ok(()) };
        encoder.finish(&mut |bytes| append(&mut add, &mut upload, bytes))?;
        upload.finish_among(&mut self.uploads)?;
        self.written.files.push(Add { modification_time: super::now(), stats: Some(statistics.to_json()?), ..add });
        Ok(())
    }

    fn finish(mut self) -> Result<Bytes> {
        self.end_file()?;
        self.uploads.finish()?;
        let written = Written { matched: encoded(self.matched)?, removed: encoded(self.removed)?, ..self.written };
        Ok(codec::encode(&written)?)
    }
}

fn append(add: &mut Add, upload: &mut Box<dyn Upload>, bytes: &[u8]) -> Result<()> {
    add.size += bytes.len() as u64;
    let failed = |cause| firesteel_storage::Error::Io { action: "write", path: add.path.clone(), cause };
    Ok(upload.write_all(bytes).map_err(failed)?)
}
