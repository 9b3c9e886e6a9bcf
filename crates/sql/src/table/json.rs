//! Reads JSON files as rows, and finds their columns.

use datafusion::arrow::datatypes::{DataType, Field};
use firesteel_dialect::json::{self, Json, Reading};
use firesteel_dialect::{Value, types};

use super::Format;
use super::csv_fields::NOT_TEXT;
use super::inference::merge;
use super::lines::TextLines;
use super::records::{Flaw, RecordSink, Selection};
use crate::fault::Result;

/// The next text that should be a document, and whether its bytes were garbled.
pub fn next_document(source: &mut TextLines, format: &Format) -> Result<Option<(String, bool)>> {
    let line = if format.is_multi_line {
        (source.lines.position() == 0).then(|| source.whole()).transpose()?.filter(|whole| !whole.0.is_empty())
    } else {
        source.next()?
    };
    Ok(line.map(|(text, is_garbled)| (text.into_owned(), is_garbled)))
}

/// The objects in a document, which is one of them or an array of them. Else why it is neither.
fn objects(text: &str) -> Result<Vec<Json<'_>>, String> {
    let is_object = |json: &Json<'_>| matches!(json, Json::Object(..));
    match Json::parse(text) {
        _ if text.trim().is_empty() => Ok(Vec::new()),
        Ok(Json::Array(items, _)) if items.iter().all(is_object) => Ok(items),
        Ok(json) if is_object(&json) => Ok(vec![json]),
        Ok(_) => Err("it is not an object".into()),
        Err(problem) => {
            Err(format!("it is not JSON: {}", problem.message.replace(" at line 1 column ", " at column ")))
        }
    }
}

pub fn read(
    (raw, is_garbled): &(String, bool),
    source: &TextLines,
    selection: &Selection,
    sink: &mut RecordSink,
) -> Result<()> {
    let (text, place) = (json::standard(raw), || source.lines.place());
    let objects = match objects(&text) {
        Ok(objects) => objects,
        Err(why) => return sink.push(&vec![Value::Null; selection.read.len()], Some(Flaw::malformed(why)), raw, place),
    };
    for object in objects {
        let mut flaw = is_garbled.then(|| Flaw::doubt(NOT_TEXT));
        let mut cell = |(_, field): &(usize, Field)| {
            let reading = &mut Reading { formats: &selection.times, is_verbatim: true, is_partial: false };
            let value =
                object.member(field.name()).map_or(Some(Value::Null), |json| json.read(field.data_type(), reading));
            if reading.is_partial || value.is_none() {
                flaw = Some(Flaw::malformed(format!(
                    "{} is not a valid {}",
                    field.name(),
                    types::name(field.data_type())
                )));
            }
            value.unwrap_or_default()
        };
        let values: Vec<_> = selection.read.iter().map(&mut cell).collect();
        sink.push(&values, flaw, raw, place)?;
    }
    Ok(())
}

/// The struct for the documents so far, which had the type `known`, and one more.
pub fn infer(known: DataType, raw: &str, format: &Format) -> DataType {
    match objects(&json::standard(raw)) {
        Ok(objects) => objects.iter().fold(known, |known, object| merge(&known, &type_of(object, format))),
        Err(_) if format.mode == super::Mode::Permissive => {
            merge(&known, &types::structure([(&format.corrupt_column, DataType::Utf8)]))
        }
        Err(_) => known,
    }
}

fn type_of(json: &Json<'_>, format: &Format) -> DataType {
    match json {
        Json::Null => DataType::Null,
        Json::Text(text) if text.is_empty() => DataType::Null,
        Json::Array(items, _) => {
            types::array(items.iter().fold(DataType::Null, |known, item| merge(&known, &type_of(item, format))))
        }
        Json::Object(members, _) => {
            let fields: std::collections::BTreeMap<_, _> =
                members.iter().map(|(key, value)| (&**key, type_of(value, format))).collect();
            types::structure(fields)
        }
        _ if format.primitives_as_strings => DataType::Utf8,
        Json::Text(_) => DataType::Utf8,
        Json::Bool(_) => DataType::Boolean,
        Json::Number(digits) if digits.parse::<i64>().is_ok() => DataType::Int64,
        Json::Number(digits) => match digits.trim_start_matches('-') {
            digits if digits.len() <= 38 && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                DataType::Decimal128(digits.len() as u8, 0)
            }
            _ => DataType::Float64,
        },
    }
}
