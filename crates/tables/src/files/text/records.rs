//! Builds batches from the records of a text file, and decides what becomes of a bad record.

use datafusion::arrow::array::{ArrayRef, new_null_array};
use datafusion::arrow::datatypes::DataType;
use firesteel_runtime::{AccumulatorId, Task, accumulate};
use firesteel_storage::input::Split;
use firesteel_types::column::Builder;
use firesteel_types::formats::TimeFormats;
use firesteel_types::size::BATCH_ROWS;
use firesteel_types::{Field, Value, error, refuse};

use super::{ParseMode, TextOptions};
use crate::files::Columns;
use crate::files::limits::Limits;
use crate::files::warnings::{BadRecords, Misreading, ReadWarnings, SplitId};
use crate::{Error, Result};

/// Reads the records of one split, in one format.
pub trait RecordReader: Sized {
    type Options: AsRef<TextOptions>;

    /// `max_bytes` is the limit for one record. What is wrong with a header goes to `sink`.
    fn open(
        split: &Split,
        options: &Self::Options,
        selection: &Selection,
        max_bytes: usize,
        sink: &mut RecordSink,
    ) -> Result<Self>;

    /// Gives the next row to `sink`, if the next record has one. False after the last record.
    fn read_record(&mut self, selection: &Selection, sink: &mut RecordSink) -> Result<bool>;

    /// Passes over as many records as it takes to judge the file's opening. An error only leaves less to judge by.
    fn skip_opening(&mut self);

    /// Why the file seems to need other options, as far as it has been read.
    fn misreading(&self, selection: &Selection) -> Option<Misreading>;
}

/// Why a record's values may not be what its file meant.
pub struct BadRecord {
    pub why: String,
    /// Whether Spark, too, takes the record to be malformed.
    pub is_malformed: bool,
}

impl BadRecord {
    pub fn doubtful(why: impl Into<String>) -> Self {
        Self { why: why.into(), is_malformed: false }
    }

    pub fn malformed(why: String) -> Self {
        Self { why, is_malformed: true }
    }
}

/// The columns to read.
pub struct Selection {
    /// The names of all the columns in a file.
    pub names: Vec<String>,
    /// Those that are wanted, each with its position among them.
    pub read: Vec<(usize, Field)>,
    pub times: TimeFormats,
}

/// The column for the text of malformed records, if it is wanted.
struct CorruptColumn {
    /// The column's position among all that are wanted.
    position: usize,
    ty: DataType,
    texts: Builder,
}

/// Collects rows, and counts the bad records.
pub struct RecordSink {
    columns: Vec<Builder>,
    types: Vec<DataType>,
    corrupt: Option<CorruptColumn>,
    rows: usize,
    /// What the rows take in `columns` and `corrupt`. A record's text says little: `{}` can be a thousand NULLs.
    bytes: usize,
    input_bytes: usize,
    mode: ParseMode,
    /// Whether `FAILFAST` has made an error of a record.
    has_refused: bool,
    bad_records: BadRecords,
}

impl RecordSink {
    pub fn count_input(&mut self, bytes: usize) {
        self.input_bytes += bytes;
    }

    /// Takes a record's values. `raw` is its text, and `place` names its file and line.
    pub fn push(
        &mut self,
        values: &[Value<'_>],
        bad: Option<BadRecord>,
        raw: &str,
        place: impl Fn() -> String,
    ) -> Result<()> {
        self.columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
        self.end_record(bad, raw, place)
    }

    /// The columns that are read. A reader adds a value to each, and then [ends the record](Self::end_record).
    pub fn columns(&mut self) -> &mut [Builder] {
        &mut self.columns
    }

    /// Makes a row of the values that have just been added, or drops them. The rest is as for [`push`](Self::push).
    #[inline]
    pub fn end_record(&mut self, bad: Option<BadRecord>, raw: &str, place: impl Fn() -> String) -> Result<()> {
        let is_malformed = bad.as_ref().is_some_and(|bad| bad.is_malformed);
        if let Some(bad) = bad {
            self.note(bad, place)?;
        }
        if is_malformed && self.mode == ParseMode::DropMalformed {
            self.columns.iter_mut().for_each(|column| column.truncate(self.rows));
            return Ok(());
        }
        self.bytes = Builder::bytes_of(&self.columns);
        if let Some(corrupt) = &mut self.corrupt {
            corrupt.texts.push(&is_malformed.then_some(raw).into());
            self.bytes += corrupt.texts.bytes();
        }
        self.rows += 1;
        Ok(())
    }

    /// Counts a bad record, or under `FAILFAST` makes an error of it.
    pub fn note(&mut self, bad: BadRecord, place: impl Fn() -> String) -> Result<()> {
        if self.mode == ParseMode::FailFast {
            self.has_refused = true;
            refuse!(FailedReadFile, "{} is malformed: {}", place(), bad.why);
        }
        if self.bad_records.count == 0 {
            self.bad_records.first = format!("{}: {}", place(), bad.why);
        }
        self.bad_records.count += 1;
        Ok(())
    }

    /// Takes the rows that have been collected.
    fn take(&mut self) -> Result<Columns> {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        let built = std::mem::replace(&mut self.columns, self.types.iter().map(Builder::new).collect());
        let mut arrays = built.into_iter().map(Builder::finish).collect::<Result<Vec<ArrayRef>, _>>()?;
        if let Some(CorruptColumn { position, ty, texts }) = &mut self.corrupt {
            let texts = std::mem::replace(texts, Builder::new(&DataType::Utf8));
            arrays.insert(*position, if *ty == DataType::Utf8 { texts.finish()? } else { new_null_array(ty, rows) });
        }
        Ok(Columns { arrays, rows })
    }
}

/// The wanted columns of a split of a text file.
pub struct TextScan<R> {
    reader: R,
    selection: Selection,
    sink: RecordSink,
    split: SplitId,
    batch_bytes: usize,
    warnings: AccumulatorId,
    /// What has ended the file early. It is given after the rows before it.
    damage: Option<Error>,
    task: Task,
}

impl<R: RecordReader> TextScan<R> {
    /// `columns` are the names of all the columns that the table has in its files.
    pub fn open(
        split: &Split,
        options: &R::Options,
        columns: &[String],
        wanted: &[Field],
        warnings: AccumulatorId,
        task: &Task,
    ) -> Result<Self> {
        let TextOptions { records: text, .. } = options.as_ref();
        let names: Vec<_> = columns.iter().filter(|name| *name != text.corrupt_column()).cloned().collect();
        let placed = |field: &Field| Some((names.iter().position(|name| *name == field.name)?, field.clone()));
        let read: Vec<_> = wanted.iter().filter_map(placed).collect();
        let types: Vec<_> = read.iter().map(|(_, field)| field.ty.storage()).collect();
        let corrupt = wanted.iter().position(|field| field.name == text.corrupt_column()).map(|position| {
            CorruptColumn { position, ty: wanted[position].ty.storage(), texts: Builder::new(&DataType::Utf8) }
        });
        let mut sink = RecordSink {
            columns: types.iter().map(Builder::new).collect(),
            types,
            corrupt,
            rows: 0,
            bytes: 0,
            input_bytes: 0,
            mode: text.mode,
            has_refused: false,
            bad_records: BadRecords::default(),
        };
        let selection = Selection { names, read, times: text.time_formats()? };
        Ok(Self {
            reader: R::open(split, options, &selection, task.max_record_bytes(), &mut sink)?,
            selection,
            sink,
            split: SplitId { file: split.file.path.clone(), start: split.start },
            batch_bytes: Limits::of(task).batch,
            warnings,
            damage: None,
            task: task.clone(),
        })
    }

    fn next_batch(&mut self) -> Result<Option<Columns>> {
        if let Some(error) = self.damage.take() {
            return Err(error);
        }
        while self.sink.rows < BATCH_ROWS && self.sink.bytes < self.batch_bytes {
            match self.reader.read_record(&self.selection, &mut self.sink) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) if self.sink.has_refused => return Err(self.with_likely_cause(error)),
                Err(error @ Error::Damaged(_)) if self.sink.rows > 0 => {
                    self.damage = Some(error);
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        self.report();
        self.task.metrics().input_bytes += std::mem::take(&mut self.sink.input_bytes) as u64;
        Ok(Some(self.sink.take()?).filter(|columns| columns.rows > 0))
    }

    /// Tells the driver of all that has been found so far.
    fn report(&self) {
        let mut warnings = ReadWarnings::misread(&self.split.file, self.reader.misreading(&self.selection));
        if self.sink.bad_records.count > 0 {
            warnings.add_bad_records(self.split.clone(), self.sink.bad_records.clone());
        }
        if !warnings.is_empty() {
            accumulate(self.warnings, warnings);
        }
    }

    /// Adds to the error that `FAILFAST` makes of a record, since a task that fails gives no warning.
    fn with_likely_cause(&mut self, fault: Error) -> Error {
        self.reader.skip_opening();
        match self.reader.misreading(&self.selection) {
            Some(found) => error!(FailedReadFile, "{fault}. The file may be misread: {}", found.why).into(),
            None => fault,
        }
    }
}

impl<R: RecordReader> Iterator for TextScan<R> {
    type Item = Result<Columns>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}
