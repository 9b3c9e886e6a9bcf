//! Dates and timestamps as `CAST` reads and writes them.

use chrono::{Datelike, NaiveDate, Utc};

use super::{DAY, HOUR, MINUTE, SECOND, Zone, date, days};
use crate::Result;
use crate::digits::push_padded;
use crate::text::{trimmed, trimmed_as_java};

/// Takes a number of `fewest` to `most` digits from the start of a text.
fn number(rest: &mut &str, fewest: usize, most: usize) -> Option<u32> {
    let length = rest.bytes().take_while(u8::is_ascii_digit).count();
    let (digits, after) = rest.split_at(length);
    *rest = after;
    if (fewest..=most).contains(&length) { value_of(digits.as_bytes()) } else { None }
}

/// The number that up to nine bytes spell, if they are all digits.
#[inline]
pub(super) fn value_of(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + u32::from(digit - b'0')))
}

/// Takes `yyyy-mm-dd`, which nearly all texts start with.
#[inline]
fn full_day(rest: &mut &str) -> Option<i64> {
    let (&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2], after) = rest.as_bytes().split_first_chunk()? else {
        return None;
    };
    let year = value_of(&[y1, y2, y3, y4])? as i32;
    let date = NaiveDate::from_ymd_opt(year, value_of(&[m1, m2])?, value_of(&[d1, d2])?)?;
    if after.first().is_some_and(u8::is_ascii_digit) {
        return None;
    }
    *rest = &rest[10..];
    Some(days(date))
}

/// Takes `hh:mm:ss`.
#[inline]
fn full_time(rest: &mut &str) -> Option<i64> {
    let (&[h1, h2, b':', m1, m2, b':', s1, s2], after) = rest.as_bytes().split_first_chunk()? else { return None };
    let below = |digits: [u8; 2], limit: u32| value_of(&digits).filter(|&n| n < limit).map(i64::from);
    let time = below([h1, h2], 24)? * HOUR + below([m1, m2], 60)? * MINUTE + below([s1, s2], 60)? * SECOND;
    if after.first().is_some_and(u8::is_ascii_digit) {
        return None;
    }
    *rest = &rest[8..];
    Some(time)
}

/// Takes `h`, `h:m` or `h:m:s`. Only the last may have anything after it.
fn time_of_day(rest: &mut &str) -> Option<i64> {
    let mut time = 0;
    for (unit, limit) in [(HOUR, 24), (MINUTE, 60), (SECOND, 60)] {
        if unit == HOUR || !rest.is_empty() {
            (unit == HOUR || skip(rest, ':')).then_some(())?;
            time += unit * i64::from(number(rest, 1, 2).filter(|&n| n < limit)?);
        }
    }
    Some(time)
}

#[inline]
fn skip(rest: &mut &str, mark: char) -> bool {
    rest.strip_prefix(mark).map(|after| *rest = after).is_some()
}

/// Takes `yyyy`, `yyyy-m` or `yyyy-m-d`. Only the last may have anything after it.
fn day(rest: &mut &str, most_year_digits: usize) -> Option<i64> {
    let sign = if !skip(rest, '+') && skip(rest, '-') { -1 } else { 1 };
    let year = sign * number(rest, 4, most_year_digits)? as i32;
    let mut field = || if rest.is_empty() { Some(1) } else { skip(rest, '-').then(|| number(rest, 1, 2)).flatten() };
    NaiveDate::from_ymd_opt(year, field()?, field()?).map(days)
}

/// A date. Whatever follows it after a space or a `T` is passed over.
pub fn parse_date(text: &str) -> Option<i64> {
    let mut rest = trimmed(text);
    full_day(&mut rest).or_else(|| day(&mut rest, 7)).filter(|_| rest.is_empty() || rest.starts_with([' ', 'T']))
}

/// A time on the clock, and its zone if the text has one. A time of day alone is today's, in `zone`.
pub fn parse_timestamp(text: &str, zone: Option<Zone>) -> Option<(i64, Option<Zone>)> {
    let rest = &mut trimmed(text);
    let is_time_alone = skip(rest, 'T') || rest.bytes().find(|byte| !byte.is_ascii_digit()) == Some(b':');
    let mut midnight = 0;
    if !is_time_alone {
        midnight = full_day(rest).or_else(|| day(rest, 6))?.checked_mul(DAY)?;
        if rest.is_empty() {
            return Some((midnight, None));
        }
        (skip(rest, ' ') || skip(rest, 'T')).then_some(())?;
    }
    let mut time = full_time(rest).or_else(|| time_of_day(rest))?;
    if skip(rest, '.') {
        let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        time += digits.bytes().chain([b'0'; 6]).take(6).fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
        *rest = after;
    }
    let written = if rest.is_empty() { None } else { Some(Zone::named(trimmed_as_java(rest)).ok()?) };
    if is_time_alone {
        midnight =
            zone.map(|zone| written.unwrap_or(zone))?.local(Utc::now().timestamp_micros()).ok()?.div_euclid(DAY) * DAY;
    }
    Some((midnight + time, written))
}

/// Appends `2024-03-10`.
pub fn write_date(days: i64, out: &mut String) -> Result<()> {
    let date = date(days)?;
    match date.year() {
        ..0 => out.push('-'),
        10_000.. => out.push('+'),
        _ => {}
    }
    push_padded(out, date.year().unsigned_abs(), 4);
    for field in [date.month(), date.day()] {
        out.push('-');
        push_padded(out, field, 2);
    }
    Ok(())
}

/// Appends `2024-03-10 07:30:00`, with as many digits of a fraction as it has.
pub fn write_timestamp(local: i64, out: &mut String) -> Result<()> {
    write_date(local.div_euclid(DAY), out)?;
    let time = local.rem_euclid(DAY);
    for (mark, field) in [(' ', time / HOUR), (':', time % HOUR / MINUTE), (':', time % MINUTE / SECOND)] {
        out.push(mark);
        push_padded(out, field as u32, 2);
    }
    if time % SECOND != 0 {
        out.push('.');
        push_padded(out, (time % SECOND) as u32, 6);
        out.truncate(out.trim_end_matches('0').len());
    }
    Ok(())
}
