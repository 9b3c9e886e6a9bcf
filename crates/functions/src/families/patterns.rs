//! Dates and timestamps to text and back, by patterns such as `yyyy-MM-dd`.

use datafusion::arrow::array::ArrayRef;
use firesteel_types::time::{Pattern, SECOND};
use firesteel_types::{Result, Semantics, SparkType, error, text};

use super::intervals::scaled;
use crate::adapters::{Arguments, Date, Output, Timestamp};
use crate::call::Call;
use crate::function::{Function, Nulls, planned, typed};
use crate::prepared::Prepare;
use crate::typed::Typed;

const PLAIN: &str = "yyyy-MM-dd HH:mm:ss";

pub const FUNCTIONS: &[Function] = &[
    typed("date_format(timestamp, string) -> string", |args| {
        let instant = args.column::<Timestamp>(0)?;
        format(&args, |row| Ok(instant(row).0))
    })
    .prepares::<Writer>(1),
    typed("from_unixtime(bigint, string?) -> string", |args| {
        let seconds = args.column(0)?;
        format(&args, |row| scaled(seconds(row), SECOND))
    })
    .plan(|call| with_pattern(call).build())
    .prepares::<Writer>(1)
    .nulls(Nulls::Always)
    .defaults(&[PLAIN]),
    planned("to_date|try_to_date(any, string?)", |call| read(call, SparkType::Date)).nulls(Nulls::AsPlanned),
    planned("to_timestamp|to_timestamp_ltz|try_to_timestamp(any, string?)", |call| read(call, SparkType::Timestamp))
        .nulls(Nulls::AsPlanned),
    planned("to_timestamp_ntz(any, string?)", |call| read(call, SparkType::TimestampNtz)).nulls(Nulls::AsPlanned),
    typed("_parse(string, string)", |args| match args.kernel.returns {
        SparkType::Date => parse(&args, |day| Date(day as i32)),
        _ => parse(&args, Timestamp),
    })
    .prepares::<Parser>(1)
    .nulls(Nulls::UnlessAnsi),
    planned("unix_timestamp()", |call| Typed::literal(call.context.now / SECOND, SparkType::BigInt))
        .nulls(Nulls::UnlessAnsi)
        .named(|name, _| format!("{name}(current_timestamp(), {PLAIN})")),
    planned("unix_timestamp|to_unix_timestamp(any, string?)", |call| {
        let context = call.context;
        context.apply("_whole_seconds", [read(with_pattern(call), SparkType::Timestamp)?])
    })
    .nulls(Nulls::UnlessAnsi)
    .defaults(&[PLAIN]),
    typed("_whole_seconds(timestamp) -> bigint", |args| args.map(|Timestamp(instant)| instant / SECOND)),
];

struct Writer(Pattern);

impl Prepare for Writer {
    fn prepare(text: &str, semantics: &Semantics) -> Result<Self> {
        Pattern::for_writing(text, semantics.time_parser).map(Self)
    }
}

struct Parser(Pattern);

impl Prepare for Parser {
    fn prepare(text: &str, semantics: &Semantics) -> Result<Self> {
        Pattern::for_reading(text, semantics.time_parser).map(Self)
    }
}

/// The call with the default pattern, if it has none.
fn with_pattern(mut call: Call<'_>) -> Call<'_> {
    if call.args.len() == 1 {
        call.args.push(Typed::text(PLAIN));
    }
    call
}

fn format(args: &Arguments<'_>, instant: impl Fn(usize) -> Result<i64>) -> Result<ArrayRef> {
    let mut writer = args.prepared::<Writer>(1)?;
    args.write(|row, out| writer.get(row)?.0.write(instant(row)?, args.kernel.zone(), out))
}

/// Text by a pattern, or anything else by a cast.
fn read(call: Call<'_>, ty: SparkType) -> Result<Typed> {
    let mut source = call.arg(0);
    if call.args.len() > 1 && !source.ty.is_datetime() {
        return call.kernel("_parse", call.args.clone(), ty);
    }
    if source.ty.is_numeric() && ty != SparkType::Timestamp {
        source = call.context.cast(source, &SparkType::String)?;
    }
    call.context.in_mode(call.mode).cast(source, &ty)
}

fn parse<R: Output>(args: &Arguments<'_>, result: impl Fn(i64) -> R) -> Result<ArrayRef> {
    let returns = &args.kernel.returns;
    let zone = args.kernel.zone();
    let text = args.column::<&str>(0)?;
    let pattern = args.column::<&str>(1)?;
    let mut parser = args.prepared::<Parser>(1)?;
    args.each(|row| {
        let value = parser.get(row)?.0.parse(text(row))?.and_then(|time| match time {
            // A date is that of the instant, in the session's zone.
            (local, Some(written)) if *returns == SparkType::Date => {
                text::datetime((zone.local(written.instant(local).ok()?).ok()?, None), returns, zone)
            }
            _ => text::datetime(time, returns, zone),
        });
        value.map(|value| result(value.int())).ok_or_else(|| {
            let text = text(row);
            let pattern = pattern(row);
            error!(
                CannotParseTimestamp,
                "'{text}' does not fit the pattern '{pattern}'; try_to_timestamp gives NULL instead"
            )
            .ansi_only()
        })
    })
}
