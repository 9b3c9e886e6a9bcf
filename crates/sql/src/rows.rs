//! A statement's result.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{self as arrow, Schema};
use firesteel_runtime::Error;
use firesteel_types::Value;
use firesteel_types::column::Reader;
use firesteel_types::column::array_of;
use firesteel_types::formats::TimeFormats;
use firesteel_types::json;
use firesteel_types::text;
use firesteel_types::time::Zone;
use firesteel_types::{Field, SparkType};

use crate::Observed;
use crate::exec_error::Result;
use crate::secrets::Redaction;
use crate::stage::{self, Pages};

/// Rows are handed on until their text takes this much. NULLs and booleans take far more as text than in a batch.
const TEXT_BYTES: usize = 8 << 20;

/// Rows that have been computed. They stay on the executors until they are read.
pub struct Rows {
    pub(crate) fields: Vec<Field>,
    zone: Zone,
    at_hand: VecDeque<RecordBatch>,
    pages: Option<Pages>,
    /// Whether the one value is the text of `EXPLAIN`.
    pub(crate) is_explanation: bool,
    /// The stages that computed the rows, as `EXPLAIN` shows them.
    pub stages: Vec<String>,
    /// The most that all results so far may take of a pod's log, as the settings stood for this statement.
    pub max_log_bytes: Option<u64>,
    /// The metrics of the statement's observations.
    pub observed: Vec<Observed>,
    redaction: Redaction,
}

impl Rows {
    pub(crate) fn new(fields: Vec<Field>, zone: Zone, pages: Pages, stages: Vec<String>) -> Self {
        let fields = fields.into_iter().map(|field| Field { ty: field.ty.without_lengths(), ..field }).collect();
        Self { fields, zone, pages: Some(pages), stages, ..Self::none() }
    }

    /// Rows that the driver has made.
    pub(crate) fn of(fields: Vec<Field>, rows: Vec<Vec<Value<'_>>>) -> Result<Self> {
        let arrays =
            fields.iter().enumerate().map(|(at, field)| array_of(&field.ty.storage(), rows.iter().map(|row| &row[at])));
        let schema = Schema::new(fields.iter().map(Field::storage).collect::<Vec<_>>());
        let at_hand = [stage::batch(&Arc::new(schema), arrays.collect::<Result<_, _>>()?, rows.len())?].into();
        Ok(Self { fields, at_hand, ..Self::none() })
    }

    /// Rows that the driver has made, in which every column is of strings that are not NULL.
    pub(crate) fn of_text<const N: usize>(names: [&str; N], rows: Vec<Vec<Value<'_>>>) -> Result<Self> {
        Self::of(names.map(|name| Field::new(name, SparkType::String, false)).into(), rows)
    }

    /// The same rows, whose timestamps are shown in a zone.
    pub(crate) fn in_zone(self, zone: Zone) -> Self {
        Self { zone, ..self }
    }

    /// What `EXPLAIN` says of a query that has these stages.
    pub(crate) fn explanation(stages: &[String]) -> Result<Self> {
        let text =
            stages.concat() + "Sizes are guesses. A run decides each stage from the measured sizes of those before it.";
        Ok(Self { is_explanation: true, ..Self::of_text(["plan"], vec![vec![text.into()]])? })
    }

    /// No rows and no columns.
    pub fn none() -> Self {
        Self {
            fields: Vec::new(),
            zone: Zone::UTC,
            at_hand: VecDeque::new(),
            pages: None,
            is_explanation: false,
            stages: Vec::new(),
            max_log_bytes: None,
            observed: Vec::new(),
            redaction: Redaction::default(),
        }
    }

    /// Hides secret names in the header, and in the rows of `DESCRIBE` and `SHOW`. A query's rows are the user's own.
    pub(crate) fn redacted(mut self, redaction: Redaction) -> Result<Self> {
        let names = &redaction.names;
        if self.pages.is_some() {
            self.fields.iter_mut().for_each(|field| field.name = names.hide_column(&field.name));
        } else if !self.is_explanation && !names.is_empty() {
            let hidden = |column: &ArrayRef| -> ArrayRef {
                let Some(texts) = column.as_string_opt::<i32>() else { return Arc::clone(column) };
                Arc::new(texts.iter().map(|text| text.map(|text| names.hide_words(text))).collect::<StringArray>())
            };
            for batch in &mut self.at_hand {
                *batch = stage::batch(&batch.schema(), batch.columns().iter().map(hidden).collect(), batch.num_rows())?;
            }
        }
        Ok(Self { redaction, ..self })
    }

    /// Each column's name, and its type as Spark writes it.
    pub fn columns(&self) -> Vec<(String, String)> {
        self.fields.iter().map(|field| (field.name.clone(), field.ty.to_string())).collect()
    }

    /// The columns, with all that Spark knows of them.
    pub fn schema(&self) -> &[Field] {
        &self.fields
    }

    /// The rows as Arrow batches, whose columns have the result's names. Only a few MiB of them are held at a time.
    /// Nothing follows an error.
    pub fn batches(&mut self) -> impl Iterator<Item = Result<RecordBatch, Error>> {
        let mut has_failed = false;
        std::iter::from_fn(move || {
            if has_failed {
                return None;
            }
            let batch = self.next_batch().map_err(|error| Error::from(self.redaction.error(error)));
            has_failed = batch.is_err();
            batch.transpose()
        })
    }

    pub(crate) fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(pages) = &mut self.pages {
            pages.check_cancelled()?;
            if self.at_hand.is_empty() {
                self.at_hand = pages.next()?.unwrap_or_default().into();
            }
        }
        let Some(batch) = self.at_hand.pop_front() else { return Ok(None) };
        // A plan has names of its own for its columns.
        let named =
            |(field, column): (&Field, &ArrayRef)| arrow::Field::new(&field.name, column.data_type().clone(), true);
        let schema = Schema::new(self.fields.iter().zip(batch.columns()).map(named).collect::<Vec<_>>());
        stage::batch(&Arc::new(schema), batch.columns().to_vec(), batch.num_rows()).map(Some)
    }

    /// Converts the next few rows, or gives `None` after the last. `convert` takes some from the start of a batch.
    fn next_converted<T>(&mut self, convert: impl Fn(&RecordBatch) -> Result<Vec<T>>) -> Result<Option<Vec<T>>, Error> {
        let Some(batch) = self.batches().next().transpose()? else { return Ok(None) };
        let converted = convert(&batch).map_err(|error| self.redaction.error(error))?;
        if converted.len() < batch.num_rows() {
            self.at_hand.push_front(batch.slice(converted.len(), batch.num_rows() - converted.len()));
        }
        Ok(Some(converted))
    }

    /// The next few rows, with each value as `CAST` makes it a string. `None` after the last.
    pub fn next_text(&mut self) -> Result<Option<Vec<Vec<Option<String>>>>, Error> {
        let fields = self.fields.clone();
        let zone = self.zone;
        let cell = |value: &Value<'_>, field: &Field| {
            (!value.is_null()).then(|| text::show(value, &field.ty, zone).map(String::from)).transpose()
        };
        self.next_converted(|batch| {
            let readers = batch.columns().iter().map(|column| Reader::new(column)).collect::<Result<Vec<_>, _>>()?;
            convert_first_rows(
                batch,
                |row| readers.iter().zip(&fields).map(|(reader, field)| Ok(cell(&reader.get(row), field)?)).collect(),
                |cells: &Vec<Option<String>>| {
                    size_of_val(&cells[..]) + cells.iter().flatten().map(String::len).sum::<usize>()
                },
            )
        })
    }

    /// The next few rows as JSON, or `None` after the last. Each is an object, or if `as_arrays` an array.
    pub fn next_json(&mut self, as_arrays: bool) -> Result<Option<Vec<String>>, Error> {
        let fields = self.fields.clone();
        let times = TimeFormats::exact(self.zone);
        let style = json::Style::WITH_NULLS;
        self.next_converted(|batch| {
            let encoders = if as_arrays {
                let columns = batch.columns().iter().zip(&fields);
                let encoders = columns.map(|(column, field)| json::Encoder::new(column, &field.ty, &times, style));
                encoders.collect::<Result<Vec<_>, _>>()?
            } else {
                vec![json::Encoder::of_rows(batch.columns(), &fields, &times, style)?]
            };
            let (open, close) = if as_arrays { ("[", "]") } else { ("", "") };
            let row_as_json = |row| {
                let mut text = String::from(open);
                for (at, encoder) in encoders.iter().enumerate() {
                    text.push_str(if at > 0 { "," } else { "" });
                    encoder.write(row, &mut text)?;
                }
                Ok(text + close)
            };
            convert_first_rows(batch, row_as_json, String::len)
        })
    }
}

/// Converts a batch's rows, from the first, until they take [`TEXT_BYTES`].
fn convert_first_rows<T>(
    batch: &RecordBatch,
    convert: impl Fn(usize) -> Result<T>,
    bytes_in: impl Fn(&T) -> usize,
) -> Result<Vec<T>> {
    let mut converted = Vec::new();
    let mut bytes = 0;
    while converted.len() < batch.num_rows() && bytes < TEXT_BYTES {
        let row = convert(converted.len())?;
        bytes += bytes_in(&row);
        converted.push(row);
    }
    Ok(converted)
}
