//! Functions on Java's regular expressions.

use std::ops::Range;

use datafusion::arrow::array::ArrayRef;
use firesteel_types::{ErrorClass, Result, error, refuse};

use super::strings::char_offset;
use crate::adapters::{Arguments, Output};
use crate::function::{Function, Nulls, in_capitals, typed};
use crate::kernel::Kernel;
use crate::regex::{Match, Regex};
use crate::texts::append;

pub const FUNCTIONS: &[Function] = &[
    typed("rlike|regexp|regexp_like(string, string) -> boolean", |args| {
        search(&args, |_, text, regex, found| regex.has_match(text, found))
    })
    .prepares::<Regex>(1)
    .named(in_capitals),
    typed("regexp_extract(string, string, int?)", |args| {
        let number = args.column_or(2, 1)?;
        search(&args, |row, text, regex, found| match regex.matches(text, number(row) as usize, found).advance()? {
            Some(found) => group(regex, text, found, number(row)),
            None => Ok(""),
        })
    })
    .prepares::<Regex>(1)
    .defaults(&["1"]),
    typed("regexp_extract_all(string, string, int?) -> array<string>", extract_all)
        .prepares::<Regex>(1)
        .defaults(&["1"]),
    typed("regexp_count(string, string) -> int", |args| {
        search(&args, |_, text, regex, found| {
            let mut matches = regex.matches(text, 0, found);
            let mut count = 0;
            while matches.advance()?.is_some() {
                count += 1;
            }
            Ok(count)
        })
    })
    .prepares::<Regex>(1),
    typed("regexp_substr(string, string)", |args| {
        search(&args, |_, text, regex, found| {
            Ok(first_match(regex, text, found)?.map(|span| &text[span]).filter(|found| !found.is_empty()))
        })
    })
    .prepares::<Regex>(1)
    .nulls(Nulls::Always),
    // As in Spark, the number of a group is taken and changes nothing.
    typed("regexp_instr(string, string, int?) -> int", |args| {
        search(&args, |_, text, regex, found| {
            Ok(first_match(regex, text, found)?.map_or(0, |span| text[..span.start].chars().count() as i32 + 1))
        })
    })
    .prepares::<Regex>(1)
    .defaults(&["0"]),
    typed("regexp_replace(string, string, string, int?)", replace).prepares::<Regex>(1).defaults(&["1"]),
    typed("split(string, string, int?) -> array<string!>", |args| {
        let text = args.column(0)?;
        let mut regex = args.prepared(1)?;
        let limit = args.column_or(2, -1)?;
        let mut found = Match::default();
        args.write_arrays(|row, items| {
            for_each_piece(text(row), regex.get(row)?, limit(row), &mut found, |piece| items.push(piece))
        })
    })
    .prepares::<Regex>(1)
    .defaults(&["-1"]),
];

/// Applies a function of each row's number, its text and its pattern.
fn search<'a, R: Output>(
    args: &Arguments<'a>,
    compute: impl Fn(usize, &'a str, &Regex, &mut Match) -> Result<R>,
) -> Result<ArrayRef> {
    let text = args.column(0)?;
    let mut regex = args.prepared(1)?;
    let mut found = Match::default();
    args.each(|row| compute(row, text(row), regex.get(row)?, &mut found))
}

fn first_match(regex: &Regex, text: &str, found: &mut Match) -> Result<Option<Range<usize>>> {
    Ok(regex.matches(text, 0, found).advance()?.map(Match::span))
}

#[inline]
fn group<'t>(regex: &Regex, text: &'t str, found: &Match, number: i32) -> Result<&'t str> {
    if !(0..regex.group_count() as i32).contains(&number) {
        refuse!(InvalidRegexGroup, "the regular expression has no group {number}");
    }
    Ok(found.group(number as usize).map_or("", |span| &text[span]))
}

fn extract_all(args: Arguments<'_>) -> Result<ArrayRef> {
    let text = args.column(0)?;
    let mut regex = args.prepared::<Regex>(1)?;
    let number = args.column_or(2, 1)?;
    let mut found = Match::default();
    args.write_arrays(|row, items| {
        let regex = regex.get(row)?;
        let mut matches = regex.matches(text(row), number(row) as usize, &mut found);
        while let Some(found) = matches.advance()? {
            items.push(group(regex, text(row), found, number(row))?)?;
        }
        Ok(())
    })
}

fn replace(args: Arguments<'_>) -> Result<ArrayRef> {
    let whole = args.column::<&str>(0)?;
    let mut regex = args.prepared::<Regex>(1)?;
    let replacement = args.column::<&str>(2)?;
    let position = args.column_or(3, 1)?;
    let mut found = Match::default();
    args.write(|row, out| {
        let position: i32 = position(row);
        if position < 1 {
            refuse!(ArgumentOutOfRange, "the position of regexp_replace must be above zero");
        }
        let whole = whole(row);
        let (before, text) = whole.split_at(char_offset(whole, position as usize - 1));
        append(args.kernel, out, before)?;
        if text.is_empty() && position > 1 {
            return Ok(());
        }
        let regex = regex.get(row)?;
        let replacement = replacement(row);
        let is_literal = !replacement.bytes().any(|byte| byte == b'$' || byte == b'\\');
        let mut matches = regex.matches(text, if is_literal { 0 } else { usize::MAX }, &mut found);
        let mut copied = 0;
        while let Some(found) = matches.advance()? {
            out.push_str(&text[copied..found.span().start]);
            copied = found.span().end;
            if is_literal {
                append(args.kernel, out, replacement)?;
                continue;
            }
            expand(args.kernel, replacement, regex, text, found, out).map_err(|error| match error.is_too_large() {
                true => error,
                false => error.of_class(ErrorClass::InvalidRegexpReplace),
            })?;
        }
        append(args.kernel, out, &text[copied..])
    })
}

/// Appends a replacement, in which `$1` and `${name}` are groups and a backslash escapes.
fn expand(
    kernel: &Kernel,
    replacement: &str,
    regex: &Regex,
    text: &str,
    found: &Match,
    result: &mut String,
) -> Result<()> {
    let invalid = || error!("the replacement '{replacement}' is invalid; write \\$ for $ and \\\\ for \\");
    let mut rest = replacement.chars().peekable();
    while let Some(c) = rest.next() {
        match c {
            '\\' => result.push(rest.next().ok_or_else(invalid)?),
            '$' if rest.next_if_eq(&'{').is_some() => {
                let name: String = std::iter::from_fn(|| rest.next_if(char::is_ascii_alphanumeric)).collect();
                rest.next_if_eq(&'}').ok_or_else(invalid)?;
                let Some(number) = regex.group_named(&name) else {
                    refuse!("the regular expression has no group named '{name}'")
                };
                result.push_str(group(regex, text, found, number as i32)?);
            }
            '$' => {
                let mut number = rest.next().and_then(|digit| digit.to_digit(10)).ok_or_else(invalid)?;
                while let Some(longer) = rest
                    .peek()
                    .and_then(|digit| Some(number * 10 + digit.to_digit(10)?))
                    .filter(|&n| (n as usize) < regex.group_count())
                {
                    number = longer;
                    rest.next();
                }
                result.push_str(group(regex, text, found, number as i32)?);
            }
            _ => result.push(c),
        }
        kernel.check_size(result.len())?;
    }
    Ok(())
}

/// Visits at most `limit` pieces, if that is above zero.
#[inline]
pub fn for_each_piece<'t>(
    text: &'t str,
    regex: &Regex,
    limit: i32,
    found: &mut Match,
    mut visit: impl FnMut(&'t str) -> Result<()>,
) -> Result<()> {
    let mut cuts_left = if limit > 0 { limit as usize - 1 } else { usize::MAX };
    let mut start = 0;
    if let Some(separator) = regex.only_byte() {
        for cut in memchr::memchr_iter(separator, text.as_bytes()).take(cuts_left) {
            visit(&text[start..cut])?;
            start = cut + 1;
        }
        return visit(&text[start..]);
    }
    let mut matches = regex.matches(text, 0, found);
    while cuts_left > 0
        && let Some(found) = matches.advance()?
    {
        let cut = found.span();
        if cut.end == 0 || regex.is_empty() && cut.end == text.len() {
            continue;
        }
        visit(&text[start..cut.start])?;
        start = cut.end;
        cuts_left -= 1;
    }
    visit(&text[start..])
}
