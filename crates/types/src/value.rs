//! One value of any type, for code that works a row at a time.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

/// A value, whose meaning depends on a type that is known apart from it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Value<'a> {
    /// NULL.
    #[default]
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer; or days, months or microseconds.
    Int(i64),
    /// A float or a double.
    Float(f64),
    /// A decimal, without its point.
    Decimal(i128),
    /// A string.
    Text(Cow<'a, str>),
    /// Binary.
    Bytes(Cow<'a, [u8]>),
    /// An array's elements, a struct's fields, or a map's entries, each of which is a list of two.
    List(Vec<Value<'a>>),
}

// Each accessor gives zero or nothing for a NULL. Any other value of the wrong kind means that a function's signature
// and its kernel disagree, and the accessor panics rather than make up a result.
impl<'a> Value<'a> {
    /// Whether the value is NULL.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[cold]
    #[track_caller]
    fn zero_if_null<T: Default>(&self, wanted: &str) -> T {
        assert!(self.is_null(), "a value was read as {wanted}, which it is not");
        T::default()
    }

    /// Orders values of different kinds, such as the literals in two plans.
    fn kind_rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(_) => 1,
            Self::Int(_) | Self::Decimal(_) => 2,
            Self::Float(_) => 3,
            Self::Text(_) | Self::Bytes(_) => 4,
            Self::List(_) => 5,
        }
    }

    /// The boolean.
    #[track_caller]
    #[inline]
    pub fn bool(&self) -> bool {
        if let Self::Bool(value) = *self { value } else { self.zero_if_null("a boolean") }
    }

    /// The integer, or the days, months or microseconds.
    #[track_caller]
    #[inline]
    pub fn int(&self) -> i64 {
        if let Self::Int(n) = *self { n } else { self.zero_if_null("an integer") }
    }

    /// The float or the double.
    #[track_caller]
    #[inline]
    pub fn float(&self) -> f64 {
        if let Self::Float(x) = *self { x } else { self.zero_if_null("a double") }
    }

    /// The digits of a decimal or an integer.
    #[track_caller]
    #[inline]
    pub fn unscaled(&self) -> i128 {
        if let Self::Decimal(n) = *self { n } else { self.int().into() }
    }

    /// The string.
    #[track_caller]
    #[inline]
    pub fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { self.zero_if_null("a string") }
    }

    /// The bytes of a binary value or a string.
    #[track_caller]
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { self.text().as_bytes() }
    }

    /// The elements, fields or entries.
    #[track_caller]
    #[inline]
    pub fn list(&self) -> &[Value<'a>] {
        if let Self::List(items) = self { items } else { self.zero_if_null("a list") }
    }

    /// A copy that borrows nothing.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::Float(value) => Value::Float(value),
            Self::Decimal(value) => Value::Decimal(value),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
            Self::List(items) => items.into_iter().map(Self::into_owned).collect(),
        }
    }
}

/// The one form of the numbers that Spark holds equal: the two zeros, and all NaNs.
#[inline]
pub fn normalized(x: f64) -> f64 {
    if x.is_nan() { f64::NAN } else { x + 0.0 }
}

/// Spark's order: NULL first, and NaN above every number.
impl Ord for Value<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Null, _) | (_, Self::Null) => other.is_null().cmp(&self.is_null()),
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => normalized(*a).total_cmp(&normalized(*b)),
            (Self::List(a), Self::List(b)) => a.cmp(b),
            (Self::Int(_) | Self::Decimal(_), Self::Int(_) | Self::Decimal(_)) => {
                self.unscaled().cmp(&other.unscaled())
            }
            (Self::Text(_) | Self::Bytes(_), Self::Text(_) | Self::Bytes(_)) => self.bytes().cmp(other.bytes()),
            _ => self.kind_rank().cmp(&other.kind_rank()),
        }
    }
}

impl PartialOrd for Value<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value<'_> {}

impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null | Self::Bool(_) => self.bool().hash(state),
            Self::Int(_) | Self::Decimal(_) => self.unscaled().hash(state),
            Self::Float(x) => normalized(*x).to_bits().hash(state),
            Self::Text(_) | Self::Bytes(_) => self.bytes().hash(state),
            Self::List(items) => items.hash(state),
        }
    }
}

macro_rules! from {
    ($($ty:ty => |$value:ident| $made:expr;)*) => {
        $(impl<'a> From<$ty> for Value<'a> {
            #[inline]
            fn from($value: $ty) -> Self {
                $made
            }
        })*
    };
}

from! {
    bool => |value| Self::Bool(value);
    i32 => |value| Self::Int(value.into());
    u32 => |value| Self::Int(value.into());
    i64 => |value| Self::Int(value);
    usize => |value| Self::Int(value as i64);
    f64 => |value| Self::Float(value);
    &'a str => |value| Self::Text(value.into());
    String => |value| Self::Text(value.into());
    Cow<'a, str> => |value| Self::Text(value);
    Vec<u8> => |value| Self::Bytes(value.into());
    &Value<'a> => |value| value.clone();
}

impl<'a, T: Into<Self>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<'a, T: Into<Self>> FromIterator<T> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "read as an integer")]
    fn a_value_of_another_kind_is_never_taken_for_zero() {
        Value::from("7").int();
    }
}
