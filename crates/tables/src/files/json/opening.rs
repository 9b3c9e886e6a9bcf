//! Tells from the first lines of a JSON file that it needs other options.

use firesteel_types::json::{Grammar, Tape};

use crate::files::text::OPENING_RECORDS;
use crate::files::warnings::Misreading;

/// An opening ends before a line that would make it longer than this.
const MAX_BYTES: usize = 256 << 10;

/// The start of a JSON file that is read line by line.
#[derive(Default)]
pub struct Opening {
    /// The first lines, while they are the start of one document.
    text: String,
    lines: usize,
    is_complete: bool,
    verdict: Option<Misreading>,
}

impl Opening {
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Takes in the next line.
    pub fn observe(&mut self, raw: &str, grammar: Grammar) {
        if self.is_complete || grammar.is_blank(raw.trim()) {
            return;
        }
        if self.text.len() + raw.len() > MAX_BYTES {
            self.is_complete = true;
            return;
        }
        self.text.push_str(raw);
        self.text.push('\n');
        self.lines += 1;
        let error = grammar.parse_first(&self.text, &mut Tape::default()).err();
        let is_whole = error.is_none();
        let is_unfinished = error.is_some_and(|error| error.is_unfinished);
        // One unfinished line may be a record that was cut short, unless it does nothing but open a document.
        let only_opens = self.text.trim().chars().all(|c| "[{ ".contains(c));
        let spans_lines = only_opens || self.lines > 1 && (is_whole || is_unfinished);
        let why = "it has a JSON document that spans lines; set the option multiLine to true";
        self.verdict = spans_lines.then(|| Misreading { why: why.into(), explains_records: true });
        self.is_complete = !is_unfinished || self.lines == OPENING_RECORDS;
    }

    pub fn misreading(&self) -> Option<Misreading> {
        self.verdict.clone()
    }
}
