//! Values to text and back, as `CAST` does it.

use std::borrow::Cow;

use crate::interval::{self, Calendar};
use crate::time::{self, DAY, Zone};
use crate::variant::Variant;
use crate::{Result, SparkType, Value, decimal, digits, hex_float};

/// Without the spaces and control characters at its ends.
#[inline]
pub fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c <= ' ' || c == '\x7F')
}

/// Like [`trimmed`], but DEL stays, as it does in Java.
#[inline]
pub fn trimmed_as_java(text: &str) -> &str {
    text.trim_matches(|c: char| c <= ' ')
}

/// A value that is not NULL, as a string.
pub fn show<'a>(value: &'a Value<'_>, ty: &SparkType, zone: Zone) -> Result<Cow<'a, str>> {
    show_with(value, ty, zone, decimal::show)
}

/// As [`show`], with another way to write decimals.
pub(crate) fn show_with<'a>(
    value: &'a Value<'_>,
    ty: &SparkType,
    zone: Zone,
    show_decimal: fn(i128, i32) -> String,
) -> Result<Cow<'a, str>> {
    let inner = |value: &Value<'_>, ty: &SparkType| match value {
        Value::Null => Ok("null".to_owned()),
        value => show_with(value, ty, zone, show_decimal).map(Cow::into_owned),
    };
    let joined = |items: &mut dyn Iterator<Item = Result<String>>| {
        items.collect::<Result<Vec<_>>>().map(|items| items.join(", "))
    };
    Ok(Cow::Owned(match (value, ty) {
        (Value::Text(text), _) => return Ok(Cow::Borrowed(text)),
        (Value::Bytes(bytes), _) => return Ok(String::from_utf8_lossy(bytes)),
        (Value::Null, _) => "NULL".to_owned(),
        (_, SparkType::Variant) => Variant::decode(value)?.to_json(Zone::UTC)?,
        (Value::Bool(value), _) => value.to_string(),
        (&Value::Decimal(unscaled), _) => show_decimal(unscaled, ty.scale()),
        (Value::Float(_) | Value::Int(_), _) => {
            let mut text = String::new();
            write(value, ty, zone, &mut text)?;
            text
        }
        (Value::List(_), SparkType::Calendar) => Calendar::of(value).to_string(),
        (Value::List(items), SparkType::Array { element, .. }) => {
            format!("[{}]", joined(&mut items.iter().map(|value| inner(value, element)))?)
        }
        (Value::List(entries), SparkType::Map { .. }) => {
            let parts = ty.parts();
            let entry =
                |entry: &[Value<'_>]| Ok(format!("{} -> {}", inner(&entry[0], parts[0])?, inner(&entry[1], parts[1])?));
            format!("{{{}}}", joined(&mut entries.iter().map(Value::list).map(entry))?)
        }
        (Value::List(fields), _) => {
            format!("{{{}}}", joined(&mut fields.iter().zip(ty.parts()).map(|(value, ty)| inner(value, ty)))?)
        }
    }))
}

/// Appends what [`show`] gives. For a number, a date or a timestamp, it allocates nothing.
#[inline]
pub fn write(value: &Value<'_>, ty: &SparkType, zone: Zone, out: &mut String) -> Result<()> {
    match (value, ty) {
        (&Value::Float(x), SparkType::Float) => write_float(x as f32, x, out),
        (&Value::Float(x), _) => write_float(x, x, out),
        (&Value::Decimal(unscaled), _) => decimal::write(unscaled, ty.scale(), out),
        (&Value::Int(days), SparkType::Date) => time::write_date(days, out)?,
        (&Value::Int(instant), SparkType::Timestamp) => time::write_timestamp(zone.local(instant)?, out)?,
        (&Value::Int(local), SparkType::TimestampNtz) => time::write_timestamp(local, out)?,
        (&Value::Int(amount), SparkType::YearMonth(fields) | SparkType::DayTime(fields)) => {
            out.push_str(&fields.show(amount));
        }
        (&Value::Int(n), _) => out.push_str(itoa::Buffer::new().format(n)),
        _ => out.push_str(&show(value, ty, zone)?),
    }
    Ok(())
}

/// As Java writes it: the fewest digits that tell it from its neighbours, with an exponent if it is far from one.
pub(crate) fn write_float(number: impl ryu::Float, x: f64, out: &mut String) {
    match x.abs() {
        _ if x.is_nan() => out.push_str("NaN"),
        f64::INFINITY => out.push_str(if x < 0.0 { "-Infinity" } else { "Infinity" }),
        0.0 | 1e-3..1e7 => out.push_str(ryu::Buffer::new().format_finite(number)),
        _ => {
            let (digits, scale) = digits::shortest(number);
            let further_digits = digits.unsigned_abs().ilog10() as i32;
            decimal::write(digits.into(), further_digits, out);
            out.push_str(if further_digits == 0 { ".0E" } else { "E" });
            out.push_str(itoa::Buffer::new().format(further_digits - scale));
        }
    }
}

/// A binary value as `show()` has it: `[00 FF]`.
pub fn show_bytes(bytes: &[u8]) -> String {
    format!("[{}]", bytes.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(" "))
}

/// The integer, if it fits the type.
#[inline]
pub fn fitted(n: i64, ty: &SparkType) -> Option<Value<'static>> {
    let spare_bits = 64 - 8 * ty.width()? as u32;
    (n << spare_bits >> spare_bits == n).then_some(Value::Int(n))
}

/// A float or a double, as Java reads it.
pub fn parse_float(text: &str, ty: &SparkType) -> Option<f64> {
    if *ty == SparkType::Double
        && let Some(plain) = text.parse().ok().filter(|number: &f64| number.is_finite())
    {
        return Some(plain);
    }
    let text = trimmed_as_java(text);
    let text = text
        .strip_suffix(['d', 'D', 'f', 'F'])
        .filter(|rest| rest.ends_with(|c: char| c.is_ascii_digit() || c == '.'))
        .unwrap_or(text);
    let parse = |text: &str| {
        if *ty == SparkType::Float { text.parse::<f32>().ok().map(f64::from) } else { text.parse().ok() }
    };
    let number = parse(text).or_else(|| parse(&hex_float::to_decimal(text)?))?;
    // After a sign, NaN has only one spelling.
    (!number.is_nan() || !text.starts_with(['+', '-']) || text.ends_with("NaN")).then_some(number)
}

/// As [`parse_float`], but the only words are `NaN` and `Infinity`, in that very case.
pub fn parse_float_as_java(text: &str, ty: &SparkType) -> Option<f64> {
    let is_word = text.contains(['n', 'N']);
    parse_float(text, ty)
        .filter(|_| !is_word || ["NaN", "Infinity"].contains(&text.trim().trim_start_matches(['-', '+'])))
}

/// A time on the clock, and maybe its zone, as a value of a date or timestamp type.
#[inline]
pub fn datetime((local, written): (i64, Option<Zone>), ty: &SparkType, zone: Zone) -> Option<Value<'static>> {
    Some(Value::Int(match ty {
        SparkType::Date => local.div_euclid(DAY),
        SparkType::TimestampNtz => local,
        _ => written.unwrap_or(zone).instant(local).ok()?,
    }))
}

/// A string as a value of a type that is not nested. `None` if it is not one.
pub fn parse<'a>(text: &'a str, ty: &SparkType, zone: Zone) -> Option<Value<'a>> {
    match *ty {
        SparkType::String | SparkType::Char(_) | SparkType::Varchar(_) => Some(text.into()),
        SparkType::Binary => Some(Value::Bytes(text.as_bytes().into())),
        SparkType::Boolean => match trimmed(text).to_ascii_lowercase().as_str() {
            "t" | "true" | "y" | "yes" | "1" => Some(true.into()),
            "f" | "false" | "n" | "no" | "0" => Some(false.into()),
            _ => None,
        },
        SparkType::Float | SparkType::Double => parse_float(text, ty).map(Value::Float),
        SparkType::Decimal(precision, scale) => {
            decimal::within(decimal::parse(trimmed_as_java(text), scale.into())?, precision.into()).map(Value::Decimal)
        }
        SparkType::Date => time::parse_date(text).map(Value::Int),
        SparkType::Timestamp => datetime(time::parse_timestamp(text, Some(zone))?, ty, zone),
        SparkType::TimestampNtz => datetime(time::parse_timestamp(text, None)?, ty, zone),
        SparkType::YearMonth(fields) | SparkType::DayTime(fields) => interval::parse_as(text, fields).map(Value::Int),
        SparkType::Calendar => Calendar::parse(text).map(Value::from),
        _ if ty.is_integer() => fitted(trimmed(text).parse().ok()?, ty),
        _ => None,
    }
}
