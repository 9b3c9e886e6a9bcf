//! Functions on timestamps.

use datafusion::arrow::array::ArrayRef;
use firesteel_types::time::{DAY, HOUR, MINUTE, SECOND, Zone, out_of_range};
use firesteel_types::{Result, Semantics, SparkError, SparkType, Value, decimal, error, refuse, time};

use super::dates;
use super::intervals::{scaled, shift, with_micros};
use crate::adapters::{Arguments, Timestamp};
use crate::function::{Function, Nulls, call_text, planned, rows, typed};
use crate::kernel::Row;
use crate::prepared::Prepare;
use crate::typed::Typed;

pub const FUNCTIONS: &[Function] = &[
    planned("current_timestamp|now()", |call| Typed::literal(call.context.now, SparkType::Timestamp)),
    planned("localtimestamp()", |call| {
        Typed::literal(call.context.semantics.zone.local(call.context.now)?, SparkType::TimestampNtz)
    }),
    planned("current_timezone()", |call| Ok(Typed::text(&String::from(call.context.semantics.zone)))),
    typed("unix_seconds(timestamp) -> bigint", |args| args.map(|Timestamp(instant)| instant.div_euclid(SECOND))),
    typed("unix_millis(timestamp) -> bigint", |args| args.map(|Timestamp(instant)| instant.div_euclid(1000))),
    typed("unix_micros(timestamp) -> bigint", |args| args.map(|Timestamp(instant)| instant)),
    rows("timestamp_seconds(number) -> timestamp", from_seconds)
        .plan(|call| {
            let nullable = call.args[0].nullable || call.args[0].ty.is_floating();
            Ok(call.build()?.nullable_if(nullable))
        })
        .nulls(Nulls::AsPlanned),
    rows("timestamp_millis(integer) -> timestamp", |a| Ok(scaled(a[0].int(), 1000)?.into())),
    rows("timestamp_micros(integer) -> timestamp", |a| Ok(a[0].clone())),
    typed("from_utc_timestamp(timestamp, string)", |args| in_zone(&args, Zone::local)),
    typed("to_utc_timestamp(timestamp, string)", |args| in_zone(&args, Zone::instant)),
    rows("convert_timezone(string, string, timestamp_ntz) -> timestamp_ntz", |a| {
        Ok(a.prepared::<Zone>(1)?.local(a.prepared::<Zone>(0)?.instant(a[2].int())?)?.into())
    }),
    rows("convert_timezone(string, timestamp_ntz) -> timestamp_ntz", |a| {
        Ok(a.prepared::<Zone>(0)?.local(a.kernel.zone().instant(a[1].int())?)?.into())
    })
    .named(|name, args| call_text(name, &[&["current_timezone()".to_owned()], args].concat())),
    typed("date_trunc(string, timestamp) -> timestamp", truncated).nulls(Nulls::Always),
    rows("make_timestamp|try_make_timestamp(int, int, int, int, int, number, string?) -> timestamp", made)
        .plan(|call| with_micros(call, 5))
        .nulls(Nulls::UnlessAnsi)
        .named(|name, args| call_text(name, if name.starts_with("try_") { &args[..6] } else { args })),
    planned("make_timestamp|try_make_timestamp(date)", |call| call.context.cast(call.arg(0), &SparkType::Timestamp))
        .nulls(Nulls::AsPlanned),
    rows("make_timestamp_ltz|try_make_timestamp_ltz(int, int, int, int, int, number, string?) -> timestamp", made)
        .plan(|call| with_micros(call, 5))
        .nulls(Nulls::UnlessAnsi),
    rows("make_timestamp_ntz|try_make_timestamp_ntz(int, int, int, int, int, number) -> timestamp_ntz", made)
        .plan(|call| with_micros(call, 5))
        .nulls(Nulls::UnlessAnsi),
    rows("timestampadd(string, bigint, moment)", add_units)
        .plan(|call| {
            let returns = call.arg(2).ty;
            call.returning(returns)
        })
        .prepares::<Unit>(0),
    rows("timestampdiff(string, timestamp, timestamp) -> bigint", units_between).prepares::<Unit>(0),
];

fn from_seconds<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    if let Value::Float(seconds) = a[0] {
        return Ok(seconds.is_finite().then_some((seconds * SECOND as f64) as i64).into());
    }
    let unscaled = a[0].unscaled();
    let scale = a.types[0].scale();
    let micros = decimal::rescale(unscaled, scale, 6).ok_or_else(out_of_range)?;
    if decimal::rescale(micros, 6, scale) != Some(unscaled) {
        refuse!("{} seconds is finer than a microsecond; round it to six places", decimal::show(unscaled, scale));
    }
    Ok(i64::try_from(micros).map_err(|_| out_of_range())?.into())
}

/// The unit of `date_trunc`.
enum Truncation {
    /// A day or less, in microseconds.
    Fixed(i64),
    /// `None` for a word that is no unit.
    Calendar(Option<dates::Period>),
}

impl Prepare for Truncation {
    fn prepare(unit: &str, _: &Semantics) -> Result<Self> {
        Ok(Self::Fixed(match unit.to_ascii_lowercase().as_str() {
            "microsecond" => 1,
            "millisecond" => 1000,
            "second" => SECOND,
            "minute" => MINUTE,
            "hour" => HOUR,
            "day" | "dd" => DAY,
            longer => return Ok(Self::Calendar(dates::Period::named(longer))),
        }))
    }
}

fn truncated(args: Arguments<'_>) -> Result<ArrayRef> {
    let mut unit = args.prepared::<Truncation>(0)?;
    let instant = args.column::<Timestamp>(1)?;
    let zone = args.kernel.zone();
    args.each(|row| -> Result<_> {
        let instant = instant(row).0;
        let local = zone.local(instant)?;
        Ok(Some(Timestamp(match *unit.get(row)? {
            Truncation::Fixed(unit) => zone.instant_near(local - local.rem_euclid(unit), instant)?,
            Truncation::Calendar(Some(period)) => zone.instant(period.start(local.div_euclid(DAY))? * DAY)?,
            Truncation::Calendar(None) => return Ok(None),
        })))
    })
}

/// Moves each timestamp by the zone that the second argument names.
fn in_zone(args: &Arguments<'_>, moved: impl Fn(Zone, i64) -> Result<i64>) -> Result<ArrayRef> {
    let time = args.column::<Timestamp>(0)?;
    let mut zone = args.prepared::<Zone>(1)?;
    args.each(|row| moved(*zone.get(row)?, time(row).0).map(Timestamp))
}

fn made<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let [hour, minute, micros] = [3, 4, 5].map(|at| a[at].unscaled() as i64);
    if !(0..24).contains(&hour) || !(0..60).contains(&minute) || !(0..=MINUTE).contains(&micros) {
        let seconds = decimal::show(micros.into(), 6);
        return Err(error!(DatetimeFieldOutOfBounds, "{hour}:{minute}:{seconds} is not a time of day").ansi_only());
    }
    let zone = match a.kernel.returns {
        SparkType::TimestampNtz => Zone::UTC,
        _ if a.len() > 6 => *a.prepared::<Zone>(6)?,
        _ => a.kernel.zone(),
    };
    Ok(zone.instant(dates::day_of(a)? * DAY + hour * HOUR + minute * MINUTE + micros)?.into())
}

/// The unit of `timestampadd` and `timestampdiff`.
#[derive(Clone, Copy)]
enum Unit {
    Months(i64),
    /// Whole days, in microseconds. They move the clock, where anything less moves the instant.
    Days(i64),
    Micros(i64),
}

impl Prepare for Unit {
    fn prepare(name: &str, _: &Semantics) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        Ok(match lower.strip_suffix('s').unwrap_or(&lower) {
            "year" => Self::Months(12),
            "quarter" => Self::Months(3),
            "month" => Self::Months(1),
            "week" => Self::Days(7 * DAY),
            "day" | "dayofyear" => Self::Days(DAY),
            "hour" => Self::Micros(HOUR),
            "minute" => Self::Micros(MINUTE),
            "second" => Self::Micros(SECOND),
            "millisecond" => Self::Micros(1000),
            "microsecond" => Self::Micros(1),
            _ => refuse!("'{name}' is not a unit of time"),
        })
    }
}

fn add_units<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let (size, interval, zone) = match *a.prepared(0)? {
        Unit::Months(size) => (size, SparkType::YEAR_TO_MONTH, a.zone_of(2)),
        Unit::Days(size) => (size, SparkType::DAYS, a.zone_of(2)),
        Unit::Micros(size) => (size, SparkType::DAY_TO_SECOND, Zone::UTC),
    };
    Ok(shift(a[2].int(), &a.types[2], scaled(a[1].int(), size)?, &interval, zone)?.into())
}

fn units_between<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let start = a.kernel.zone().local(a[1].int())?;
    let end = a.kernel.zone().local(a[2].int())?;
    let size = match *a.prepared(0)? {
        Unit::Months(size) => size,
        Unit::Days(size) | Unit::Micros(size) => {
            return Ok((end.checked_sub(start).ok_or_else(out_of_range)? / size).into());
        }
    };
    // Only whole months count, so the day and the time break a tie.
    let position = |local: i64| {
        let date = time::date(local.div_euclid(DAY))?;
        Ok::<_, SparkError>(
            i128::from(time::month_number(date) * 32 + i64::from(chrono::Datelike::day(&date))) * i128::from(DAY)
                + i128::from(local.rem_euclid(DAY)),
        )
    };
    Ok((((position(end)? - position(start)?) / i128::from(32 * DAY)) as i64 / size).into())
}
