//! Java's patterns for dates and times, such as `yyyy-MM-dd HH:mm`, as far as Spark allows them.

use std::fmt::Write;

use chrono::{Datelike, NaiveDate, TimeZone, Timelike};

use super::iso::value_of;
use super::offset::OffsetForm;
use super::zone_names::{self, ZoneName};
use super::{DAY, HOUR, MINUTE, SECOND, Zone, clock, days, legacy};
use crate::digits::push_padded;
use crate::{ErrorClass, Result, SparkError, TimeParser, error, refuse};

/// The months in English, which is the only language of patterns.
pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
/// The days of the week, from Monday.
pub const DAY_NAMES: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A pattern that has been checked.
#[derive(Clone, Debug)]
pub struct Pattern {
    parts: Vec<Part>,
    parser: TimeParser,
    /// The pattern as `SimpleDateFormat` reads it, if `parser` needs that and there is such a reading.
    legacy: Option<legacy::Pattern>,
}

#[derive(Clone, Debug)]
enum Part {
    Literal(String),
    /// A letter, and how often it is repeated.
    Field(char, usize),
    Optional(Vec<Part>),
}

/// The letters of the fields that are read as numbers.
const READ_LETTERS: [char; 12] = ['y', 'M', 'd', 'H', 'm', 's', 'S', 'D', 'a', 'h', 'k', 'K'];

/// The fields that have been read.
#[derive(Clone, Default)]
struct Found {
    /// In the order of [`READ_LETTERS`].
    fields: [Option<i64>; READ_LETTERS.len()],
    zone: Option<Zone>,
    /// A word that stood for the zone, and that Java may know.
    unknown_zone: Option<String>,
}

impl Pattern {
    /// Checks a pattern for writing.
    pub fn for_writing(text: &str, parser: TimeParser) -> Result<Self> {
        Ok(match parser {
            TimeParser::Corrected => Self { parts: Self::parts(text)?, parser, legacy: None },
            TimeParser::Exception => {
                Self { parts: Self::parts(text)?, parser, legacy: legacy::Pattern::new(text).ok() }
            }
            TimeParser::Legacy => Self { parts: Vec::new(), parser, legacy: Some(legacy::Pattern::new(text)?) },
        })
    }

    fn parts(text: &str) -> Result<Vec<Part>> {
        let mut open = Vec::new();
        let mut parts = Vec::new();
        let mut rest = text.chars().peekable();
        while let Some(c) = rest.next() {
            let part = match c {
                '[' if open.len() < 10 => {
                    open.push(std::mem::take(&mut parts));
                    continue;
                }
                ']' if let Some(outer) = open.pop() => Part::Optional(std::mem::replace(&mut parts, outer)),
                '\'' if rest.next_if_eq(&'\'').is_some() => Part::Literal("'".into()),
                '\'' => {
                    let mut literal = String::new();
                    loop {
                        match rest.next() {
                            None => refuse!("the pattern '{text}' has a quote that is not closed"),
                            Some('\'') if rest.next_if_eq(&'\'').is_none() => break Part::Literal(literal),
                            Some(c) => literal.push(c),
                        }
                    }
                }
                _ if c.is_ascii_alphabetic() || "[]{}#".contains(c) => {
                    let count = 1 + std::iter::from_fn(|| rest.next_if_eq(&c)).count();
                    let counts = match c {
                        'y' => 1..=6,
                        'M' | 'L' | 'E' | 'Q' | 'q' => 1..=4,
                        'd' | 'h' | 'H' | 'k' | 'K' | 'm' | 's' => 1..=2,
                        'D' | 'z' => 1..=3,
                        'G' => 1..=4,
                        'O' if count == 1 || count == 4 => 1..=4,
                        'S' => 1..=9,
                        'a' => 1..=1,
                        'V' => 2..=2,
                        'X' | 'x' | 'Z' => 1..=5,
                        _ => 0..=0,
                    };
                    if !counts.contains(&count) {
                        let letters = c.to_string().repeat(count);
                        return Err(unknown_letters(&letters, text));
                    }
                    Part::Field(c, count)
                }
                _ => Part::Literal(c.into()),
            };
            parts.push(part);
        }
        Ok(open.into_iter().rfold(parts, |inner, outer| [outer, vec![Part::Optional(inner)]].concat()))
    }

    /// Checks a pattern for reading, in which fewer letters have a meaning.
    pub fn for_reading(text: &str, parser: TimeParser) -> Result<Self> {
        let unreadable = if parser == TimeParser::Legacy { "FGuWwY" } else { "EQqG" };
        let unquoted = text.split('\'').step_by(2).collect::<String>();
        if let Some(letter) = unquoted.chars().find(|&c| unreadable.contains(c)) {
            let error = SparkError::unsupported(format_args!("reading by {letter} in the pattern '{text}'"));
            return Err(if letter == 'E' { error.of_class(ErrorClass::PatternOfOldParser) } else { error });
        }
        Self::for_writing(text, parser)
    }

    /// Checks a pattern in the options of CSV or JSON. For those, Spark 2 had a more lenient parser.
    pub fn for_files(text: &str, parser: TimeParser) -> Result<Self> {
        let pattern = Self::for_reading(text, parser)?;
        Ok(Self { legacy: pattern.legacy.map(legacy::Pattern::lenient), ..pattern })
    }

    /// An instant, as the clocks of a zone show it.
    pub fn format(&self, instant: i64, zone: Zone) -> Result<String> {
        let mut text = String::new();
        self.write(instant, zone, &mut text)?;
        Ok(text)
    }

    /// Appends what [`format`](Self::format) gives.
    pub fn write(&self, instant: i64, zone: Zone, out: &mut String) -> Result<()> {
        match &self.legacy {
            Some(legacy) if self.parser == TimeParser::Legacy => legacy.format(instant, zone, out),
            _ => format(&self.parts, instant, zone, out),
        }
    }

    /// A time on the clock, and its zone if the text has one. `None` if the text does not fit.
    pub fn parse(&self, text: &str) -> Result<Option<(i64, Option<Zone>)>> {
        let by_old_parser = || self.legacy.as_ref()?.parse(text);
        if self.parser == TimeParser::Legacy {
            return Ok(by_old_parser());
        }
        let mut found = Found::default();
        let mut rest = text;
        let fits = parse(&self.parts, &mut rest, &mut found).is_some() && rest.is_empty();
        if let Some(name) = found.unknown_zone.as_ref().filter(|_| fits) {
            refuse!(Unsupported, "the zone name {name} is ambiguous or unknown; replace it with an offset or a region");
        }
        let parsed = if fits { found.time() } else { None };
        if parsed.is_none() && by_old_parser().is_some() {
            let error = error!(
                TextOfOldParser,
                "only the parser of Spark 2 can read '{text}'; set spark.sql.legacy.timeParserPolicy to LEGACY to use \
                 it, or to CORRECTED to take the text for invalid"
            );
            return Err(error.with("datetime", text));
        }
        Ok(parsed)
    }
}

impl Found {
    #[inline]
    fn slot(letter: char) -> Option<usize> {
        READ_LETTERS.iter().position(|&known| known == letter)
    }

    fn time(&self) -> Option<(i64, Option<Zone>)> {
        let field = |letter: char| self.fields[Self::slot(letter)?];
        let below = |letter: char, limit: i64| Some(field(letter).unwrap_or(0)).filter(|&n| n < limit);
        let year = i32::try_from(field('y').unwrap_or(1970)).ok()?;
        let month = field('M').map(|n| n as u32);
        let day = field('d').map(|n| n as u32);
        let date = match field('D') {
            Some(ordinal) => NaiveDate::from_yo_opt(year, ordinal as u32).filter(|date| {
                month.is_none_or(|month| month == date.month()) && day.is_none_or(|day| day == date.day())
            }),
            None => NaiveDate::from_ymd_opt(year, month.unwrap_or(1), day.unwrap_or(1)),
        }?;
        let half = field('a');
        let hour = match (field('H'), field('k'), field('h')) {
            (Some(hour @ 0..24), ..) | (_, Some(hour @ 1..=24), _) => {
                Some(hour % 24).filter(|hour| half.is_none_or(|half| half == hour / 12))?
            }
            (None, None, Some(hour @ 1..=12)) => hour % 12 + 12 * half.unwrap_or(0),
            (None, None, None) => below('K', 12)? + 12 * half.unwrap_or(0),
            _ => return None,
        };
        let time = hour * HOUR + below('m', 60)? * MINUTE + below('s', 60)? * SECOND + below('S', SECOND)?;
        Some((days(date).checked_mul(DAY)? + time, self.zone))
    }
}

/// Some letters that the current parser lacks are the older one's, and Spark has a class for those.
fn unknown_letters(letters: &str, pattern: &str) -> SparkError {
    if letters.starts_with(['B', 'F', 'O', 'v', 'z', 'Z']) || legacy::Pattern::new(pattern).is_err() {
        return SparkError::unsupported(format_args!("{letters} in the pattern '{pattern}'"));
    }
    let is_week_based = letters.starts_with(['Y', 'W', 'w', 'u']);
    let class = if is_week_based { ErrorClass::WeekBasedPattern } else { ErrorClass::PatternOfOldParser };
    error!("{letters} in the pattern '{pattern}' is not supported unless spark.sql.legacy.timeParserPolicy is LEGACY")
        .of_class(class)
        .with("pattern", pattern)
}

/// Appends one field as the current parser writes it, for the fields on which the older one agrees.
pub(super) fn format_field(letter: char, count: usize, instant: i64, zone: Zone, text: &mut String) -> Result<()> {
    format(&[Part::Field(letter, count)], instant, zone, text)
}

fn format(parts: &[Part], instant: i64, zone: Zone, text: &mut String) -> Result<()> {
    let offset = zone.offset(instant)?;
    let time = clock(Zone::Fixed(offset).local(instant)?)?;
    for part in parts {
        let (letter, count) = match *part {
            Part::Literal(ref literal) => {
                text.push_str(literal);
                continue;
            }
            Part::Optional(ref inner) => {
                format(inner, instant, zone, text)?;
                continue;
            }
            Part::Field(letter, count) => (letter, count),
        };
        let name = |name: &'static str| if count < 4 { &name[..3] } else { name };
        let quarter = time.month0() / 3 + 1;
        let number = |text: &mut String, number: u32| {
            push_padded(text, number, count);
            Ok(())
        };
        // Writing to a string cannot fail.
        let _ = match (letter, count) {
            ('y', 2) => number(text, time.year().unsigned_abs() % 100),
            ('y', _) => {
                if time.year() < 0 {
                    text.push('-');
                } else if count >= 4 && time.year() >= 10_i32.pow(count as u32) {
                    text.push('+');
                }
                number(text, time.year().unsigned_abs())
            }
            ('M' | 'L', 3..) => text.write_str(name(MONTH_NAMES[time.month0() as usize])),
            ('E', _) => text.write_str(name(DAY_NAMES[time.weekday().num_days_from_monday() as usize])),
            ('Q' | 'q', 3) => write!(text, "Q{quarter}"),
            ('Q' | 'q', 4) => write!(text, "{} quarter", ["1st", "2nd", "3rd", "4th"][quarter as usize - 1]),
            ('G', 4) => text.write_str(if time.year() > 0 { "Anno Domini" } else { "Before Christ" }),
            ('G', _) => text.write_str(if time.year() > 0 { "AD" } else { "BC" }),
            ('a', _) => text.write_str(if time.hour() < 12 { "AM" } else { "PM" }),
            ('S', _) => number(text, time.nanosecond() / 10_u32.pow(9 - count as u32)),
            ('z', _) if let Zone::Region(region) = zone => {
                write!(text, "{}", region.offset_from_utc_datetime(&super::zone::tabled(clock(instant)?)))
            }
            ('V' | 'z', _) => text.write_str(&String::from(zone)),
            ('O', _) | ('Z', 4) => text.write_str(&zone_names::show_from_gmt(offset, count == 4)),
            ('X' | 'x' | 'Z', _) => text.write_str(&OffsetForm::of(letter, count).show(offset)),
            _ => {
                let field = match letter {
                    'M' | 'L' => time.month(),
                    'Q' | 'q' => quarter,
                    'd' => time.day(),
                    'D' => time.ordinal(),
                    'H' => time.hour(),
                    'k' => (time.hour() + 23) % 24 + 1,
                    'K' => time.hour() % 12,
                    'h' => time.hour12().1,
                    'm' => time.minute(),
                    _ => time.second(),
                };
                number(text, field)
            }
        };
    }
    Ok(())
}

/// The digits that a field always has, if it is a number of a fixed width.
#[inline]
fn fixed_width(part: &Part) -> Option<usize> {
    match *part {
        Part::Field('y', count @ (2 | 4..)) | Part::Field('D', count @ 3) => Some(count),
        Part::Field('M' | 'L' | 'd' | 'h' | 'H' | 'k' | 'K' | 'm' | 's', 2) => Some(2),
        _ => None,
    }
}

#[inline]
pub(super) fn take<'a>(text: &mut &'a str, length: usize) -> Option<&'a str> {
    let (taken, rest) = text.split_at_checked(length)?;
    *text = rest;
    Some(taken)
}

/// Takes the first of the words that the text starts with, and gives its position among them.
#[inline]
pub(super) fn take_word<'w>(text: &mut &str, words: impl IntoIterator<Item = &'w str>) -> Option<i64> {
    let starts = |word: &str| text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let (at, word) = (0..).zip(words).find(|(_, word)| starts(word))?;
    take(text, word.len()).map(|_| at)
}

fn parse(parts: &[Part], text: &mut &str, found: &mut Found) -> Option<()> {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    for (at, part) in parts.iter().enumerate() {
        let (letter, value) = match *part {
            Part::Literal(ref literal) => {
                take_word(text, [literal.as_str()])?;
                continue;
            }
            Part::Optional(ref inner) => {
                let mut rest = *text;
                let mut more = found.clone();
                if parse(inner, &mut rest, &mut more).is_some() {
                    *text = rest;
                    *found = more;
                }
                continue;
            }
            Part::Field('z', _) => {
                match zone_names::take_name(text) {
                    Some(ZoneName::Known(zone)) => found.zone = Some(zone),
                    Some(ZoneName::Unknown(name)) => found.unknown_zone = Some(name.to_owned()),
                    None => found.zone = Some(zone(text, 'V', 2)?),
                }
                continue;
            }
            Part::Field('O', count) | Part::Field('Z', count @ 4) => {
                found.zone = Some(zone_names::take_from_gmt(text, count == 4)?);
                continue;
            }
            Part::Field(letter @ ('X' | 'x' | 'Z' | 'V'), count) => {
                found.zone = Some(zone(text, letter, count)?);
                continue;
            }
            Part::Field('M' | 'L', count @ 3..) => {
                ('M', 1 + take_word(text, MONTH_NAMES.map(|name| if count == 3 { &name[..3] } else { name }))?)
            }
            Part::Field('a', _) => ('a', take_word(text, ["AM", "PM"])?),
            Part::Field('S', count) => {
                let fraction = take(text, digits(text).min(count)).filter(|digits| !digits.is_empty())?;
                let nanos = value_of(fraction.as_bytes())? * 10_u32.pow(9 - fraction.len() as u32);
                ('S', i64::from(nanos / 1000))
            }
            Part::Field(letter, count) => {
                let is_negative = letter == 'y' && count != 2 && take_word(text, ["-"]).is_some();
                let sign = if is_negative { -1 } else { 1 };
                // A number of no fixed width leaves enough digits for those that follow it at once.
                let spare = || digits(text).saturating_sub(parts[at + 1..].iter().map_while(fixed_width).sum());
                let length = fixed_width(part).unwrap_or_else(spare).max(count);
                let number = i64::from(value_of(take(text, length).filter(|_| length <= 9)?.as_bytes())?);
                (
                    if letter == 'L' { 'M' } else { letter },
                    sign * number + if (letter, count) == ('y', 2) { 2000 } else { 0 },
                )
            }
        };
        if *found.fields[Found::slot(letter)?].get_or_insert(value) != value {
            return None;
        }
    }
    Some(())
}

pub(super) fn zone(text: &mut &str, letter: char, count: usize) -> Option<Zone> {
    if letter != 'V' {
        return OffsetForm::of(letter, count).take(text);
    }
    let after_prefix = ["UTC", "GMT", "UT"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
    if after_prefix.starts_with(['+', '-']) || text.starts_with('z') {
        *text = after_prefix;
        return OffsetForm::FULL.take(text);
    }
    let length = text.find(|c: char| !c.is_ascii_alphanumeric() && !"/_+-:".contains(c)).unwrap_or(text.len());
    Zone::named(take(text, length)?).ok()
}
