//! JSON's strings.

use std::fmt::Write;
use std::ops::Range;

use crate::swar;

/// The most room that is kept from one document to the next.
const KEPT_BYTES: usize = 1 << 20;

/// Half of a surrogate pair, whose other half is missing.
#[derive(Clone, Copy, Debug)]
pub struct Half {
    /// Where the question mark that stands for it is.
    at: usize,
    unit: u16,
}

/// The characters of those strings of a document that have escapes, one string after another.
#[derive(Debug, Default)]
pub struct Unescaped {
    pub text: String,
    halves: Vec<Half>,
}

impl Unescaped {
    #[inline]
    pub fn clear(&mut self) {
        if !self.text.is_empty() {
            self.text.clear();
            self.text.shrink_to(KEPT_BYTES);
            self.halves = Vec::new();
        }
    }

    /// Appends what an escape stands for, which is a character or half of one, to the string that begins at `start`.
    pub fn push_utf16(&mut self, unit: u16, start: usize) {
        if let Some(c) = char::from_u32(unit.into()) {
            self.text.push(c);
        } else if let Some(&first) = self.halves.last()
            && first.at >= start
            && first.at + 1 == self.text.len()
            && let Some(Ok(c)) = char::decode_utf16([first.unit, unit]).next()
        {
            self.halves.pop();
            self.text.pop();
            self.text.push(c);
        } else {
            self.halves.push(Half { at: self.text.len(), unit });
            self.text.push('?');
        }
    }

    pub fn halves_in(&self, string: Range<usize>) -> &[Half] {
        let count_before = |end: usize| self.halves.partition_point(|half| half.at < end);
        &self.halves[count_before(string.start)..count_before(string.end)]
    }
}

/// Appends a string as Spark copies it from one document to another: in quotes, with an escape for each surrogate. The
/// places of its `halves` are counted as if it began at `start`.
pub fn push_copied(text: &str, start: usize, halves: &[Half], out: &mut String) {
    if halves.is_empty() && text.is_ascii() {
        return push_quoted(text, out);
    }
    out.push('"');
    let mut halves = halves.iter().peekable();
    for (at, c) in text.char_indices() {
        match (halves.next_if(|half| half.at == start + at), c.encode_utf16(&mut [0; 2])) {
            (Some(half), _) => push_unit(half.unit, out),
            (None, &mut [first, second]) => {
                push_unit(first, out);
                push_unit(second, out);
            }
            (None, _) => push_escaped(c, out),
        }
    }
    out.push('"');
}

/// Appends a string as Spark writes a value: in quotes, with only the escapes that JSON needs.
#[inline]
pub fn push_quoted(text: &str, out: &mut String) {
    out.push('"');
    let mut at = 0;
    loop {
        let end = swar::find(text.as_bytes(), at, [b'"', b'\\'], b' ');
        out.push_str(&text[at..end]);
        let Some(&byte) = text.as_bytes().get(end) else { break };
        push_escaped(byte.into(), out);
        at = end + 1;
    }
    out.push('"');
}

/// Appends an escape such as `\u00E9`.
pub fn push_unit(unit: u16, out: &mut String) {
    // Writing to a string cannot fail.
    _ = write!(out, "\\u{unit:04X}");
}

fn push_escaped(c: char, out: &mut String) {
    match c {
        '"' => out.push_str("\\\""),
        '\\' => out.push_str("\\\\"),
        '\x08' => out.push_str("\\b"),
        '\t' => out.push_str("\\t"),
        '\n' => out.push_str("\\n"),
        '\x0C' => out.push_str("\\f"),
        '\r' => out.push_str("\\r"),
        ..' ' => push_unit(c as u16, out),
        _ => out.push(c),
    }
}
