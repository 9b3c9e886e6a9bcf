//! Functions on dates, and the fields of dates and times.

use chrono::{Datelike, NaiveDate};
use datafusion::arrow::array::ArrayRef;
use firesteel_types::column::overflow;
use firesteel_types::time::{DAY, DAY_NAMES, HOUR, MINUTE, MONTH_NAMES, SECOND, date, days, out_of_range};
use firesteel_types::{EvalMode, Result, Semantics, SparkError, SparkType, Value, error, refuse, time};

use crate::adapters::{Arguments, Date, Output, Timestamp};
use crate::call::Call;
use crate::function::{Function, Nulls, call_text, planned, rows, typed};
use crate::kernel::Row;
use crate::prepared::Prepare;
use crate::typed::Typed;

/// Applies a function to each date.
fn of_date<R: Output>(args: &Arguments<'_>, field: impl Fn(NaiveDate) -> R) -> Result<ArrayRef> {
    args.map(|Date(day): Date| date(day.into()).map(&field))
}

pub const FUNCTIONS: &[Function] = &[
    planned("current_date|curdate()", |call| {
        Typed::literal(call.context.semantics.zone.local(call.context.now)?.div_euclid(DAY), SparkType::Date)
    })
    .named(|_, _| "current_date()".into()),
    typed("year(date) -> int", |args| of_date(&args, |date| date.year())).infallible(),
    typed("quarter(date) -> int", |args| of_date(&args, |date| date.quarter() as i32)).infallible(),
    typed("month(date) -> int", |args| of_date(&args, |date| date.month() as i32)).infallible(),
    typed("day|dayofmonth(date) -> int", |args| of_date(&args, |date| date.day() as i32)).infallible(),
    typed("dayofyear(date) -> int", |args| of_date(&args, |date| date.ordinal() as i32)).infallible(),
    typed("dayofweek(date) -> int", |args| of_date(&args, |date| date.weekday().number_from_sunday() as i32))
        .infallible(),
    typed("weekday(date) -> int", |args| of_date(&args, |date| date.weekday().num_days_from_monday() as i32))
        .infallible(),
    typed("weekofyear(date) -> int", |args| of_date(&args, |date| date.iso_week().week() as i32)).infallible(),
    typed("_yearofweek(date) -> int", |args| of_date(&args, |date| date.iso_week().year())).infallible(),
    typed("dayname(date) -> string", |args| {
        of_date(&args, |date| &DAY_NAMES[date.weekday().num_days_from_monday() as usize][..3])
    })
    .infallible(),
    typed("monthname(date) -> string", |args| of_date(&args, |date| &MONTH_NAMES[date.month0() as usize][..3]))
        .infallible(),
    typed("last_day(date)", |args| {
        of_date(&args, |date| Date(date.to_epoch_days() + i32::from(date.num_days_in_month()) - date.day() as i32))
    })
    .infallible(),
    typed("hour(moment) -> int", |args| of_time(&args, |time| (time / HOUR) as i32)),
    typed("minute(moment) -> int", |args| of_time(&args, |time| (time % HOUR / MINUTE) as i32)),
    typed("second(moment) -> int", |args| of_time(&args, |time| (time % MINUTE / SECOND) as i32)),
    typed("_second(moment)", |args| of_time(&args, |time| i128::from(time % MINUTE)))
        .plan(|call| call.returning(SparkType::decimal(8, 6))),
    rows("_interval_field(any, bigint, bigint)", |a| Ok((a[0].int() % a[1].int() / a[2].int()).into())),
    planned("extract|datepart(string, any)", extract).named(|name, args| format!("{name}({})", args.join(" FROM "))),
    planned("date_part(string, any)", extract),
    typed("date_add|dateadd(date, int)", |args| args.map2(|day: Date, days: i32| moved(day.0.checked_add(days))))
        .plan(by_days)
        .nulls(Nulls::AsPlanned)
        .named(|_, args| call_text("date_add", args)),
    typed("date_sub(date, int)", |args| args.map2(|day: Date, days: i32| moved(day.0.checked_sub(days))))
        .plan(by_days)
        .nulls(Nulls::AsPlanned),
    typed("datediff|date_diff(date, date) -> int", |args| {
        args.map2(|end: Date, start: Date| end.0.wrapping_sub(start.0))
    }),
    rows("add_months(date, int)", |a| Ok(time::add_months(a[0].int(), a[1].int())?.into())),
    rows("months_between(timestamp, timestamp, boolean?) -> double", months_between).defaults(&["true"]),
    rows("next_day(date, string)", |a| {
        let wanted = a[1].text().to_lowercase();
        let is_named =
            |name: &&str| [2, 3, name.len()].contains(&wanted.len()) && name.to_lowercase().starts_with(&wanted);
        let Some(weekday) = DAY_NAMES.iter().position(is_named) else {
            let error = error!(IllegalDayOfWeek, "'{}' is not a day of the week", a[1].text());
            return Err(error.with("string", a[1].text()).ansi_only());
        };
        // Day 0 was a Thursday.
        Ok((a[0].int() + 1 + (weekday as i64 - 4 - a[0].int()).rem_euclid(7)).into())
    })
    .nulls(Nulls::Always),
    typed("trunc(date, string)", |args| {
        let day = args.column::<Date>(0)?;
        let mut period = args.prepared::<Option<Period>>(1)?;
        args.each(|row| -> Result<_> {
            let Some(period) = *period.get(row)? else { return Ok(None) };
            Ok(Some(Date(period.start(day(row).0.into())? as i32)))
        })
    })
    .nulls(Nulls::Always),
    rows("make_date(int, int, int) -> date", |a| Ok(day_of(a)?.into())).nulls(Nulls::UnlessAnsi),
    rows("unix_date(date) -> int", |a| Ok(a[0].clone())),
    rows("date_from_unix_date(int) -> date", |a| Ok(a[0].clone())),
];

/// Without ANSI mode, Spark reads a constant such as `'1'` at once, and so knows that it is not NULL.
fn by_days(mut call: Call<'_>) -> Result<Typed> {
    if call.mode == EvalMode::Legacy && call.args[1].constant()?.is_some_and(|days| !days.is_null()) {
        call.args[1].nullable = false;
    }
    call.build()
}

fn moved(day: Option<i32>) -> Result<Date> {
    day.map(Date).ok_or_else(|| overflow(&SparkType::Date))
}

/// Applies a function to the microseconds since each timestamp's midnight.
fn of_time<R: Output>(args: &Arguments<'_>, field: impl Fn(i64) -> R) -> Result<ArrayRef> {
    let zone = args.zone_of(0);
    args.map(|Timestamp(instant)| zone.local(instant).map(|local| field(local.rem_euclid(DAY))))
}

/// The date whose year, month and day are the first three arguments.
pub fn day_of(a: &Row<'_>) -> Result<i64> {
    let [year, month, day] = [0, 1, 2].map(|at| a[at].int());
    let found = NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32);
    found.map(days).ok_or_else(|| {
        error!(DatetimeFieldOutOfBounds, "there is no day {day} in month {month} of the year {year}").ansi_only()
    })
}

/// What a date can be truncated to.
#[derive(Clone, Copy)]
pub enum Period {
    Year,
    Quarter,
    Month,
    Week,
}

impl Period {
    pub fn named(unit: &str) -> Option<Self> {
        match unit.to_ascii_lowercase().as_str() {
            "year" | "yyyy" | "yy" => Some(Self::Year),
            "quarter" => Some(Self::Quarter),
            "month" | "mm" | "mon" => Some(Self::Month),
            "week" => Some(Self::Week),
            _ => None,
        }
    }

    /// The first day of the period that a day is in.
    pub fn start(self, day: i64) -> Result<i64> {
        let date = date(day)?;
        let month0 = match self {
            Self::Year => 0,
            Self::Quarter => date.month0() / 3 * 3,
            Self::Month => date.month0(),
            Self::Week => return Ok(day - i64::from(date.weekday().num_days_from_monday())),
        };
        NaiveDate::from_ymd_opt(date.year(), month0 + 1, 1).map(days).ok_or_else(out_of_range)
    }
}

impl Prepare for Option<Period> {
    fn prepare(unit: &str, _: &Semantics) -> Result<Self> {
        Ok(Period::named(unit))
    }
}

fn months_between<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let side = |at: usize| {
        let day = a.kernel.zone().local(a[at].int())?.div_euclid(DAY);
        Ok::<_, SparkError>((date(day)?, (a[at].int() - a.kernel.zone().instant(day * DAY)?) / SECOND))
    };
    let (end, end_seconds) = side(0)?;
    let (start, start_seconds) = side(1)?;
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
    let field = call.constant(0)?.text().to_ascii_lowercase();
    let source = call.arg(1);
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
        _ => refuse!(InvalidExtractField, "'{field}' is not a field of a date, a timestamp or an interval"),
    };
    let source = match function {
        _ if source.ty != SparkType::Calendar => source,
        "day" => return call.apply("_calendar_days", [source]),
        "year" | "month" => call.apply("_calendar_months", [source])?,
        _ => call.apply("_calendar_time", [source])?,
    };
    let (modulus, unit, returns) = match (function, &source.ty) {
        (_, ty) if !ty.is_interval() => return call.apply(function, [source]),
        ("year", SparkType::YearMonth(_)) => (i64::MAX, 12, SparkType::Int),
        ("month", SparkType::YearMonth(_)) => (12, 1, SparkType::TinyInt),
        ("day", SparkType::DayTime(_)) => (i64::MAX, DAY, SparkType::Int),
        ("hour", SparkType::DayTime(_)) => (DAY, HOUR, SparkType::TinyInt),
        ("minute", SparkType::DayTime(_)) => (HOUR, MINUTE, SparkType::TinyInt),
        ("_second", SparkType::DayTime(_)) => (MINUTE, 1, SparkType::decimal(8, 6)),
        (_, ty) => refuse!(InvalidExtractField, "an {ty} has no field {field}"),
    };
    let args = [source, Typed::literal(modulus, SparkType::BigInt)?, Typed::literal(unit, SparkType::BigInt)?];
    call.context.kernel("_interval_field", args, returns)
}
