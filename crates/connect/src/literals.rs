//! Constants, to and from their messages.

use firesteel_plan::{Expr, ExprKind};
use firesteel_types::{SparkType, Value, decimal, error};

use crate::data_types;
use crate::failure::{Failure, Result, required};
use crate::lower::build::call;
use crate::proto::expression::Literal;
use crate::proto::expression::literal::{self as message, LiteralType};

pub fn from_proto(literal: Literal) -> Result<Expr> {
    let (value, ty) = match required(literal.literal_type, "kind of literal")? {
        LiteralType::Null(ty) => (Value::Null, data_types::from_proto(Some(&ty))?),
        LiteralType::Binary(bytes) => (bytes.to_vec().into(), SparkType::Binary),
        LiteralType::Boolean(value) => (value.into(), SparkType::Boolean),
        LiteralType::Byte(n) => (Value::Int(i8::try_from(n).map_err(Failure::invalid)?.into()), SparkType::TinyInt),
        LiteralType::Short(n) => (Value::Int(i16::try_from(n).map_err(Failure::invalid)?.into()), SparkType::SmallInt),
        LiteralType::Integer(n) => (Value::Int(n.into()), SparkType::Int),
        LiteralType::Long(n) => (Value::Int(n), SparkType::BigInt),
        LiteralType::Float(x) => (Value::Float(plain(x.into())), SparkType::Float),
        LiteralType::Double(x) => (Value::Float(plain(x)), SparkType::Double),
        LiteralType::Decimal(number) => exact(&number.value)?,
        LiteralType::String(text) => (text.into(), SparkType::String),
        LiteralType::Date(days) => (Value::Int(days.into()), SparkType::Date),
        LiteralType::Timestamp(micros) => (Value::Int(micros), SparkType::Timestamp),
        LiteralType::TimestampNtz(micros) => (Value::Int(micros), SparkType::TimestampNtz),
        LiteralType::YearMonthInterval(months) => (Value::Int(months.into()), SparkType::YEAR_TO_MONTH),
        LiteralType::DayTimeInterval(micros) => (Value::Int(micros), SparkType::DAY_TO_SECOND),
        LiteralType::Array(array) => {
            return Ok(call("array", array.elements.into_iter().map(from_proto).collect::<Result<Vec<_>>>()?));
        }
        LiteralType::Map(map) => {
            let sides = map.keys.into_iter().zip(map.values).flat_map(<[_; 2]>::from);
            return Ok(call("map", sides.map(from_proto).collect::<Result<Vec<_>>>()?));
        }
        LiteralType::Struct(_) | LiteralType::SpecializedArray(_) => {
            return Err(Failure::unsupported("this kind of literal"));
        }
        LiteralType::CalendarInterval(_) => return Err(Failure::unsupported("an interval of both months and days")),
        LiteralType::Time(_) => return Err(Failure::unsupported("TIME")),
        LiteralType::TimestampNtzNanos(_) | LiteralType::TimestampLtzNanos(_) => {
            return Err(Failure::unsupported("a timestamp that is finer than a microsecond"));
        }
    };
    Ok(ExprKind::Literal(value, ty).into())
}

/// The engine has one NaN, so that it equals itself.
fn plain(x: f64) -> f64 {
    if x.is_nan() { f64::NAN } else { x }
}

/// A decimal has just the digits that it is written with, as in classic Spark.
fn exact(text: &str) -> Result<(Value<'static>, SparkType)> {
    let parsed = decimal::parse_big(text).and_then(|number| {
        let scale = number.fractional_digit_count().max(0);
        let precision = (number.digits() as i64 + scale - number.fractional_digit_count()).max(scale);
        let unscaled = (precision <= 38).then(|| decimal::parse(text, scale as i32))??;
        Some((Value::Decimal(unscaled), SparkType::decimal(precision as i32, scale as i32)))
    });
    Ok(parsed.ok_or_else(|| error!(DecimalTooPrecise, "{text} is not a decimal of at most 38 digits"))?)
}

#[expect(deprecated, reason = "clients before 4.1 know only these fields")]
pub fn to_proto(value: &Value<'_>, ty: &SparkType) -> Result<Literal> {
    let each = |values: &mut dyn Iterator<Item = &Value<'_>>, ty| {
        values.map(|value| to_proto(value, ty)).collect::<Result<Vec<_>>>()
    };
    let literal = match ty {
        _ if value.is_null() => LiteralType::Null(data_types::to_proto(ty)),
        SparkType::Boolean => LiteralType::Boolean(value.bool()),
        SparkType::TinyInt => LiteralType::Byte(value.int() as i32),
        SparkType::SmallInt => LiteralType::Short(value.int() as i32),
        SparkType::Int => LiteralType::Integer(value.int() as i32),
        SparkType::BigInt => LiteralType::Long(value.int()),
        SparkType::Float => LiteralType::Float(value.float() as f32),
        SparkType::Double => LiteralType::Double(value.float()),
        &SparkType::Decimal(precision, scale) => LiteralType::Decimal(message::Decimal {
            value: decimal::show(value.unscaled(), scale.into()),
            precision: Some(precision.into()),
            scale: Some(scale.into()),
        }),
        SparkType::String => LiteralType::String(value.text().to_owned()),
        SparkType::Binary => LiteralType::Binary(value.bytes().to_vec().into()),
        SparkType::Date => LiteralType::Date(value.int() as i32),
        SparkType::Timestamp => LiteralType::Timestamp(value.int()),
        SparkType::TimestampNtz => LiteralType::TimestampNtz(value.int()),
        SparkType::DayTime(_) => LiteralType::DayTimeInterval(value.int()),
        SparkType::Array { element, .. } => LiteralType::Array(message::Array {
            element_type: Some(data_types::to_proto(element)),
            elements: each(&mut value.list().iter(), element)?,
        }),
        other => return Err(Failure::unsupported(format_args!("an observed metric of type {other}"))),
    };
    Ok(Literal { literal_type: Some(literal), data_type: None })
}
