//! Cuts a JSON file into documents, and those into objects.

use std::borrow::Cow;

use firesteel_storage::input::Split;
use firesteel_types::json::{Grammar, Json, RecordCursor, Tape};
use firesteel_types::refuse;

use super::JsonOptions;
use super::opening::Opening;
use crate::Result;
use crate::files::text::{NOT_TEXT, TextLines};
use crate::files::warnings::Misreading;

const FURTHER_DOCUMENTS: &str = "it has further JSON documents after the first, and only the first is read";

/// A record may have one value for each so many of the bytes that it may have. A parsed value takes about that.
const VALUE_BYTES: usize = 64;
/// The most room that is kept from one document to the next.
const KEPT_BYTES: usize = 1 << 20;

/// The documents of a split. Each is a line, or with `multiLine` a whole file.
pub struct Documents {
    /// The text of the latest document.
    pub raw: String,
    /// Why its values may not be what was meant.
    pub doubt: Option<&'static str>,
    /// The most values in one record.
    pub max_values: usize,
    pub grammar: Grammar,
    source: TextLines,
    is_multi_line: bool,
    /// The file's opening, in its first split, unless it is read with `multiLine`.
    opening: Option<Opening>,
    /// With `multiLine`, whether the file goes on after the one document that is read.
    is_cut: bool,
}

/// What a document is.
pub enum Verdict {
    /// One object, which the tape now has.
    Object,
    /// An array of objects.
    Array,
    Blank,
    /// None of those, for this reason.
    Malformed(String),
}

impl Documents {
    pub fn open(split: &Split, options: &JsonOptions, max_bytes: usize) -> Result<Self> {
        let is_multi_line = options.text.is_multi_line;
        Ok(Self {
            raw: String::new(),
            doubt: None,
            max_values: max_bytes / VALUE_BYTES,
            grammar: options.json.grammar,
            source: TextLines::open(split, &options.text, max_bytes)?,
            is_multi_line,
            opening: (split.start == 0 && !is_multi_line).then(Opening::default),
            is_cut: false,
        })
    }

    /// Moves to the next document, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        self.forget();
        let source = &mut self.source;
        let line = if self.is_multi_line {
            (source.lines.position() == 0).then(|| source.whole()).transpose()?.filter(|whole| !whole.0.is_empty())
        } else {
            source.next()?
        };
        let Some((text, is_garbled)) = line else { return Ok(false) };
        match text {
            Cow::Borrowed(text) => self.raw.push_str(text),
            Cow::Owned(text) => self.raw = text,
        }
        source.lines.forget_line();
        self.doubt = is_garbled.then_some(NOT_TEXT);
        if let Some(opening) = &mut self.opening {
            opening.observe(&self.raw, self.grammar);
        }
        Ok(true)
    }

    /// Drops the latest document, and frees the room that it took if it was very long.
    pub fn forget(&mut self) {
        self.raw.clear();
        self.raw.shrink_to(KEPT_BYTES);
    }

    /// A cursor at the start of the latest document.
    pub fn cursor(&self) -> RecordCursor {
        RecordCursor::new(self.grammar, self.max_values)
    }

    /// Gives each object in the latest document to `visit`, and says what the document is.
    pub fn parse(&mut self, tape: &mut Tape, mut visit: impl FnMut(Json<'_>)) -> Result<Verdict> {
        if !self.raw.starts_with('{') && self.grammar.is_blank(self.raw.trim()) {
            return Ok(Verdict::Blank);
        }
        let mut cursor = self.cursor();
        let mut verdict = Verdict::Object;
        let mut has_only_objects = true;
        while !cursor.has_ended() {
            match cursor.next(&self.raw, tape) {
                Ok(Some(record)) if record.is_object() => visit(record),
                Ok(Some(_)) => has_only_objects = false,
                Ok(None) => verdict = Verdict::Array,
                Err(error) if error.is_too_large => return self.refuse_values(),
                Err(error) => return Ok(Verdict::Malformed(format!("it is not JSON: {}", error.message))),
            }
        }
        if !has_only_objects {
            return Ok(Verdict::Malformed("it is not an object".into()));
        }
        // The text after it may have more documents, whatever stands between.
        if cursor.rest(&self.raw).contains(['{', '[']) {
            self.is_cut = self.is_multi_line;
            self.doubt = self.doubt.or((!self.is_multi_line).then_some(FURTHER_DOCUMENTS));
        }
        Ok(verdict)
    }

    /// The file and the line of the latest document.
    pub fn place(&self) -> String {
        self.source.lines.place()
    }

    pub fn refuse_values<T>(&self) -> Result<T> {
        refuse!("{}: a record has more than {} values; give executors more memory", self.place(), self.max_values)
    }

    /// Passes over as many documents as it takes to judge the file's opening.
    pub fn skip_opening(&mut self) {
        while self.opening.as_ref().is_some_and(|opening| !opening.is_complete()) && matches!(self.advance(), Ok(true))
        {
        }
    }

    /// Why the file seems to need other options, as far as it has been read.
    pub fn misreading(&self) -> Option<Misreading> {
        if self.is_cut {
            let advice = "put each on one line and set the option multiLine to false, or put them in an array";
            return Some(Misreading { why: format!("{FURTHER_DOCUMENTS}; {advice}"), explains_records: false });
        }
        self.opening.as_ref()?.misreading()
    }
}
