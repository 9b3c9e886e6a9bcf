//! Reads a number of CSV or JSON into its column, if it has the form that programs write. Any other form, valid or not,
//! is left to the parsers of `CAST`.

use crate::column::Builder;
use crate::{SparkType, decimal};

/// Any number of so many digits fits in 64 bits.
const MAX_DIGITS: usize = 19;

/// A number such as `-12` or `3.50`.
#[derive(Clone, Copy)]
pub struct PlainNumber {
    is_negative: bool,
    digits: u64,
    /// How many of the digits follow the point.
    scale: usize,
}

/// Adds the digits at the start of some bytes to a number, and says how many they are.
#[inline(always)]
fn add_digits(bytes: &[u8], number: &mut u64) -> usize {
    let mut count = 0;
    while let Some(digit) = bytes.get(count).map(|byte| byte.wrapping_sub(b'0')).filter(|&digit| digit < 10) {
        *number = number.wrapping_mul(10).wrapping_add(digit.into());
        count += 1;
    }
    count
}

impl PlainNumber {
    #[inline(always)]
    pub fn parse(text: &str) -> Option<Self> {
        let is_negative = text.starts_with('-');
        let bytes = &text.as_bytes()[usize::from(is_negative)..];
        let mut digits = 0;
        let whole = add_digits(bytes, &mut digits);
        let scale = match &bytes[whole..] {
            [] => 0,
            [b'.', fraction @ ..] if !fraction.is_empty() && add_digits(fraction, &mut digits) == fraction.len() => {
                fraction.len()
            }
            _ => return None,
        };
        (whole > 0 && whole + scale <= MAX_DIGITS).then_some(Self { is_negative, digits, scale })
    }

    #[inline(always)]
    fn unscaled(self) -> i128 {
        if self.is_negative { -i128::from(self.digits) } else { self.digits.into() }
    }

    /// As an integer of some Rust type, if it is one.
    #[inline(always)]
    pub fn integer<T: TryFrom<i128> + Into<i64>>(self) -> Option<i64> {
        T::try_from(self.unscaled()).ok().filter(|_| self.scale == 0).map(Into::into)
    }

    /// As a double, if its digits are exact in one. The quotient is then rounded only once.
    #[inline(always)]
    pub fn double(self) -> Option<f64> {
        let size = (self.digits < 1 << 53).then(|| self.digits as i64 as f64 / decimal::DOUBLE_POWERS[self.scale])?;
        Some(if self.is_negative { -size } else { size })
    }
}

/// Adds a number to a column of a numeric type. False, with nothing added, unless it is a plain one that fits.
#[inline(always)]
pub fn push_number(text: &str, ty: &SparkType, column: &mut Builder) -> bool {
    let Some(number) = PlainNumber::parse(text) else { return false };
    let pushed = match *ty {
        SparkType::TinyInt => number.integer::<i8>().map(|n| column.push_int(n)),
        SparkType::SmallInt => number.integer::<i16>().map(|n| column.push_int(n)),
        SparkType::Int => number.integer::<i32>().map(|n| column.push_int(n)),
        SparkType::BigInt => number.integer::<i64>().map(|n| column.push_int(n)),
        SparkType::Float => text.parse::<f32>().ok().map(|x| column.push_float(x.into())),
        SparkType::Double => number.double().or_else(|| text.parse().ok()).map(|x| column.push_float(x)),
        SparkType::Decimal(precision, scale) => decimal::rescale(number.unscaled(), number.scale as i32, scale.into())
            .and_then(|unscaled| decimal::within(unscaled, precision.into()))
            .map(|unscaled| column.push_decimal(unscaled)),
        _ => None,
    };
    pushed.is_some()
}
