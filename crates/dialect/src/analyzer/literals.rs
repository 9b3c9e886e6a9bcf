//! The types and values of literals.

use datafusion::arrow::datatypes::DataType;
use sqlparser::ast;

use crate::functions::Typed;
use crate::syntax::interval_value;
use crate::time::{self, Zone};
use crate::{Problem, Result, Value, decimal, text, types};

pub fn literal(value: &ast::Value) -> Result<Typed> {
    let invalid = || Problem::new(format_args!("{value} is not a valid literal, or is out of its type's range"));
    match value {
        ast::Value::Null => Typed::null(DataType::Null),
        &ast::Value::Boolean(value) => Typed::literal(value, DataType::Boolean),
        ast::Value::SingleQuotedString(text) => Ok(Typed::text(text)),
        ast::Value::Number(digits, _) => {
            number(&digits.to_ascii_uppercase()).ok_or_else(invalid).and_then(|(value, ty)| Typed::literal(value, ty))
        }
        ast::Value::HexStringLiteral(digits) => {
            let digits: Vec<_> =
                digits.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>().ok_or_else(invalid)?;
            let bytes: Vec<u8> = digits
                .rchunks(2)
                .rev()
                .map(|pair| pair.iter().fold(0, |byte, &digit| byte * 16 + digit as u8))
                .collect();
            Typed::literal(bytes, DataType::Binary)
        }
        _ => Err(invalid()),
    }
}

fn number(written: &str) -> Option<(Value<'static>, DataType)> {
    let digits = written.trim_end_matches(['Y', 'S', 'L', 'D', 'F', 'B']);
    let exact = || {
        let number = decimal::parse_big(digits)?;
        let scale = number.fractional_digit_count().max(0);
        let precision = (number.digits() as i64 + scale - number.fractional_digit_count()).max(scale);
        (precision <= 38).then(|| types::decimal(precision as i32, scale as i32))
    };
    let ty = match &written[digits.len()..] {
        "Y" => DataType::Int8,
        "S" => DataType::Int16,
        "L" => DataType::Int64,
        "F" => DataType::Float32,
        "D" => DataType::Float64,
        "" if digits.contains('E') => DataType::Float64,
        "" if digits.parse::<i32>().is_ok() => DataType::Int32,
        "" if digits.parse::<i64>().is_ok() => DataType::Int64,
        _ => exact()?,
    };
    Some((text::parse(digits, &ty, Zone::UTC).filter(|value| value.float().is_finite())?.into_owned(), ty))
}

/// `DATE '...'`, `TIMESTAMP '...'` or `INTERVAL ...`.
pub fn typed_literal(kind: &str, written: &str, zone: Zone) -> Result<Typed> {
    let ty = match kind.to_ascii_lowercase().as_str() {
        "interval" => return interval_value(written).and_then(|(ty, amount)| Typed::literal(amount, ty)),
        "date" => DataType::Date32,
        "timestamp_ntz" => types::LOCAL_TIMESTAMP,
        _ => types::timestamp(),
    };
    let value = text::parse(written, &ty, zone).or_else(|| text::datetime((special(written, zone)?, None), &ty, zone));
    Typed::literal(
        value.ok_or_else(|| Problem::new(format_args!("'{written}' is not a valid {}", types::name(&ty))))?,
        ty,
    )
}

fn special(word: &str, zone: Zone) -> Option<i64> {
    let now = zone.local(chrono::Utc::now().timestamp_micros()).ok()?;
    let days = ["yesterday", "today", "tomorrow"].iter().position(|day| word.eq_ignore_ascii_case(day))?;
    Some((now.div_euclid(time::DAY) + days as i64 - 1) * time::DAY)
}
