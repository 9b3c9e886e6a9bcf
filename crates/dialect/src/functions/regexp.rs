//! Functions on Java's regular expressions.

use std::cell::RefCell;

use fancy_regex::{Captures, Regex};

use super::kernel::with_compiled;
use super::{Call, Function, Row, Typed, rows};
use crate::{Problem, Result, Value, refuse};

pub const FUNCTIONS: &[Function] = &[
    rows("rlike|regexp|regexp_like(string, string) -> boolean", |a| {
        with_regex(a[1].text(), |regex| Ok(regex.is_match(a[0].text()).map_err(Problem::new)?.into()))
    })
    .plan(checked),
    rows("regexp_extract(string, string, int?)", |a| Ok(groups(a, 1)?.pop().unwrap_or_default().into())).plan(checked),
    rows("regexp_extract_all(string, string, int?) -> array<string>", |a| {
        Ok(groups(a, usize::MAX)?.into_iter().collect())
    })
    .plan(checked),
    rows("regexp_count(string, string) -> int", |a| Ok(spans(a[0].text(), a[1].text(), usize::MAX)?.len().into()))
        .plan(checked),
    rows("regexp_substr(string, string)", |a| {
        Ok(spans(a[0].text(), a[1].text(), 1)?
            .pop()
            .map(|span| &a[0].text()[span])
            .filter(|found| !found.is_empty())
            .into())
    })
    .plan(checked),
    rows("regexp_instr(string, string) -> int", |a| {
        Ok(spans(a[0].text(), a[1].text(), 1)?
            .pop()
            .map_or(0, |span| a[0].text()[..span.start].encode_utf16().count() + 1)
            .into())
    })
    .plan(checked),
    rows("regexp_replace(string, string, string, int?)", replace).plan(checked),
    rows("split(string, string, int?) -> array<string>", |a| {
        Ok(split(a[0].text(), a[1].text(), a.int_or(2, -1))?.into_iter().collect())
    })
    .plan(checked),
];

thread_local! {
    static COMPILED: RefCell<Vec<(String, Regex)>> = const { RefCell::new(Vec::new()) };
}

fn checked(call: Call<'_>) -> Result<Typed> {
    call.check_text(1, compile)?.own()
}

fn with_regex<R>(pattern: &str, body: impl FnOnce(&Regex) -> Result<R>) -> Result<R> {
    with_compiled(&COMPILED, pattern, compile, body)
}

fn compile(java: &str) -> Result<Regex> {
    Regex::new(&translate(java)?).map_err(|error| {
        let problem =
            Problem::new(format_args!("the regular expression '{java}' is invalid or not supported: {error}"));
        Problem { is_unsupported: true, ..problem }
    })
}

/// Java's classes are ASCII where Rust's are Unicode, and more characters end a line.
fn translate(java: &str) -> Result<String> {
    const POSIX: &str = "Alpha Digit Alnum Upper Lower Punct Space XDigit ASCII Blank Cntrl Graph Print";
    let has_flag = |flag| {
        java.split("(?").skip(1).any(|group| group.chars().take_while(char::is_ascii_alphabetic).any(|c| c == flag))
    };
    if let Some(flag) = ['U', 'd', 'x'].into_iter().find(|&flag| has_flag(flag)) {
        return Err(Problem::unsupported(format_args!("the flag {flag} in the regular expression '{java}'")));
    }
    let (mut rust, mut rest, mut class_depth) = (String::new(), java, 0);
    while let Some(c) = rest.chars().next() {
        let next = rest[c.len_utf8()..].chars().next();
        let mut length = c.len_utf8() + next.filter(|_| c == '\\').map_or(0, char::len_utf8);
        let posix = rest.get(2..).and_then(|name| name.strip_prefix('{')?.split_once('}')).map(|(name, _)| name);
        match (c, next) {
            ('\\', Some(class @ ('d' | 'w' | 's' | 'h' | 'D' | 'W' | 'S' | 'H'))) => {
                let members = match class.to_ascii_lowercase() {
                    'd' => "0-9",
                    'w' => "0-9A-Za-z_",
                    's' => r" \t\n\x0B\f\r",
                    _ => r"\t\p{Zs}\x{180E}",
                };
                rust += &format!("[{}{members}]", if class.is_uppercase() { "^" } else { "" });
            }
            ('\\', Some(p @ ('p' | 'P')))
                if let Some(name) = posix.filter(|name| POSIX.split(' ').any(|known| known == *name)) =>
            {
                rust += &format!("[[:{}{}:]]", if p == 'P' { "^" } else { "" }, name.to_lowercase());
                length += name.len() + 2;
            }
            ('\\', Some('Q')) => {
                let quoted = rest[2..].split("\\E").next().unwrap_or_default();
                rust += &fancy_regex::escape(quoted);
                length = rest.len().min(quoted.len() + 4);
            }
            ('\\', Some('v' | 'V' | '0' | 'c')) => {
                return Err(Problem::unsupported(format_args!("{} in the regular expression '{java}'", &rest[..2])));
            }
            ('\\', Some(mark)) if !mark.is_ascii_alphanumeric() => rust += &format!("\\x{{{:X}}}", u32::from(mark)),
            ('[', Some(':')) if class_depth > 0 => {
                refuse!("Java has no classes such as [:alpha:]; in '{java}', write \\p{{Alpha}} or the like")
            }
            // Without the flag u, only ASCII letters have a case.
            (letter, _) if !letter.is_ascii() && class_depth == 0 && has_flag('i') && !has_flag('u') => {
                rust += &format!("(?-i:{letter})")
            }
            ('[', _) => {
                class_depth += 1;
                // Java takes a first `]` for a member.
                length += usize::from(next == Some('^'));
                rust += &rest[..length];
                if rest[length..].starts_with(']') {
                    rust += r"\]";
                    length += 1;
                }
            }
            (']', _) if class_depth > 0 => (class_depth, _) = (class_depth - 1, rust.push(']')),
            ('-' | '~', Some(again)) if class_depth > 0 && again == c => rust += &format!("\\x{:X}", u32::from(c)),
            ('.', _) if class_depth == 0 && !has_flag('s') => rust += r"[^\n\r\x{85}\x{2028}\x{2029}]",
            ('$', _) if class_depth == 0 && has_flag('m') => rust += r"(?=\r|(?<!\r)\n|\z)",
            ('$', _) if class_depth == 0 => rust += r"(?=\r\n\z|\r\z|(?<!\r)\n\z|\z)",
            _ => rust += &rest[..length],
        }
        rest = &rest[length..];
    }
    Ok(rust)
}

/// Up to `most` matches. Unlike Rust, Java finds an empty match right after another match.
fn matches<'t>(regex: &Regex, text: &'t str, most: usize) -> Result<Vec<Captures<'t>>> {
    let (mut all, mut from) = (Vec::new(), 0);
    while all.len() < most && from <= text.len() {
        let Some(found) = regex.captures_from_pos(text, from).map_err(Problem::new)? else { break };
        let span = span(&found);
        from = span.end + if span.is_empty() { text[span.end..].chars().next().map_or(1, char::len_utf8) } else { 0 };
        all.push(found);
    }
    Ok(all)
}

fn span(found: &Captures<'_>) -> std::ops::Range<usize> {
    found.get(0).map_or(0..0, |whole| whole.range())
}

fn spans(text: &str, pattern: &str, most: usize) -> Result<Vec<std::ops::Range<usize>>> {
    with_regex(pattern, |regex| Ok(matches(regex, text, most)?.iter().map(span).collect()))
}

fn group<'t>(found: &Captures<'t>, number: i64) -> Result<&'t str> {
    if !(0..found.len() as i64).contains(&number) {
        refuse!("the regular expression has no group {number}");
    }
    Ok(found.get(number as usize).map_or("", |group| group.as_str()))
}

fn groups<'r>(a: &'r Row<'r>, most: usize) -> Result<Vec<&'r str>> {
    with_regex(a[1].text(), |regex| {
        matches(regex, a[0].text(), most)?.iter().map(|found| group(found, a.int_or(2, 1))).collect()
    })
}

fn replace<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let (whole, position) = (a[0].text(), a.int_or(3, 1));
    if position < 1 {
        refuse!("the position of regexp_replace must be above zero");
    }
    let Some(start) =
        whole.char_indices().map(|(at, _)| at).nth(position as usize - 1).or((position == 1).then_some(0))
    else {
        return Ok(a[0].clone());
    };
    let (text, mut result, mut copied) = (&whole[start..], whole[..start].to_owned(), 0);
    for found in with_regex(a[1].text(), |regex| matches(regex, text, usize::MAX))? {
        result += &text[copied..span(&found).start];
        expand(a[2].text(), &found, &mut result)?;
        copied = span(&found).end;
    }
    Ok((result + &text[copied..]).into())
}

/// Appends a replacement, in which `$1` and `${name}` are groups and a backslash escapes.
fn expand(replacement: &str, found: &Captures<'_>, result: &mut String) -> Result<()> {
    let invalid =
        || Problem::new(format_args!("the replacement '{replacement}' is invalid; write \\$ for $ and \\\\ for \\"));
    let mut rest = replacement.chars().peekable();
    while let Some(c) = rest.next() {
        match c {
            '\\' => result.push(rest.next().ok_or_else(invalid)?),
            '$' if rest.next_if_eq(&'{').is_some() => {
                let name: String = rest.by_ref().take_while(|&c| c != '}').collect();
                result.push_str(found.name(&name).map_or("", |group| group.as_str()));
            }
            '$' => {
                let mut number = rest.next().and_then(|digit| digit.to_digit(10)).ok_or_else(invalid)?;
                while let Some(longer) = rest
                    .peek()
                    .and_then(|digit| Some(number * 10 + digit.to_digit(10)?))
                    .filter(|&n| (n as usize) < found.len())
                {
                    (number, _) = (longer, rest.next());
                }
                result.push_str(group(found, number.into())?);
            }
            _ => result.push(c),
        }
    }
    Ok(())
}

/// At most `limit` pieces, if that is above zero.
pub fn split<'t>(text: &'t str, pattern: &str, limit: i64) -> Result<Vec<&'t str>> {
    let most = if limit > 0 { limit as usize } else { usize::MAX };
    let cuts = spans(text, pattern, usize::MAX)?
        .into_iter()
        .filter(|cut| cut.end > 0 && !(pattern.is_empty() && cut.end == text.len()));
    let (mut pieces, mut start) = (Vec::new(), 0);
    for cut in cuts.take(most - 1) {
        pieces.push(&text[start..cut.start]);
        start = cut.end;
    }
    pieces.push(&text[start..]);
    Ok(pieces)
}
