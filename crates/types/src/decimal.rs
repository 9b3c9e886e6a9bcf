//! Exact decimal numbers, held as an integer and a scale.

use std::str::FromStr;
use std::sync::LazyLock;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};

use crate::{SparkType, digits};

const POWERS: [i128; 39] = {
    let mut powers = [1; 39];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

/// The powers of ten that a double holds exactly.
pub(crate) const DOUBLE_POWERS: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = POWERS[at] as f64;
        at += 1;
    }
    powers
};

/// Ten to a power, if that fits.
#[inline]
pub fn power(exponent: i32) -> Option<i128> {
    POWERS.get(usize::try_from(exponent).ok()?).copied()
}

/// The number, if it has at most `precision` digits.
#[inline]
pub fn within(unscaled: i128, precision: i32) -> Option<i128> {
    (unscaled.unsigned_abs() < power(precision)? as u128).then_some(unscaled)
}

/// A product, if it fits. Most operands have 64 bits, and then need no costly check.
#[inline]
pub fn multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

/// A quotient. The mode is `Floor`, `Ceiling`, `Down`, `HalfEven` or `HalfUp`.
#[inline]
pub fn divide(dividend: i128, divisor: i128, mode: RoundingMode) -> i128 {
    let is_negative = (dividend < 0) != (divisor < 0);
    let dividend = dividend.unsigned_abs();
    let divisor = divisor.unsigned_abs();
    let quotient = match (u64::try_from(dividend), u64::try_from(divisor)) {
        (Ok(dividend), Ok(divisor)) => u128::from(dividend / divisor),
        _ => dividend / divisor,
    };
    let rest = dividend - quotient * divisor;
    let is_rounded_away = match mode {
        RoundingMode::Floor => is_negative && rest > 0,
        RoundingMode::Ceiling => !is_negative && rest > 0,
        RoundingMode::Down => false,
        RoundingMode::HalfEven if rest == divisor - rest => quotient % 2 == 1,
        _ => rest >= divisor - rest,
    };
    let magnitude = (quotient + u128::from(is_rounded_away)) as i128;
    if is_negative { magnitude.wrapping_neg() } else { magnitude }
}

/// A quotient, with halves rounded away from zero.
#[inline]
pub fn divide_half_up(dividend: i128, divisor: i128) -> i128 {
    divide(dividend, divisor, RoundingMode::HalfUp)
}

/// The same number at another scale, rounded if need be.
#[inline]
pub fn rescale(unscaled: i128, from: i32, to: i32) -> Option<i128> {
    match to - from {
        0 => Some(unscaled),
        more @ 1.. => multiply(unscaled, power(more)?),
        fewer => Some(power(-fewer).map_or(0, |divisor| divide_half_up(unscaled, divisor))),
    }
}

/// A decimal as a number of any size.
pub fn big(unscaled: i128, scale: i32) -> BigDecimal {
    BigDecimal::new(unscaled.into(), scale.into())
}

/// A number of any size, rounded to a scale.
pub fn from_big(number: &BigDecimal, scale: i32, mode: RoundingMode) -> Option<i128> {
    // A huge exponent would take all memory to write out.
    match number.digits() as i64 - number.fractional_digit_count() {
        _ if number.sign() == bigdecimal::num_bigint::Sign::NoSign => Some(0),
        40.. => None,
        ..-400 => Some(0),
        _ => number.with_scale_round(scale.into(), mode).into_bigint_and_scale().0.to_i128(),
    }
}

/// A number as Java's `BigDecimal` reads it.
pub fn parse_big(text: &str) -> Option<BigDecimal> {
    let mantissa = text.split(['e', 'E']).next()?;
    let digits = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let is_plain = digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') && text.len() < 2000;
    let number = is_plain.then(|| BigDecimal::from_str(text))?.ok()?;
    i32::try_from(number.fractional_digit_count()).is_ok().then_some(number)
}

/// The narrowest decimal type for a number as it is written, if there is one.
pub fn type_of(text: &str) -> Option<SparkType> {
    let number = parse_big(text)?;
    let scale = u8::try_from(number.fractional_digit_count()).ok()?;
    let precision = u8::try_from(number.digits()).ok()?.max(scale);
    (precision <= 38).then_some(SparkType::Decimal(precision, scale))
}

/// The shortest decimal that names a double, if that is finite.
pub fn shortest(x: f64) -> Option<BigDecimal> {
    let (digits, scale) = x.is_finite().then(|| digits::shortest(x))?;
    Some(big(digits.into(), scale))
}

/// The shortest decimal that names a double, rounded to a scale with no text made. `None` if that has over 14 digits.
///
/// The half between the two candidates has at most 15 digits, so it is the shortest decimal of its own nearest double.
/// The decimals therefore compare as their doubles do.
#[inline]
fn round_short(x: f64, scale: i32, mode: RoundingMode) -> Option<i64> {
    let unit = *DOUBLE_POWERS.get(usize::try_from(scale).ok()?)?;
    let magnitude = x.abs();
    let lower = Some(magnitude * unit).filter(|&scaled| scaled < 1e14)? as i64;
    let half = (lower as f64 + 0.5) / unit;
    let half_goes_up = mode == RoundingMode::HalfUp || lower % 2 == 1;
    let rounded = lower + i64::from(if half_goes_up { magnitude >= half } else { magnitude > half });
    Some(if x < 0.0 { -rounded } else { rounded })
}

/// The shortest decimal that names a double, at a scale. `None` if it is not finite, or too large.
#[inline]
pub fn from_double(x: f64, scale: i32) -> Option<i128> {
    round_short(x, scale, RoundingMode::HalfUp).map(i128::from).or_else(|| {
        let (digits, own_scale) = x.is_finite().then(|| digits::shortest(x))?;
        rescale(digits.into(), own_scale, scale)
    })
}

/// Rounds the shortest decimal that names a double, as Spark does, and not the binary fraction itself. The mode is
/// `HalfUp` or `HalfEven`.
#[inline]
pub fn round_double(x: f64, places: i32, mode: RoundingMode) -> f64 {
    match round_short(x, places, mode) {
        Some(rounded) => rounded as f64 / DOUBLE_POWERS[places as usize],
        None => round_long(x, places, mode),
    }
}

fn round_long(x: f64, places: i32, mode: RoundingMode) -> f64 {
    if !x.is_finite() {
        return x;
    }
    let (digits, scale) = digits::shortest(x);
    if scale <= places {
        return x + 0.0;
    }
    let rounded = power(scale - places).map_or(0, |unit| divide(digits.into(), unit, mode));
    format!("{rounded}e{}", -places).parse().unwrap_or(x)
}

/// Text as a number at a scale.
pub fn parse(text: &str, scale: i32) -> Option<i128> {
    if let Some((digits, own_scale)) = parse_short(text.as_bytes()) {
        return rescale(digits.into(), own_scale, scale);
    }
    from_big(&parse_big(&text.chars().map(ascii_digit).collect::<String>())?, scale, RoundingMode::HalfUp)
}

/// The digits and the scale of a number of up to 18 digits, which has no exponent.
#[inline]
fn parse_short(text: &[u8]) -> Option<(i64, i32)> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if unsigned.len() > 18 || matches!(unsigned, b"" | b".") {
        return None;
    }
    let mut digits = 0;
    let mut scale = None;
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if scale.is_none() => scale = Some((unsigned.len() - at - 1) as i32),
            _ => return None,
        }
    }
    Some((if unsigned.len() < text.len() { -digits } else { digits }, scale.unwrap_or(0)))
}

/// Java takes the digits of any script for a decimal, if they are one UTF-16 unit long.
fn ascii_digit(c: char) -> char {
    static DIGITS: LazyLock<ClassUnicode> =
        LazyLock::new(|| match regex_syntax::parse(r"[\p{Nd}&&[\x{80}-\x{FFFF}]]").map(Hir::into_kind) {
            Ok(HirKind::Class(Class::Unicode(digits))) => digits,
            _ => unreachable!("the pattern is a class"),
        });
    // Each of these ranges goes from zero to nine.
    let range = DIGITS.iter().take_while(|range| range.start() <= c).find(|range| c <= range.end());
    range.and_then(|range| char::from_digit(u32::from(c) - u32::from(range.start()), 10)).unwrap_or(c)
}

/// The digits with their point.
pub fn show(unscaled: i128, scale: i32) -> String {
    let mut text = String::new();
    write(unscaled, scale, &mut text);
    text
}

/// Appends the digits with their point.
pub fn write(unscaled: i128, scale: i32, out: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(unscaled.unsigned_abs()) {
        Ok(narrow) => buffer.format(narrow),
        Err(_) => buffer.format(unscaled.unsigned_abs()),
    };
    let scale = scale.max(0) as usize;
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    if unscaled < 0 {
        out.push('-');
    }
    out.push_str(if whole.is_empty() { "0" } else { whole });
    if scale > 0 {
        out.push('.');
        out.extend(std::iter::repeat_n('0', scale - fraction.len()));
        out.push_str(fraction);
    }
}

/// As Java's `BigDecimal` writes it: with an exponent if its first digit is more than six places after the point.
pub fn show_as_java(unscaled: i128, scale: i32) -> String {
    let mut text = String::new();
    write_as_java(unscaled, scale, &mut text);
    text
}

/// Appends what [`show_as_java`] gives.
pub fn write_as_java(unscaled: i128, scale: i32, out: &mut String) {
    let further_digits = || unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as i32;
    if scale <= 6 || further_digits() - scale >= -6 {
        return write(unscaled, scale, out);
    }
    write(unscaled, further_digits(), out);
    out.push('E');
    out.push_str(itoa::Buffer::new().format(further_digits() - scale));
}

/// The nearest double.
#[inline]
pub fn to_double(unscaled: i128, scale: i32) -> f64 {
    match DOUBLE_POWERS.get(scale as usize) {
        // Both are exact as doubles, so their quotient is rounded once.
        Some(divisor) if unscaled.unsigned_abs() < 1 << 53 => unscaled as i64 as f64 / divisor,
        _ => show(unscaled, scale).parse().unwrap_or(f64::NAN),
    }
}
