//! One record of CSV, as Spark reads and writes it in a file and in a function alike.

mod record;
mod values;
mod writer;

use serde::{Deserialize, Serialize};

use crate::options::{OptionList, OptionReader, flag, option_list};
use crate::{Result, refuse};
pub use record::{Lines, Record};
pub use writer::Writer;

/// The options that say how fields are written. Where a default differs between reading and writing, the field is an
/// `Option`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dialect {
    /// `sep`.
    pub separator: String,
    /// `quote`.
    pub quote: Option<char>,
    escape: Option<char>,
    /// `comment`.
    pub comment: Option<char>,
    /// `nullValue`.
    pub null_value: String,
    empty_value: Option<String>,
    nan: String,
    infinity: String,
    negative_infinity: String,
    infers_dates: bool,
    quotes_all: bool,
    /// Whether a quote in the middle of a value is enough to have the value quoted.
    escapes_quotes: bool,
    /// A file's `lineSep`. A value that holds it is quoted.
    pub line_separator: Option<String>,
    /// `ignoreLeadingWhiteSpace`.
    pub trims_start: Option<bool>,
    /// `ignoreTrailingWhiteSpace`.
    pub trims_end: Option<bool>,
}

const OPTIONS: OptionList<Dialect> = option_list! {
    "sep": separator = |text| separator(text)?;
    "delimiter": separator = |text| separator(text)?;
    "quote": quote = |text| mark(text)?;
    "escape": escape = |text| mark(text)?;
    "comment": comment = |text| mark(text)?;
    "nullValue": null_value = |text| text.into();
    "emptyValue": empty_value = |text| Some(text.into());
    "nanValue": nan = |text| text.into();
    "positiveInf": infinity = |text| text.into();
    "negativeInf": negative_infinity = |text| text.into();
    "preferDate": infers_dates = |text| flag(text)?;
    "quoteAll": quotes_all = |text| flag(text)?;
    "escapeQuotes": escapes_quotes = |text| flag(text)?;
    "ignoreLeadingWhiteSpace": trims_start = |text| Some(flag(text)?);
    "ignoreTrailingWhiteSpace": trims_end = |text| Some(flag(text)?);
};

impl Default for Dialect {
    fn default() -> Self {
        Self {
            separator: ",".into(),
            quote: Some('"'),
            escape: Some('\\'),
            comment: None,
            null_value: String::new(),
            empty_value: None,
            nan: "NaN".into(),
            infinity: "Inf".into(),
            negative_infinity: "-Inf".into(),
            infers_dates: true,
            quotes_all: false,
            escapes_quotes: true,
            line_separator: None,
            trims_start: None,
            trims_end: None,
        }
    }
}

impl Dialect {
    /// Takes those of a statement's options that are these.
    pub fn read(&mut self, reader: &mut OptionReader<'_>) {
        reader.fill(self, OPTIONS);
    }
}

/// The first byte of a character in UTF-8.
#[inline]
fn first_byte(c: char) -> u8 {
    c.encode_utf8(&mut [0; 4]).as_bytes()[0]
}

fn mark(text: &str) -> Result<Option<char>> {
    match text.parse() {
        Ok(mark) => Ok(Some(mark).filter(|&mark| mark != '\0')),
        Err(_) if text.is_empty() => Ok(None),
        Err(_) => refuse!("'{text}' is not one character"),
    }
}

fn separator(text: &str) -> Result<String> {
    if text.is_empty() || text.contains(['\n', '\r']) {
        refuse!("it cannot be empty, or hold a line break");
    }
    Ok(text.replace("\\t", "\t").replace("\\\\", "\\"))
}
