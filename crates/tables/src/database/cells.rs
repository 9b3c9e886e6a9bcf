//! A value as a server sent it, and what it is as one of Spark's types.

use firesteel_types::time::{DAY, HOUR, Zone};
use firesteel_types::{SparkType, Value, decimal, text};

use super::columns::ROUNDED_PLACES;

#[derive(Clone, Debug)]
pub enum Cell {
    Null,
    Bool(bool),
    Int(i64),
    Float(f32),
    Double(f64),
    /// Decimals come as this too.
    Text(String),
    Bytes(Vec<u8>),
    /// The days since the start of 1970.
    Date(i64),
    /// What a clock shows, in microseconds.
    Clock(i64),
    Instant(i64),
    List(Vec<Cell>),
    /// What no type of Spark's can hold, such as the date 2024-00-00.
    Invalid,
}

/// Of the two instants at which a clock shows a time, JDBC's is the later.
fn instant(clock: i64, zone: Zone) -> Option<i64> {
    let first = zone.instant(clock).ok()?;
    zone.instant_near(clock, first.checked_add(3 * HOUR)?).ok()
}

impl Cell {
    /// About what it takes in a batch.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len() + 4,
            Self::Bytes(bytes) => bytes.len() + 4,
            Self::List(items) => items.iter().map(Self::bytes).sum::<usize>() + 4,
            _ => 8,
        }
    }

    /// Whether it is a decimal, or has one, that `ty` would round to fewer than [`ROUNDED_PLACES`].
    pub fn loses_digits_as(&self, ty: &SparkType) -> bool {
        match (self, ty) {
            (Self::Text(text), &SparkType::Decimal(_, scale)) if scale < ROUNDED_PLACES => {
                text.split_once('.').is_some_and(|(_, places)| places.trim_end_matches('0').len() > scale.into())
            }
            (Self::List(items), SparkType::Array { element, .. }) => {
                items.iter().any(|item| item.loses_digits_as(element))
            }
            _ => false,
        }
    }

    /// `None` if it does not fit the type. A time with no zone is in `zone`.
    pub fn into_value(self, ty: &SparkType, zone: Zone) -> Option<Value<'static>> {
        Some(match (self, ty) {
            (Self::Null, _) => Value::Null,
            (Self::Text(mut text), SparkType::Char(length)) => {
                text.extend(std::iter::repeat_n(' ', (*length as usize).saturating_sub(text.chars().count())));
                text.into()
            }
            (Self::Text(text), _) if ty.is_string() => text.into(),
            (Self::Text(text), _) if ty.is_integer() => {
                let has_fraction = |(_, rest): &(&str, &str)| rest.bytes().all(|byte| byte.is_ascii_digit());
                let whole = text.split_once('.').filter(has_fraction).map_or(&*text, |(whole, _)| whole);
                text::fitted(whole.trim().parse().ok()?, ty)?
            }
            (Self::Text(text), _) => text::parse(&text, ty, zone)?.into_owned(),
            (Self::Bytes(bytes), SparkType::Binary) => bytes.into(),
            (Self::Bool(value), SparkType::Boolean) => value.into(),
            (Self::Bool(value), _) if ty.is_string() => if value { "t" } else { "f" }.into(),
            (Self::Bool(value), _) => return Self::Int(value.into()).into_value(ty, zone),
            (Self::Int(number), SparkType::Boolean) => (number != 0).into(),
            (Self::Int(number), _) if ty.is_integer() => text::fitted(number, ty)?,
            (Self::Int(number), SparkType::Decimal(precision, scale)) => {
                let digits = decimal::rescale(number.into(), 0, (*scale).into())?;
                Value::Decimal(decimal::within(digits, (*precision).into())?)
            }
            (Self::Float(x), SparkType::Float) => f64::from(x).into(),
            (Self::Double(x), SparkType::Double) => x.into(),
            (Self::Int(number), _) if ty.is_floating() || ty.is_string() => return as_text(number, ty),
            (Self::Float(x), _) if ty.is_numeric() => return as_text(x, ty),
            (Self::Double(x), _) if ty.is_numeric() => return as_text(x, ty),
            (Self::Date(days), SparkType::Date) => days.into(),
            (Self::Date(days), _) => return Self::Clock(days.checked_mul(DAY)?).into_value(ty, zone),
            (Self::Clock(clock), SparkType::Date) => clock.div_euclid(DAY).into(),
            (Self::Clock(clock), SparkType::TimestampNtz) => clock.into(),
            (Self::Clock(clock), SparkType::Timestamp) => instant(clock, zone)?.into(),
            (Self::Instant(instant), SparkType::Timestamp) => instant.into(),
            (Self::Instant(instant), _) => return Self::Clock(zone.local(instant).ok()?).into_value(ty, zone),
            (Self::List(items), SparkType::Array { element, .. }) => {
                Value::List(items.into_iter().map(|item| item.into_value(element, zone)).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}

/// JDBC converts a number by its text, so the float 0.1 is the double 0.1.
fn as_text(number: impl ToString, ty: &SparkType) -> Option<Value<'static>> {
    Cell::Text(number.to_string()).into_value(ty, Zone::UTC)
}
