//! Functions on dates, and the fields of dates and times.

use chrono::{Datelike, NaiveDate};
use datafusion::arrow::datatypes::DataType;

use super::{Call, Function, Row, Typed, planned, rows};
use crate::time::{self, DAY, DAY_NAMES, HOUR, MINUTE, MONTH_NAMES, SECOND, date, days};
use crate::{Problem, Result, Value, refuse, types};

macro_rules! of_date {
    ($names:literal, $result:literal, $field:expr) => {
        rows(concat!($names, "(date) -> ", $result), |a| {
            let field: fn(NaiveDate) -> _ = $field;
            Ok(field(date(a[0].int())?).into())
        })
        .total()
    };
}

pub const FUNCTIONS: &[Function] = &[
    planned("current_date|curdate()", |call| {
        Typed::literal(call.context.zone.local(call.context.now)?.div_euclid(DAY), DataType::Date32)
    }),
    of_date!("year", "int", |date| date.year()),
    of_date!("quarter", "int", |date| date.month0() / 3 + 1),
    of_date!("month", "int", |date| date.month()),
    of_date!("day|dayofmonth", "int", |date| date.day()),
    of_date!("dayofyear", "int", |date| date.ordinal()),
    of_date!("dayofweek", "int", |date| date.weekday().number_from_sunday()),
    of_date!("weekday", "int", |date| date.weekday().num_days_from_monday()),
    of_date!("weekofyear", "int", |date| date.iso_week().week()),
    of_date!("_yearofweek", "int", |date| date.iso_week().year()),
    of_date!("dayname", "string", |date| &DAY_NAMES[date.weekday().num_days_from_monday() as usize][..3]),
    of_date!("monthname", "string", |date| &MONTH_NAMES[date.month0() as usize][..3]),
    of_date!("last_day", "date", |date| days(date) + i64::from(date.num_days_in_month()) - i64::from(date.day())),
    rows("hour(moment) -> int", |a| Ok((time_of_day(a)? / HOUR).into())),
    rows("minute(moment) -> int", |a| Ok((time_of_day(a)? % HOUR / MINUTE).into())),
    rows("second(moment) -> int", |a| Ok((time_of_day(a)? % MINUTE / SECOND).into())),
    rows("_second(moment)", |a| Ok((time_of_day(a)? % MINUTE).into())).plan(|call| call.giving(types::decimal(8, 6))),
    rows("_interval_field(any, bigint, bigint)", |a| Ok((a[0].int() % a[1].int() / a[2].int()).into())),
    planned("extract|date_part|datepart(string, any)", extract),
    rows("date_add|dateadd(date, int)", |a| Ok((a[0].int() + a[1].int()).into())),
    rows("date_sub(date, int)", |a| Ok((a[0].int() - a[1].int()).into())),
    rows("datediff|date_diff(date, date) -> int", |a| Ok((a[0].int() - a[1].int()).into())),
    rows("add_months(date, int)", |a| Ok(time::add_months(a[0].int(), a[1].int())?.into())),
    rows("months_between(timestamp, timestamp, boolean?) -> double", months_between),
    rows("next_day(date, string)", |a| {
        let wanted = a[1].text().to_lowercase();
        let is_named =
            |name: &&str| [2, 3, name.len()].contains(&wanted.len()) && name.to_lowercase().starts_with(&wanted);
        let Some(weekday) = DAY_NAMES.iter().position(is_named) else {
            refuse!("'{}' is not a day of the week", a[1].text())
        };
        // Day 0 was a Thursday.
        Ok((a[0].int() + 1 + (weekday as i64 - 4 - a[0].int()).rem_euclid(7)).into())
    }),
    rows("trunc(date, string)", |a| Ok(truncated(a[0].int(), a[1].text())?.into())),
    rows("make_date(int, int, int) -> date", |a| Ok(day_of(a)?.into())),
    rows("unix_date(date) -> int", |a| Ok(a[0].clone())),
    rows("date_from_unix_date(int) -> date", |a| Ok(a[0].clone())),
    planned("to_date|try_to_date(any, string?)", |call| super::timestamps::read(call, DataType::Date32)),
];

fn time_of_day(a: &Row<'_>) -> Result<i64> {
    Ok(a.zone_of(0).local(a[0].int())?.rem_euclid(DAY))
}

/// The date whose year, month and day are the first three arguments.
pub fn day_of(a: &Row<'_>) -> Result<i64> {
    let (year, month, day) = (a[0].int(), a[1].int(), a[2].int());
    let found = NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32);
    found
        .map(days)
        .ok_or_else(|| Problem::new(format_args!("there is no day {day} in month {month} of the year {year}")))
}

/// The first day of the week, month, quarter or year. `None` for any other unit.
pub fn truncated(day: i64, unit: &str) -> Result<Option<i64>> {
    let date = date(day)?;
    let start = |month0: u32| NaiveDate::from_ymd_opt(date.year(), month0 + 1, 1).map(days);
    Ok(match unit.to_ascii_lowercase().as_str() {
        "year" | "yyyy" | "yy" => start(0),
        "quarter" => start(date.month0() / 3 * 3),
        "month" | "mm" | "mon" => start(date.month0()),
        "week" => Some(day - i64::from(date.weekday().num_days_from_monday())),
        _ => None,
    })
}

fn months_between<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let side = |at: usize| {
        let day = a.kernel.zone.local(a[at].int())?.div_euclid(DAY);
        Ok::<_, Problem>((date(day)?, (a[at].int() - a.kernel.zone.instant(day * DAY)?) / SECOND))
    };
    let ((end, end_seconds), (start, start_seconds)) = (side(0)?, side(1)?);
    let months = (time::month_number(end) - time::month_number(start)) as f64;
    let is_last = |date: NaiveDate| date.day() == u32::from(date.num_days_in_month());
    if end.day() == start.day() || is_last(end) && is_last(start) {
        return Ok(months.into());
    }
    let seconds = (i64::from(end.day()) - i64::from(start.day())) * 86_400 + end_seconds - start_seconds;
    let exact = months + seconds as f64 / (31.0 * 86_400.0);
    Ok(if a.get(2).is_none_or(Value::bool) { (exact * 1e8 + 0.5).floor() / 1e8 } else { exact }.into())
}

fn extract(call: Call<'_>) -> Result<Typed> {
    let (field, source) = (call.constant(0)?.text().to_ascii_lowercase(), call.arg(1));
    let function = match field.as_str() {
        "year" | "y" | "years" | "yr" | "yrs" => "year",
        "yearofweek" => "_yearofweek",
        "quarter" | "qtr" => "quarter",
        "month" | "mon" | "mons" | "months" => "month",
        "week" | "w" | "weeks" => "weekofyear",
        "day" | "d" | "days" => "day",
        "dayofweek" | "dow" => "dayofweek",
        "dayofweek_iso" | "dow_iso" => return call.apply("+", [call.apply("weekday", [source])?, Typed::int(1)]),
        "doy" => "dayofyear",
        "hour" | "h" | "hours" | "hr" | "hrs" => "hour",
        "minute" | "m" | "min" | "mins" | "minutes" => "minute",
        "second" | "s" | "sec" | "seconds" | "secs" => "_second",
        _ => refuse!("'{field}' is not a field of a date, a timestamp or an interval"),
    };
    let (modulus, unit, returns) = match (function, &source.ty) {
        (_, ty) if !types::is_interval(ty) => return call.apply(function, [source]),
        ("year", &types::MONTHS) => (i64::MAX, 12, DataType::Int32),
        ("month", &types::MONTHS) => (12, 1, DataType::Int8),
        ("day", DataType::Duration(_)) => (i64::MAX, DAY, DataType::Int32),
        ("hour", DataType::Duration(_)) => (DAY, HOUR, DataType::Int8),
        ("minute", DataType::Duration(_)) => (HOUR, MINUTE, DataType::Int8),
        ("_second", DataType::Duration(_)) => (MINUTE, 1, types::decimal(8, 6)),
        (_, ty) => refuse!("an {} has no field {field}", types::name(ty)),
    };
    let args = [source, Typed::literal(modulus, DataType::Int64)?, Typed::literal(unit, DataType::Int64)?];
    call.context.kernel("_interval_field", args, returns, false)
}
