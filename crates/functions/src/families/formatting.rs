//! Numbers and other values as text, in Java's ways.

use bigdecimal::{BigDecimal, RoundingMode};
use firesteel_types::decimal::shortest;
use firesteel_types::{Result, Semantics, SparkError, Value, decimal, refuse, text};

use super::decimal_patterns::{DecimalPattern, grouped};
use crate::function::{Function, Nulls, rows, rows_with_nulls};
use crate::kernel::Row;
use crate::prepared::Prepare;

pub const FUNCTIONS: &[Function] = &[
    rows("format_number(number, int) -> string", format_number).nulls(Nulls::Always),
    rows("format_number(number, string) -> string", |a| a.prepared::<DecimalPattern>(1)?.format(&a[0], &a.types[0]))
        .prepares::<DecimalPattern>(1)
        .nulls(Nulls::Always),
    rows_with_nulls("format_string|printf(string, any*)", format_string)
        .prepares::<Format>(0)
        .nulls(Nulls::IfFirstArgument),
];

fn format_number<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let Ok(places) = usize::try_from(a[1].int().min(340)) else { return Ok(Value::Null) };
    DecimalPattern::with_places(places).format(&a[0], &a.types[0])
}

/// `%[argument$][flags][width][.precision]letter`.
struct Specifier<'a> {
    argument: Option<usize>,
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    letter: char,
}

impl<'a> Specifier<'a> {
    /// Reads one from just after its `%`, and gives what follows it.
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let (body, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && !"$-+ ,.".contains(c))?);
        let number = |digits: &str| digits.parse::<u16>().ok().map(usize::from);
        let (argument, body) = body
            .split_once('$')
            .map_or(Some((None, body)), |(digits, body)| Some((Some(number(digits).filter(|&n| n > 0)?), body)))?;
        let (body, precision) =
            body.split_once('.').map_or(Some((body, None)), |(body, digits)| Some((body, Some(number(digits)?))))?;
        let (flags, width) = body.split_at(body.find(|c| ('1'..='9').contains(&c)).unwrap_or(body.len()));
        let width = if width.is_empty() { 0 } else { number(width)? };
        let mut rest = rest.chars();
        Some((Self { argument, flags, width, precision, letter: rest.next()? }, rest.as_str()))
    }

    fn number(&self, is_negative: bool, digits: String) -> String {
        let sign: String = if is_negative { "-".into() } else { self.flags.matches(['+', ' ']).take(1).collect() };
        let digits = if self.flags.contains(',') { grouped(digits, 3) } else { digits };
        let width = if self.flags.contains('0') { self.width.saturating_sub(sign.len()) } else { 0 };
        if sign.is_empty() && digits.len() >= width { digits } else { format!("{sign}{digits:0>width$}") }
    }

    fn write(&self, a: &Row<'_>, at: usize) -> Result<Option<String>> {
        let ty = &a.types[at];
        let places = self.precision.unwrap_or(6) as i64;
        let is_plain = !ty.is_nested() && !ty.is_datetime() && !ty.is_interval() && !ty.is_binary();
        let cut = |text: &str| text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        Ok(Some(match (self.letter.to_ascii_lowercase(), &a[at]) {
            ('b', value) => (!matches!(value, Value::Null | Value::Bool(false))).to_string(),
            (_, Value::Null) => cut("null"),
            ('s', &Value::Decimal(unscaled)) => cut(&decimal::show_as_java(unscaled, ty.scale())),
            ('s', value) if is_plain => cut(&text::show(value, ty, a.kernel.zone())?),
            ('d', &Value::Int(n)) if is_plain => self.number(n < 0, n.unsigned_abs().to_string()),
            ('x', &Value::Int(n)) if is_plain => {
                self.number(false, format!("{:x}", n as u64 & u64::MAX >> (64 - 8 * ty.width().unwrap_or(8))))
            }
            ('f', &Value::Float(x))
                if places <= 38
                    && let Some(rounded) = decimal::from_double(x.abs(), places as i32) =>
            {
                self.number(x.is_sign_negative(), decimal::show(rounded, places as i32))
            }
            (letter @ ('f' | 'e'), &Value::Float(x)) => {
                let Some(exact) = shortest(x.abs()) else {
                    return Ok(Some(text::show(&a[at], ty, a.kernel.zone())?.into()));
                };
                let digits = if letter == 'f' {
                    exact.with_scale_round(places, RoundingMode::HalfUp).to_plain_string()
                } else {
                    let rounded = exact.with_prec(places as u64 + 1);
                    let power =
                        if x == 0.0 { 0 } else { rounded.digits() as i64 - rounded.fractional_digit_count() - 1 };
                    format!(
                        "{}e{power:+03}",
                        (rounded * BigDecimal::new(1.into(), power)).with_scale(places).to_plain_string()
                    )
                };
                self.number(x.is_sign_negative(), digits)
            }
            _ => return Ok(None),
        }))
    }
}

/// A format all of whose specifiers are supported.
struct Format;

impl Prepare for Format {
    fn prepare(format: &str, _: &Semantics) -> Result<Self> {
        let mut rest = format;
        while let Some((_, after)) = rest.split_once('%') {
            let known = Specifier::parse(after).filter(|(specifier, _)| "%nbBsSdxXfeE".contains(specifier.letter));
            rest = known.ok_or_else(|| SparkError::unsupported(format_args!("the format '{format}'")))?.1;
        }
        Ok(Self)
    }
}

fn format_string<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let mut result = String::new();
    let mut rest = a[0].text();
    let mut taken = 0;
    while let Some((before, after)) = rest.split_once('%') {
        let (specifier, after) = Specifier::parse(after)
            .ok_or_else(|| SparkError::unsupported(format_args!("the format '{}'", a[0].text())))?;
        let Specifier { letter, width, .. } = specifier;
        taken += usize::from(specifier.argument.is_none() && !matches!(letter, '%' | 'n'));
        let text = match (letter, specifier.argument.unwrap_or(taken)) {
            ('%', _) => "%".into(),
            ('n', _) => "\n".into(),
            (_, at) if at >= a.len() => refuse!("the format '{}' needs more arguments", a[0].text()),
            (_, at) => specifier
                .write(a, at)?
                .ok_or_else(|| SparkError::unsupported(format_args!("%{letter} for {}", a.types[at])))?,
        };
        let text = if letter.is_uppercase() { text.to_uppercase() } else { text };
        let padding = std::iter::repeat_n(' ', if width == 0 { 0 } else { width.saturating_sub(text.chars().count()) });
        result += before;
        if specifier.flags.contains('-') {
            result += &text;
            result.extend(padding);
        } else {
            result.extend(padding);
            result += &text;
        }
        a.kernel.check_size(result.len())?;
        rest = after;
    }
    Ok((!a[0].is_null()).then(|| result + rest).into())
}
