//! JSON as Spark reads and writes it.

mod decoder;
mod inference;
mod parser;
mod path;
mod quoted;
mod tape;
mod writer;

use serde::{Deserialize, Serialize};

use crate::options::OptionReader;
pub use decoder::{Decoder, Members, Reading, count_fields};
pub use inference::Inference;
pub use parser::{Grammar, ParseError, RecordCursor};
pub use path::Path;
pub(crate) use quoted::push_quoted;
pub use tape::{Json, Node, Tape};
pub use writer::{Encoder, Style};

/// The options of JSON, in a file and in a function alike.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Options {
    /// What is accepted.
    pub grammar: Grammar,
    /// Which types are found.
    pub inference: Inference,
    /// How values are written.
    pub style: Style,
}

impl Options {
    /// Spark's defaults.
    pub fn new(grammar: Grammar) -> Self {
        Self { grammar, inference: Inference::default(), style: Style::default() }
    }

    /// Takes those of a statement's options that are these.
    pub fn read(&mut self, reader: &mut OptionReader<'_>) {
        reader.fill(&mut self.grammar, Grammar::OPTIONS);
        reader.fill(&mut self.inference, Inference::OPTIONS);
        reader.fill(&mut self.style, Style::OPTIONS);
    }
}

/// Whether a number has neither a point nor an exponent.
pub(crate) fn is_whole(digits: &str) -> bool {
    digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}
