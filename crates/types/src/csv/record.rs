//! Cuts a record into fields as Spark does, which on a stray quote is not as the `csv` crate does.

use super::{Dialect, first_byte};
use crate::{SparkError, refuse, swar};

const STRAY_QUOTE: &str =
    "a quote inside a quoted value is kept as text; if quotes are doubled, set the option escape to '\"'";
const OPEN_QUOTE: &str = "a quote is not closed; if values hold line breaks, set the option multiLine";
const STRAY_CARRIAGE_RETURN: &str = "a carriage return is kept as text, since the file's first line ends otherwise; \
    end all lines alike, or unset the option multiLine";

/// An empty field takes one byte in a file, and many more in memory.
const MAX_FIELDS: usize = 200_000;
/// The most room that is kept from one record to the next.
const KEPT_BYTES: usize = 1 << 20;

/// Where a record comes from.
pub trait Lines {
    /// What reading a line can fail with.
    type Error: From<SparkError>;

    /// Whether a record may span lines.
    fn is_multi_line(&self) -> bool;

    /// Adds the next line to a record that ends inside quotes. False if the record cannot go on.
    fn continue_record(&mut self, record: &mut Record) -> Result<bool, Self::Error>;

    /// Where the record is, for a message.
    fn place(&self) -> String;
}

/// A record and its fields.
#[derive(Default)]
pub struct Record {
    /// The record, as it was written.
    pub raw: String,
    /// The text of the fields that are in quotes.
    text: String,
    fields: Vec<Span>,
    /// Why the record's values may not be what was meant.
    pub doubt: Option<&'static str>,
}

/// Where a field's text is.
#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
    /// Whether it is in the record's `text`, and not in `raw`.
    is_quoted: bool,
}

impl Record {
    /// How many fields it has.
    pub fn width(&self) -> usize {
        self.fields.len()
    }

    /// A field's text, unless the field is empty or missing.
    #[inline(always)]
    pub fn field(&self, at: usize) -> Option<&str> {
        match *self.fields.get(at)? {
            Span { start, end, is_quoted: true } => Some(&self.text[start..end]),
            Span { start, end, .. } => (start < end).then(|| &self.raw[start..end]),
        }
    }

    /// Drops the record, and frees the room that it took if it was very long.
    #[inline]
    pub fn clear(&mut self) {
        self.doubt = None;
        self.raw.clear();
        self.raw.shrink_to(KEPT_BYTES);
        self.text.clear();
        self.text.shrink_to(KEPT_BYTES);
        self.fields.clear();
    }

    /// Where the field that holds `at` ends, if quotes mean nothing.
    #[inline]
    fn end_of_field(&self, at: usize, dialect: &Dialect) -> usize {
        match *dialect.separator.as_bytes() {
            [byte] => swar::find(self.raw.as_bytes(), at, [byte], 0),
            _ => self.raw[at..].find(&dialect.separator).map_or(self.raw.len(), |length| at + length),
        }
    }

    /// Cuts `raw` at each separator, if nothing else in it means anything. That is so for most lines of most files.
    #[inline]
    fn cut_plain(&mut self, dialect: &Dialect, is_multi_line: bool) -> bool {
        let &[separator] = dialect.separator.as_bytes() else { return false };
        let bytes = self.raw.as_bytes();
        let has = |mark: char| memchr::memchr(first_byte(mark), bytes).is_some();
        let trims = dialect.trims_start == Some(true) || dialect.trims_end == Some(true);
        if trims || bytes.len() >= MAX_FIELDS || dialect.quote.is_some_and(has) || is_multi_line && has('\r') {
            return false;
        }
        let mut start = 0;
        swar::for_each_position(bytes, separator, |end| {
            self.fields.push(Span { start, end, is_quoted: false });
            start = end + 1;
        });
        self.fields.push(Span { start, end: bytes.len(), is_quoted: false });
        true
    }

    /// Cuts `raw` into fields.
    pub fn cut<L: Lines>(&mut self, dialect: &Dialect, lines: &mut L) -> Result<(), L::Error> {
        if self.cut_plain(dialect, lines.is_multi_line()) {
            return Ok(());
        }
        let mut at = 0;
        let is_space = |c: char| c <= ' ';
        loop {
            let mut end = self.end_of_field(at, dialect);
            if dialect.trims_start == Some(true) {
                at = end - self.raw[at..end].trim_start_matches(is_space).len();
            }
            if let Some(quote) = dialect.quote.filter(|&quote| self.raw[at..].starts_with(quote)) {
                let start = self.text.len();
                end = self.quoted(at + quote.len_utf8(), quote, dialect, lines)?;
                if self.text.len() == start {
                    self.text.push_str(dialect.empty_value.as_deref().unwrap_or_default());
                }
                self.fields.push(Span { start, end: self.text.len(), is_quoted: true });
            } else {
                let mut value = &self.raw[at..end];
                if dialect.trims_end == Some(true) {
                    value = value.trim_end_matches(is_space);
                }
                if lines.is_multi_line() && value.contains('\r') {
                    self.doubt = self.doubt.or(Some(STRAY_CARRIAGE_RETURN));
                }
                self.fields.push(Span { start: at, end: at + value.len(), is_quoted: false });
            }
            if end == self.raw.len() {
                return Ok(());
            }
            if self.fields.len() == MAX_FIELDS {
                refuse!("{}: a record has more than {} fields", lines.place(), MAX_FIELDS);
            }
            at = end + dialect.separator.len();
        }
    }

    /// Reads a value from just after its opening quote, and gives the end of its field.
    fn quoted<L: Lines>(
        &mut self,
        mut at: usize,
        quote: char,
        dialect: &Dialect,
        lines: &mut L,
    ) -> Result<usize, L::Error> {
        let start = self.text.len();
        let escape = dialect.escape;
        loop {
            let rest = &self.raw[at..];
            let plain = match [quote, escape.unwrap_or(quote)] {
                marks if marks.iter().all(char::is_ascii) => swar::find(rest.as_bytes(), 0, marks.map(first_byte), 0),
                marks => rest.find(marks).unwrap_or(rest.len()),
            };
            self.text.push_str(&rest[..plain]);
            let mut marks = rest[plain..].chars();
            let Some(mark) = marks.next() else {
                at = self.raw.len();
                if lines.continue_record(self)? {
                    continue;
                }
                if lines.is_multi_line() {
                    self.text.push('\n');
                }
                self.doubt = Some(OPEN_QUOTE);
                return Ok(self.raw.len());
            };
            at += plain + mark.len_utf8();
            let next = marks.next();
            match next {
                Some(next) if Some(mark) == escape && (next == quote || next == mark) => {
                    self.text.push(next);
                    at += next.len_utf8();
                }
                _ if mark != quote || next == Some(quote) => self.text.push(mark),
                _ => {
                    let end = self.end_of_field(at, dialect);
                    if self.raw[at..end].bytes().any(|byte| byte > b' ') {
                        self.text.insert(start, quote);
                        self.text.push(quote);
                        self.text.push_str(&self.raw[at..end]);
                        self.doubt = Some(STRAY_QUOTE);
                    }
                    return Ok(end);
                }
            }
        }
    }
}
