//! A parsed document, as a flat list of tokens that point into its text. One tape serves row after row, so parsing
//! allocates nothing, and a value that nobody wants is passed over in one step.
//!
//! ```text
//! {"a":[1,2],"b":"x"}    ->    Object(7)  Text  Array(3)  Number  Number  Text  Text
//! ```

use std::ops::Range;

use super::quoted::{Unescaped, push_copied};
use crate::plain_number::PlainNumber;
use crate::text::write_float;

/// The most room that is kept from one document to the next.
const KEPT_TOKENS: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    True,
    False,
    Number,
    /// A string with no escape.
    Text,
    /// A string whose range is in the tape's own text.
    Escaped,
    Array,
    Object,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    /// How many tokens the value has, with this one and all those inside it.
    pub span: u32,
    /// Where its text is. That of a string is without the quotes.
    pub start: usize,
    pub end: usize,
}

/// The room for one document at a time.
#[derive(Debug, Default)]
pub struct Tape {
    pub(super) tokens: Vec<Token>,
    pub(super) unescaped: Unescaped,
}

impl Tape {
    /// Drops the document, and frees the room that it took if it was very large.
    #[inline]
    pub fn clear(&mut self) {
        self.tokens.clear();
        self.tokens.shrink_to(KEPT_TOKENS);
        self.unescaped.clear();
    }

    /// The value that was last parsed, if any, which must have been in this text.
    #[inline]
    pub fn root<'a>(&'a self, text: &'a str) -> Option<Json<'a>> {
        (!self.tokens.is_empty()).then_some(Json { tape: self, text, at: 0 })
    }
}

/// A value in a document. It keeps each number's digits, and the members in their order.
#[derive(Clone, Copy, Debug)]
pub struct Json<'a> {
    pub(super) tape: &'a Tape,
    pub(super) text: &'a str,
    pub(super) at: usize,
}

/// What a value is.
#[derive(Clone, Copy, Debug)]
pub enum Node<'a> {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number, as it was written.
    Number(&'a str),
    /// A string. Half of a surrogate pair is a question mark here, as Java makes it.
    Text(&'a str),
    /// An array.
    Array,
    /// An object.
    Object,
}

impl<'a> Json<'a> {
    #[inline(always)]
    fn token(self) -> &'a Token {
        &self.tape.tokens[self.at]
    }

    #[inline(always)]
    pub(super) fn kind(self) -> Kind {
        self.token().kind
    }

    #[inline(always)]
    fn range(self) -> Range<usize> {
        self.token().start..self.token().end
    }

    #[inline(always)]
    fn source(self) -> &'a str {
        if self.kind() == Kind::Escaped { &self.tape.unescaped.text } else { self.text }
    }

    /// What the value is.
    #[inline(always)]
    pub fn node(self) -> Node<'a> {
        match self.kind() {
            Kind::Null => Node::Null,
            Kind::True => Node::Bool(true),
            Kind::False => Node::Bool(false),
            Kind::Number => Node::Number(self.as_str()),
            Kind::Text | Kind::Escaped => Node::Text(self.as_str()),
            Kind::Array => Node::Array,
            Kind::Object => Node::Object,
        }
    }

    /// The characters of a string or a key, or any other value as it was written.
    #[inline(always)]
    pub fn as_str(self) -> &'a str {
        &self.source()[self.range()]
    }

    /// As [`as_str`](Self::as_str), but a little cheaper.
    #[inline(always)]
    pub fn as_bytes(self) -> &'a [u8] {
        &self.source().as_bytes()[self.range()]
    }

    /// Whether it is `null`.
    #[inline]
    pub fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    /// Whether it is an array.
    #[inline]
    pub fn is_array(self) -> bool {
        self.kind() == Kind::Array
    }

    /// Whether it is an object.
    #[inline]
    pub fn is_object(self) -> bool {
        self.kind() == Kind::Object
    }

    /// Whether it is a string with half of a surrogate pair, as when an emoji was cut in two.
    #[inline]
    pub fn is_broken(self) -> bool {
        self.kind() == Kind::Escaped && !self.tape.unescaped.halves_in(self.range()).is_empty()
    }

    /// How many values and keys it has, with itself.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.token().span as usize
    }

    /// The values directly in it, if it is of this kind. `keys` tokens come before each.
    #[inline(always)]
    fn children(self, kind: Kind, keys: usize) -> impl Iterator<Item = Self> {
        let end = if self.kind() == kind { self.at + self.size() } else { 0 };
        let mut next = self.at + 1;
        std::iter::from_fn(move || {
            let child = (next < end).then_some(Self { at: next + keys, ..self })?;
            next = child.at + child.size();
            Some(child)
        })
    }

    /// An array's items. Any other value has none.
    #[inline(always)]
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children(Kind::Array, 0)
    }

    /// An object's keys, each with its value. Any other value has none.
    #[inline(always)]
    pub fn entries(self) -> impl Iterator<Item = (Self, Self)> {
        self.children(Kind::Object, 1).map(|value| (Self { at: value.at - 1, ..value }, value))
    }

    /// The members of an object with this key, which may be there more than once.
    #[inline(always)]
    pub fn members(self, key: &str) -> impl Iterator<Item = Self> {
        self.entries().filter(move |(name, _)| name.as_bytes() == key.as_bytes()).map(|(_, value)| value)
    }

    /// A string's own text, or else the JSON, for which `room` is used. Spark has neither for a broken string.
    #[inline]
    pub fn unquoted<'r>(self, room: &'r mut String) -> Option<&'r str>
    where
        'a: 'r,
    {
        if let Node::Text(text) = self.node() {
            return (!self.is_broken()).then_some(text);
        }
        room.clear();
        self.write(room);
        Some(room)
    }

    /// Appends it without spaces. Numbers with a fraction are written as doubles.
    pub fn write(self, out: &mut String) {
        match self.node() {
            Node::Null | Node::Bool(_) => out.push_str(self.as_str()),
            Node::Number(digits) => write_number(digits, out),
            Node::Text(text) if self.kind() == Kind::Text => push_copied(text, 0, &[], out),
            Node::Text(text) => push_copied(text, self.token().start, self.tape.unescaped.halves_in(self.range()), out),
            Node::Array => {
                out.push('[');
                for (at, item) in self.items().enumerate() {
                    out.push_str(if at > 0 { "," } else { "" });
                    item.write(out);
                }
                out.push(']');
            }
            Node::Object => {
                out.push('{');
                for (at, (key, value)) in self.entries().enumerate() {
                    out.push_str(if at > 0 { "," } else { "" });
                    key.write(out);
                    out.push(':');
                    value.write(out);
                }
                out.push('}');
            }
        }
    }
}

fn write_number(digits: &str, out: &mut String) {
    if super::is_whole(digits) {
        match digits.trim_start_matches(['-', '0']) {
            "" => out.push('0'),
            rest if digits.starts_with('-') => out.extend(["-", rest]),
            rest => out.push_str(rest),
        }
        return;
    }
    let exact = PlainNumber::parse(digits).and_then(PlainNumber::double);
    // The parser has taken only numbers, and words that Rust reads too.
    let x = exact.or_else(|| digits.parse().ok()).unwrap_or(f64::NAN);
    let quote = if x.is_finite() { "" } else { "\"" };
    out.push_str(quote);
    write_float(x, x, out);
    out.push_str(quote);
}
