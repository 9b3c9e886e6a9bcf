//! JSON as Spark reads and writes it.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use datafusion::arrow::datatypes::DataType;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::formats::TimeFormats;
use crate::syntax::MAX_NESTING;
use crate::time::{SECOND, Zone};
use crate::{Problem, Result, Value, refuse, text, types};

/// A document. Unlike serde_json's own it keeps each number's digits, and the members in their order.
#[derive(Clone, Debug)]
pub enum Json<'a> {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number, as it was written.
    Number(&'a str),
    /// A string.
    Text(Cow<'a, str>),
    /// An array, and its text.
    Array(Vec<Json<'a>>, &'a str),
    /// An object, and its text.
    Object(Vec<(Cow<'a, str>, Json<'a>)>, &'a str),
}

/// How documents become values.
pub struct Reading<'a> {
    /// The forms of dates and timestamps.
    pub formats: &'a TimeFormats,
    /// Whether what is wanted as a string, and is not one, stays as it was written. Spark does that for files only.
    pub is_verbatim: bool,
    /// Set when a struct's field does not fit, and so is NULL.
    pub is_partial: bool,
}

#[derive(serde::Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<'a>(Vec<(Borrowed<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some(member) = members.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Starts a string that stands for a number which JSON cannot hold. Unicode keeps this character for such uses.
const NOT_FINITE: char = '\u{FDD0}';
const NOT_FINITE_WORDS: [&str; 4] = ["NaN", "Infinity", "-Infinity", "+Infinity"];

/// Spark also reads strings in single quotes, and `NaN` and `Infinity` without any. This gives those standard quotes.
pub fn standard(text: &str) -> Cow<'_, str> {
    if !text.contains('\'') && !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    let (mut result, mut rest, mut open) = (String::new(), text.chars(), None);
    loop {
        let word = NOT_FINITE_WORDS.into_iter().find(|word| open.is_none() && rest.as_str().starts_with(word));
        if let Some(word) = word {
            result += &quoted(&format!("{NOT_FINITE}{word}"));
            rest.nth(word.len() - 1);
        }
        match (rest.next(), open) {
            (None, _) => return result.into(),
            (Some('\\'), Some(_)) => {
                result.extend(rest.next().into_iter().flat_map(|c| (c != '\'').then_some('\\').into_iter().chain([c])))
            }
            (Some(quote @ ('"' | '\'')), _) if open.is_none_or(|open| open == quote) => {
                open = open.xor(Some(quote));
                result.push('"');
            }
            (Some('"'), _) => result += "\\\"",
            (Some(c), _) => result.push(c),
        }
    }
}

impl<'a> Json<'a> {
    /// The first document in a text.
    pub fn parse(text: &'a str) -> Result<Self> {
        Self::parse_within(text.trim_start(), MAX_NESTING)
    }

    fn parse_within(text: &'a str, depth: usize) -> Result<Self> {
        fn first<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
            T::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(Problem::new)
        }
        let inner = |raw: &'a RawValue| Self::parse_within(raw.get(), depth - 1);
        Ok(match text.as_bytes().first() {
            Some(b'{' | b'[') if depth == 0 => refuse!("it is nested more than {MAX_NESTING} levels deep"),
            Some(b'{') => Self::Object(
                first::<Members<'a>>(text)?
                    .0
                    .into_iter()
                    .map(|(key, raw)| Ok((key.0, inner(raw)?)))
                    .collect::<Result<_>>()?,
                text,
            ),
            Some(b'[') => {
                Self::Array(first::<Vec<&RawValue>>(text)?.into_iter().map(inner).collect::<Result<_>>()?, text)
            }
            Some(b'"') => match first::<Borrowed<'a>>(text)?.0 {
                Cow::Borrowed(text)
                    if let Some(word) =
                        text.strip_prefix(NOT_FINITE).filter(|word| NOT_FINITE_WORDS.contains(word)) =>
                {
                    Self::Number(word)
                }
                text => Self::Text(text),
            },
            Some(b't' | b'f' | b'n') => first::<Option<bool>>(text)?.map_or(Self::Null, Self::Bool),
            _ => Self::Number(first::<&RawValue>(text)?.get()),
        })
    }

    /// The last member of an object with this key.
    pub fn member(&self, key: &str) -> Option<&Self> {
        if let Self::Object(members, _) = self {
            members.iter().rfind(|member| member.0 == key).map(|member| &member.1)
        } else {
            None
        }
    }

    /// A string's own text, or else the JSON. `null` has neither.
    pub(crate) fn unquoted(&self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Text(text) => Some(text.to_string()),
            other => Some(other.to_string()),
        }
    }

    /// As a value of a type. `None` if it is not one.
    pub fn read(&self, ty: &DataType, reading: &mut Reading<'_>) -> Option<Value<'a>> {
        match (self, ty) {
            (Self::Null, _) => Some(Value::Null),
            (Self::Text(text), DataType::Utf8) => Some(text.clone().into()),
            (&(Self::Number(text) | Self::Array(_, text) | Self::Object(_, text)), DataType::Utf8)
                if reading.is_verbatim =>
            {
                Some(text.into())
            }
            (other, DataType::Utf8) => Some(other.to_string().into()),
            (&Self::Bool(value), DataType::Boolean) => Some(value.into()),
            (Self::Number(digits), _) if ty.is_numeric() => text::parse(digits, ty, Zone::UTC),
            (Self::Number(digits), DataType::Timestamp(_, Some(_))) => {
                digits.parse::<i64>().ok()?.checked_mul(SECOND).map(Value::Int)
            }
            (Self::Text(text), _) if types::is_datetime(ty) => reading.formats.parse(text, ty),
            (Self::Text(text), DataType::Decimal128(..)) => {
                text::parse(&text.replace(',', ""), ty, Zone::UTC).map(Value::into_owned)
            }
            (Self::Text(text), DataType::Float32 | DataType::Float64) => {
                ["NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"]
                    .contains(&&**text)
                    .then(|| text::parse_float(text, ty).into())
            }
            (Self::Text(text), DataType::Binary) => STANDARD.decode(&**text).ok().map(Value::from),
            (Self::Array(items, _), DataType::List(item)) => {
                items.iter().map(|json| json.read(item.data_type(), reading)).collect()
            }
            (Self::Object(members, _), DataType::Map(..)) => {
                let parts = types::parts(ty);
                let entry = |(key, json): &(Cow<'a, str>, Self)| {
                    Some(Value::List(vec![key.clone().into(), json.read(parts[1], reading)?]))
                };
                members.iter().map(entry).collect::<Option<_>>().filter(|_| *parts[0] == DataType::Utf8)
            }
            (Self::Object(..), DataType::Struct(fields)) => {
                let field = |field: &std::sync::Arc<datafusion::arrow::datatypes::Field>| {
                    let value = self
                        .member(field.name())
                        .map_or(Some(Value::Null), |json| json.read(field.data_type(), reading));
                    reading.is_partial |= value.is_none();
                    value
                };
                Some(fields.iter().map(field).collect())
            }
            _ => None,
        }
    }
}

/// Without spaces. Numbers with a fraction are written as doubles.
impl Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(digits) if digits.contains(['.', 'e', 'E']) => {
                let number = Value::Float(digits.parse().map_err(|_| fmt::Error)?);
                f.write_str(&text::show(&number, &DataType::Float64, Zone::UTC).map_err(|_| fmt::Error)?)
            }
            Self::Number(digits) => f.write_str(digits),
            Self::Text(text) => f.write_str(&quoted(text)),
            Self::Array(items, _) => {
                f.write_char('[')?;
                items
                    .iter()
                    .enumerate()
                    .try_for_each(|(at, item)| f.write_str(if at > 0 { "," } else { "" }).and_then(|()| item.fmt(f)))?;
                f.write_char(']')
            }
            Self::Object(members, _) => {
                f.write_char('{')?;
                for (at, (key, value)) in members.iter().enumerate() {
                    write!(f, "{}{}:", if at > 0 { "," } else { "" }, quoted(key))?;
                    value.fmt(f)?;
                }
                f.write_char('}')
            }
        }
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Appends a value. A struct's fields that are NULL are left out, unless it `keeps_nulls`.
pub fn write(
    value: &Value<'_>,
    ty: &DataType,
    formats: &TimeFormats,
    keeps_nulls: bool,
    out: &mut String,
) -> Result<()> {
    let items: Vec<(Option<Cow<'_, str>>, &Value<'_>, &DataType)> = match (value, ty) {
        (Value::List(items), DataType::List(item)) => {
            items.iter().map(|value| (None, value, item.data_type())).collect()
        }
        (Value::List(values), DataType::Struct(fields)) => {
            let shown = values.iter().zip(fields).filter(|(value, _)| keeps_nulls || !value.is_null());
            shown.map(|(value, field)| (Some(field.name().into()), value, field.data_type())).collect()
        }
        (Value::List(entries), _) => {
            let parts = types::parts(ty);
            let entries = entries.iter().map(Value::list);
            entries
                .map(|entry| Ok((Some(formats.show(&entry[0], parts[0])?), &entry[1], parts[1])))
                .collect::<Result<_>>()?
        }
        _ => {
            let is_bare = *ty == DataType::Boolean || ty.is_numeric() && value.float().is_finite();
            out.push_str(&match value {
                Value::Null => "null".into(),
                Value::Bytes(bytes) => quoted(&STANDARD.encode(bytes)).into(),
                _ if is_bare => formats.show(value, ty)?,
                _ => quoted(&formats.show(value, ty)?).into(),
            });
            return Ok(());
        }
    };
    let (open, close) = if matches!(ty, DataType::List(_)) { ('[', ']') } else { ('{', '}') };
    out.push(open);
    for (at, (key, value, ty)) in items.into_iter().enumerate() {
        out.push_str(if at > 0 { "," } else { "" });
        out.extend(key.map(|key| quoted(&key) + ":"));
        write(value, ty, formats, keeps_nulls, out)?;
    }
    out.push(close);
    Ok(())
}
