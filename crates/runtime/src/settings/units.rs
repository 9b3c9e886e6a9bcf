//! Values as Spark writes them. Each parser's error says what was expected.

use std::time::Duration;

/// A value, or else what its text must be.
pub type Parsed<T> = Result<T, &'static str>;

pub(crate) const MIB: u64 = 1 << 20;

fn number_and_unit(text: &str) -> Option<(u64, String)> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    Some((number.parse().ok()?, unit.trim_start().to_ascii_lowercase()))
}

/// A time. A bare number counts in `bare`.
pub fn duration(bare: Duration) -> impl Fn(&str) -> Parsed<Duration> {
    move |text| {
        let parsed = number_and_unit(text).and_then(|(number, unit)| {
            let micros = match unit.as_str() {
                "" => bare.as_micros() as u64,
                "us" => 1,
                "ms" => 1_000,
                "s" => 1_000_000,
                "m" | "min" => 60_000_000,
                "h" => 3_600_000_000,
                "d" => 86_400_000_000,
                _ => return None,
            };
            number.checked_mul(micros).map(Duration::from_micros)
        });
        parsed.ok_or("a whole number with a unit, such as 500ms, 3s or 2min")
    }
}

/// A number of bytes, in powers of 1024. A bare number counts in units of `bare` bytes.
pub fn size(bare: u64) -> impl Fn(&str) -> Parsed<u64> {
    move |text| {
        let parsed = number_and_unit(text).and_then(|(number, unit)| {
            number.checked_mul(match unit.as_str() {
                "" => bare,
                "b" => 1,
                "k" | "kb" | "ki" | "kib" => 1 << 10,
                "m" | "mb" | "mi" | "mib" => 1 << 20,
                "g" | "gb" | "gi" | "gib" => 1 << 30,
                "t" | "tb" | "ti" | "tib" => 1 << 40,
                _ => return None,
            })
        });
        parsed.ok_or("a whole number with a unit, such as 64k, 512m or 2g")
    }
}

/// The most of anything that is counted: cores, executors, partitions, tries.
pub const MAX_COUNT: u32 = 1_000_000;

/// A number of bytes above zero.
pub fn positive_size(text: &str) -> Parsed<u64> {
    Some(size(1)(text)?).filter(|&bytes| bytes > 0).ok_or("above zero")
}

/// A whole number from 1.
pub fn count(text: &str) -> Parsed<u32> {
    text.parse().ok().filter(|n| (1..=MAX_COUNT).contains(n)).ok_or("a whole number from 1 to 1000000")
}

/// A whole number from 0.
pub fn count_or_zero(text: &str) -> Parsed<u32> {
    text.parse().ok().filter(|&n| n <= MAX_COUNT).ok_or("a whole number from 0 to 1000000")
}

/// A number from 0 to 1.
pub fn fraction(text: &str) -> Parsed<f64> {
    text.parse().ok().filter(|n| (0.0..=1.0).contains(n)).ok_or("a number from 0 to 1")
}

/// A number by which something is multiplied.
pub fn factor(text: &str) -> Parsed<f64> {
    text.parse().ok().filter(|n| (0.0..=1e6).contains(n)).ok_or("a number from 0 to 1000000")
}

/// `true` or `false`, in any case.
pub fn boolean(text: &str) -> Parsed<bool> {
    text.to_ascii_lowercase().parse().or(Err("true or false"))
}

/// Any text.
pub fn text(text: &str) -> Parsed<String> {
    Ok(text.to_owned())
}

pub(crate) fn identifier(text: &str) -> Parsed<String> {
    let fits = (1..=100).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    fits.then(|| text.to_owned()).ok_or("1 to 100 letters, digits, hyphens and underscores")
}

/// One of log4j's levels.
pub fn log_level(text: &str) -> Parsed<tracing::level_filters::LevelFilter> {
    match text.to_ascii_uppercase().as_str() {
        "ALL" => "TRACE",
        "FATAL" => "ERROR",
        level @ ("OFF" | "ERROR" | "WARN" | "INFO" | "DEBUG" | "TRACE") => level,
        _ => "?",
    }
    .parse()
    .or(Err("OFF, ERROR, WARN, INFO, DEBUG or TRACE"))
}
