//! What CSV, JSON and plain text share.

mod lines;
mod records;

use firesteel_storage::Compression;
use firesteel_types::formats::{TimeFormats, TimePatterns};
use firesteel_types::time::{Pattern, Zone};
use firesteel_types::{Result, Semantics, TimeParser};
use serde::{Deserialize, Serialize};

use crate::options::{OptionList, OptionReader, choice, flag, option_list};
pub use lines::{NOT_TEXT, TextLines};
pub use records::{BadRecord, RecordReader, RecordSink, Selection, TextScan};

/// How many records at the start of a file are looked at, to tell whether it needs other options.
pub const OPENING_RECORDS: usize = 10;

/// What to do with a record that does not fit the columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParseMode {
    #[default]
    Permissive,
    DropMalformed,
    FailFast,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TextOptions {
    pub mode: ParseMode,
    pub compression: Option<Compression>,
    /// `None` is UTF-8.
    pub encoding: Option<String>,
    pub is_multi_line: bool,
    corrupt_column: Option<String>,
    zone: Option<Zone>,
    date_format: Option<String>,
    timestamp_format: Option<String>,
    timestamp_ntz_format: Option<String>,
    /// The session's `spark.sql.legacy.timeParserPolicy`.
    pub parser: TimeParser,
}

const MODES: [(&str, ParseMode); 3] = [
    ("PERMISSIVE", ParseMode::Permissive),
    ("DROPMALFORMED", ParseMode::DropMalformed),
    ("FAILFAST", ParseMode::FailFast),
];

const OPTIONS: OptionList<TextOptions> = option_list! {
    "compression": compression = |text| compression(text)?;
    "mode": mode = |text| choice(text, MODES)?;
    "encoding": encoding = |text| lines::encoding(text)?;
    "charset": encoding = |text| lines::encoding(text)?;
    "multiLine": is_multi_line = |text| flag(text)?;
    "columnNameOfCorruptRecord": corrupt_column = |text| Some(text.into());
    "timeZone": zone = |text| Some(Zone::named(text)?);
    "dateFormat": date_format = |text, so_far| pattern(text, so_far.parser)?;
    "timestampFormat": timestamp_format = |text, so_far| pattern(text, so_far.parser)?;
    "timestampNTZFormat": timestamp_ntz_format = |text| pattern(text, TimeParser::Corrected)?;
};

pub fn compression(name: &str) -> Result<Option<Compression>> {
    choice(
        name,
        [("gzip", Some(Compression::Gzip)), ("zstd", Some(Compression::Zstd)), ("none", None), ("uncompressed", None)],
    )
}

fn pattern(text: &str, parser: TimeParser) -> Result<Option<String>> {
    Pattern::for_reading(text, parser)?;
    Ok(Some(text.into()))
}

impl TextOptions {
    pub fn read(&mut self, reader: &mut OptionReader<'_>, parser: TimeParser) {
        self.parser = parser;
        reader.fill(self, OPTIONS);
    }

    /// Takes in the settings of the statement at hand.
    pub fn apply(&mut self, semantics: Semantics) {
        self.zone.get_or_insert(semantics.zone);
        self.parser = semantics.time_parser;
    }

    /// The column that gets the text of a malformed record, if the table has it.
    pub fn corrupt_column(&self) -> &str {
        self.corrupt_column.as_deref().unwrap_or("_corrupt_record")
    }

    pub fn time_formats(&self) -> Result<TimeFormats> {
        let patterns = TimePatterns {
            date: self.date_format.as_deref(),
            timestamp: self.timestamp_format.as_deref(),
            timestamp_ntz: self.timestamp_ntz_format.as_deref(),
        };
        TimeFormats::for_files(self.zone.unwrap_or_default(), patterns, self.parser)
    }

    /// Whether a task can start to read in the middle of a file.
    pub fn is_splittable(&self) -> bool {
        !self.is_multi_line && self.encoding.as_deref().is_none_or(|name| name == lines::LATIN_1)
    }
}
