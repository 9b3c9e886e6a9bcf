//! Writes the rows of columns as JSON.

use std::borrow::Cow;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use super::quoted::{push_quoted, push_unit};
use crate::column::Reader;
use crate::formats::TimeFormats;
use crate::options::{OptionList, flag, option_list};
use crate::time::Zone;
use crate::variant::Variant;
use crate::{Field, Result, SparkError, SparkType, Value, decimal, size_limit, text};

/// How values are written.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Style {
    /// Whether a struct's fields that are NULL are written.
    keeps_nulls: bool,
    is_pretty: bool,
    sorts_keys: bool,
    is_ascii: bool,
}

impl Style {
    /// On one line, with the fields that are NULL.
    pub const WITH_NULLS: Self = Self { keeps_nulls: true, is_pretty: false, sorts_keys: false, is_ascii: false };

    pub(super) const OPTIONS: OptionList<Self> = option_list! {
        "ignoreNullFields": keeps_nulls = |text| !flag(text)?;
        "pretty": is_pretty = |text| flag(text)?;
        "sortKeys": sorts_keys = |text| flag(text)?;
        "writeNonAsciiCharacterAsCodePoint": is_ascii = |text| flag(text)?;
    };

    #[inline]
    fn string(self, text: &str, out: &mut String) {
        let start = out.len();
        push_quoted(text, out);
        if self.is_ascii && !text.is_ascii() {
            for unit in out.split_off(start).encode_utf16() {
                match u8::try_from(unit) {
                    Ok(byte @ ..0x80) => out.push(byte.into()),
                    _ => push_unit(unit, out),
                }
            }
        }
    }

    fn key(self, key: &str, out: &mut String) {
        self.string(key, out);
        out.push_str(if self.is_pretty { " : " } else { ":" });
    }

    /// `depth` is how many objects are open.
    #[inline]
    fn break_line(self, depth: usize, out: &mut String) {
        if self.is_pretty {
            out.push('\n');
            out.extend(std::iter::repeat_n("  ", depth));
        }
    }

    /// What comes before a member of an object that is inside `depth` others.
    #[inline]
    fn start_member(self, is_first: bool, depth: usize, out: &mut String) {
        out.push(if is_first { '{' } else { ',' });
        self.break_line(depth + 1, out);
    }

    #[inline]
    fn end_object(self, is_empty: bool, depth: usize, out: &mut String) {
        if is_empty {
            out.push_str(if self.is_pretty { "{ }" } else { "{}" });
        } else {
            self.break_line(depth, out);
            out.push('}');
        }
    }
}

/// A column, ready to be written a row at a time.
pub struct Encoder<'a> {
    root: Column<'a>,
    formats: &'a TimeFormats,
    style: Style,
    /// The function whose result the text is, if it must stay within the [size limit](size_limit).
    function: Option<&'a str>,
    max_bytes: usize,
}

struct Column<'a> {
    nulls: Option<NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Text(&'a StringArray),
    Scalar(Reader<'a>, &'a SparkType),
    Array(&'a [i32], Box<Column<'a>>),
    Map(Box<Entries<'a>>),
    /// Each field, after its key as that is written.
    Struct(Vec<(String, Column<'a>)>),
}

struct Entries<'a> {
    offsets: &'a [i32],
    keys: Reader<'a>,
    key_type: &'a SparkType,
    values: Column<'a>,
}

impl<'a> Column<'a> {
    fn new(array: &'a dyn Array, ty: &'a SparkType, style: Style) -> Result<Self> {
        let values = match (ty, array.data_type()) {
            (_, DataType::Utf8) => Values::Text(array.as_string()),
            (SparkType::Array { element, .. }, DataType::List(_)) => {
                let lists = array.as_list::<i32>();
                Values::Array(lists.value_offsets(), Box::new(Self::new(lists.values(), element, style)?))
            }
            (SparkType::Map { key, value, .. }, DataType::Map(..)) => {
                let maps = array.as_map();
                Values::Map(Box::new(Entries {
                    offsets: maps.value_offsets(),
                    keys: Reader::new(maps.keys())?,
                    key_type: key,
                    values: Self::new(maps.values(), value, style)?,
                }))
            }
            (SparkType::Struct(fields), DataType::Struct(_)) => {
                Self::fields(array.as_struct().columns(), fields, style)?
            }
            _ => Values::Scalar(Reader::new(array)?, ty),
        };
        Ok(Self { nulls: array.logical_nulls(), values })
    }

    fn fields(arrays: &'a [ArrayRef], fields: &'a [Field], style: Style) -> Result<Values<'a>> {
        let mut members: Vec<_> = fields.iter().zip(arrays).collect();
        if style.sorts_keys {
            members.sort_by(|(a, _), (b, _)| a.name.encode_utf16().cmp(b.name.encode_utf16()));
        }
        let member = |(field, array): (&'a Field, &'a ArrayRef)| {
            let mut key = String::new();
            style.key(&field.name, &mut key);
            Ok((key, Self::new(array, &field.ty, style)?))
        };
        members.into_iter().map(member).collect::<Result<_>>().map(Values::Struct)
    }

    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }
}

impl<'a> Encoder<'a> {
    /// For an array of values of a type.
    pub fn new(array: &'a dyn Array, ty: &'a SparkType, formats: &'a TimeFormats, style: Style) -> Result<Self> {
        Ok(Self { root: Column::new(array, ty, style)?, formats, style, function: None, max_bytes: usize::MAX })
    }

    /// For the columns of a batch, each of whose rows becomes an object.
    pub fn of_rows(
        columns: &'a [ArrayRef],
        fields: &'a [Field],
        formats: &'a TimeFormats,
        style: Style,
    ) -> Result<Self> {
        let root = Column { nulls: None, values: Column::fields(columns, fields, style)? };
        Ok(Self { root, formats, style, function: None, max_bytes: usize::MAX })
    }

    /// The same encoder for a function's result. It stops once its text has passed the [size limit](size_limit).
    #[must_use]
    pub fn limited(self, function: &'a str) -> Self {
        Self { function: Some(function), max_bytes: size_limit::current(), ..self }
    }

    /// Appends a row.
    pub fn write(&self, row: usize, out: &mut String) -> Result<()> {
        self.value(&self.root, row, 0, out)
    }

    #[inline]
    fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes <= self.max_bytes { Ok(()) } else { size_limit::check(self.function.unwrap_or_default(), bytes) }
    }

    #[inline(always)]
    fn value(&self, column: &Column<'_>, row: usize, depth: usize, out: &mut String) -> Result<()> {
        if column.is_null(row) {
            out.push_str("null");
            return Ok(());
        }
        match &column.values {
            Values::Text(texts) => self.string(texts.value(row), out),
            Values::Scalar(values, ty) => self.scalar(&values.get(row), ty, out),
            Values::Array(offsets, items) => self.array(items, items_of(offsets, row), depth, out),
            Values::Map(entries) => self.map(entries, row, depth, out),
            Values::Struct(fields) => self.structure(fields, row, depth, out),
        }
    }

    fn string(&self, text: &str, out: &mut String) -> Result<()> {
        // Most control characters become an escape such as `\u0001`.
        if out.len() + 6 * text.len() > self.max_bytes {
            let controls = text.bytes().filter(|byte| matches!(byte, 0..8 | 14..32)).count();
            self.check_size(out.len() + text.len() + 5 * controls)?;
        }
        self.style.string(text, out);
        Ok(())
    }

    #[inline]
    fn scalar(&self, value: &Value<'_>, ty: &SparkType, out: &mut String) -> Result<()> {
        let is_finite = !matches!(value, Value::Float(x) if !x.is_finite());
        match (value, ty) {
            _ if ty.is_numeric() && is_finite => self.formats.write(value, ty, out)?,
            (_, SparkType::Boolean) => self.formats.write(value, ty, out)?,
            (_, SparkType::Variant) => out.push_str(&Variant::decode(value)?.to_json(self.formats.zone())?),
            (Value::Bytes(bytes), _) => self.string(&STANDARD.encode(bytes), out)?,
            // Only a pattern can write what needs an escape.
            _ if ty.is_datetime() && !self.formats.has_pattern(ty) => {
                out.push('"');
                self.formats.write(value, ty, out)?;
                out.push('"');
            }
            _ => self.string(&self.formats.show(value, ty)?, out)?,
        }
        Ok(())
    }

    fn array(&self, items: &Column<'_>, rows: Range<usize>, depth: usize, out: &mut String) -> Result<()> {
        out.push('[');
        for row in rows.clone() {
            if row > rows.start {
                out.push(',');
            }
            if self.style.is_pretty {
                out.push(' ');
            }
            self.value(items, row, depth, out)?;
            self.check_size(out.len())?;
        }
        if self.style.is_pretty {
            out.push(' ');
        }
        out.push(']');
        Ok(())
    }

    fn structure(&self, fields: &[(String, Column<'_>)], row: usize, depth: usize, out: &mut String) -> Result<()> {
        let mut is_empty = true;
        for (key, field) in fields {
            if self.style.keeps_nulls || !field.is_null(row) {
                self.style.start_member(is_empty, depth, out);
                out.push_str(key);
                self.value(field, row, depth + 1, out)?;
                is_empty = false;
            }
        }
        self.style.end_object(is_empty, depth, out);
        Ok(())
    }

    fn map(&self, entries: &Entries<'_>, row: usize, depth: usize, out: &mut String) -> Result<()> {
        let rows = items_of(entries.offsets, row);
        let key = |row: usize| match entries.keys.get(row) {
            Value::Text(text) => Ok(text),
            other => key_text(&other, entries.key_type).map(Cow::Owned),
        };
        let mut is_empty = true;
        let mut write = |key: &str, row: usize| {
            self.style.start_member(is_empty, depth, out);
            is_empty = false;
            self.style.key(key, out);
            self.value(&entries.values, row, depth + 1, out)?;
            self.check_size(out.len())
        };
        if self.style.sorts_keys {
            let mut sorted = rows.map(|row| Ok((key(row)?, row))).collect::<Result<Vec<_>>>()?;
            sorted.sort_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
            sorted.iter().try_for_each(|(key, row)| write(key, *row))?;
        } else {
            for row in rows {
                write(&key(row)?, row)?;
            }
        }
        self.style.end_object(is_empty, depth, out);
        Ok(())
    }
}

fn items_of(offsets: &[i32], row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// A map's key. Spark writes the Java object that holds it, so a date is its number of days.
fn key_text(key: &Value<'_>, ty: &SparkType) -> Result<String> {
    let part_types = ty.parts();
    Ok(match (key, ty) {
        (Value::Null, _) => "null".into(),
        (Value::Int(number), _) => number.to_string(),
        (&Value::Decimal(unscaled), _) => decimal::show_as_java(unscaled, ty.scale()),
        (Value::Bytes(_), _) | (_, SparkType::Map { .. }) => {
            return Err(SparkError::unsupported(format_args!("{} in the key of a map, as JSON,", ty)));
        }
        (Value::List(parts), _) => {
            let parts = parts.iter().zip(part_types.iter().cycle()).map(|(part, ty)| key_text(part, ty));
            format!("[{}]", parts.collect::<Result<Vec<_>>>()?.join(","))
        }
        _ => text::show(key, ty, Zone::UTC)?.into_owned(),
    })
}
