//! Reads values back.

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use super::{Error, tag};

/// Reads values, one after another, from bytes.
pub struct Decoder<'de> {
    rest: &'de [u8],
}

#[cold]
fn ended() -> Error {
    Error::new("the bytes end too soon")
}

impl<'de> Decoder<'de> {
    /// A decoder at the start of `bytes`.
    pub fn new(bytes: &'de [u8]) -> Self {
        Self { rest: bytes }
    }

    /// How many bytes are unread.
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    /// The next value.
    #[inline]
    pub fn read<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        T::deserialize(self).map_err(|error| error.about::<T>("decode"))
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(ended)?;
        self.rest = rest;
        Ok(*bytes)
    }

    #[inline]
    fn slice(&mut self, length: usize) -> Result<&'de [u8], Error> {
        self.rest.split_off(..length).ok_or_else(ended)
    }

    #[inline]
    fn text(&mut self, length: usize) -> Result<&'de str, Error> {
        std::str::from_utf8(self.slice(length)?).map_err(Error::new)
    }

    /// Consumes the next byte if it is `tag`.
    #[inline]
    fn eat(&mut self, tag: u8) -> bool {
        let found = self.rest.first() == Some(&tag);
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    /// Consumes `tag` and the bytes after it, if they come next.
    #[inline]
    fn tagged<const N: usize>(&mut self, tag: u8) -> Option<[u8; N]> {
        let (bytes, rest) = self.rest.strip_prefix(&[tag])?.split_first_chunk()?;
        self.rest = rest;
        Some(*bytes)
    }

    /// The unsigned number that `first` begins.
    #[inline]
    fn unsigned(&mut self, first: u8) -> Result<u64, Error> {
        Ok(match first {
            ..tag::SHORT_STR => first.into(),
            tag::U8 => u8::from_le_bytes(self.array()?).into(),
            tag::U16 => u16::from_le_bytes(self.array()?).into(),
            tag::U32 => u32::from_le_bytes(self.array()?).into(),
            tag::U64 => u64::from_le_bytes(self.array()?),
            _ => return Err(Error::new("a value has an unknown tag")),
        })
    }

    #[inline]
    fn count(&mut self) -> Result<usize, Error> {
        let [first] = self.array()?;
        usize::try_from(self.unsigned(first)?).map_err(Error::new)
    }

    #[inline]
    fn close<T>(&mut self, value: T) -> Result<T, Error> {
        if self.eat(tag::END) { Ok(value) } else { Err(Error::new("it has more members than its type reads")) }
    }

    #[inline]
    fn members<V: Visitor<'de>>(&mut self, hint: Option<usize>, visitor: V) -> Result<V::Value, Error> {
        let value = visitor.visit_seq(Members { decoder: self, hint })?;
        self.close(value)
    }

    #[inline]
    fn octets<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Error> {
        let length = self.count()?;
        let mut octets = de::value::SeqDeserializer::new(self.slice(length)?.iter().copied());
        let value = visitor.visit_seq(&mut octets)?;
        octets.end().map(|()| value)
    }
}

/// Methods that try the likeliest form of their type in line, and leave the rest to `deserialize_any`.
macro_rules! likely {
    ($($($method:ident)+ => |$decoder:ident, $visitor:ident| $attempt:block)*) => {$($(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $visitor: V) -> Result<V::Value, Error> {
            let $decoder = self;
            $attempt
            $decoder.deserialize_any($visitor)
        }
    )+)*};
}

impl<'de> de::Deserializer<'de> for &mut Decoder<'de> {
    type Error = Error;

    likely! {
        deserialize_u8 => |decoder, visitor| {
            if let Some([n]) = decoder.tagged(tag::U8) {
                return visitor.visit_u8(n);
            }
        }
        deserialize_u16 deserialize_u32 deserialize_u64 deserialize_i32 deserialize_i64 => |decoder, visitor| {
            if let [first @ (..tag::SHORT_STR | tag::U8..=tag::U64), rest @ ..] = decoder.rest {
                decoder.rest = rest;
                return visitor.visit_u64(decoder.unsigned(*first)?);
            }
        }
        deserialize_f64 => |decoder, visitor| {
            if let Some(bytes) = decoder.tagged(tag::F64) {
                return visitor.visit_f64(f64::from_le_bytes(bytes));
            }
        }
        deserialize_string => |decoder, visitor| {
            if let [first @ tag::SHORT_STR..tag::NULL, rest @ ..] = decoder.rest {
                decoder.rest = rest;
                return visitor.visit_borrowed_str(decoder.text((first - tag::SHORT_STR).into())?);
            }
        }
        deserialize_seq => |decoder, visitor| {
            if decoder.eat(tag::OCTETS) {
                return decoder.octets(visitor);
            } else if decoder.eat(tag::SEQ) {
                let hint = decoder.count()?;
                return decoder.members(Some(hint), visitor);
            }
        }
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        if self.eat(tag::TUPLE) { self.members(None, visitor) } else { self.deserialize_any(visitor) }
    }

    #[inline(never)]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let [first] = self.array()?;
        match first {
            tag::SHORT_STR..tag::NULL => visitor.visit_borrowed_str(self.text((first - tag::SHORT_STR).into())?),
            tag::NULL => visitor.visit_unit(),
            tag::SOME => visitor.visit_some(self),
            tag::FALSE | tag::TRUE => visitor.visit_bool(first == tag::TRUE),
            tag::U128 => visitor.visit_u128(u128::from_le_bytes(self.array()?)),
            tag::I32 => visitor.visit_i64(i32::from_le_bytes(self.array()?).into()),
            tag::I64 => visitor.visit_i64(i64::from_le_bytes(self.array()?)),
            tag::I128 => visitor.visit_i128(i128::from_le_bytes(self.array()?)),
            tag::F32 => visitor.visit_f32(f32::from_le_bytes(self.array()?)),
            tag::F64 => visitor.visit_f64(f64::from_le_bytes(self.array()?)),
            tag::STR => {
                let length = self.count()?;
                visitor.visit_borrowed_str(self.text(length)?)
            }
            tag::BYTES => {
                let length = self.count()?;
                visitor.visit_borrowed_bytes(self.slice(length)?)
            }
            tag::SEQ | tag::TUPLE => {
                let hint = if first == tag::SEQ { Some(self.count()?) } else { None };
                self.members(hint, visitor)
            }
            tag::OCTETS => self.octets(visitor),
            tag::MAP => {
                let value = visitor.visit_map(Members { decoder: self, hint: None })?;
                self.close(value)
            }
            _ => visitor.visit_u64(self.unsigned(first)?),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.eat(tag::NULL) {
            return visitor.visit_none();
        }
        self.eat(tag::SOME);
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if !self.eat(tag::MAP) {
            let name: &str = de::Deserialize::deserialize(self)?;
            return visitor.visit_enum(name.into_deserializer());
        }
        let entry = de::value::MapAccessDeserializer::new(Members { decoder: self, hint: None });
        let value = visitor.visit_enum(entry)?;
        self.close(value)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i128 u128 f32 char str bytes byte_buf unit unit_struct tuple_struct map struct identifier ignored_any
    }
}

/// The members of a sequence or a map, up to its `END`, which is left unread.
struct Members<'a, 'de> {
    decoder: &'a mut Decoder<'de>,
    hint: Option<usize>,
}

impl<'de> de::SeqAccess<'de> for Members<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        if self.decoder.rest.first() == Some(&tag::END) {
            return Ok(None);
        }
        seed.deserialize(&mut *self.decoder).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        self.hint
    }
}

impl<'de> de::MapAccess<'de> for Members<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(&mut *self.decoder)
    }
}
