//! Reads documents into columns, led by the columns' types.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::fast::RandomState;

use super::tape::Kind;
use super::{Grammar, Json, Node};
use crate::column::Builder;
use crate::formats::TimeFormats;
use crate::plain_number::push_number;
use crate::time::{SECOND, Zone};
use crate::variant::Variant;
use crate::{SparkError, SparkType, Value, text};

/// How documents become values.
pub struct Reading<'a> {
    /// The forms of dates and timestamps.
    formats: &'a TimeFormats,
    has_not_finite: bool,
    /// Whether what is wanted as a string, and is not one, stays as it was written. Spark does that for files only.
    is_verbatim: bool,
    /// Set when a struct's field does not fit, and so is NULL.
    pub is_partial: bool,
    /// Set when a date that does not fit must fail the statement, by `spark.sql.legacy.timeParserPolicy`.
    pub error: Option<SparkError>,
}

impl<'a> Reading<'a> {
    /// As `from_json` reads a text.
    pub fn of_text(formats: &'a TimeFormats, grammar: Grammar) -> Self {
        Self { formats, has_not_finite: grammar.has_not_finite, is_verbatim: false, is_partial: false, error: None }
    }

    /// As a file is read.
    pub fn of_file(formats: &'a TimeFormats, grammar: Grammar) -> Self {
        Self { is_verbatim: true, ..Self::of_text(formats, grammar) }
    }

    /// A value of a type that is not nested. `None` if it is not one.
    fn scalar<'j>(&mut self, json: Json<'j>, ty: &SparkType) -> Option<Value<'j>> {
        match (json.node(), ty) {
            (_, SparkType::Variant) => Variant::from_json(json).and_then(|variant| variant.encode()).ok(),
            (Node::Null, _) => Some(Value::Null),
            (Node::Text(text), SparkType::String) => Some(text.into()),
            (_, SparkType::String) if self.is_verbatim => Some(json.as_str().into()),
            (_, SparkType::String) => {
                let mut text = String::new();
                json.write(&mut text);
                Some(text.into())
            }
            (Node::Bool(value), SparkType::Boolean) => Some(value.into()),
            // The number is an integer, and those have only one zero.
            (Node::Number("-0"), _) if ty.is_floating() => Some(0.0.into()),
            (Node::Number(digits), _) if ty.is_numeric() => text::parse(digits, ty, Zone::UTC),
            (Node::Number(digits), SparkType::Timestamp) => {
                digits.parse::<i64>().ok()?.checked_mul(SECOND).map(Value::Int)
            }
            (Node::Text(text), _) if ty.is_datetime() => self.formats.parse(text, ty).unwrap_or_else(|error| {
                self.error.get_or_insert(error);
                None
            }),
            (Node::Text(text), SparkType::Decimal(..)) if !text.contains(',') => text::parse(text, ty, Zone::UTC),
            (Node::Text(text), SparkType::Decimal(..)) => {
                text::parse(&text.replace(',', ""), ty, Zone::UTC).map(Value::into_owned)
            }
            (Node::Text(text), SparkType::Float | SparkType::Double) if self.has_not_finite => {
                super::parser::NOT_FINITE.contains(&text).then(|| text::parse_float(text, ty).into())
            }
            (Node::Text(text), SparkType::Binary) => STANDARD.decode(text).ok().map(Value::from),
            _ => None,
        }
    }
}

/// Finds the members of objects that have some names.
pub struct Members {
    names: Vec<Box<[u8]>>,
    /// The position of each name in `names`.
    positions: HashMap<Box<[u8]>, usize, RandomState>,
    /// A bit for the length of each name, modulo 64. It rules out most keys that are not wanted.
    lengths: u64,
    /// For each name that was given, its position in `names`, which has none twice.
    given: Vec<usize>,
    /// For each of `names`, where on the tape its last value in the latest object is. Zero is nowhere.
    found: Vec<usize>,
}

impl Members {
    /// For these names, which [`get`](Self::get) knows by their positions.
    pub fn new<'n>(wanted: impl IntoIterator<Item = &'n str>) -> Self {
        let mut names: Vec<Box<[u8]>> = Vec::new();
        let mut positions = HashMap::<Box<[u8]>, usize, RandomState>::default();
        let position = |name: &str| {
            *positions.entry(name.as_bytes().into()).or_insert_with(|| {
                names.push(name.as_bytes().into());
                names.len() - 1
            })
        };
        let given = wanted.into_iter().map(position).collect();
        let lengths = names.iter().fold(0, |bits, name| bits | (1 << (name.len() % 64)));
        Self { found: vec![0; names.len()], names, positions, lengths, given }
    }

    /// The position of a key among the distinct names. Keys mostly come in the order of the names, so `guess` is tried first.
    #[inline(always)]
    pub(super) fn position(&self, key: &[u8], guess: usize) -> Option<usize> {
        if self.lengths & (1 << (key.len() % 64)) == 0 {
            None
        } else if self.names.get(guess).is_some_and(|name| **name == *key) {
            Some(guess)
        } else {
            self.positions.get(key).copied()
        }
    }

    /// Looks through an object, and says whether it has one of the names twice.
    pub fn find(&mut self, object: Json<'_>) -> bool {
        if self.names.is_empty() {
            return false;
        }
        self.found.fill(0);
        let mut has_repeats = false;
        let mut guess = 0;
        for (key, value) in object.entries() {
            if let Some(position) = self.position(key.as_bytes(), guess) {
                has_repeats |= std::mem::replace(&mut self.found[position], value.at) != 0;
                guess = position + 1;
            }
        }
        has_repeats
    }

    /// The last member with a name, in the object that [`find`](Self::find) has just looked through.
    #[inline(always)]
    pub fn get<'j>(&self, object: Json<'j>, name: usize) -> Option<Json<'j>> {
        let at = self.found[self.given[name]];
        (at != 0).then_some(Json { at, ..object })
    }
}

/// Reads values of one type.
pub struct Decoder {
    pub(super) ty: SparkType,
    pub(super) parts: Parts,
}

pub(super) enum Parts {
    None,
    Array(Box<Decoder>),
    /// The values of a map whose keys are strings.
    Map(Box<Decoder>),
    Struct(Box<Members>, Vec<Decoder>),
}

impl Decoder {
    /// For values of this type.
    pub fn new(ty: &SparkType) -> Self {
        let parts = match ty {
            SparkType::Array { element, .. } => Parts::Array(Box::new(Self::new(element))),
            SparkType::Map { key, value, .. } if **key == SparkType::String => Parts::Map(Box::new(Self::new(value))),
            SparkType::Struct(fields) => Parts::Struct(
                Box::new(Members::new(fields.iter().map(|field| field.name.as_str()))),
                fields.iter().map(|field| Self::new(&field.ty)).collect(),
            ),
            _ => Parts::None,
        };
        Self { ty: ty.clone(), parts }
    }

    /// Adds a value to a column of the decoder's type. False, with nothing added, if it is not of that type.
    #[inline(always)]
    pub fn read(&mut self, json: Json<'_>, column: &mut Builder, reading: &mut Reading<'_>) -> bool {
        match (json.kind(), &self.ty) {
            (Kind::Text | Kind::Escaped, SparkType::String) => column.push_text(json.as_str()),
            // `-0` is left to the general case.
            (Kind::Number, ty) if json.as_bytes() != b"-0" && push_number(json.as_str(), ty, column) => {}
            (Kind::Array | Kind::Object, ty) if ty.is_nested() => return self.read_nested(json, column, reading),
            _ => return self.read_scalar(json, column, reading),
        }
        true
    }

    fn read_scalar(&self, json: Json<'_>, column: &mut Builder, reading: &mut Reading<'_>) -> bool {
        reading.scalar(json, &self.ty).map(|value| column.push(&value)).is_some()
    }

    fn read_nested(&mut self, json: Json<'_>, column: &mut Builder, reading: &mut Reading<'_>) -> bool {
        let fits = match (&mut self.parts, &self.ty, json.kind()) {
            (Parts::Array(_), _, Kind::Array) => return self.read_items(json.items(), column, reading),
            (Parts::Map(values), _, Kind::Object) => {
                let entries = &mut column.parts()[0];
                json.entries().all(|(key, value)| {
                    entries.parts()[0].push_text(key.as_str());
                    let fits = values.read(value, &mut entries.parts()[1], reading);
                    if fits {
                        entries.end_row();
                    }
                    fits
                })
            }
            (Parts::Struct(members, decoders), SparkType::Struct(fields), Kind::Object) => {
                let has_repeats = members.find(json);
                for (at, (decoder, column)) in decoders.iter_mut().zip(column.parts()).enumerate() {
                    match members.get(json, at) {
                        None => column.push_null(),
                        Some(_) if has_repeats => decoder.read_last(json, &fields[at].name, column, reading),
                        Some(member) if decoder.read(member, column, reading) => {}
                        Some(_) => {
                            reading.is_partial = true;
                            column.push_null();
                        }
                    }
                }
                true
            }
            _ => false,
        };
        end_or_undo(fits, column)
    }

    /// Adds an array of these items, as [`read`](Self::read) does.
    #[inline]
    pub fn read_items<'j>(
        &mut self,
        mut items: impl Iterator<Item = Json<'j>>,
        column: &mut Builder,
        reading: &mut Reading<'_>,
    ) -> bool {
        let Parts::Array(element) = &mut self.parts else { return false };
        let elements = &mut column.parts()[0];
        let fits = items.all(|item| element.read(item, elements, reading));
        end_or_undo(fits, column)
    }

    /// Adds the last of an object's members with a name that fits, or NULL. Any that does not fit makes the row partial.
    #[cold]
    fn read_last(&mut self, object: Json<'_>, name: &str, column: &mut Builder, reading: &mut Reading<'_>) {
        let rows = column.rows() + 1;
        let earlier_error = reading.error.take();
        let mut first_error = None;
        for member in object.members(name).collect::<Vec<_>>().into_iter().rev() {
            let fits = self.read(member, column, reading);
            reading.is_partial |= !fits;
            first_error = reading.error.take().or(first_error);
            column.truncate(rows);
        }
        reading.error = earlier_error.or(first_error);
        if column.rows() < rows {
            column.push_null();
        }
    }
}

/// Ends the row whose parts have been added, or else drops those parts.
#[inline]
fn end_or_undo(fits: bool, column: &mut Builder) -> bool {
    if fits {
        column.end_row();
    } else {
        column.truncate(column.rows());
    }
    fits
}

/// The fields of all the structs in a type. No value of a document stands for more NULLs than this.
pub fn count_fields(ty: &SparkType) -> usize {
    let own = if let SparkType::Struct(fields) = ty { fields.len() } else { 0 };
    own + ty.parts().into_iter().map(count_fields).sum::<usize>()
}
