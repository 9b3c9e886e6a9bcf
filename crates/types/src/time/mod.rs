//! Dates, timestamps and time zones. A date is a number of days since 1970, and a timestamp a number of microseconds.

mod iso;
pub mod julian;
mod legacy;
mod offset;
mod pattern;
mod zone;
mod zone_names;

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime};

use crate::{Result, SparkError, error};
pub use iso::{parse_date, parse_timestamp, write_date, write_timestamp};
pub use pattern::Pattern;
pub use pattern::{DAY_NAMES, MONTH_NAMES};
pub use zone::Zone;

/// The microseconds in a second.
pub const SECOND: i64 = 1_000_000;
/// The microseconds in a minute.
pub const MINUTE: i64 = 60 * SECOND;
/// The microseconds in an hour.
pub const HOUR: i64 = 60 * MINUTE;
/// The microseconds in a day.
pub const DAY: i64 = 24 * HOUR;

/// The error for a date or a timestamp that its type cannot hold.
#[cold]
pub fn out_of_range() -> SparkError {
    error!(DatetimeOverflow, "a date or a timestamp is out of range")
}

/// The date that is some days after the start of 1970.
#[inline]
pub fn date(days: i64) -> Result<NaiveDate> {
    i32::try_from(days).ok().and_then(NaiveDate::from_epoch_days).ok_or_else(out_of_range)
}

/// The days from the start of 1970 to a date.
#[inline]
pub fn days(date: NaiveDate) -> i64 {
    date.to_epoch_days().into()
}

/// What a clock shows, from the microseconds since it showed the start of 1970.
#[inline]
pub fn clock(micros: i64) -> Result<NaiveDateTime> {
    DateTime::from_timestamp_micros(micros).map(|time| time.naive_utc()).ok_or_else(out_of_range)
}

/// The same day some months on, or that month's last.
pub fn add_months(day: i64, months: i64) -> Result<i64> {
    let from = date(day)?;
    let count = Months::new(u32::try_from(months.unsigned_abs()).map_err(|_| out_of_range())?);
    if months < 0 { from.checked_sub_months(count) } else { from.checked_add_months(count) }
        .map(days)
        .ok_or_else(out_of_range)
}

/// The months from the start of the year 0 to a date.
pub fn month_number(date: NaiveDate) -> i64 {
    i64::from(date.year()) * 12 + i64::from(date.month0())
}
