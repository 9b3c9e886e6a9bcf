//! Matches the patterns that never need a second try, such as `id=(\d+)`, `\s+` or `,`.
//!
//! Such a pattern is a sequence of runs, each of characters in one class, and nothing that may follow a run is in its
//! class. So each run just takes all that it can. On a short text that is several times faster than automata, which pass
//! over a match three times: to find its end, its start and its groups.

use regex_automata::util::primitives::NonMaxUsize;

use super::syntax::{Anchor, Node, Repetition};

/// Each start is tried in turn, so the time can be quadratic. Longer texts are left to automata.
const MAX_TEXT_BYTES: usize = 512;
const MAX_RUNS: usize = 64;

pub struct Runs {
    /// The first is never empty.
    runs: Vec<Run>,
    /// For the start and the end of each group from 0, how many runs come before it.
    slots: Vec<usize>,
    is_at_start: bool,
    is_at_end: bool,
    /// Whether a class has characters beyond ASCII, which a table of bytes cannot tell apart.
    needs_ascii_text: bool,
}

struct Run {
    members: [bool; 256],
    /// Its member, if it has only one in ASCII.
    only: Option<u8>,
    min: usize,
    max: usize,
}

impl Run {
    #[inline]
    fn has(&self, byte: u8) -> bool {
        self.members[usize::from(byte)]
    }

    /// Where the first of its members is.
    #[inline]
    fn first_in(&self, text: &[u8]) -> Option<usize> {
        if let Some(only) = self.only {
            return memchr::memchr(only, text);
        }
        // One branch for eight bytes is mispredicted less often than one for each.
        let (chunks, rest) = text.as_chunks::<8>();
        let members = |bytes: &[u8]| bytes.iter().rfold(0_u32, |bits, &byte| bits << 1 | u32::from(self.has(byte)));
        for (number, chunk) in chunks.iter().enumerate() {
            if let bits @ 1.. = members(chunk) {
                return Some(8 * number + bits.trailing_zeros() as usize);
            }
        }
        rest.iter().position(|&byte| self.has(byte)).map(|at| 8 * chunks.len() + at)
    }

    /// Where it ends, if it starts at `start`.
    #[inline]
    fn end(&self, text: &[u8], start: usize) -> usize {
        let limit = text.len().min(start.saturating_add(self.max));
        let mut end = start;
        while end < limit && self.has(text[end]) {
            end += 1;
        }
        end
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.members.iter().zip(&other.members).any(|(ours, theirs)| *ours && *theirs)
    }
}

impl Runs {
    /// `None` for any other kind of pattern. It takes `$` for the end, so texts must not end with a line end.
    pub fn of(root: &Node) -> Option<Self> {
        let mut pattern =
            Self { runs: Vec::new(), slots: Vec::new(), is_at_start: false, is_at_end: false, needs_ascii_text: false };
        pattern.add_group(root)?;
        let starts_with_character = pattern.runs.first()?.min > 0;
        (starts_with_character && (0..pattern.runs.len()).all(|at| pattern.never_gives_back(at))).then_some(pattern)
    }

    fn add_group(&mut self, inner: &Node) -> Option<()> {
        let start = self.slots.len();
        self.slots.extend([self.runs.len(); 2]);
        self.add(inner)?;
        self.slots[start + 1] = self.runs.len();
        Some(())
    }

    fn add(&mut self, node: &Node) -> Option<()> {
        match node {
            Node::Sequence(nodes) => nodes.iter().try_for_each(|node| self.add(node))?,
            Node::Group(inner) => self.add_group(inner)?,
            Node::Class(_) => self.add_run(node, 1, 1)?,
            Node::Repeat(Repetition { min, max, is_greedy: true }, inner) => {
                self.add_run(inner, *min as usize, max.map_or(usize::MAX, |max| max as usize))?;
            }
            Node::Anchor(Anchor::TextStart) if self.runs.is_empty() => self.is_at_start = true,
            Node::Anchor(Anchor::TextEnd | Anchor::LastLineEnd | Anchor::Final(_)) => self.is_at_end = true,
            _ => return None,
        }
        Some(())
    }

    fn add_run(&mut self, node: &Node, min: usize, max: usize) -> Option<()> {
        let Node::Class(class) = node else { return None };
        if self.is_at_end || self.runs.len() == MAX_RUNS {
            return None;
        }
        let mut members = [false; 256];
        for c in class.iter().flat_map(|range| range.start()..=range.end().min('\x7F')) {
            members[c as usize] = true;
        }
        self.needs_ascii_text |= !class.is_ascii();
        let bytes = (0..=0x7F).filter(|&byte| members[usize::from(byte)]).collect::<Vec<u8>>();
        let only = if let [only] = bytes[..] { Some(only) } else { None };
        self.runs.push(Run { members, only, min, max });
        Some(())
    }

    /// Whether a shorter run could never let the rest match.
    fn never_gives_back(&self, at: usize) -> bool {
        let run = &self.runs[at];
        let later = &self.runs[at + 1..];
        let optional = later.iter().take_while(|next| next.min == 0).count();
        run.min == run.max || !later.iter().take(optional + 1).any(|next| run.overlaps(next))
    }

    /// The one ASCII character that the whole pattern is, if it is one.
    #[inline]
    pub fn only_byte(&self) -> Option<u8> {
        let [Run { only, max: 1, .. }] = self.runs[..] else { return None };
        only.filter(|_| !self.is_at_start && !self.is_at_end && !self.needs_ascii_text)
    }

    #[inline]
    pub fn suits(&self, text: &str) -> bool {
        text.len() <= MAX_TEXT_BYTES && (!self.needs_ascii_text || text.is_ascii())
    }

    /// Finds the first match from a position on, and fills the slots of as many groups as there is room for.
    #[inline]
    pub fn find(&self, text: &[u8], from: usize, bounds: &mut Bounds, slots: &mut [Option<NonMaxUsize>]) -> bool {
        let first = &self.runs[0];
        let starts = if self.is_at_start { &text[..text.len().min(1)] } else { text };
        let mut start = from;
        while let Some(skipped) = starts.get(start..).and_then(|rest| first.first_in(rest)) {
            start += skipped;
            if self.matches_at(text, start, bounds) {
                for (slot, &runs_before) in slots.iter_mut().zip(&self.slots) {
                    *slot = NonMaxUsize::new(bounds.0[runs_before]);
                }
                return true;
            }
            // From anywhere else in an unbounded run, it would end at the same place, and fail too.
            start = if first.max == usize::MAX { bounds.0[1] } else { start + 1 };
        }
        false
    }

    #[inline]
    fn matches_at(&self, text: &[u8], start: usize, bounds: &mut Bounds) -> bool {
        let mut at = start;
        bounds.0[0] = start;
        for (run, end) in self.runs.iter().zip(&mut bounds.0[1..]) {
            *end = run.end(text, at);
            if *end - at < run.min {
                return false;
            }
            at = *end;
        }
        !self.is_at_end || at == text.len()
    }
}

/// Where the first run of a match starts, and where each ends.
pub struct Bounds([usize; MAX_RUNS + 1]);

impl Default for Bounds {
    fn default() -> Self {
        Self([0; MAX_RUNS + 1])
    }
}
