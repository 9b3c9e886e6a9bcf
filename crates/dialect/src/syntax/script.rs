//! Cuts a script into statements, and replaces the `${variables}` in each, as Spark does before it parses.

use sqlparser::tokenizer::Location;

use super::{MAX_STATEMENT_BYTES, Statement};
use crate::{Problem, Result, refuse};

/// One statement's text, without the comments before it.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// Its number in the script, from 1.
    pub number: usize,
    /// Where it starts.
    pub start: Location,
    /// Its text, without the semicolon.
    pub text: &'a str,
    /// Whether a semicolon ends it.
    pub is_terminated: bool,
}

/// The statements of a script. An open quote or comment runs to the end, where the parser reports it.
pub fn split(script: &str) -> Vec<Source<'_>> {
    let script = script.trim_start_matches('\u{feff}');
    let (mut sources, mut start) = (Vec::new(), None);
    let (mut at, mut place) = (0, Location::new(1, 1));
    loop {
        let rest = &script[at..];
        let (length, is_blank) = lexeme(rest);
        if rest.is_empty() || rest.starts_with(';') {
            if let Some((from, start)) = start.take() {
                let (text, is_terminated) = (script[from..at].trim_end(), !rest.is_empty());
                sources.push(Source { number: sources.len() + 1, start, text, is_terminated });
            }
            if rest.is_empty() {
                return sources;
            }
        } else if !is_blank {
            start.get_or_insert((at, place));
        }
        place = advance(place, &rest[..length]);
        at += length;
    }
}

fn advance(place: Location, text: &str) -> Location {
    text.chars().fold(place, |Location { line, column }, c| match c {
        '\n' => Location::new(line + 1, 1),
        _ => Location::new(line, column + 1),
    })
}

/// The length of the quoted text, comment, word or character that `text` starts with, and whether it means nothing.
pub(super) fn lexeme(text: &str) -> (usize, bool) {
    let quoted = |from: usize, quote: u8, has_escapes: bool| {
        let mut at = from;
        while let Some(&byte) = text.as_bytes().get(at) {
            at += if has_escapes && byte == b'\\' { 2 } else { 1 };
            if byte == quote {
                break;
            }
        }
        (at.min(text.len()), false)
    };
    match *text.as_bytes() {
        [] => (0, true),
        [b'-', b'-', ..] => (text.find(['\n', '\r']).unwrap_or(text.len()), true),
        [b'/', b'*', ..] => comment_length(text.as_bytes()).map_or((text.len(), false), |length| (length, true)),
        [b'r' | b'R', quote @ (b'\'' | b'"'), ..] => quoted(2, quote, false),
        [quote @ (b'\'' | b'"' | b'`'), ..] => quoted(1, quote, quote != b'`'),
        [first, ..] if first.is_ascii_alphanumeric() || first == b'_' => {
            (text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()), false)
        }
        _ => text.chars().next().map_or((0, true), |c| (c.len_utf8(), c.is_whitespace())),
    }
}

fn comment_length(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match text.get(at..at + 2)? {
            b"/*" if text.get(at + 2) != Some(&b'+') => (at + 2, depth + 1),
            b"*/" => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    Some(at)
}

impl Source<'_> {
    /// Parses it, with the values that `variable` gives.
    pub fn parse(&self, variable: &dyn Fn(&str) -> Option<String>) -> Result<Statement> {
        let text = self.substitute(variable)?;
        if text.len() > MAX_STATEMENT_BYTES {
            return Err(too_long());
        }
        Statement::parse(&text, self.start)
    }

    fn substitute(&self, variable: &dyn Fn(&str) -> Option<String>) -> Result<String> {
        let (mut text, mut at, mut allowance) = (String::new(), 0, MAX_STATEMENT_BYTES);
        while at < self.text.len() {
            // A variable in a comment need not be set.
            let mut end = at;
            while let (length, false) = lexeme(&self.text[end..]) {
                end += length;
            }
            let place = || advance(self.start, &self.text[..at]);
            expand(&self.text[at..end], variable, &mut Vec::new(), &mut allowance, &mut text)
                .map_err(|problem| problem.at(place()))?;
            at = end + lexeme(&self.text[end..]).0;
            text.push_str(&self.text[end..at]);
        }
        Ok(text)
    }
}

fn too_long() -> Problem {
    Problem::new(format_args!("the statement is longer than {} MiB, which is the limit", MAX_STATEMENT_BYTES >> 20))
}

fn expand(
    mut rest: &str,
    variable: &dyn Fn(&str) -> Option<String>,
    open: &mut Vec<String>,
    allowance: &mut usize,
    text: &mut String,
) -> Result<()> {
    while let Some((before, (name, after))) =
        rest.split_once("${").and_then(|(before, after)| Some((before, after.split_once('}')?)))
    {
        let value = match name.split_once(':') {
            Some(("env", name)) => std::env::var(name).ok(),
            Some(("hivevar" | "hiveconf" | "spark" | "sparkconf", bare)) => variable(bare).or_else(|| variable(name)),
            _ => variable(name).or_else(|| variable(&format!("hivevar:{name}"))),
        };
        // Spark would put nothing in its place, and so read or overwrite a folder that nobody meant.
        let Some(value) = value else {
            refuse!("the variable ${{{name}}} is not set; give it with SET or as a setting")
        };
        if open.iter().any(|outer| outer == name) || open.len() > super::MAX_NESTING {
            refuse!("the variable ${{{name}}} refers to itself");
        }
        // Values that come to nothing in the end count too, since there can be any number of them.
        *allowance = allowance.checked_sub(value.len()).ok_or_else(too_long)?;
        text.push_str(before);
        open.push(name.to_owned());
        expand(&value, variable, open, allowance, text)?;
        open.pop();
        rest = after;
    }
    text.push_str(rest);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        let script = "\u{feff}/* a; /* ' */ */ A ';\\';' `;`;;\r\n-- x; '\r\n  B r'\\' \";\"; -- end";
        let found: Vec<_> = split(script).iter().map(|s| (s.text, s.start.line, s.start.column)).collect();
        assert_eq!(found, [("A ';\\';' `;`", 1, 18), ("B r'\\' \";\"", 3, 3)]);
    }

    #[test]
    fn variables_are_replaced_outside_comments() {
        let substitute = |script| {
            let known = [("a", "1${b}"), ("b", "2"), ("loop", "${loop}")];
            let variable = |name: &str| known.iter().find(|known| known.0 == name).map(|known| known.1.to_owned());
            split(script)[0].substitute(&variable).map_err(|problem| problem.message)
        };
        assert_eq!(substitute("x '${a} ${hivevar:b}' ${b} -- ${c}\ny").unwrap(), "x '12 2' 2 -- ${c}\ny");
        assert!(substitute("${c}").unwrap_err().starts_with("the variable ${c} is not set"));
        assert_eq!(substitute("${loop}").unwrap_err(), "the variable ${loop} refers to itself");
    }
}
