//! Reads CSV files as rows, and finds their columns.

use std::collections::HashMap;
use std::sync::Arc;

use firesteel_runtime::Task;
use firesteel_storage::files::FileInfo;
use firesteel_storage::input::Split;
use firesteel_types::csv::Record;
use firesteel_types::{SparkType, refuse, same_name};

use super::CsvOptions;
use super::fields::Records;
use super::opening::Opening;
use crate::Result;
use crate::files::text::{BadRecord, RecordReader, RecordSink, Sample, Selection};
use crate::files::warnings::Misreading;

/// The records of a split, without the header.
pub struct Reader {
    records: Records,
    options: Arc<CsvOptions>,
    /// The file's opening, in the one split that has the file's first record.
    opening: Option<Opening>,
    /// Whether the split starts with a header, which `records` is at until the first `advance`.
    has_header: bool,
}

impl Reader {
    fn new(split: &Split, options: &CsvOptions, max_bytes: usize) -> Result<Self> {
        let options = Arc::new(options.clone());
        let records = Records::open(split, &options, max_bytes)?;
        // Blank lines and comments can fill a very small first split.
        let has_earlier_record =
            || Records::open(&Split { start: 0, end: split.start, ..split.clone() }, &options, max_bytes)?.advance();
        let is_first = split.start == 0 || options.has_header && split.start < 1 << 20 && !has_earlier_record()?;
        let mut reader = Self { records, options, opening: is_first.then(Opening::default), has_header: false };
        if reader.options.has_header && is_first {
            reader.has_header = reader.advance()?;
        }
        Ok(reader)
    }

    /// Moves to the next record, if there is one.
    fn advance(&mut self) -> Result<bool> {
        let has_record = self.records.advance()?;
        if has_record && let Some(opening) = &mut self.opening {
            opening.observe(&self.records.record, &self.options);
        }
        Ok(has_record)
    }

    /// Gives the record at hand to `sink`.
    fn convert(&self, selection: &Selection, sink: &mut RecordSink) -> Result<()> {
        let record = &self.records.record;
        let width = selection.names.len();
        let mut bad = record.doubt.map(BadRecord::doubtful);
        if record.width() != width {
            let why = bad.map_or_else(|| format!("it has {} fields, and not {width}", record.width()), |bad| bad.why);
            // Spark notices this only when it reads every column.
            bad = Some(BadRecord { why, is_malformed: selection.read.len() == width });
        }
        for ((at, column), values) in selection.read.iter().zip(sink.columns()) {
            let field = record.field(*at);
            if !self.options.dialect.push(field, &column.ty, &selection.times, values)? {
                let shown: String = field.unwrap_or_default().chars().take(40).collect();
                let why = || format!("'{shown}' is not a valid {} for {}", column.ty, column.name);
                bad = Some(BadRecord::malformed(bad.map_or_else(why, |bad| bad.why)));
            }
        }
        sink.count_input(record.raw.len());
        sink.end_record(bad, &record.raw, || self.records.place())
    }
}

impl RecordReader for Reader {
    type Options = CsvOptions;

    fn open(
        split: &Split,
        options: &CsvOptions,
        selection: &Selection,
        max_bytes: usize,
        sink: &mut RecordSink,
    ) -> Result<Self> {
        let reader = Self::new(split, options, max_bytes)?;
        if reader.has_header && options.checks_header {
            check_header(&reader.records.record, selection, &split.file.path)?;
        }
        if reader.has_header
            && let Some(column) = misplaced_column(&reader.records.record, &selection.names)
        {
            let why = format!("its header has {column} in another place, but columns are read by position");
            sink.note(BadRecord::doubtful(why), || reader.records.place())?;
        }
        Ok(reader)
    }

    fn read_record(&mut self, selection: &Selection, sink: &mut RecordSink) -> Result<bool> {
        if !self.advance()? {
            return Ok(false);
        }
        let outcome = self.convert(selection, sink);
        self.records.record.clear();
        outcome.map(|()| true)
    }

    fn skip_opening(&mut self) {
        while self.opening.as_ref().is_some_and(|opening| !opening.is_complete()) && matches!(self.advance(), Ok(true))
        {
        }
    }

    fn misreading(&self, selection: &Selection) -> Option<Misreading> {
        self.opening.as_ref()?.misreading(&self.options, Some(selection.names.len()))
    }
}

/// `enforceSchema false`. As in Spark, only the columns that are read count.
fn check_header(header: &Record, selection: &Selection, path: &str) -> Result<()> {
    let width = selection.names.len();
    if selection.read.len() == width && header.width() != width {
        refuse!(
            FailedReadFile,
            "the header of {path} has {} names, and enforceSchema asks for {width}",
            header.width()
        );
    }
    for (at, column) in &selection.read {
        let name = header.field(*at).unwrap_or_default();
        if !same_name(name, &column.name) {
            refuse!(FailedReadFile, "the header of {path} has '{name}' where enforceSchema asks for {}", column.name);
        }
    }
    Ok(())
}

/// A column that the header names in another place than the table does.
fn misplaced_column<'a>(header: &Record, columns: &'a [String]) -> Option<&'a str> {
    let elsewhere = |at: usize| {
        let is_here = |column: &String| header.field(at).is_some_and(|name| same_name(name, column));
        columns.iter().position(is_here).filter(|_| !columns.get(at).is_some_and(is_here))
    };
    Some(&columns[(0..header.width()).find_map(elsewhere)?])
}

/// What the start of a file says of its columns.
pub struct Header {
    pub names: Vec<String>,
    pub misreading: Option<Misreading>,
}

/// `None` if the file has no record.
pub fn header(file: &FileInfo, options: &CsvOptions, max_bytes: usize) -> Result<Option<Header>> {
    let mut reader = Reader::new(&Split::whole(file.clone()), options, max_bytes)?;
    if !options.has_header {
        reader.advance()?;
    }
    let names = names(&reader.records.record, options);
    reader.skip_opening();
    let misreading = reader.opening.and_then(|opening| opening.misreading(options, None));
    Ok((!names.is_empty()).then_some(Header { names, misreading }))
}

fn names(first: &Record, options: &CsvOptions) -> Vec<String> {
    let written = |at: usize| {
        first.field(at).filter(|name| options.has_header && !name.is_empty() && *name != options.dialect.null_value)
    };
    let mut uses = HashMap::<_, usize>::new();
    for name in (0..first.width()).filter_map(written) {
        *uses.entry(name.to_lowercase()).or_default() += 1;
    }
    let name = |at: usize| match written(at) {
        None => format!("_c{at}"),
        Some(name) if uses[&name.to_lowercase()] > 1 => format!("{name}{at}"),
        Some(name) => name.to_owned(),
    };
    (0..first.width()).map(name).collect()
}

/// Widens the type of each column until it holds the values in a split.
pub fn infer_types(
    types: &mut [SparkType],
    split: &Split,
    options: &CsvOptions,
    sample: &mut Sample,
    task: &Task,
) -> Result<()> {
    let times = options.text.records.time_formats()?;
    let Reader { mut records, has_header, .. } = Reader::new(split, options, task.max_record_bytes())?;
    // Spark draws for the header too.
    if has_header {
        sample.takes_next();
    }
    while records.advance()? {
        task.check_killed()?;
        if !sample.takes_next() {
            continue;
        }
        for (at, ty) in types.iter_mut().enumerate() {
            options.dialect.widen(ty, records.record.field(at), &times);
        }
    }
    Ok(())
}
