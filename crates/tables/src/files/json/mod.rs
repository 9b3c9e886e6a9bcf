//! JSON, with Spark's options and defaults.

mod documents;
mod inference;
mod opening;
mod reader;

use firesteel_types::TimeParser;
use firesteel_types::json::{self, Grammar};
use serde::{Deserialize, Serialize};

use super::text::TextOptions;
use crate::options::OptionReader;
pub use inference::infer_type;
pub use reader::Reader;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JsonOptions {
    pub text: TextOptions,
    pub json: json::Options,
}

impl Default for JsonOptions {
    fn default() -> Self {
        Self { text: TextOptions::default(), json: json::Options::new(Grammar::FILE) }
    }
}

impl AsRef<TextOptions> for JsonOptions {
    fn as_ref(&self) -> &TextOptions {
        &self.text
    }
}

impl JsonOptions {
    pub fn read(&mut self, reader: &mut OptionReader<'_>, parser: TimeParser) {
        self.text.read(reader, parser);
        self.json.read(reader);
    }
}
