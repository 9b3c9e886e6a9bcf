//! Writes CSV as Spark does.

use super::{Dialect, first_byte};

/// What stands for an empty string, whichever character is the quote.
const TWO_QUOTES: &str = "\"\"";

/// Writes the fields of records in a dialect.
pub struct Writer {
    dialect: Dialect,
    /// For each byte, whether a value that has it may need quotes.
    is_special: [bool; 256],
}

impl Writer {
    /// For this dialect.
    pub fn new(dialect: &Dialect) -> Self {
        let line_separator = dialect.line_separator.as_deref().unwrap_or_default();
        let marks = dialect.separator.chars().take(1).chain(dialect.quote).chain(line_separator.chars());
        let mut is_special = [false; 256];
        for mark in marks.chain(['\n', '\r']) {
            is_special[usize::from(first_byte(mark))] = true;
        }
        Self { dialect: dialect.clone(), is_special }
    }

    /// Appends the field at a position in its record, after a separator unless it is the first. `None` is NULL.
    pub fn write_field(&self, at: usize, cell: Option<&str>, out: &mut String) {
        let dialect = &self.dialect;
        match *dialect.separator.as_bytes() {
            _ if at == 0 => {}
            [byte @ ..0x80] => out.push(byte.into()),
            _ => out.push_str(&dialect.separator),
        }
        // Spark trims what it writes, unless it is told not to.
        let mut text = cell.unwrap_or(&dialect.null_value);
        let is_space = |byte: &u8| *byte <= b' ';
        if dialect.trims_start != Some(false) && text.as_bytes().first().is_some_and(is_space) {
            text = text.trim_start_matches(|c| c <= ' ');
        }
        if dialect.trims_end != Some(false) && text.as_bytes().last().is_some_and(is_space) {
            text = text.trim_end_matches(|c| c <= ' ');
        }
        if text.is_empty() && cell.is_some() {
            text = dialect.empty_value.as_deref().unwrap_or(TWO_QUOTES);
            if text == TWO_QUOTES {
                return out.push_str(text);
            }
        }
        match dialect.quote.filter(|&quote| self.needs_quotes(at, text, quote)) {
            Some(quote) => self.write_quoted(text, quote, out),
            None => out.push_str(text),
        }
    }

    #[inline]
    fn needs_quotes(&self, at: usize, text: &str, quote: char) -> bool {
        let dialect = &self.dialect;
        if dialect.quotes_all || at == 0 && text.starts_with(dialect.comment.unwrap_or('#')) {
            return true;
        }
        if !text.bytes().fold(false, |found, byte| found | self.is_special[usize::from(byte)]) {
            return false;
        }
        let has_quote = if dialect.escapes_quotes { text.contains(quote) } else { text.starts_with(quote) };
        has_quote
            || text.contains(&dialect.separator)
            || text.contains(['\n', '\r'])
            || dialect.line_separator.as_ref().is_some_and(|it| text.contains(|c| it.contains(c)))
    }

    fn write_quoted(&self, text: &str, quote: char, out: &mut String) {
        out.push(quote);
        let mut written = 0;
        if let Some(escape) = self.dialect.escape {
            for (at, _) in text.match_indices([quote, escape]) {
                out.push_str(&text[written..at]);
                out.push(escape);
                written = at;
            }
        }
        out.push_str(&text[written..]);
        out.push(quote);
    }
}
