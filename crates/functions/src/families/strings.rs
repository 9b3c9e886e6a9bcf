//! Functions on strings. Positions count characters, from 1.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, StringArray};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::logical_expr::{Expr, Like};
use datafusion_spark::function::string as spark;
use firesteel_types::{ErrorClass, Result, SparkType, Value, error, refuse};
use memchr::memmem::Finder;

use super::joining;
use crate::adapters::Arguments;
use crate::call::Call;
use crate::constants::MAX_LITERAL_BYTES;
use crate::function::{
    Function, Nulls, borrowed, call_text, columns_with_nulls, planned, rows, rows_with_nulls, typed,
};
use crate::kernel::{Kernel, Row};
use crate::lists::index;
use crate::texts::{append, bytes_of};
use crate::typed::Typed;

pub const FUNCTIONS: &[Function] = &[
    typed("upper|ucase(string)", |args| {
        recased(&args, u8::to_ascii_uppercase, str::make_ascii_uppercase, str::to_uppercase)
    })
    .infallible(),
    typed("lower|lcase(string)", |args| {
        recased(&args, u8::to_ascii_lowercase, str::make_ascii_lowercase, str::to_lowercase)
    })
    .infallible(),
    typed("initcap(string)", |args| {
        let text = args.column::<&str>(0)?;
        args.write(|row, out| {
            text(row).split_inclusive(' ').for_each(|word| capitalize(word, out));
            Ok(())
        })
    })
    .infallible(),
    typed("length|len|char_length|character_length(string) -> int", |args| {
        match bytes_of(args.strings(0)?).is_ascii() {
            true => args.map(|text: &str| text.len() as i32),
            false => args.map(|text: &str| char_count(text) as i32),
        }
    })
    .infallible(),
    typed("octet_length(string) -> int", |args| args.map(|text: &str| text.len() as i32)),
    rows("bit_length(string) -> int", |a| Ok((8 * a[0].bytes().len()).into())),
    typed("concat(string*) -> string", joining::concat).infallible().keeps_bytes(),
    columns_with_nulls("concat_ws(string, any*)", joining::concat_ws)
        .plan(|mut call| {
            let text = |arg: &Typed| {
                if matches!(arg.ty, SparkType::Array { .. }) {
                    SparkType::array(SparkType::String, true)
                } else {
                    SparkType::String
                }
            };
            let cast = |arg: &Typed| call.cast_argument(arg.clone(), &text(arg));
            call.args = call.args.iter().map(cast).collect::<Result<_>>()?;
            call.build()
        })
        .keeps_bytes()
        .nulls(Nulls::IfFirstArgument),
    typed("substring|substr(string, int, int?)", |args| match args.count() {
        2 => args.map2(|text, position: i32| substring(text, position.into(), i32::MAX.into())),
        _ => args.map3(|text, position: i32, length: i32| substring(text, position.into(), length.into())),
    })
    .infallible()
    .defaults(&["2147483647"]),
    typed("left(string, int)", |args| args.map2(|text, length: i32| substring(text, 1, length.into()))).infallible(),
    typed("right(string, int)", |args| {
        args.map2(|text, length: i32| if length > 0 { substring(text, (-length).into(), i32::MAX.into()) } else { "" })
    })
    .infallible()
    .keeps_bytes()
    .nulls(Nulls::Always),
    typed("trim(string, string?)", |args| trim(&args, Ends::Both))
        .infallible()
        .keeps_bytes()
        .named(|name, args| trim_name(name, "BOTH", args)),
    typed("ltrim(string, string?)", |args| trim(&args, Ends::Left))
        .infallible()
        .keeps_bytes()
        .named(|name, args| trim_name(name, "LEADING", args)),
    typed("rtrim(string, string?)", |args| trim(&args, Ends::Right))
        .infallible()
        .keeps_bytes()
        .named(|name, args| trim_name(name, "TRAILING", args)),
    planned("btrim(string, string?)", |call| call.apply("trim", call.args.iter().rev().cloned().collect::<Vec<_>>()))
        .keeps_bytes(),
    typed("lpad(string, int, string?)", |args| pad(&args, true)).keeps_bytes().defaults(&[" "]),
    typed("rpad(string, int, string?)", |args| pad(&args, false)).keeps_bytes().defaults(&[" "]),
    rows("repeat(string, int)", |a| repeated(a.kernel, a[0].text(), a[1].int())).keeps_bytes(),
    rows("space(int) -> string", |a| repeated(a.kernel, " ", a[0].int())),
    typed("reverse(string)", |args| {
        let text = args.column::<&str>(0)?;
        args.write(|row, out| {
            out.extend(text(row).chars().rev());
            Ok(())
        })
    }),
    typed("replace(string, string, string?)", replace).infallible().keeps_bytes().defaults(&[""]),
    typed("translate(string, string, string)", translate).keeps_bytes(),
    rows("overlay(string, string, int, int?)", |a| {
        let text = a[0].text();
        let at = a[2].int();
        let length = Some(a.int_or(3, -1)).filter(|&length| length >= 0).unwrap_or(a[1].text().chars().count() as i64);
        Ok([substring(text, 1, at - 1), a[1].text(), substring(text, at + length, i32::MAX.into())].concat().into())
    })
    .keeps_bytes()
    .defaults(&["-1"]),
    typed("instr(string, string) -> int", |args| {
        let mut needle = Needle::new();
        args.map2(|text: &str, part| needle.find(text, part, 0).map_or(0, |at| char_count(&text[..at]) as i32 + 1))
    })
    .infallible()
    .keeps_bytes(),
    rows("instr(string, string, int, int?) -> int", occurrence).keeps_bytes().defaults(&["1"]),
    rows_with_nulls("locate|position(string, string, int?) -> int", |a| {
        let is_known = a.get(2).is_some_and(Value::is_null) || !a[0].is_null() && !a[1].is_null();
        Ok(is_known.then(|| locate(a[0].text(), a[1].text(), a.int_or(2, 1))).into())
    })
    .keeps_bytes()
    .defaults(&["1"]),
    typed("contains(string, string) -> boolean", |args| {
        let mut needle = Needle::new();
        args.map2(|text, part| needle.find(text, part, 0).is_some())
    })
    .infallible(),
    typed("startswith(string, string) -> boolean", |args| args.map2(|text: &str, part: &str| text.starts_with(part)))
        .infallible(),
    typed("endswith(string, string) -> boolean", |args| args.map2(|text: &str, part: &str| text.ends_with(part)))
        .infallible(),
    typed("split_part(string, string, int)", |args| {
        let mut needle = Needle::new();
        args.map3(|text, mark, position| split_part(&mut needle, text, mark, position))
    })
    .keeps_bytes()
    .nulls(Nulls::Always),
    typed("substring_index(string, string, int)", |args| {
        let mut needle = Needle::new();
        args.map3(|text, mark, count| substring_index(&mut needle, text, mark, count))
    })
    .keeps_bytes(),
    rows("find_in_set(string, string) -> int", |a| {
        Ok(a[1].text().split(',').position(|item| item == a[0].text()).map_or(0, |at| at + 1).into())
    })
    .keeps_bytes(),
    rows("ascii(string) -> int", |a| Ok(a[0].text().chars().next().map_or(0, u32::from).into())).keeps_bytes(),
    rows("char|chr(bigint) -> string", |a| {
        Ok(if a[0].int() < 0 { String::new() } else { char::from(a[0].int() as u8).into() }.into())
    }),
    typed("quote(string)", |args| args.map(|text: &str| format!("'{}'", text.replace('\'', "\\'"))))
        .nulls(Nulls::Always),
    rows_with_nulls("elt(int, string, string*) -> string", chosen).keeps_bytes().nulls(Nulls::Always),
    borrowed("soundex(string)", spark::soundex),
    planned("like|ilike(string, string, string?)", like).named(like_name),
    rows("_like_pattern(string, string)", like_pattern).part_of("LIKE"),
];

fn trim_name(name: &str, ends: &str, args: &[String]) -> String {
    if let [characters, text] = args { format!("TRIM({ends} {characters} FROM {text})") } else { call_text(name, args) }
}

fn like_name(name: &str, args: &[String]) -> String {
    match args {
        _ if name == "ilike" => call_text(name, &args[..args.len().min(2)]),
        [text, pattern, escape] if escape != "\\" => format!("{text} LIKE {pattern} ESCAPE '{escape}'"),
        [text, pattern, ..] => format!("{text} LIKE {pattern}"),
        _ => call_text(name, args),
    }
}

/// Searches for a part that is mostly the same from row to row.
struct Needle<'a>(Finder<'a>);

impl<'a> Needle<'a> {
    fn new() -> Self {
        Self(Finder::new(""))
    }

    /// The first byte, from `start` on, at which a text has the part.
    #[inline]
    fn find(&mut self, text: &str, part: &'a str, start: usize) -> Option<usize> {
        let rest = &text.as_bytes()[start..];
        let found = match *part.as_bytes() {
            [byte] => memchr::memchr(byte, rest),
            _ => {
                if !std::ptr::eq(self.0.needle(), part.as_bytes()) {
                    self.0 = Finder::new(part);
                }
                self.0.find(rest)
            }
        };
        found.map(|at| start + at)
    }
}

/// Changes the case of each string. If all are ASCII, they are changed as one.
fn recased(
    args: &Arguments<'_>,
    of_byte: impl Fn(&u8) -> u8,
    of_ascii: impl Fn(&mut str),
    of_any: impl Fn(&str) -> String,
) -> Result<ArrayRef> {
    let strings = args.strings(0)?;
    let bytes = bytes_of(strings);
    if bytes.is_ascii() {
        args.kernel.check_size(bytes.len())?;
        let offsets = OffsetBuffer::from_lengths(strings.offsets().lengths());
        let changed: Vec<u8> = bytes.iter().map(of_byte).collect();
        return Ok(Arc::new(StringArray::try_new(offsets, changed.into(), strings.nulls().cloned())?));
    }
    args.write(|row, out| {
        let text = strings.value(row);
        if text.is_ascii() {
            let start = out.len();
            out.push_str(text);
            of_ascii(&mut out[start..]);
        } else {
            out.push_str(&of_any(text));
        }
        Ok(())
    })
}

fn capitalize(word: &str, out: &mut String) {
    let mut rest = word.chars();
    // Where a letter's capital is two letters, as for ß, only the first stays a capital.
    let mut first = rest.next().into_iter().flat_map(char::to_uppercase);
    out.extend(first.next());
    out.extend(first.flat_map(char::to_lowercase));
    if rest.as_str().is_ascii() {
        out.extend(rest.map(|c| c.to_ascii_lowercase()));
    } else {
        out.push_str(&rest.as_str().to_lowercase());
    }
}

fn replace(args: Arguments<'_>) -> Result<ArrayRef> {
    let text = args.column::<&str>(0)?;
    let old = args.column::<&str>(1)?;
    let new = args.column_or(2, "")?;
    let mut needle = Needle::new();
    args.write(|row, out| {
        let text = text(row);
        let old = old(row);
        let mut copied = 0;
        while !old.is_empty()
            && let Some(at) = needle.find(text, old, copied)
        {
            out.push_str(&text[copied..at]);
            append(args.kernel, out, new(row))?;
            copied = at + old.len();
        }
        append(args.kernel, out, &text[copied..])
    })
}

fn translate(args: Arguments<'_>) -> Result<ArrayRef> {
    let text = args.column::<&str>(0)?;
    let from = args.column::<&str>(1)?;
    let to = args.column::<&str>(2)?;
    let swap = |c: char, row: usize| match from(row).chars().position(|from| from == c) {
        Some(at) => to(row).chars().nth(at).filter(|&to| to != '\0'),
        None => Some(c),
    };
    let is_constant = args.arrays[1..].iter().all(|array| array.len() == 1);
    let ascii: Vec<_> = ('\0'..='\x7F').filter(|_| is_constant).map(|c| swap(c, 0)).collect();
    args.write(|row, out| {
        for c in text(row).chars() {
            if let Some(c) = ascii.get(c as usize).copied().unwrap_or_else(|| swap(c, row)) {
                out.push(c);
                args.kernel.check_size(out.len())?;
            }
        }
        Ok(())
    })
}

pub fn chosen<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    match a[0] {
        Value::Int(at) if at < 1 || at >= a.len() as i64 => {
            let error = error!(InvalidArrayIndex, "the index {at} is out of bounds for elt");
            Err(error.with("indexValue", at).with("arraySize", a.len() - 1).ansi_only())
        }
        _ => Ok(a[a[0].int() as usize].clone()),
    }
}

#[inline]
pub fn span(position: i64, length: i64, count: impl FnOnce() -> usize) -> (usize, usize) {
    let start = if position < 0 { count() as i64 + position } else { (position - 1).max(0) };
    (start.max(0) as usize, (start + length).max(0) as usize)
}

#[inline]
fn char_count(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// The byte after some characters, or the end of the text.
#[inline]
pub fn char_offset(text: &str, chars: usize) -> usize {
    match text.as_bytes().get(..chars) {
        Some(start) if start.is_ascii() => chars,
        Some(_) => text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at),
        None => text.len(),
    }
}

#[inline]
fn substring(text: &str, position: i64, length: i64) -> &str {
    let (start, end) = span(position, length, || char_count(text));
    let rest = &text[char_offset(text, start)..];
    &rest[..char_offset(rest, end.saturating_sub(start))]
}

#[derive(Clone, Copy)]
enum Ends {
    Left,
    Right,
    Both,
}

impl Ends {
    #[inline]
    fn trim(self, text: &str, is_removed: impl Fn(char) -> bool) -> &str {
        match self {
            Self::Left => text.trim_start_matches(is_removed),
            Self::Right => text.trim_end_matches(is_removed),
            Self::Both => text.trim_matches(is_removed),
        }
    }
}

/// With two arguments, the characters to remove come first.
fn trim(args: &Arguments<'_>, ends: Ends) -> Result<ArrayRef> {
    match args.count() {
        1 => args.map(|text| ends.trim(text, |c| c == ' ')),
        _ => args.map2(|removed: &str, text| ends.trim(text, |c| removed.chars().any(|other| other == c))),
    }
}

fn pad(args: &Arguments<'_>, is_left: bool) -> Result<ArrayRef> {
    let text = args.column::<&str>(0)?;
    let length = args.column::<i32>(1)?;
    let pattern = args.column_or(2, " ")?;
    args.write(|row, out| {
        let length = length(row).max(0) as usize;
        let text = &text(row)[..char_offset(text(row), length)];
        let pattern = pattern(row);
        if pattern.is_empty() {
            return append(args.kernel, out, text);
        }
        let missing = length - char_count(text);
        let pattern_length = char_count(pattern);
        let times = missing / pattern_length;
        let rest = &pattern[..char_offset(pattern, missing % pattern_length)];
        args.kernel.check_size(out.len() + text.len() + times * pattern.len() + rest.len())?;
        let (before, after) = if is_left { ("", text) } else { (text, "") };
        append(args.kernel, out, before)?;
        (0..times).try_for_each(|_| append(args.kernel, out, pattern))?;
        append(args.kernel, out, rest)?;
        append(args.kernel, out, after)
    })
}

fn repeated<'r>(kernel: &Kernel, text: &str, times: i64) -> Result<Value<'r>> {
    let times = times.max(0) as usize;
    kernel.check_size(text.len() * times)?;
    Ok(text.repeat(times).into())
}

fn locate(wanted: &str, text: &str, from: i64) -> i64 {
    let rest = substring(text, from, i32::MAX.into());
    match rest.find(wanted) {
        _ if from < 1 => 0,
        _ if wanted.is_empty() => 1,
        found => found.map_or(0, |at| from + rest[..at].chars().count() as i64),
    }
}

/// Where a part occurs for the nth time, from a position on. A negative one counts from the end, and searches backwards.
fn occurrence<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let text = a[0].text();
    let from = a[2].int();
    let Ok(skipped) = usize::try_from(a.int_or(3, 1) - 1) else {
        refuse!(InvalidOccurrence, "the occurrence in instr counts from 1")
    };
    let position = |at: usize| 1 + text[..at].chars().count();
    let byte = |chars: i64| substring(text, 1, chars).len();
    let starts = text.char_indices().map(|(at, _)| at).filter(|&at| text[at..].starts_with(a[1].text()));
    let found = match from {
        0 => None,
        _ if a[1].text().is_empty() => Some(0),
        1.. => {
            let first = byte(from - 1);
            starts.filter(|&at| at >= first).nth(skipped)
        }
        _ => {
            let end = byte(text.chars().count() as i64 + from + 1);
            starts.filter(|&at| at < end).nth_back(skipped)
        }
    };
    Ok(found.map_or(0, position).into())
}

fn split_part<'a>(needle: &mut Needle<'a>, text: &'a str, mark: &'a str, position: i32) -> Result<&'a str> {
    let mut next_cut = |start: usize| if mark.is_empty() { None } else { needle.find(text, mark, start) };
    // Only a position from the end needs the number of parts.
    let parts = match position {
        0.. => usize::MAX,
        _ => 1 + std::iter::successors(next_cut(0), |cut| next_cut(cut + mark.len())).count(),
    };
    let Some(skipped) = index(parts, position.into())? else { return Ok("") };
    let start = (0..skipped).try_fold(0, |start, _| Some(next_cut(start)? + mark.len()));
    Ok(start.map_or("", |start| &text[start..next_cut(start).unwrap_or(text.len())]))
}

/// Matches may overlap.
fn substring_index<'a>(needle: &mut Needle<'a>, text: &'a str, mark: &'a str, count: i32) -> &'a str {
    if mark.is_empty() || count == 0 {
        return "";
    }
    if count > 0 {
        let after_start = (0..count).try_fold(0, |start, _| Some(needle.find(text, mark, start)? + 1));
        return after_start.map_or(text, |after_start| &text[..after_start - 1]);
    }
    let find_before = |end: usize| match *mark.as_bytes() {
        [byte] => memchr::memrchr(byte, &text.as_bytes()[..end]),
        _ => memchr::memmem::rfind(&text.as_bytes()[..end], mark.as_bytes()),
    };
    let last_byte = (count..0).try_fold(text.len(), |end, _| Some(find_before(end)? + mark.len() - 1));
    last_byte.map_or(text, |last_byte| &text[last_byte + 1..])
}

fn like(call: Call<'_>) -> Result<Typed> {
    let escape = call.args.get(2).cloned().unwrap_or_else(|| Typed::text("\\"));
    let pattern = call.apply("_like_pattern", [call.arg(1), escape])?;
    let fixed = pattern.constant()?.filter(|fixed| fixed.text().len() <= MAX_LITERAL_BYTES);
    let pattern = fixed.map_or(Ok(pattern), |fixed| Typed::literal(fixed, SparkType::String))?;
    let like = Like::new(false, Box::new(call.arg(0).expr), Box::new(pattern.expr), None, call.name() == "ilike");
    Ok(Typed::boolean(Expr::Like(like)))
}

/// The same pattern, with a backslash for its escape.
fn like_pattern<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let pattern = a[0].text();
    let mut result = String::new();
    let Ok(escape) = a[1].text().parse::<char>() else { refuse!("the escape of LIKE must be one character") };
    let mut rest = pattern.chars();
    while let Some(c) = rest.next() {
        match if c == escape { rest.next() } else { Some(c) } {
            Some('\\') if c != escape || escape == '\\' => result.push_str("\\\\"),
            Some(wildcard @ ('%' | '_')) if c == escape => result.extend(['\\', wildcard]),
            Some(other) if c != escape || other == escape => result.push(other),
            other => {
                let class = if other.is_some() { ErrorClass::EscapeInTheMiddle } else { ErrorClass::EscapeAtTheEnd };
                let error = error!("in the LIKE pattern '{pattern}', {escape} may only stand before %, _ or itself");
                return Err(error.of_class(class).with("format", pattern));
            }
        }
    }
    Ok(result.into())
}
