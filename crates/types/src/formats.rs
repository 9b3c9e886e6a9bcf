//! How dates, timestamps and numbers stand in CSV and JSON.

use std::borrow::Cow;
use std::sync::LazyLock;

use crate::digits::push_padded;
use crate::time::{self, DAY, HOUR, MINUTE, Pattern, SECOND, Zone};
use crate::{Result, SparkType, TimeParser, Value, decimal, text};

/// The patterns for a date, a timestamp and a timestamp with no zone, where options give them.
#[derive(Clone, Debug)]
pub struct TimeFormats {
    zone: Zone,
    patterns: [Option<Pattern>; 3],
    parser: TimeParser,
}

/// The options `dateFormat`, `timestampFormat` and `timestampNTZFormat`.
#[derive(Clone, Copy)]
pub struct TimePatterns<'a> {
    /// For `DATE`.
    pub date: Option<&'a str>,
    /// For `TIMESTAMP`.
    pub timestamp: Option<&'a str>,
    /// For `TIMESTAMP_NTZ`.
    pub timestamp_ntz: Option<&'a str>,
}

/// The positions of the patterns.
const DATE: usize = 0;
const TIMESTAMP: usize = 1;
const TIMESTAMP_NTZ: usize = 2;

fn slot(ty: &SparkType) -> Option<usize> {
    match ty {
        SparkType::Date => Some(DATE),
        SparkType::Timestamp => Some(TIMESTAMP),
        SparkType::TimestampNtz => Some(TIMESTAMP_NTZ),
        _ => None,
    }
}

impl TimeFormats {
    /// Spark's defaults.
    pub fn new(zone: Zone) -> Self {
        Self::with_patterns(zone, Default::default())
    }

    /// Like Spark's defaults, but a timestamp keeps all six digits of its fraction.
    pub fn exact(zone: Zone) -> Self {
        let with_zone =
            |zone| Pattern::for_writing(&format!("yyyy-MM-dd'T'HH:mm:ss.SSSSSS{zone}"), TimeParser::Corrected).ok();
        Self::with_patterns(zone, [None, with_zone("XXXXX"), with_zone("")])
    }

    /// With the patterns of a file's options. Spark 2's parser has patterns of its own, and knows no `TIMESTAMP_NTZ`.
    pub fn for_files(zone: Zone, given: TimePatterns<'_>, parser: TimeParser) -> Result<Self> {
        let pattern = |given: Option<&str>, legacy_default: &str| {
            let text = given.or((parser == TimeParser::Legacy).then_some(legacy_default));
            text.map(|text| Pattern::for_files(text, parser)).transpose()
        };
        let patterns = [
            pattern(given.date, "yyyy-MM-dd")?,
            pattern(given.timestamp, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX")?,
            given.timestamp_ntz.map(|text| Pattern::for_files(text, TimeParser::Corrected)).transpose()?,
        ];
        Ok(Self { zone, patterns, parser })
    }

    fn with_patterns(zone: Zone, patterns: [Option<Pattern>; 3]) -> Self {
        Self { zone, patterns, parser: TimeParser::Corrected }
    }

    /// The zone in which timestamps are read and written.
    pub fn zone(&self) -> Zone {
        self.zone
    }

    /// Whether values of a type are read by a pattern.
    pub(crate) fn has_pattern(&self, ty: &SparkType) -> bool {
        slot(ty).is_some_and(|slot| self.patterns[slot].is_some())
    }

    /// A date or a timestamp, or `None` if the text is not one. Without a pattern it is read as `CAST` reads it, and
    /// so it is under the `LEGACY` policy if it does not fit the pattern. Only the `EXCEPTION` policy gives an error.
    pub fn parse(&self, written: &str, ty: &SparkType) -> Result<Option<Value<'static>>> {
        let value = self.parse_strictly(written, ty)?;
        let falls_back = self.parser == TimeParser::Legacy && *ty != SparkType::TimestampNtz;
        Ok(if value.is_none() && falls_back { self.cast(written, ty) } else { value })
    }

    /// Whether a text suggests that its column is of a type.
    pub fn fits(&self, written: &str, ty: &SparkType) -> bool {
        static ISO_DATE: LazyLock<Pattern> =
            LazyLock::new(|| Pattern::for_reading("yyyy-MM-dd", TimeParser::Corrected).expect("this pattern is valid"));
        match ty {
            // Spark 2 inferred no dates.
            SparkType::Date if self.parser == TimeParser::Legacy => false,
            SparkType::Date if !self.has_pattern(ty) => matches!(ISO_DATE.parse(written), Ok(Some(_))),
            _ => matches!(self.parse_strictly(written, ty), Ok(Some(_))),
        }
    }

    fn parse_strictly(&self, written: &str, ty: &SparkType) -> Result<Option<Value<'static>>> {
        Ok(match slot(ty).and_then(|slot| self.patterns[slot].as_ref()) {
            Some(pattern) => pattern.parse(written)?.and_then(|time| text::datetime(time, ty, self.zone)),
            None => self.cast(written, ty),
        })
    }

    fn cast(&self, written: &str, ty: &SparkType) -> Option<Value<'static>> {
        text::parse(written, ty, self.zone).map(Value::into_owned)
    }

    /// Any value that is not NULL.
    pub fn show<'a>(&self, value: &'a Value<'_>, ty: &SparkType) -> Result<Cow<'a, str>> {
        if let Value::Text(_) | Value::Bytes(_) = value {
            return text::show(value, ty, self.zone);
        }
        let mut shown = String::new();
        self.write(value, ty, &mut shown).map(|()| shown.into())
    }

    /// Appends what [`show`](Self::show) gives.
    #[inline]
    pub fn write(&self, value: &Value<'_>, ty: &SparkType, out: &mut String) -> Result<()> {
        match (value, slot(ty)) {
            (&Value::Decimal(unscaled), _) => decimal::write_as_java(unscaled, ty.scale(), out),
            (&Value::Bool(value), _) => out.push_str(if value { "true" } else { "false" }),
            (_, Some(slot)) => self.write_time(value.int(), slot, out)?,
            (_, None) => text::write(value, ty, self.zone, out)?,
        }
        Ok(())
    }

    fn write_time(&self, time: i64, slot: usize, out: &mut String) -> Result<()> {
        match (&self.patterns[slot], slot) {
            (Some(pattern), DATE) => pattern.write(time.saturating_mul(DAY), Zone::UTC, out),
            (Some(pattern), TIMESTAMP) => pattern.write(time, self.zone, out),
            (Some(pattern), _) => pattern.write(time, Zone::UTC, out),
            (None, DATE) => time::write_date(time, out),
            (None, TIMESTAMP) => {
                let offset = self.zone.offset(time)?;
                write_clock(Zone::Fixed(offset).local(time)?, out).map(|()| write_offset(offset, out))
            }
            (None, _) => write_clock(time, out),
        }
    }
}

/// As the pattern `yyyy-MM-dd'T'HH:mm:ss.SSS`.
fn write_clock(local: i64, out: &mut String) -> Result<()> {
    time::write_date(local.div_euclid(DAY), out)?;
    let time = local.rem_euclid(DAY);
    for (mark, field) in [('T', time / HOUR), (':', time % HOUR / MINUTE), (':', time % MINUTE / SECOND)] {
        out.push(mark);
        push_padded(out, field as u32, 2);
    }
    out.push('.');
    push_padded(out, (time % SECOND / 1000) as u32, 3);
    Ok(())
}

/// As the pattern `XXXXX`.
fn write_offset(offset: i32, out: &mut String) {
    if offset == 0 {
        return out.push('Z');
    }
    let seconds = offset.unsigned_abs();
    out.push(if offset < 0 { '-' } else { '+' });
    push_padded(out, seconds / 3600, 2);
    out.push(':');
    push_padded(out, seconds / 60 % 60, 2);
    if !seconds.is_multiple_of(60) {
        out.push(':');
        push_padded(out, seconds % 60, 2);
    }
}
