//! Builds arrays from some of the values of dictionaries and plain pages, which stay as the file has them.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, BinaryArray, PrimitiveArray, StringArray};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimeUnit, TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
};
use parquet::basic::Type;
use parquet::data_type::Int96;
use parquet::schema::types::ColumnDescriptor;

/// The bytes of the length that stands before a string.
const PREFIX: usize = size_of::<u32>();
/// The most bytes that are copied in one move, for a string that may be shorter.
const LONGEST_MOVE: usize = 64;
/// Strings that take less than this together are given room for such a move after the last.
const PADDED_BYTES: usize = 16 << 10;

/// The values of a dictionary or a plain page.
pub struct Entries {
    bytes: Bytes,
    pub count: usize,
    /// For strings: where the length of each is, then that of an empty one for NULLs, and then the end.
    starts: Vec<u32>,
    longest: usize,
}

impl Entries {
    /// The first `most` values in some bytes, or as many as there are.
    pub fn new(bytes: Bytes, most: usize, format: &Format) -> Self {
        if let Some(width) = format.width {
            return Self { count: most.min(bytes.len() / width), bytes, starts: Vec::new(), longest: width };
        }
        let mut starts = Vec::with_capacity(most.min(bytes.len() / PREFIX) + 2);
        let mut longest = 0;
        let mut rest = &bytes[..];
        while starts.len() < most
            && let Some((length, after_length)) = rest.split_first_chunk()
            && let length = u32::from_le_bytes(*length) as usize
            && let Some(after) = after_length.get(length..)
        {
            starts.push((bytes.len() - rest.len()) as u32);
            longest = longest.max(length);
            rest = after;
        }
        let count = starts.len();
        let end = bytes.len() - rest.len();
        starts.extend([end as u32, (end + PREFIX) as u32]);
        let bytes =
            if end < PADDED_BYTES { [&bytes[..end], &[0; PREFIX + LONGEST_MOVE]].concat().into() } else { bytes };
        Self { bytes, count, starts, longest }
    }

    /// Where each of some strings is in the bytes.
    #[inline]
    fn strings(&self, picks: impl Iterator<Item = usize>) -> impl Iterator<Item = Range<usize>> {
        let count = self.count;
        let starts = &self.starts[..count + 2];
        picks.map(move |pick| starts[pick.min(count)] as usize + PREFIX..starts[pick.min(count) + 1] as usize)
    }
}

/// Positions of rows or of values.
pub enum Picks {
    Range(Range<usize>),
    /// Each is a position, or else at least [`NULL`](super::NULL).
    List(Vec<u32>),
}

impl Picks {
    pub fn count(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::List(list) => list.len(),
        }
    }
}

/// The values of some rows.
pub struct Piece {
    pub entries: Rc<Entries>,
    pub picks: Picks,
}

/// How a column's values are stored, and the type in which Arrow's reader would give them.
pub struct Format {
    /// The bytes of a value, unless it is a string.
    width: Option<usize>,
    ty: DataType,
    build: fn(Parts<'_>) -> Option<ArrayRef>,
}

impl Format {
    pub fn of(column: &ColumnDescriptor, ty: &DataType) -> Option<Self> {
        use DataType as T;
        use TimeUnit::{Microsecond, Millisecond, Nanosecond};
        let fixed = |width: usize, build: fn(Parts<'_>) -> Option<ArrayRef>| {
            Some(Self { width: Some(width), ty: ty.clone(), build })
        };
        match (column.physical_type(), ty) {
            (Type::INT32, T::Int8) => fixed(4, |p| p.numbers::<Int8Type, _>(|b| i32::from_le_bytes(b) as i8)),
            (Type::INT32, T::Int16) => fixed(4, |p| p.numbers::<Int16Type, _>(|b| i32::from_le_bytes(b) as i16)),
            (Type::INT32, T::Int32) => fixed(4, |p| p.numbers::<Int32Type, _>(i32::from_le_bytes)),
            (Type::INT32, T::Date32) => fixed(4, |p| p.numbers::<Date32Type, _>(i32::from_le_bytes)),
            (Type::INT32, T::Decimal128(..)) => {
                fixed(4, |p| p.numbers::<Decimal128Type, _>(|b| i32::from_le_bytes(b).into()))
            }
            (Type::INT64, T::Int64) => fixed(8, |p| p.numbers::<Int64Type, _>(i64::from_le_bytes)),
            (Type::INT64, T::Decimal128(..)) => {
                fixed(8, |p| p.numbers::<Decimal128Type, _>(|b| i64::from_le_bytes(b).into()))
            }
            (Type::INT64, T::Timestamp(Millisecond, _)) => {
                fixed(8, |p| p.numbers::<TimestampMillisecondType, _>(i64::from_le_bytes))
            }
            (Type::INT64, T::Timestamp(Microsecond, _)) => {
                fixed(8, |p| p.numbers::<TimestampMicrosecondType, _>(i64::from_le_bytes))
            }
            (Type::INT64, T::Timestamp(Nanosecond, _)) => {
                fixed(8, |p| p.numbers::<TimestampNanosecondType, _>(i64::from_le_bytes))
            }
            (Type::INT96, T::Timestamp(Microsecond, _)) => {
                fixed(12, |p| p.numbers::<TimestampMicrosecondType, _>(int96_micros))
            }
            (Type::FLOAT, T::Float32) => fixed(4, |p| p.numbers::<Float32Type, _>(f32::from_le_bytes)),
            (Type::DOUBLE, T::Float64) => fixed(8, |p| p.numbers::<Float64Type, _>(f64::from_le_bytes)),
            (Type::FIXED_LEN_BYTE_ARRAY, T::Decimal128(..)) => {
                macro_rules! by_width {
                    ($($width:literal)*) => {
                        match column.type_length() {
                            $($width => fixed($width, |p| p.numbers::<Decimal128Type, $width>(big_endian)),)*
                            _ => None,
                        }
                    };
                }
                by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
            }
            (Type::BYTE_ARRAY, T::Utf8 | T::Binary) => {
                Some(Self { width: None, ty: ty.clone(), build: |p| p.strings() })
            }
            _ => None,
        }
    }

    /// `None` if a string is not UTF-8.
    pub fn build(&self, pieces: &[Piece], nulls: Option<NullBuffer>) -> Option<ArrayRef> {
        let rows = pieces.iter().map(|piece| piece.picks.count()).sum();
        (self.build)(Parts { pieces, rows, nulls, ty: &self.ty })
    }
}

fn int96_micros(bytes: [u8; 12]) -> i64 {
    let words = bytes.as_chunks().0;
    let mut value = Int96::new();
    value.set_data(u32::from_le_bytes(words[0]), u32::from_le_bytes(words[1]), u32::from_le_bytes(words[2]));
    value.to_micros()
}

fn big_endian<const WIDTH: usize>(bytes: [u8; WIDTH]) -> i128 {
    let mut wide = [0; 16];
    wide[..WIDTH].copy_from_slice(&bytes);
    i128::from_be_bytes(wide) >> (128 - 8 * WIDTH)
}

/// What an array is built from.
struct Parts<'a> {
    pieces: &'a [Piece],
    rows: usize,
    nulls: Option<NullBuffer>,
    ty: &'a DataType,
}

impl Parts<'_> {
    fn numbers<T: ArrowPrimitiveType, const WIDTH: usize>(
        self,
        decode: impl Fn([u8; WIDTH]) -> T::Native,
    ) -> Option<ArrayRef> {
        let mut numbers = Vec::with_capacity(self.rows);
        for Piece { entries, picks } in self.pieces {
            let stored = &entries.bytes.as_chunks::<WIDTH>().0[..entries.count];
            match (picks, stored.len().checked_sub(1)) {
                (Picks::Range(range), _) => numbers.extend(stored[range.clone()].iter().map(|&bytes| decode(bytes))),
                // The place of a NULL gets the last value, which takes no branch.
                (Picks::List(list), Some(last)) => {
                    numbers.extend(list.iter().map(|&pick| decode(stored[(pick as usize).min(last)])));
                }
                (Picks::List(list), None) => numbers.resize(numbers.len() + list.len(), T::Native::default()),
            }
        }
        Some(Arc::new(PrimitiveArray::<T>::new(numbers.into(), self.nulls).with_data_type(self.ty.clone())))
    }

    fn strings(self) -> Option<ArrayRef> {
        let mut offsets = Vec::with_capacity(self.rows + 1);
        offsets.push(0);
        let mut total = 0;
        for Piece { entries, picks } in self.pieces {
            total = match picks {
                Picks::Range(range) => add_ends(entries.strings(range.clone()), total, &mut offsets),
                Picks::List(list) => add_ends(entries.strings(positions(list)), total, &mut offsets),
            };
        }
        i32::try_from(total).ok()?;

        let mut bytes = vec![0; total + LONGEST_MOVE];
        let mut end = 0;
        for Piece { entries, picks } in self.pieces {
            end += match picks {
                Picks::Range(range) => copy_strings(entries, range.clone(), &mut bytes[end..]),
                Picks::List(list) => copy_strings(entries, positions(list), &mut bytes[end..]),
            };
        }
        bytes.truncate(total);
        let offsets = OffsetBuffer::new(offsets.into());
        Some(match self.ty {
            DataType::Utf8 => Arc::new(StringArray::try_new(offsets, bytes.into(), self.nulls).ok()?),
            _ => Arc::new(BinaryArray::try_new(offsets, bytes.into(), self.nulls).ok()?),
        })
    }
}

fn positions(list: &[u32]) -> impl Iterator<Item = usize> {
    list.iter().map(|&pick| pick as usize)
}

/// Adds where each string ends, if the first starts at `end`, and says where the last does.
fn add_ends(strings: impl Iterator<Item = Range<usize>>, mut end: usize, offsets: &mut Vec<i32>) -> usize {
    offsets.extend(strings.map(|string| {
        end += string.end - string.start;
        end as i32
    }));
    end
}

/// Says how many bytes the strings have. It may write up to [`LONGEST_MOVE`] more.
fn copy_strings(entries: &Entries, picks: impl Iterator<Item = usize>, output: &mut [u8]) -> usize {
    match entries.longest {
        ..=16 => copy_in_moves::<16>(entries, picks, output),
        17..=32 => copy_in_moves::<32>(entries, picks, output),
        _ => copy_in_moves::<LONGEST_MOVE>(entries, picks, output),
    }
}

/// A move of a fixed size takes a few instructions, and one of a string's own size takes a call.
fn copy_in_moves<const MOVE: usize>(entries: &Entries, picks: impl Iterator<Item = usize>, output: &mut [u8]) -> usize {
    let bytes = &entries.bytes[..];
    let mut end = 0;
    for string in entries.strings(picks) {
        let length = string.end - string.start;
        match bytes.get(string.start..string.start + MOVE) {
            Some(more) if length <= MOVE => output[end..end + MOVE].copy_from_slice(more),
            _ => copy_exactly(bytes.get(string).unwrap_or_default(), &mut output[end..]),
        }
        end += length;
    }
    end
}

/// If this were inlined, the compiler would merge it with the move of a fixed size.
#[inline(never)]
fn copy_exactly(string: &[u8], output: &mut [u8]) {
    output[..string.len()].copy_from_slice(string);
}
