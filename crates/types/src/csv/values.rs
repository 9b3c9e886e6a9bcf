//! The value of a field, and the type that it suggests.

use std::mem::discriminant;

use super::Dialect;
use crate::column::Builder;
use crate::formats::TimeFormats;
use crate::inference::merge;
use crate::plain_number::{PlainNumber, push_number};
use crate::time::Zone;
use crate::{Result, SparkType, Value, text};

impl Dialect {
    /// Adds a field's value to a column. False if the field is not a value of the type, and so is NULL.
    #[inline(always)]
    pub fn push(&self, field: Option<&str>, ty: &SparkType, times: &TimeFormats, column: &mut Builder) -> Result<bool> {
        match field.filter(|written| *written != self.null_value) {
            Some(written) if matches!(ty, SparkType::String) => column.push_text(written),
            Some(written) if ty.is_numeric() && !self.is_word(written) && push_number(written, ty, column) => {}
            _ => return self.push_other(field, ty, times, column),
        }
        Ok(true)
    }

    fn push_other(
        &self,
        field: Option<&str>,
        ty: &SparkType,
        times: &TimeFormats,
        column: &mut Builder,
    ) -> Result<bool> {
        let value = self.value(field, ty, times)?;
        column.push(value.as_ref().unwrap_or(&Value::Null));
        Ok(value.is_some())
    }

    /// Whether a text stands for a double that is not finite. An option can make even `-1` do that.
    #[inline(always)]
    fn is_word(&self, written: &str) -> bool {
        let is = |word: &String| word.as_bytes().last() == written.as_bytes().last() && word == written;
        is(&self.nan) || is(&self.infinity) || is(&self.negative_infinity)
    }

    /// A field's value. `None` if the field is not a value of the type.
    fn value<'a>(&self, field: Option<&'a str>, ty: &SparkType, times: &TimeFormats) -> Result<Option<Value<'a>>> {
        let Some(written) = field.filter(|written| *written != self.null_value) else { return Ok(Some(Value::Null)) };
        Ok(match ty {
            SparkType::Boolean => ["false", "true"]
                .iter()
                .position(|word| written.eq_ignore_ascii_case(word))
                .map(|at| Value::Bool(at == 1)),
            SparkType::Float | SparkType::Double => match written {
                _ if written == self.nan => Some(f64::NAN.into()),
                _ if written == self.negative_infinity => Some(f64::NEG_INFINITY.into()),
                _ if written == self.infinity => Some(f64::INFINITY.into()),
                _ => text::parse_float_as_java(written, ty).map(Value::Float),
            },
            _ if ty.is_datetime() => times.parse(written, ty)?,
            // Unlike `CAST`, Spark's reader takes no space around these.
            _ if ty.is_numeric() && text::trimmed(written).len() < written.len() => None,
            SparkType::Decimal(..) if written.contains(',') => {
                text::parse(&written.replace(',', ""), ty, Zone::UTC).map(Value::into_owned)
            }
            _ => text::parse(written, ty, Zone::UTC),
        })
    }

    /// Makes the type of a column's values so far the narrowest that also holds one more.
    #[inline]
    pub fn widen(&self, known: &mut SparkType, field: Option<&str>, times: &TimeFormats) {
        let Some(written) = field.filter(|written| !written.is_empty() && *written != self.null_value) else { return };
        let is_held = match known {
            SparkType::String => true,
            SparkType::Int => PlainNumber::parse(written).and_then(PlainNumber::integer::<i32>).is_some(),
            SparkType::BigInt => PlainNumber::parse(written).and_then(PlainNumber::integer::<i64>).is_some(),
            SparkType::Double => PlainNumber::parse(written).is_some(),
            SparkType::Date | SparkType::Timestamp => times.fits(written, known),
            SparkType::Boolean => matches!(self.value(field, known, times), Ok(Some(_))),
            _ => false,
        };
        if !is_held {
            *known = self.widened(known, written, times);
        }
    }

    fn widened(&self, known: &SparkType, written: &str, times: &TimeFormats) -> SparkType {
        let digits = written.trim_start_matches(['-', '+']).trim_start_matches('0').len();
        let fits = |ty: &SparkType| match ty {
            SparkType::Decimal(..) => {
                written.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit())
                    && (1..=38).contains(&digits)
            }
            SparkType::Date if !self.infers_dates => false,
            _ if ty.is_datetime() => times.fits(written, ty),
            _ => matches!(self.value(Some(written), ty, times), Ok(Some(_))),
        };
        let candidates = [
            SparkType::Int,
            SparkType::BigInt,
            SparkType::Decimal(digits.min(38) as u8, 0),
            SparkType::Double,
            SparkType::Date,
            SparkType::Timestamp,
            SparkType::Boolean,
        ];
        // Like Spark, this does not go back to a type that the column has outgrown.
        let outgrown = candidates.iter().position(|ty| discriminant(ty) == discriminant(known)).unwrap_or(0);
        merge(known, &candidates.into_iter().skip(outgrown).find(fits).unwrap_or(SparkType::String))
    }
}
