//! How records, state and messages become bytes.
//!
//! The format describes itself, so whatever round-trips through JSON round-trips here. Unlike JSON, MessagePack and
//! CBOR, it also tells `Some(None)` and `Some(())` from `None`: an outer join produces those, and confusing them would
//! be a wrong answer with no error. Only processes that run one binary exchange it, so it has no version.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use decode::Decoder;
use encode::{Encoder, Survey};

/// The first byte of each value. A byte below `SHORT_STR` is that unsigned number.
mod tag {
    /// Plus the length, up to `MAX_SHORT_STR`.
    pub const SHORT_STR: u8 = 0x80;
    pub const MAX_SHORT_STR: u8 = 0x5F;
    pub const NULL: u8 = 0xE0;
    /// Written only before `NULL` or another `SOME`. Any other `Some(x)` is just `x`.
    pub const SOME: u8 = 0xE1;
    pub const FALSE: u8 = 0xE2;
    pub const TRUE: u8 = 0xE3;
    pub const U8: u8 = 0xE4;
    pub const U16: u8 = 0xE5;
    pub const U32: u8 = 0xE6;
    pub const U64: u8 = 0xE7;
    pub const U128: u8 = 0xE8;
    pub const I32: u8 = 0xE9;
    pub const I64: u8 = 0xEA;
    pub const I128: u8 = 0xEB;
    pub const F32: u8 = 0xEC;
    pub const F64: u8 = 0xED;
    /// Then a length and the bytes.
    pub const STR: u8 = 0xEE;
    pub const BYTES: u8 = 0xEF;
    /// Then a guess at the count, the items, and `END`.
    pub const SEQ: u8 = 0xF0;
    /// Then the items and `END`.
    pub const TUPLE: u8 = 0xF1;
    /// Then keys and values in turn, and `END`. A struct is a map, and so is an enum variant that holds data.
    pub const MAP: u8 = 0xF2;
    pub const END: u8 = 0xF3;
    /// Then a length and the bytes, which are read as a sequence of numbers.
    pub const OCTETS: u8 = 0xF4;
}

/// A value could not be encoded or decoded.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(Box<Box<str>>); // One word, so that results stay in registers.

impl Error {
    #[cold]
    fn new(message: impl Display) -> Self {
        Self(Box::new(message.to_string().into()))
    }

    #[cold]
    fn about<T: ?Sized>(self, verb: &str) -> Self {
        Self::new(format_args!("cannot {verb} a value of type {}: {self}", std::any::type_name::<T>()))
    }
}

impl serde::ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}

/// Appends one value to `buffer`.
#[inline]
pub fn encode_into<T: Serialize + ?Sized>(buffer: &mut Vec<u8>, value: &T) -> Result<(), Error> {
    value.serialize(&mut Encoder(buffer)).map_err(|error| error.about::<T>("encode"))
}

/// One value as bytes.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<bytes::Bytes, Error> {
    let mut buffer = Vec::new();
    encode_into(&mut buffer, value)?;
    Ok(buffer.into())
}

/// The one value that `bytes` holds.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let mut decoder = Decoder::new(bytes);
    let value = decoder.read()?;
    if decoder.remaining() > 0 {
        return Err(Error::new("bytes are left over").about::<T>("decode"));
    }
    Ok(value)
}

/// All of the values that `bytes` holds, one after another.
pub fn decode_all<T: DeserializeOwned>(bytes: &[u8]) -> Result<Vec<T>, Error> {
    let mut decoder = Decoder::new(bytes);
    let mut values = Vec::new();
    while decoder.remaining() > 0 {
        values.push(decoder.read()?);
    }
    Ok(values)
}

/// An estimate of the memory that a value takes, with all that it owns, from what it encodes.
#[inline]
pub fn weigh<T: Serialize>(value: &T) -> usize {
    if std::mem::needs_drop::<T>() { survey(value).bytes.max(size_of::<T>()) } else { size_of::<T>() }
}

/// Whether a value holds a NaN or an infinity.
pub fn has_non_finite<T: Serialize>(value: &T) -> bool {
    survey(value).has_non_finite
}

#[inline]
fn survey<T: Serialize>(value: &T) -> Survey {
    let mut survey = Survey::default();
    // A value that cannot be encoded is reported when it is. Until then, what could be walked will do.
    let _ = value.serialize(&mut Encoder(&mut survey));
    survey
}
