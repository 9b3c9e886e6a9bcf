//! `window`: the tumbling or sliding spans of time that hold a moment.

use firesteel_types::time::out_of_range;
use firesteel_types::{Field, Result, Semantics, SparkType, Value, error, refuse};

use super::timestamps::Unit;
use crate::call::Call;
use crate::kernel::Row;
use crate::prepared::Prepare;
use crate::typed::Typed;

/// The most windows that one moment may be in.
const MAX_OVERLAP: i64 = 10_000;

/// Microseconds, from a text such as `1 hour 30 minutes`.
struct Length(i64);

impl Prepare for Length {
    fn prepare(text: &str, semantics: &Semantics) -> Result<Self> {
        let invalid = || error!("'{text}' is not a length of time such as '1 hour 30 minutes', in weeks or less");
        let words: Vec<_> = text.split_whitespace().skip_while(|word| word.eq_ignore_ascii_case("interval")).collect();
        let (pairs @ [_, ..], []) = words.as_chunks::<2>() else { return Err(invalid()) };
        let mut micros = 0i64;
        for [amount, unit] in pairs {
            let (Ok(amount), Ok(Unit::Days(size) | Unit::Micros(size))) =
                (amount.parse::<i64>(), Unit::prepare(unit, semantics))
            else {
                return Err(invalid());
            };
            micros = amount.checked_mul(size).and_then(|part| micros.checked_add(part)).ok_or_else(invalid)?;
        }
        Ok(Self(micros))
    }
}

/// The result has one column, `window`, which is a struct of `start` and `end`.
pub fn plan(call: Call<'_>) -> Result<Typed> {
    let moment = call.arg(0).ty;
    let span = SparkType::structure([("start", moment.clone()), ("end", moment)]);
    // Spark says that a sliding window may be NULL, though none is.
    let slides = call.args.len() > 2 && call.constant(1)? != call.constant(2)?;
    let row = SparkType::Struct([Field::new("window", span, slides)].into());
    call.returning(SparkType::array(row, false))
}

/// Windows start at multiples of the slide after 1970 in UTC, plus the offset. The latest comes first.
pub fn windows<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let length =
        |at: usize, default: i64| if at < a.len() { a.prepared::<Length>(at).map(|it| it.0) } else { Ok(default) };
    let duration = length(1, 0)?;
    let slide = length(2, duration)?;
    let offset = length(3, 0)?;
    if slide <= 0 || slide > duration || offset.unsigned_abs() >= slide.unsigned_abs() {
        refuse!("a window's slide must be above zero, at most its duration, and more than its start time");
    }
    if duration / slide > MAX_OVERLAP {
        refuse!(LimitExceeded, "a window's duration may be at most {MAX_OVERLAP} times its slide");
    }
    let moment = a[0].int();
    let age_of_latest = (i128::from(moment) - i128::from(offset)).rem_euclid(slide.into()) as i64;
    let window = |age: i64| {
        let start = moment.checked_sub(age).ok_or_else(out_of_range)?;
        let end = start.checked_add(duration).ok_or_else(out_of_range)?;
        let span: Value<'r> = [start, end].into_iter().map(Value::from).collect();
        Ok(std::iter::once(span).collect::<Value<'r>>())
    };
    (age_of_latest..duration).step_by(slide as usize).map(window).collect()
}
