//! Reads JSON files as rows.

use firesteel_storage::input::Split;
use firesteel_types::SparkType;
use firesteel_types::column::Builder;
use firesteel_types::json::{Decoder, Json, Members, Reading, RecordCursor, Tape, count_fields};

use super::JsonOptions;
use super::documents::{Documents, Verdict};
use crate::Result;
use crate::files::text::{BadRecord, RecordReader, RecordSink, Selection};
use crate::files::warnings::Misreading;

/// The objects of a split.
pub struct Reader {
    documents: Documents,
    tape: Tape,
    columns: Columns,
    /// The place in an array of objects, of which some have yet to become rows.
    open_array: Option<RecordCursor>,
}

/// Reads the selected columns of an object.
struct Columns {
    members: Members,
    decoders: Vec<Decoder>,
    /// The fields of all the structs in these columns.
    nested_fields: usize,
}

impl Columns {
    /// Gives an object of the latest document to `sink`.
    fn push(
        &mut self,
        object: Json<'_>,
        documents: &Documents,
        selection: &Selection,
        sink: &mut RecordSink,
    ) -> Result<()> {
        self.members.find(object);
        if object.size().saturating_mul(self.nested_fields) > documents.max_values {
            let of_column = |at: usize| Some(implied_values(self.members.get(object, at)?, &selection.read[at].1.ty));
            if (0..selection.read.len()).filter_map(of_column).sum::<usize>() > documents.max_values {
                return documents.refuse_values();
            }
        }
        let mut reading = Reading::of_file(&selection.times, documents.grammar);
        let mut unfit = None;
        for (at, (decoder, column)) in self.decoders.iter_mut().zip(sink.columns()).enumerate() {
            match self.members.get(object, at) {
                None => column.push_null(),
                Some(member) if decoder.read(member, column, &mut reading) => {}
                Some(_) => {
                    column.push_null();
                    reading.is_partial = true;
                }
            }
            if std::mem::take(&mut reading.is_partial) {
                unfit = Some(&selection.read[at].1);
            }
        }
        if let Some(error) = reading.error {
            return Err(error.into());
        }
        let bad = match unfit {
            Some(field) => Some(BadRecord::malformed(format!("{} is not a valid {}", field.name, field.ty))),
            None => documents.doubt.map(BadRecord::doubtful),
        };
        sink.end_record(bad, &documents.raw, || documents.place())
    }
}

impl Reader {
    /// Gives the latest document to `sink`, or if it is an array gets ready to.
    fn read_document(&mut self, selection: &Selection, sink: &mut RecordSink) -> Result<()> {
        sink.count_input(self.documents.raw.len());
        // One error anywhere makes the whole document one malformed record, so no row is given before its end is seen.
        match self.documents.parse(&mut self.tape, |_| {})? {
            Verdict::Object if let Some(object) = self.tape.root(&self.documents.raw) => {
                self.columns.push(object, &self.documents, selection, sink)?;
            }
            Verdict::Object | Verdict::Blank => {}
            Verdict::Array => self.open_array = Some(self.documents.cursor()),
            Verdict::Malformed(why) => {
                sink.columns().iter_mut().for_each(Builder::push_null);
                sink.end_record(Some(BadRecord::malformed(why)), &self.documents.raw, || self.documents.place())?;
            }
        }
        Ok(())
    }
}

impl RecordReader for Reader {
    type Options = JsonOptions;

    fn open(
        split: &Split,
        options: &JsonOptions,
        selection: &Selection,
        max_bytes: usize,
        _: &mut RecordSink,
    ) -> Result<Self> {
        let fields = || selection.read.iter().map(|(_, field)| field);
        let columns = Columns {
            members: Members::new(fields().map(|field| field.name.as_str())),
            decoders: fields().map(|field| Decoder::new(&field.ty)).collect(),
            nested_fields: fields().map(|field| count_fields(&field.ty)).sum(),
        };
        let documents = Documents::open(split, options, max_bytes)?;
        Ok(Self { documents, tape: Tape::default(), columns, open_array: None })
    }

    fn read_record(&mut self, selection: &Selection, sink: &mut RecordSink) -> Result<bool> {
        if let Some(cursor) = &mut self.open_array {
            // The whole array has been parsed once, so there is no error.
            match cursor.next(&self.documents.raw, &mut self.tape) {
                Ok(Some(object)) => self.columns.push(object, &self.documents, selection, sink)?,
                _ => self.open_array = None,
            }
        } else if self.documents.advance()? {
            self.read_document(selection, sink)?;
        } else {
            return Ok(false);
        }
        // This may be the last row of a batch, and a large one must not be held while that is computed.
        self.tape.clear();
        if self.open_array.is_none() {
            self.documents.forget();
        }
        Ok(true)
    }

    fn skip_opening(&mut self) {
        self.documents.skip_opening();
    }

    fn misreading(&self, _: &Selection) -> Option<Misreading> {
        self.documents.misreading()
    }
}

/// How many fields the structs in a value have, whether or not they are written: `{}` can be a thousand NULLs.
fn implied_values(json: Json<'_>, ty: &SparkType) -> usize {
    match ty {
        SparkType::Array { element, .. } if element.is_nested() => {
            json.items().map(|item| implied_values(item, element)).sum()
        }
        SparkType::Map { value, .. } => json.entries().map(|(_, json)| implied_values(json, value)).sum(),
        SparkType::Struct(fields) if json.is_object() || json.is_null() => {
            let nested = fields.iter().filter(|field| field.ty.is_nested());
            let inner = nested.map(|field| match json.members(&field.name).last() {
                Some(member) => implied_values(member, &field.ty),
                None => values_in_null(&field.ty),
            });
            fields.len() + inner.sum::<usize>()
        }
        _ => 0,
    }
}

fn values_in_null(ty: &SparkType) -> usize {
    let SparkType::Struct(fields) = ty else { return 0 };
    fields.iter().map(|field| 1 + values_in_null(&field.ty)).sum()
}
