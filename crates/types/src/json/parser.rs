//! Reads JSON text as Jackson does for Spark, which is not quite as the standard says.

use serde::{Deserialize, Serialize};

use super::tape::{Json, Kind, Tape, Token};
use crate::limits::MAX_NESTING;
use crate::options::{OptionList, flag, option_list};
use crate::swar;

type Result<T> = std::result::Result<T, Box<ParseError>>;

/// Jackson's limits.
const MAX_DEPTH: usize = 1000;
const MAX_DIGITS: usize = 1000;
/// With their keys, this many values can be counted in a token.
const MAX_VALUES: usize = i32::MAX as usize;

/// The characters that may stand between tokens.
const SPACES: [char; 4] = [' ', '\t', '\n', '\r'];

pub const NOT_FINITE: [&str; 6] = ["NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"];

/// Why a text does not start with a document.
#[derive(Debug)]
pub struct ParseError {
    /// What is wrong, and where.
    pub message: String,
    /// Whether the text only ends too soon.
    pub is_unfinished: bool,
    /// Whether it has more values than the caller allows, and may well be valid.
    pub is_too_large: bool,
}

/// What a parser accepts beyond the standard.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Grammar {
    /// `NaN` and the infinities.
    pub(super) has_not_finite: bool,
    /// A line feed, a tab or the like inside a string, without an escape.
    has_raw_controls: bool,
    /// Half of a surrogate pair in a key.
    has_broken_keys: bool,
    has_single_quotes: bool,
    /// Those of Java.
    has_comments: bool,
    has_bare_keys: bool,
    has_leading_zeros: bool,
    /// A backslash before any character.
    has_any_escape: bool,
    max_depth: usize,
}

impl Grammar {
    /// For `parse_json`.
    pub const STANDARD: Self = Self {
        has_not_finite: false,
        has_raw_controls: false,
        has_broken_keys: true,
        has_single_quotes: false,
        has_comments: false,
        has_bare_keys: false,
        has_leading_zeros: false,
        has_any_escape: false,
        max_depth: MAX_DEPTH,
    };
    /// For `get_json_object`, `json_tuple`, `json_array_length` and `json_object_keys`.
    pub const EXTRACTION: Self = Self { has_raw_controls: true, has_single_quotes: true, ..Self::STANDARD };
    /// For `from_json`.
    pub const FROM_JSON: Self = Self { has_not_finite: true, has_single_quotes: true, ..Self::STANDARD };
    /// For files and `schema_of_json`, where the depth of a document can become that of a type.
    pub const FILE: Self = Self { has_broken_keys: false, max_depth: MAX_NESTING, ..Self::FROM_JSON };

    pub(super) const OPTIONS: OptionList<Self> = option_list! {
        "allowBackslashEscapingAnyCharacter": has_any_escape = |text| flag(text)?;
        "allowComments": has_comments = |text| flag(text)?;
        "allowNonNumericNumbers": has_not_finite = |text| flag(text)?;
        "allowNumericLeadingZeros": has_leading_zeros = |text| flag(text)?;
        "allowSingleQuotes": has_single_quotes = |text| flag(text)?;
        "allowUnquotedControlChars": has_raw_controls = |text| flag(text)?;
        "allowUnquotedFieldNames": has_bare_keys = |text| flag(text)?;
    };

    /// Whether a text has nothing but what may stand between tokens.
    pub fn is_blank(self, text: &str) -> bool {
        self.after_spaces(text).is_empty()
    }

    fn after_spaces(self, text: &str) -> &str {
        let mut rest = text.trim_start_matches(SPACES);
        if !self.has_comments {
            return rest;
        }
        loop {
            let after = match rest.split_at_checked(2) {
                Some(("//", comment)) => comment.trim_start_matches(|c| c != '\n' && c != '\r'),
                Some(("/*", comment)) if let Some((_, after)) = comment.split_once("*/") => after,
                _ => break,
            };
            rest = after.trim_start_matches(SPACES);
        }
        rest
    }

    /// The first document in a text. It takes the place of what the tape had.
    pub fn parse_first<'a>(self, text: &'a str, tape: &'a mut Tape) -> Result<Json<'a>> {
        Parser::new(self, text, tape, MAX_VALUES).document(0)?;
        Ok(Json { tape, text, at: 0 })
    }
}

/// Reads a file's document one record at a time: the items of an array, or else the whole of it. A tape takes many
/// times the size of its text, so that of a large array could not be held.
#[derive(Clone, Copy, Debug)]
pub struct RecordCursor {
    /// How much of the text has been read.
    offset: usize,
    state: CursorState,
    grammar: Grammar,
    max_values: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum CursorState {
    Start,
    InArray,
    Ended,
}

impl RecordCursor {
    /// A cursor at the start of a text. A record may have `max_values` values in it, at all depths.
    pub fn new(grammar: Grammar, max_values: usize) -> Self {
        Self { offset: 0, state: CursorState::Start, grammar, max_values }
    }

    /// Whether it is known that no record is left.
    pub fn has_ended(&self) -> bool {
        self.state == CursorState::Ended
    }

    /// What has not been read of the text.
    pub fn rest<'a>(&self, text: &'a str) -> &'a str {
        &text[self.offset..]
    }

    /// The next record of the text, which is the same in each call. It takes the place of what the tape had.
    pub fn next<'a>(&mut self, text: &'a str, tape: &'a mut Tape) -> Result<Option<Json<'a>>> {
        let mut parser = Parser::new(self.grammar, text, tape, self.max_values.min(MAX_VALUES));
        let mut at = parser.after_spaces(self.offset);
        match std::mem::replace(&mut self.state, CursorState::Ended) {
            CursorState::Ended => return Ok(None),
            CursorState::Start if parser.byte(at) != b'[' => {
                self.offset = parser.document(at)?;
                return Ok(tape.root(text));
            }
            CursorState::Start => at = parser.after_spaces(at + 1),
            CursorState::InArray if parser.byte(at) == b',' => return self.item(at + 1, text, tape),
            CursorState::InArray if parser.byte(at) != b']' => return Err(parser.expected("a comma or ]", at)),
            CursorState::InArray => {}
        }
        if parser.byte(at) != b']' {
            return self.item(at, text, tape);
        }
        self.offset = at + 1;
        Ok(None)
    }

    fn item<'a>(&mut self, at: usize, text: &'a str, tape: &'a mut Tape) -> Result<Option<Json<'a>>> {
        self.offset = Parser::new(self.grammar, text, tape, self.max_values.min(MAX_VALUES)).value(at, 1)?;
        self.state = CursorState::InArray;
        Ok(tape.root(text))
    }
}

/// Each method that reads something is given the offset at which that starts, and gives the one at which it ends.
struct Parser<'a> {
    grammar: Grammar,
    text: &'a str,
    tape: &'a mut Tape,
    values_left: usize,
}

impl<'a> Parser<'a> {
    #[inline]
    fn new(grammar: Grammar, text: &'a str, tape: &'a mut Tape, max_values: usize) -> Self {
        tape.clear();
        Self { grammar, text, tape, values_left: max_values }
    }

    /// Past the end of the text this is zero, which no token has.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, start: usize, end: usize) {
        self.tape.tokens.push(Token { kind, span: 1, start, end });
    }

    #[cold]
    fn expected(&self, what: &str, at: usize) -> Box<ParseError> {
        let before = &self.text[..at];
        let column = 1 + before.chars().rev().take_while(|&c| c != '\n').count();
        let message = match before.matches('\n').count() {
            0 => format!("expected {what} at column {column}"),
            lines => format!("expected {what} at line {} column {column}", lines + 1),
        };
        Box::new(ParseError { message, is_unfinished: at == self.text.len(), is_too_large: false })
    }

    #[cold]
    fn too_many_values(&self, at: usize) -> Box<ParseError> {
        Box::new(ParseError { is_too_large: true, ..*self.expected("fewer values", at) })
    }

    #[inline(always)]
    fn after_spaces(&self, mut at: usize) -> usize {
        loop {
            match self.byte(at) {
                b'/' => return self.after_comments(at),
                b'!'.. => return at,
                b' ' | b'\t' | b'\n' | b'\r' => at += 1,
                _ => return at,
            }
        }
    }

    #[cold]
    fn after_comments(&self, at: usize) -> usize {
        self.text.len() - self.grammar.after_spaces(&self.text[at..]).len()
    }

    /// Where a mark is, if it is next after any spaces. Otherwise the error is where something else is.
    #[inline(always)]
    fn find_mark(&self, mark: u8, at: usize) -> std::result::Result<usize, usize> {
        if self.byte(at) == mark {
            return Ok(at);
        }
        let at = self.after_spaces(at);
        if self.byte(at) == mark { Ok(at) } else { Err(at) }
    }

    fn document(&mut self, at: usize) -> Result<usize> {
        let end = self.value(at, 0)?;
        let is_number = self.tape.tokens[0].kind == Kind::Number;
        if is_number && end < self.text.len() && !self.text[end..].starts_with(SPACES) {
            return Err(self.expected("the end of the number", end));
        }
        Ok(end)
    }

    #[inline(always)]
    fn value(&mut self, at: usize, depth: usize) -> Result<usize> {
        if self.values_left == 0 {
            return Err(self.too_many_values(at));
        }
        self.values_left -= 1;
        let at = match self.find_mark(b'"', at) {
            Ok(at) => return self.string(at, b'"'),
            Err(at) => at,
        };
        match self.byte(at) {
            b'0'..=b'9' => self.number(at, at),
            b'{' => self.object(at, depth),
            b'[' => self.array(at, depth),
            b'-' if self.byte(at + 1).is_ascii_digit() => self.number(at, at + 1),
            _ => self.other_value(at),
        }
    }

    /// Starts an array or an object, and gives the position of its token.
    #[inline(always)]
    fn open(&mut self, kind: Kind, at: usize, depth: usize) -> Result<usize> {
        if depth == self.grammar.max_depth {
            return Err(too_deep(depth));
        }
        self.push(kind, at, at);
        Ok(self.tape.tokens.len() - 1)
    }

    /// Ends an array or an object at its bracket.
    #[inline(always)]
    fn close(&mut self, token: usize, at: usize) -> usize {
        let span = (self.tape.tokens.len() - token) as u32;
        let token = &mut self.tape.tokens[token];
        token.span = span;
        token.end = at + 1;
        token.end
    }

    fn object(&mut self, at: usize, depth: usize) -> Result<usize> {
        let token = self.open(Kind::Object, at, depth)?;
        let mut at = match self.find_mark(b'}', at + 1) {
            Ok(end) => return Ok(self.close(token, end)),
            Err(at) => at,
        };
        loop {
            at = self.key(at)?;
            at = self.find_mark(b':', at).map_err(|at| self.expected("a colon", at))?;
            at = self.value(at + 1, depth + 1)?;
            match self.find_mark(b',', at) {
                Ok(comma) => at = comma + 1,
                Err(end) if self.byte(end) == b'}' => return Ok(self.close(token, end)),
                Err(other) => return Err(self.expected("a comma or }", other)),
            }
        }
    }

    fn array(&mut self, at: usize, depth: usize) -> Result<usize> {
        let token = self.open(Kind::Array, at, depth)?;
        let mut at = match self.find_mark(b']', at + 1) {
            Ok(end) => return Ok(self.close(token, end)),
            Err(at) => at,
        };
        loop {
            at = self.value(at, depth + 1)?;
            match self.find_mark(b',', at) {
                Ok(comma) => at = comma + 1,
                Err(end) if self.byte(end) == b']' => return Ok(self.close(token, end)),
                Err(other) => return Err(self.expected("a comma or ]", other)),
            }
        }
    }

    /// A word such as `true`, or a string in single quotes.
    fn other_value(&mut self, at: usize) -> Result<usize> {
        let (kind, length) = match &self.text.as_bytes()[at..] {
            [b'n', b'u', b'l', b'l', b',' | b'}' | b']', ..] => (Kind::Null, 4),
            [b't', b'r', b'u', b'e', b',' | b'}' | b']', ..] => (Kind::True, 4),
            [b'f', b'a', b'l', b's', b'e', b',' | b'}' | b']', ..] => (Kind::False, 5),
            [b'\'', ..] if self.grammar.has_single_quotes => return self.string(at, b'\''),
            _ => self.word(at)?,
        };
        self.push(kind, at, at + length);
        Ok(at + length)
    }

    /// The kind and the length of a word, whatever follows it.
    fn word(&self, at: usize) -> Result<(Kind, usize)> {
        let rest = &self.text[at..];
        let is_signed = rest.starts_with(['+', '-']);
        let after = rest[usize::from(is_signed)..].trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        let word = &rest[..rest.len() - after.len()];
        let kind = match word {
            "null" => Kind::Null,
            "true" => Kind::True,
            "false" => Kind::False,
            _ if self.grammar.has_not_finite && NOT_FINITE.contains(&word) => Kind::Number,
            _ => return Err(self.expected("a value", at)),
        };
        Ok((kind, word.len()))
    }

    /// `first` is where its first digit is.
    #[inline(always)]
    fn number(&mut self, start: usize, first: usize) -> Result<usize> {
        let is_zero = self.byte(first) == b'0' && !self.grammar.has_leading_zeros;
        let mut at = if is_zero { first + 1 } else { self.digits(first)? };
        let mut marks = 0;
        if self.byte(at) == b'.' {
            marks += 1;
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            let length = 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-'));
            marks += length;
            at = self.digits(at + length)?;
        }
        if at - first - marks > MAX_DIGITS {
            return Err(self.expected("a shorter number", at));
        }
        self.push(Kind::Number, start, at);
        Ok(at)
    }

    /// At least one digit.
    #[inline(always)]
    fn digits(&self, start: usize) -> Result<usize> {
        let mut at = start;
        while self.byte(at).is_ascii_digit() {
            at += 1;
        }
        if at == start { Err(self.expected("a digit", at)) } else { Ok(at) }
    }

    #[inline(always)]
    fn key(&mut self, at: usize) -> Result<usize> {
        let at = match self.find_mark(b'"', at) {
            Ok(at) => at,
            Err(at) => return self.other_key(at),
        };
        match self.plain_string(at, b'"') {
            Some(end) => Ok(end),
            None => self.other_key(at),
        }
    }

    /// A key that has an escape, single quotes or none.
    fn other_key(&mut self, at: usize) -> Result<usize> {
        let end = match self.byte(at) {
            b'"' => self.string(at, b'"')?,
            b'\'' if self.grammar.has_single_quotes => self.string(at, b'\'')?,
            _ => {
                let after = self.text[at..].trim_start_matches(|c: char| c.is_alphanumeric() || "_$@#*+-".contains(c));
                let end = self.text.len() - after.len();
                if !self.grammar.has_bare_keys || end == at {
                    return Err(self.expected("a key in quotes", at));
                }
                self.push(Kind::Text, at, end);
                end
            }
        };
        let key = Json { tape: self.tape, text: self.text, at: self.tape.tokens.len() - 1 };
        if key.is_broken() && !self.grammar.has_broken_keys {
            return Err(self.expected("whole characters in the key", end));
        }
        Ok(end)
    }

    #[inline(always)]
    fn string(&mut self, at: usize, quote: u8) -> Result<usize> {
        match self.plain_string(at, quote) {
            Some(end) => Ok(end),
            None => self.escaped_string(at, quote),
        }
    }

    /// A string, unless it has an escape or a control character, or is not closed.
    #[inline(always)]
    fn plain_string(&mut self, at: usize, quote: u8) -> Option<usize> {
        let end = swar::find(self.text.as_bytes(), at + 1, [quote, b'\\'], b' ');
        (self.byte(end) == quote).then(|| {
            self.push(Kind::Text, at + 1, end);
            end + 1
        })
    }

    /// Any string. Its characters are copied to the tape.
    #[inline(never)]
    fn escaped_string(&mut self, at: usize, quote: u8) -> Result<usize> {
        let start = self.tape.unescaped.text.len();
        let controls_below = if self.grammar.has_raw_controls { 0 } else { b' ' };
        let mut at = at + 1;
        loop {
            let end = swar::find(self.text.as_bytes(), at, [quote, b'\\'], controls_below);
            self.tape.unescaped.text.push_str(&self.text[at..end]);
            if self.byte(end) == quote {
                self.push(Kind::Escaped, start, self.tape.unescaped.text.len());
                return Ok(end + 1);
            }
            if self.byte(end) != b'\\' {
                return Err(self.expected("a closing quote or an escape", end));
            }
            at = end + 1;
            match (self.escape(at), self.text[at..].chars().next()) {
                (Some((unit, length)), _) => {
                    self.tape.unescaped.push_utf16(unit, start);
                    at += length;
                }
                (None, Some(c)) if self.grammar.has_any_escape && c != 'u' => {
                    self.tape.unescaped.text.push(c);
                    at += c.len_utf8();
                }
                _ => return Err(self.expected("a valid escape", at)),
            }
        }
    }

    /// The UTF-16 unit that follows a backslash, and the bytes that it takes.
    fn escape(&self, at: usize) -> Option<(u16, usize)> {
        Some(match self.byte(at) {
            mark @ (b'"' | b'\\' | b'/') => (mark.into(), 1),
            mark @ b'\'' if self.grammar.has_single_quotes => (mark.into(), 1),
            b'b' => (0x08, 1),
            b't' => (0x09, 1),
            b'n' => (0x0A, 1),
            b'f' => (0x0C, 1),
            b'r' => (0x0D, 1),
            b'u' => {
                let digits = self.text.get(at + 1..at + 5).filter(|digits| !digits.starts_with('+'))?;
                (u16::from_str_radix(digits, 16).ok()?, 5)
            }
            _ => return None,
        })
    }
}

#[cold]
fn too_deep(depth: usize) -> Box<ParseError> {
    let message = format!("it is nested more than {depth} levels deep");
    Box::new(ParseError { message, is_unfinished: false, is_too_large: false })
}
