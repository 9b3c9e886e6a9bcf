//! Writes a parsed pattern in the syntax of `fancy-regex`, with no more look-around than a text needs.

use std::sync::LazyLock;

use regex_automata::meta;
use regex_syntax::hir::ClassUnicode;

use super::classes::Folding;
use super::syntax::{Anchor, LINE_ENDS, Node, Repetition};

const NO_CHARACTER: &str = r"[^\x{0}-\x{10FFFF}]";

/// Java 17's `\b`. A word has letters, digits and `_`, and the accents on its letters and digits.
const WORD_BOUNDARY: &str = concat!(
    r"(?:(?<=[\pL\p{Nd}]\p{Mn}*)(?![\pL\p{Nd}_\p{Mn}])",
    r"|(?<=_)(?![\pL\p{Nd}_])",
    r"|(?<!_|[\pL\p{Nd}]\p{Mn}*)(?=[\pL\p{Nd}_]))"
);

/// What is always part of a word to Rust, and not always to Java.
static RARE_WORD_CHARACTER: LazyLock<meta::Regex> =
    LazyLock::new(|| meta::Regex::new(r"[\w--[\pL\p{Nd}_]]").expect("it is valid"));

/// Which anchors a pattern has, of those that the library does not define as Java does.
#[derive(Clone, Copy)]
pub struct Anchors {
    has_last_line_end: bool,
    has_line_edge: bool,
    has_word_boundary: bool,
    pub has_previous_match_end: bool,
}

impl Anchors {
    pub fn of(root: &Node) -> Self {
        let has = |anchors: &[Anchor]| root.has(&|node| matches!(node, Node::Anchor(found) if anchors.contains(found)));
        Self {
            has_last_line_end: has(&[Anchor::LastLineEnd, Anchor::Final(0)]),
            has_line_edge: has(&[Anchor::LineStart, Anchor::LineEnd]),
            has_word_boundary: has(&[Anchor::WordBoundary, Anchor::NoWordBoundary]),
            has_previous_match_end: has(&[Anchor::PreviousMatchEnd]),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Ending {
    #[default]
    InsideLine,
    /// With a line end of one character. The empty text counts too.
    AfterLine,
    AfterCrLf,
}

/// What a text has that bears on a pattern's anchors.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct TextKind {
    ending: Ending,
    /// Other line ends than `\n` and `\r`.
    has_rare_line_ends: bool,
    has_rare_word_characters: bool,
}

impl TextKind {
    #[inline]
    pub fn of(text: &str, anchors: Anchors) -> Self {
        let ending = match text {
            _ if !anchors.has_last_line_end && !anchors.has_line_edge => Ending::InsideLine,
            _ if text.ends_with("\r\n") => Ending::AfterCrLf,
            _ if text.is_empty() || text.ends_with(LINE_ENDS) => Ending::AfterLine,
            _ => Ending::InsideLine,
        };
        let is_rare_line_end = |c: char| !c.is_ascii() && LINE_ENDS.contains(&c);
        Self {
            ending,
            has_rare_line_ends: anchors.has_line_edge && !text.is_ascii() && text.contains(is_rare_line_end),
            has_rare_word_characters: anchors.has_word_boundary
                && !text.is_ascii()
                && RARE_WORD_CHARACTER.is_match(text),
        }
    }
}

/// One translation of a pattern.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Variant {
    pub text: TextKind,
    /// Java leaves a loop after a round that matches nothing, where automata go on to the next choice. That changes
    /// where a match and its groups end, but not whether there is one.
    pub backtracks_empty_loops: bool,
}

impl Variant {
    pub fn translate(self, node: &Node) -> String {
        let sign = |is_negated: bool| if is_negated { '!' } else { '=' };
        match node {
            Node::Class(members) => class(members),
            Node::Anchor(anchor) => self.anchor(*anchor, true),
            Node::Sequence(nodes) => self.sequence(nodes),
            Node::Alternation(branches) => self.alternation(branches),
            Node::Group(inner) => format!("({})", self.translate(inner)),
            Node::Repeat(repetition, inner) => self.repeat(*repetition, inner, node.is_empty_loop()),
            Node::Atomic(inner) => format!("(?>{})", self.translate(inner)),
            Node::LookAhead { is_negated, inner } => format!("(?{}{})", sign(*is_negated), self.translate(inner)),
            Node::LookBehind { is_negated, inner } => format!("(?<{}{})", sign(*is_negated), self.translate(inner)),
            Node::Backreference(group, Folding::None) => format!(r"\k<{group}>"),
            Node::Backreference(group, _) => format!(r"(?i:\k<{group}>)"),
        }
    }

    fn sequence(self, nodes: &[Node]) -> String {
        let part = |(at, node): (usize, &Node)| match node {
            Node::Anchor(anchor) => self.anchor(*anchor, nodes[at + 1..].iter().all(Node::can_be_empty)),
            Node::Alternation(branches) => format!("(?:{})", self.alternation(branches)),
            _ => self.translate(node),
        };
        nodes.iter().enumerate().map(part).collect()
    }

    fn alternation(self, branches: &[Node]) -> String {
        let mut parts: Vec<_> = branches.iter().map(|branch| self.translate(branch)).collect();
        // The library takes a start that all branches share out of them. For `a?a|a?b`, that changes which match wins.
        let has_choice = |branch: &Node| branch.has(&|node| matches!(node, Node::Repeat(..) | Node::Alternation(_)));
        if branches.iter().all(has_choice) {
            parts.push(NO_CHARACTER.into());
        }
        parts.join("|")
    }

    fn repeat(self, Repetition { min, max, is_greedy }: Repetition, inner: &Node, is_empty_loop: bool) -> String {
        let round = self.translate(inner);
        // The library refuses to repeat what has no width, and drops the groups in what is repeated no times.
        match (inner.max_chars(), min, max) {
            (_, _, Some(0)) => return format!("(?:|(?!)(?:{round}))"),
            (Some(0), 1.., _) => return format!("(?:{round})"),
            (Some(0), 0, _) if is_greedy => return format!("(?:{round}|)"),
            (Some(0), 0, _) => return format!("(?:|{round})"),
            _ => {}
        }
        // Any look-around makes the library backtrack.
        let look_around = if is_empty_loop && self.backtracks_empty_loops { "(?=)" } else { "" };
        let max = max.map(|max| max.to_string()).unwrap_or_default();
        format!("(?:{look_around}{round}){{{min},{max}}}{}", if is_greedy { "" } else { "?" })
    }

    fn anchor(self, anchor: Anchor, can_end_match: bool) -> String {
        let TextKind { ending, has_rare_line_ends, has_rare_word_characters } = self.text;
        match anchor {
            Anchor::TextStart => r"\A",
            Anchor::TextEnd => r"\z",
            // A look-ahead would need backtracking. So a named group takes the line end, and the match is cut there later.
            Anchor::Final(number) => match ending {
                Ending::InsideLine => r"\z",
                Ending::AfterLine => return format!(r"(?<end{number}>[\n\r\x{{85}}\x{{2028}}\x{{2029}}]?)\z"),
                Ending::AfterCrLf => return format!(r"(?<end{number}>(?:\r\n)?)\z"),
            },
            Anchor::LastLineEnd => match ending {
                Ending::InsideLine => r"\z",
                Ending::AfterLine => r"(?=[\n\r\x{85}\x{2028}\x{2029}]?\z)",
                Ending::AfterCrLf => r"(?=(?:\r\n)?\z)",
            },
            Anchor::LineStart if has_rare_line_ends => r"(?:(?mR:^)|(?<=[\x{85}\x{2028}\x{2029}]))(?!\z)",
            // To Java, no line starts at the end of the text.
            Anchor::LineStart if can_end_match && ending != Ending::InsideLine => r"(?mR:^)(?!\z)",
            Anchor::LineStart => "(?mR:^)",
            Anchor::LineEnd if has_rare_line_ends => r"(?:(?mR:$)|(?=[\x{85}\x{2028}\x{2029}]))",
            Anchor::LineEnd => "(?mR:$)",
            Anchor::WordBoundary if has_rare_word_characters => WORD_BOUNDARY,
            Anchor::WordBoundary => r"\b",
            Anchor::NoWordBoundary if has_rare_word_characters => return format!("(?!{WORD_BOUNDARY})"),
            Anchor::NoWordBoundary => r"\B",
            // Outside an alternation, the library ends the search where it first fails, even in a look-behind.
            Anchor::PreviousMatchEnd => r"(?:\G|(?!))",
        }
        .into()
    }
}

fn class(members: &ClassUnicode) -> String {
    let escaped = |c: char| format!(r"\x{{{:X}}}", u32::from(c));
    match members.ranges() {
        [] => NO_CHARACTER.into(),
        [only] if only.start() == only.end() => escaped(only.start()),
        ranges => {
            let ranges = ranges.iter().map(|range| [escaped(range.start()), escaped(range.end())].join("-"));
            format!("[{}]", ranges.collect::<String>())
        }
    }
}
