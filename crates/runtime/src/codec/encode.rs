//! Walks a value, to write it or to weigh it.

use std::any::type_name;

use serde::{Serialize, ser};

use super::{Error, tag};

type Done = Result<(), Error>;

/// Where a walk goes.
pub trait Sink {
    fn put(&mut self, bytes: &[u8]);
    #[inline]
    fn put_each(&mut self, _: impl Iterator<Item = u8>) {}
    /// This piece of the value takes about this much memory.
    #[inline]
    fn takes(&mut self, _bytes: usize) {}
    #[inline]
    fn float(&mut self, _is_finite: bool) {}
    fn mark(&self) -> usize {
        0
    }
    /// What was put since `mark` is the content of a `Some`.
    fn wrap_in_some(&mut self, _mark: usize) {}
}

impl Sink for Vec<u8> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn put_each(&mut self, bytes: impl Iterator<Item = u8>) {
        self.extend(bytes);
    }

    #[inline]
    fn mark(&self) -> usize {
        self.len()
    }

    #[inline]
    fn wrap_in_some(&mut self, mark: usize) {
        if let Some(&(tag::NULL | tag::SOME)) = self.get(mark) {
            self.insert(mark, tag::SOME);
        }
    }
}

#[derive(Default)]
pub struct Survey {
    pub bytes: usize,
    pub has_non_finite: bool,
}

impl Sink for Survey {
    #[inline]
    fn put(&mut self, _: &[u8]) {}

    #[inline]
    fn takes(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    #[inline]
    fn float(&mut self, is_finite: bool) {
        self.has_non_finite |= !is_finite;
    }
}

/// Learns the value of a `u8` that is known only as something that can be serialized.
struct LastByte(u8);

impl Sink for LastByte {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.0 = bytes.last().copied().unwrap_or_default();
    }
}

/// A string's or a vector's own three words, and what an allocator adds to a request.
const COLLECTION: usize = 40;
/// The spare room in a small hash table or B-tree.
const EMPTY_MAP: usize = 256;
/// What a map spends on each entry.
const MAP_ENTRY: usize = 32;

pub struct Encoder<'a, S>(pub &'a mut S);

impl<S: Sink> Encoder<'_, S> {
    #[inline]
    fn tagged<const N: usize>(&mut self, tag: u8, bytes: [u8; N]) -> Done {
        // In one piece, so that there is one check for room.
        let mut joined = [tag; 17];
        joined[1..N + 1].copy_from_slice(&bytes);
        self.0.put(&joined[..=N]);
        Ok(())
    }

    #[inline]
    fn unsigned(&mut self, n: u64) -> Done {
        match n {
            0..0x80 => self.tagged(n as u8, []),
            0x80..0x100 => self.tagged(tag::U8, [n as u8]),
            0x100..0x1_0000 => self.tagged(tag::U16, (n as u16).to_le_bytes()),
            0x1_0000..0x1_0000_0000 => self.tagged(tag::U32, (n as u32).to_le_bytes()),
            _ => self.tagged(tag::U64, n.to_le_bytes()),
        }
    }

    #[inline]
    fn signed(&mut self, n: i64) -> Done {
        match (u64::try_from(n), i32::try_from(n)) {
            (Ok(n), _) => self.unsigned(n),
            (_, Ok(n)) => self.tagged(tag::I32, n.to_le_bytes()),
            _ => self.tagged(tag::I64, n.to_le_bytes()),
        }
    }

    #[inline]
    fn counted(&mut self, tag: u8, count: usize) -> Done {
        self.0.put(&[tag]);
        self.unsigned(count as u64)
    }

    #[inline]
    fn text(&mut self, text: &str) -> Done {
        if text.len() <= usize::from(tag::MAX_SHORT_STR) {
            self.0.put(&[tag::SHORT_STR + text.len() as u8]);
        } else {
            self.counted(tag::STR, text.len())?;
        }
        self.0.put(text.as_bytes());
        Ok(())
    }

    #[inline]
    fn open(&mut self, tag: u8) -> Result<&mut Self, Error> {
        self.0.put(&[tag]);
        Ok(self)
    }

    #[inline]
    fn open_variant(&mut self, variant: &str) -> Result<&mut Self, Error> {
        self.open(tag::MAP)?.text(variant)?;
        Ok(self)
    }
}

macro_rules! numbers {
    ($($method:ident($type:ty) => $write:ident;)*) => {$(
        #[inline]
        fn $method(self, n: $type) -> Done {
            self.0.takes(size_of::<$type>());
            self.$write(n.into())
        }
    )*};
}

impl<S: Sink> ser::Serializer for &mut Encoder<'_, S> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    numbers! {
        serialize_u16(u16) => unsigned;
        serialize_u32(u32) => unsigned;
        serialize_u64(u64) => unsigned;
        serialize_i8(i8) => signed;
        serialize_i16(i16) => signed;
        serialize_i32(i32) => signed;
        serialize_i64(i64) => signed;
    }

    /// Always with its tag. In a hash or an id, a choice of two forms could not be predicted.
    #[inline]
    fn serialize_u8(self, n: u8) -> Done {
        self.0.takes(1);
        self.tagged(tag::U8, [n])
    }

    fn serialize_u128(self, n: u128) -> Done {
        self.0.takes(16);
        match u64::try_from(n) {
            Ok(n) => self.unsigned(n),
            Err(_) => self.tagged(tag::U128, n.to_le_bytes()),
        }
    }

    fn serialize_i128(self, n: i128) -> Done {
        self.0.takes(16);
        match i64::try_from(n) {
            Ok(n) => self.signed(n),
            Err(_) => self.tagged(tag::I128, n.to_le_bytes()),
        }
    }

    fn serialize_bool(self, value: bool) -> Done {
        self.0.takes(1);
        self.tagged(if value { tag::TRUE } else { tag::FALSE }, [])
    }

    fn serialize_f32(self, n: f32) -> Done {
        self.0.takes(4);
        self.0.float(n.is_finite());
        self.tagged(tag::F32, n.to_le_bytes())
    }

    #[inline]
    fn serialize_f64(self, n: f64) -> Done {
        self.0.takes(8);
        self.0.float(n.is_finite());
        self.tagged(tag::F64, n.to_le_bytes())
    }

    fn serialize_char(self, value: char) -> Done {
        self.0.takes(4);
        self.text(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Done {
        self.0.takes(text.len() + COLLECTION);
        self.text(text)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        self.0.takes(bytes.len() + COLLECTION);
        self.counted(tag::BYTES, bytes.len())?;
        self.0.put(bytes);
        Ok(())
    }

    fn serialize_none(self) -> Done {
        self.0.takes(16);
        self.tagged(tag::NULL, [])
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        let mark = self.0.mark();
        value.serialize(&mut *self)?;
        self.0.wrap_in_some(mark);
        Ok(())
    }

    fn serialize_unit(self) -> Done {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: &'static str) -> Done {
        self.serialize_none()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Done {
        self.0.takes(8);
        self.text(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Done {
        value.serialize(self.open_variant(variant)?)?;
        self.tagged(tag::END, [])
    }

    #[inline]
    fn serialize_seq(self, count: Option<usize>) -> Result<Self, Error> {
        self.0.takes(COLLECTION);
        self.counted(tag::SEQ, count.unwrap_or(0))?;
        Ok(self)
    }

    /// Serde hands over a `Vec<u8>` as it does any vector. Knowing it saves a tag on each byte.
    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Done {
        let mut items = items.into_iter();
        let (count, _) = items.size_hint();
        if type_name::<I::IntoIter>() != type_name::<std::slice::Iter<'_, u8>>() {
            let encoder = self.serialize_seq(Some(count))?;
            items.try_for_each(|item| item.serialize(&mut *encoder))?;
            return encoder.tagged(tag::END, []);
        }
        self.0.takes(count + COLLECTION);
        self.counted(tag::OCTETS, count)?;
        self.0.put_each(items.map(|item| {
            let mut last = LastByte(0);
            item.serialize(&mut Encoder(&mut last)).map_or(0, |()| last.0)
        }));
        Ok(())
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Self, Error> {
        self.open(tag::TUPLE)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, Error> {
        self.open(tag::TUPLE)
    }

    fn serialize_tuple_variant(self, _: &'static str, _: u32, variant: &'static str, _: usize) -> Result<Self, Error> {
        self.open_variant(variant)?.open(tag::TUPLE)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Error> {
        self.0.takes(EMPTY_MAP);
        self.open(tag::MAP)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Error> {
        self.open(tag::MAP)
    }

    fn serialize_struct_variant(self, _: &'static str, _: u32, variant: &'static str, _: usize) -> Result<Self, Error> {
        self.open_variant(variant)?.open(tag::MAP)
    }
}

/// Implements one of serde's compound traits: how each member is written, and how many `END`s close the whole.
macro_rules! compound {
    ($trait:ident, $ends:literal, $($method:ident($self:ident, $($key:ident)?; $value:ident) $before:block)*) => {
        impl<S: Sink> ser::$trait for &mut Encoder<'_, S> {
            type Ok = ();
            type Error = Error;

            $(
                #[inline]
                fn $method<T: Serialize + ?Sized>(&mut $self, $($key: &'static str,)? $value: &T) -> Done {
                    $before
                    $value.serialize(&mut **$self)
                }
            )*

            #[inline]
            fn end(self) -> Done {
                self.0.put(&[tag::END; $ends]);
                Ok(())
            }
        }
    };
}

compound!(SerializeTuple, 1, serialize_element(self,; value) {});
compound!(SerializeTupleStruct, 1, serialize_field(self,; value) {});
compound!(SerializeTupleVariant, 2, serialize_field(self,; value) {});
compound!(SerializeStruct, 1, serialize_field(self, key; value) { self.text(key)?; });
compound!(SerializeStructVariant, 2, serialize_field(self, key; value) { self.text(key)?; });
compound!(SerializeSeq, 1, serialize_element(self,; value) {});
compound!(SerializeMap, 1, serialize_key(self,; key) { self.0.takes(MAP_ENTRY); } serialize_value(self,; value) {});
