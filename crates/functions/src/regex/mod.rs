//! Java's regular expressions, on the simplest of three engines that can run them.
//!
//! `regex-automata` takes linear time, but has no look-around or back references, for which `fancy-regex` backtracks.
//! Java's `^`, `$` and `\b` need look-around in general, but not on most texts. So a pattern is translated once for each
//! kind of text that it meets. The plainest patterns need neither library on a short text: see [`runs`].

pub mod classes;
mod runs;
mod syntax;
mod translate;

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use fancy_regex::{RegexBuilder, RegexInput};
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, meta};

use crate::prepared::Prepare;
use classes::Folding;
use firesteel_types::{Result, Semantics, SparkError, error};
use runs::{Bounds, Runs};
use syntax::Node;
use translate::{Anchors, TextKind, Variant};

/// A search that takes exponential time fails after some seconds, and does not hang.
const MAX_BACKTRACKS: usize = 100_000_000;

/// A pattern that has been checked.
pub struct Regex {
    pattern: String,
    root: Node,
    /// The name of each group that has one, by number. Group 0 is the whole match.
    group_names: Vec<Option<String>>,
    anchors: Anchors,
    has_empty_loop: bool,
    /// These two are for the default kind of text, if the pattern allows them.
    runs: Option<Runs>,
    automata: Option<meta::Regex>,
    compiled: Mutex<Vec<(Variant, Arc<fancy_regex::Regex>)>>,
}

/// Where a match and its groups are. One is used for many searches, which then allocate nothing.
#[derive(Default)]
pub struct Match {
    /// The start and the end of each group that is wanted.
    slots: Vec<Option<NonMaxUsize>>,
    bounds: Bounds,
}

/// The bytes of each group in one match. `None` for a group that took no part in it.
struct Groups(Vec<Option<Range<usize>>>);

#[derive(Clone, Copy)]
enum Engine<'a> {
    Runs(&'a Runs),
    Automata(&'a meta::Regex),
    Fancy(TextKind),
}

/// The matches in a text, from left to right.
pub struct Matches<'a> {
    regex: &'a Regex,
    engine: Engine<'a>,
    text: &'a str,
    found: &'a mut Match,
    previous: Option<Range<usize>>,
}

impl Matches<'_> {
    /// The next match.
    #[inline]
    pub fn advance(&mut self) -> Result<Option<&Match>> {
        let end = self.previous.as_ref().map_or(0, |span| span.end);
        let Match { slots, bounds } = &mut *self.found;
        let is_found = match self.engine {
            Engine::Runs(runs) => runs.find(self.text.as_bytes(), end, bounds, slots),
            Engine::Automata(automata) => {
                let start = match &self.previous {
                    Some(span) if span.is_empty() => self.text[end..].chars().next().map(|c| end + c.len_utf8()),
                    _ => Some(end),
                };
                start.is_some_and(|start| automata.search_slots(&Input::new(self.text).range(start..), slots).is_some())
            }
            Engine::Fancy(kind) => {
                let groups = self.regex.find_after(self.text, kind, self.previous.clone())?;
                groups.map(|groups| groups.fill(slots)).is_some()
            }
        };
        if !is_found {
            return Ok(None);
        }
        self.previous = Some(self.found.span());
        Ok(Some(self.found))
    }
}

impl Regex {
    /// Reads a pattern in Java's syntax.
    pub fn new(pattern: &str) -> Result<Self> {
        let (mut root, group_names) = syntax::parse(pattern).map_err(|why| invalid(pattern, why))?;
        // A group in a look-ahead may end after the match does, and a back reference needs the groups' own numbers.
        if !root.has(&|node| matches!(node, Node::LookAhead { .. } | Node::Backreference(..))) {
            root.mark_final_anchors(&mut 0);
        }
        let has_empty_loop = root.has(&Node::is_empty_loop);
        // The library refuses whatever needs backtracking.
        let automata = (!has_empty_loop).then(|| meta::Regex::new(&Variant::default().translate(&root)).ok()).flatten();
        let regex = Self {
            pattern: pattern.to_owned(),
            anchors: Anchors::of(&root),
            has_empty_loop,
            runs: Runs::of(&root),
            automata: automata.filter(|automata| automata.captures_len() == group_names.len()),
            compiled: Mutex::default(),
            group_names,
            root,
        };
        if regex.automata.is_none() {
            regex.compiled(Variant::default())?;
        }
        Ok(regex)
    }

    /// How many groups it has, with group 0.
    #[inline]
    pub fn group_count(&self) -> usize {
        self.group_names.len()
    }

    /// The number of the group with a name.
    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.group_names.iter().position(|known| known.as_deref() == Some(name))
    }

    /// Whether any part of a text matches.
    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.has_match(text, &mut Match::default())
    }

    /// As [`is_match`](Self::is_match), for one of many texts.
    #[inline]
    pub(crate) fn has_match(&self, text: &str, scratch: &mut Match) -> Result<bool> {
        match self.engine(text) {
            Engine::Runs(runs) => Ok(runs.find(text.as_bytes(), 0, &mut scratch.bounds, &mut [])),
            Engine::Automata(automata) => Ok(automata.is_match(text)),
            Engine::Fancy(kind) => {
                let variant = Variant { text: kind, backtracks_empty_loops: false };
                self.compiled(variant)?.is_match(text).map_err(|_| self.too_costly(text))
            }
        }
    }

    /// The matches in a text, each with its groups up to `last_group`. It is much faster to want none but group 0.
    #[inline]
    pub(crate) fn matches<'a>(&'a self, text: &'a str, last_group: usize, found: &'a mut Match) -> Matches<'a> {
        found.slots.resize(2 * (1 + last_group.min(self.group_count() - 1)), None);
        Matches { regex: self, engine: self.engine(text), text, found, previous: None }
    }

    #[inline]
    fn engine(&self, text: &str) -> Engine<'_> {
        let kind = TextKind::of(text, self.anchors);
        match (&self.runs, &self.automata) {
            _ if kind != TextKind::default() => Engine::Fancy(kind),
            (Some(runs), _) if runs.suits(text) => Engine::Runs(runs),
            (_, Some(automata)) => Engine::Automata(automata),
            _ => Engine::Fancy(kind),
        }
    }

    /// Unlike Rust, Java finds an empty match right after another match. Only after an empty one does it skip a character.
    fn find_after(&self, text: &str, kind: TextKind, previous: Option<Range<usize>>) -> Result<Option<Groups>> {
        let end = previous.as_ref().map_or(0, |span| span.end);
        let input = RegexInput::new(text).from_pos(end);
        if previous.is_none_or(|span| !span.is_empty()) {
            return self.find(input, kind);
        }
        // The library's `\G` is where a search starts, and `(?<=\G..)` must still see the end of the previous match.
        if self.anchors.has_previous_match_end {
            let found = self.find(input.clone(), kind)?;
            if found.as_ref().is_none_or(|found| found.span().start > end) {
                return Ok(found);
            }
        }
        let Some(skipped) = text[end..].chars().next() else { return Ok(None) };
        self.find(input.from_pos(end + skipped.len_utf8()).continue_from_previous_match_end(false), kind)
    }

    fn find(&self, input: RegexInput<'_, str>, kind: TextKind) -> Result<Option<Groups>> {
        let text = input.haystack();
        let too_costly = |_| self.too_costly(text);
        let mut regex = self.compiled(Variant { text: kind, backtracks_empty_loops: false })?;
        if self.has_empty_loop {
            // To backtrack through such a loop can take exponential time, above all where there is no match.
            if !regex.is_match_input(input.clone()).map_err(too_costly)? {
                return Ok(None);
            }
            regex = self.compiled(Variant { text: kind, backtracks_empty_loops: true })?;
        }
        if regex.captures_len() == 1 {
            return Ok(regex.find_input(input).map_err(too_costly)?.map(|found| Groups(vec![Some(found.range())])));
        }
        let Some(captures) = regex.captures_input(input).map_err(too_costly)? else { return Ok(None) };
        let found = Groups(captures.iter().map(|group| Some(group?.range())).collect());
        Ok(Some(if found.0.len() > self.group_count() { found.without_line_end(&regex) } else { found }))
    }

    fn compiled(&self, variant: Variant) -> Result<Arc<fancy_regex::Regex>> {
        let mut compiled = self.compiled.lock();
        if let Some((_, regex)) = compiled.iter().find(|(known, _)| *known == variant) {
            return Ok(Arc::clone(regex));
        }
        let mut builder = RegexBuilder::new(&variant.translate(&self.root));
        builder.backtrack_limit(MAX_BACKTRACKS).allow_input_assertion_overrides(self.anchors.has_previous_match_end);
        if self.root.has(&|node| matches!(node, Node::Backreference(_, Folding::Ascii))) {
            builder.backref_fold(Some(|c| c.to_ascii_lowercase()));
        }
        let regex = Arc::new(builder.build().map_err(|why| invalid(&self.pattern, why))?);
        compiled.push((variant, Arc::clone(&regex)));
        Ok(regex)
    }

    /// The one ASCII character that the whole pattern is, if it is one.
    #[inline]
    pub(crate) fn only_byte(&self) -> Option<u8> {
        self.runs.as_ref()?.only_byte()
    }

    /// Whether the pattern is the empty one.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.pattern.is_empty()
    }

    fn too_costly(&self, text: &str) -> SparkError {
        error!(
            "the regular expression '{}' backtracks too much on a text of {} bytes; simplify its repetitions",
            self.pattern,
            text.len()
        )
    }
}

impl Groups {
    /// Gives back the line end that an `Anchor::Final` took, and drops those anchors' groups: only they have names.
    fn without_line_end(self, regex: &fancy_regex::Regex) -> Self {
        let mut groups = Vec::new();
        let mut end = usize::MAX;
        for (group, name) in self.0.into_iter().zip(regex.capture_names()) {
            match (name, group) {
                (None, group) => groups.push(group),
                (Some(_), Some(line_end)) => end = line_end.start,
                (Some(_), None) => {}
            }
        }
        for group in groups.iter_mut().flatten() {
            group.end = group.end.min(end);
        }
        Self(groups)
    }

    fn span(&self) -> Range<usize> {
        self.0.first().cloned().flatten().unwrap_or_default()
    }

    fn fill(&self, slots: &mut [Option<NonMaxUsize>]) {
        for (number, pair) in slots.chunks_exact_mut(2).enumerate() {
            let group = self.0.get(number).and_then(Option::as_ref);
            pair[0] = group.and_then(|group| NonMaxUsize::new(group.start));
            pair[1] = group.and_then(|group| NonMaxUsize::new(group.end));
        }
    }
}

impl Match {
    #[inline]
    pub fn span(&self) -> Range<usize> {
        self.group(0).unwrap_or_default()
    }

    /// `None` for a group that took no part in the match.
    #[inline]
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        let slot = |at: usize| Some(self.slots.get(at)?.as_ref()?.get());
        Some(slot(2 * number)?..slot(2 * number + 1)?)
    }
}

fn invalid(pattern: &str, why: impl std::fmt::Display) -> SparkError {
    error!(InvalidRegex, "the regular expression '{pattern}' is invalid or not supported: {why}").with("value", pattern)
}

impl Prepare for Regex {
    fn prepare(pattern: &str, _: &Semantics) -> Result<Self> {
        Self::new(pattern)
    }
}
