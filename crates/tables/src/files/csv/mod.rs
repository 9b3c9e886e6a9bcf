//! CSV, with Spark's options and defaults.

mod fields;
mod opening;
mod reader;
mod writer;

use firesteel_types::TimeParser;
use firesteel_types::csv::Dialect;
use serde::{Deserialize, Serialize};

use super::text::{self, TextOptions};
use crate::options::{OptionList, OptionReader, choice, flag, option_list};
pub use reader::{Reader, header, infer_types};
pub use writer::Writer;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CsvOptions {
    pub text: TextOptions,
    pub has_header: bool,
    pub infers_types: bool,
    /// Whether each file's header must have the table's names.
    checks_header: bool,
    pub dialect: Dialect,
}

const OPTIONS: OptionList<CsvOptions> = option_list! {
    "header": has_header = |text| flag(text)?;
    "inferSchema": infers_types = |text| flag(text)?;
    "enforceSchema": checks_header = |text| !flag(text)?;
};

/// Sizes in Spark's parser, which programs raise and ours does not need, and options of which we have only the default.
const IDLE: OptionList<()> = &[
    ("maxColumns", |(), _| Ok(())),
    ("maxCharsPerColumn", |(), _| Ok(())),
    ("inputBufferSize", |(), _| Ok(())),
    ("unescapedQuoteHandling", |(), text| choice(text, [("STOP_AT_DELIMITER", ())])),
];

/// Other names that only CSV has for the options of text.
const ALIASES: OptionList<TextOptions> = option_list! {
    "codec": compression = |name| text::compression(name)?;
};

impl AsRef<TextOptions> for CsvOptions {
    fn as_ref(&self) -> &TextOptions {
        &self.text
    }
}

impl CsvOptions {
    pub fn read(&mut self, reader: &mut OptionReader<'_>, parser: TimeParser) {
        reader.fill(&mut self.text, ALIASES);
        self.text.read(reader, parser);
        self.dialect.read(reader);
        self.dialect.line_separator.clone_from(&self.text.line_separator);
        reader.fill(self, OPTIONS);
        reader.fill_unlisted(&mut (), IDLE);
    }
}
