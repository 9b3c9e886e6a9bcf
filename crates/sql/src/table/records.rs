//! What the readers of text formats share: building batches, and what becomes of a record that has a flaw.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use datafusion::arrow::array::{ArrayRef, new_null_array};
use datafusion::arrow::datatypes::{DataType, Field};
use firesteel_dialect::column::Builder;
use firesteel_dialect::formats::TimeFormats;
use firesteel_dialect::{Value, refuse};
use firesteel_runtime::{AccumulatorId, Task, accumulate};
use firesteel_storage::input::Split;
use serde::{Deserialize, Serialize};

use super::lines::TextLines;
use super::scan::{Columns, Scan};
use super::{Kind, Mode, csv, json};
use crate::fault::Result;
use crate::stage::{BATCH_BYTES, BATCH_ROWS};

/// Why a record's values may not be what its file meant.
pub struct Flaw {
    pub why: String,
    /// Whether Spark sees it too.
    pub is_malformed: bool,
}

impl Flaw {
    pub fn doubt(why: impl Into<String>) -> Self {
        Self { why: why.into(), is_malformed: false }
    }

    pub fn malformed(why: String) -> Self {
        Self { why, is_malformed: true }
    }
}

/// For each file and offset at which a split starts: how many records had flaws, and the first of them. A split that
/// is read twice counts once.
#[derive(Default, Serialize, Deserialize)]
pub struct Flaws(pub BTreeMap<(String, u64), (u64, String)>);

impl AddAssign for Flaws {
    fn add_assign(&mut self, other: Self) {
        for (split, (count, first)) in other.0 {
            let known = self.0.entry(split).or_insert((0, first));
            known.0 = known.0.max(count);
        }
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

pub struct RecordSink {
    columns: Vec<Builder>,
    corrupt: Option<Builder>,
    rows: usize,
    bytes: usize,
    mode: Mode,
    split: (String, u64),
    flaws: (u64, String),
    ledger: AccumulatorId,
}

impl RecordSink {
    pub fn push(
        &mut self,
        values: &[Value<'_>],
        flaw: Option<Flaw>,
        raw: &str,
        place: impl Fn() -> String,
    ) -> Result<()> {
        let is_malformed = flaw.as_ref().is_some_and(|flaw| flaw.is_malformed);
        flaw.map(|flaw| self.note(flaw, place)).transpose()?;
        if !is_malformed || self.mode != Mode::DropMalformed {
            self.columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
            self.corrupt.iter_mut().for_each(|column| column.push(&is_malformed.then_some(raw).into()));
            (self.rows, self.bytes) = (self.rows + 1, self.bytes + raw.len());
        }
        Ok(())
    }

    fn note(&mut self, flaw: Flaw, place: impl Fn() -> String) -> Result<()> {
        if self.mode == Mode::FailFast {
            refuse!("{} is malformed: {}", place(), flaw.why);
        }
        if self.flaws.0 == 0 {
            self.flaws.1 = format!("{}: {}", place(), flaw.why);
        }
        self.flaws.0 += 1;
        Ok(())
    }
}

/// The wanted columns of a split of a CSV or JSON file.
pub fn read(
    scan: &Scan,
    wanted: Vec<Field>,
    split: &Split,
    task: Task,
) -> Result<impl Iterator<Item = Result<Columns>> + use<>> {
    let (format, max_bytes) = (&scan.format, task.max_record_bytes());
    let is_corrupt = |name: &str| name == format.corrupt_column;
    let names: Vec<_> = scan.file_columns.iter().filter(|name| !is_corrupt(name)).cloned().collect();
    let read = wanted
        .iter()
        .filter_map(|field| Some((names.iter().position(|name| name == field.name())?, field.clone())))
        .collect();
    let corrupt_at = wanted.iter().position(|field| is_corrupt(field.name()));
    let selection = Selection { names, read, times: format.time_formats(scan.zone) };
    let builders =
        |selection: &Selection| selection.read.iter().map(|(_, field)| Builder::new(field.data_type())).collect();
    let corrupt = move || corrupt_at.map(|_| Builder::new(&DataType::Utf8));
    let (columns, key, flaws) = (builders(&selection), (split.file.path.clone(), split.start), Default::default());
    let mut sink = RecordSink {
        columns,
        corrupt: corrupt(),
        rows: 0,
        bytes: 0,
        mode: format.mode,
        split: key,
        flaws,
        ledger: scan.flaws,
    };

    let (mut records, mut documents) = (None, None);
    if format.kind == Kind::Csv {
        let (opened, flaw) = csv::open(split, format, &selection.names, max_bytes)?;
        flaw.map(|flaw| sink.note(flaw, || opened.source.lines.place())).transpose()?;
        records = Some(opened);
    } else {
        documents = Some(TextLines::open(split, format, max_bytes)?);
    }
    let format = format.clone();
    let mut next = move || {
        while sink.rows < BATCH_ROWS && sink.bytes < BATCH_BYTES {
            if let Some(records) = &mut records
                && records.advance()?
            {
                csv::read(records, &selection, &format, &mut sink)?;
            } else if let Some(source) = &mut documents
                && let Some(document) = json::next_document(source, &format)?
            {
                json::read(&document, source, &selection, &mut sink)?;
            } else {
                break;
            }
        }
        if sink.flaws.0 > 0 {
            accumulate(sink.ledger, Flaws([(sink.split.clone(), sink.flaws.clone())].into()));
        }
        task.metrics().input_bytes += std::mem::take(&mut sink.bytes) as u64;
        let (rows, built) =
            (std::mem::take(&mut sink.rows), std::mem::replace(&mut sink.columns, builders(&selection)));
        let mut arrays = built.into_iter().map(Builder::finish).collect::<Result<Vec<ArrayRef>, _>>()?;
        if let Some((at, raw)) = corrupt_at.zip(std::mem::replace(&mut sink.corrupt, corrupt())) {
            let ty = wanted[at].data_type();
            arrays.insert(at, if *ty == DataType::Utf8 { raw.finish()? } else { new_null_array(ty, rows) });
        }
        Ok((rows > 0).then_some((arrays, rows)))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}
