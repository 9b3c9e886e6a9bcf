//! Hashes and checksums.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, NullBufferBuilder, StringArray};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::logical_expr::ColumnarValue;
use datafusion_spark::function::hash;
use firesteel_types::column::Reader;
use firesteel_types::{Result, SparkType, Value, normalized};
use md5::{Digest as _, Md5};
use sha2::{Digest as _, Sha224, Sha256, Sha384, Sha512};
use twox_hash::XxHash64;

use crate::adapters::{Arguments, Item};
use crate::function::{Function, Nulls, borrowed, columns_with_nulls, typed};
use crate::kernel::Kernel;
use crate::murmur::murmur;

pub const FUNCTIONS: &[Function] = &[
    typed("md5(binary) -> string", md5),
    borrowed("sha1|sha(binary) -> string", hash::sha1),
    typed("sha2(binary, int) -> string", sha2).nulls(Nulls::Always),
    typed("crc32(binary) -> bigint", |args| args.map(|bytes| i64::from(crc32fast::hash(bytes)))),
    typed("luhn_check(string) -> boolean", |args| args.map(passes_luhn)).infallible().nulls(Nulls::Always),
    columns_with_nulls("xxhash64(any, any*) -> bigint", |k, args, rows| {
        hash_rows(k, args, rows, XxHash64::oneshot, |hash| hash as i64)
    })
    .infallible()
    .nulls(Nulls::Never),
    columns_with_nulls("hash(any, any*) -> int", |k, args, rows| hash_rows(k, args, rows, murmur, |hash| hash as i32))
        .infallible()
        .nulls(Nulls::Never),
];

fn md5(args: Arguments<'_>) -> Result<ArrayRef> {
    let bytes = args.column::<&[u8]>(0)?;
    in_hex(&args, |row, out| out.extend_from_slice(&Md5::digest(bytes(row))))
}

fn sha2(args: Arguments<'_>) -> Result<ArrayRef> {
    let bytes = args.column::<&[u8]>(0)?;
    let bits = args.column::<i32>(1)?;
    in_hex(&args, |row, out| match bits(row) {
        224 => out.extend_from_slice(&Sha224::digest(bytes(row))),
        0 | 256 => out.extend_from_slice(&Sha256::digest(bytes(row))),
        384 => out.extend_from_slice(&Sha384::digest(bytes(row))),
        512 => out.extend_from_slice(&Sha512::digest(bytes(row))),
        _ => {}
    })
}

/// The digest that each row appends, in hex. A row that appends none is NULL.
fn in_hex(args: &Arguments<'_>, digest: impl Fn(usize, &mut Vec<u8>)) -> Result<ArrayRef> {
    let is_present = args.presence();
    let mut digests = Vec::new();
    let mut offsets = vec![0];
    let mut nulls = NullBufferBuilder::new(args.rows);
    for row in 0..args.rows {
        let start = digests.len();
        if is_present(row) {
            digest(row, &mut digests);
        }
        args.kernel.check_size(2 * digests.len())?;
        offsets.push(2 * digests.len() as i32);
        nulls.append(digests.len() > start);
    }
    let hex_digit = |digit: u8| digit + if digit < 10 { b'0' } else { b'a' - 10 };
    let hex: Vec<_> = digests.iter().map(|byte| [hex_digit(byte / 16), hex_digit(byte % 16)]).collect();
    Ok(Arc::new(StringArray::try_new(OffsetBuffer::new(offsets.into()), hex.into_flattened().into(), nulls.finish())?))
}

/// Whether the text is all digits, of which the last is the Luhn check digit of the others.
fn passes_luhn(text: &str) -> bool {
    const DOUBLED: [u32; 10] = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
    let sum = text.chars().rev().enumerate().try_fold(0, |sum, (at, c)| {
        let digit = java_digit(c)?;
        Some((sum + if at % 2 == 1 { DOUBLED[digit as usize] } else { digit }) % 10)
    });
    !text.is_empty() && sum == Some(0)
}

/// The value of a decimal digit in any script. Spark looks at one UTF-16 unit at a time, so it sees none above U+FFFF.
fn java_digit(c: char) -> Option<u32> {
    const ZEROS: [u32; 37] = [
        0x0030, 0x0660, 0x06F0, 0x07C0, 0x0966, 0x09E6, 0x0A66, 0x0AE6, 0x0B66, 0x0BE6, 0x0C66, 0x0CE6, 0x0D66, 0x0DE6,
        0x0E50, 0x0ED0, 0x0F20, 0x1040, 0x1090, 0x17E0, 0x1810, 0x1946, 0x19D0, 0x1A80, 0x1A90, 0x1B50, 0x1BB0, 0x1C40,
        0x1C50, 0xA620, 0xA8D0, 0xA900, 0xA9D0, 0xA9F0, 0xAA50, 0xABF0, 0xFF10,
    ];
    ZEROS.iter().find_map(|&zero| u32::from(c).checked_sub(zero).filter(|&digit| digit < 10))
}

trait Hasher: Fn(u64, &[u8]) -> u64 + Copy {}

impl<F: Fn(u64, &[u8]) -> u64 + Copy> Hasher for F {}

/// Each value's hash is the seed for the next in its row.
fn hash_rows<R: Item>(
    kernel: &Kernel,
    args: &[ColumnarValue],
    rows: usize,
    hasher: impl Hasher,
    result: impl Fn(u64) -> R,
) -> Result<ColumnarValue> {
    let mut hashes = vec![42; rows];
    for (arg, ty) in args.iter().zip(&kernel.types) {
        let array = arg.to_array(1)?;
        let reader = Reader::new(&array)?;
        let step = usize::from(array.len() > 1);
        let is_nested = ty.is_nested();
        for (row, hash) in hashes.iter_mut().enumerate() {
            let row = row * step;
            if is_nested {
                kernel.check_size(reader.bytes_as_values(row..row + 1))?;
            }
            *hash = match (reader.get(row), ty) {
                (Value::Text(text), _) => hasher(*hash, text.as_bytes()),
                (Value::Int(n), SparkType::BigInt) => hasher(*hash, &n.to_le_bytes()),
                (value, _) => hash_value(&value, ty, *hash, hasher),
            };
        }
    }
    Ok(R::collect(kernel, rows, |row| Ok(Some(result(hashes[row]))))?.into())
}

fn hash_value(value: &Value<'_>, ty: &SparkType, seed: u64, hasher: impl Hasher) -> u64 {
    let of = |bytes: &[u8]| hasher(seed, bytes);
    match (value, ty) {
        (Value::Null, _) => seed,
        (&Value::Bool(yes), _) => of(&u32::from(yes).to_le_bytes()),
        (&Value::Int(n), _) => of(&n.to_le_bytes()[..ty.width().unwrap_or(8).max(4)]),
        (&Value::Float(x), SparkType::Float) => of(&(normalized(x) as f32).to_le_bytes()),
        (&Value::Float(x), _) => of(&normalized(x).to_le_bytes()),
        (&Value::Decimal(n), SparkType::Decimal(..=18, _)) => of(&(n as i64).to_le_bytes()),
        (&Value::Decimal(n), _) => of(&bigdecimal::num_bigint::BigInt::from(n).to_signed_bytes_be()),
        (Value::List(entries), SparkType::Map { key, value, .. }) => entries
            .iter()
            .map(Value::list)
            .fold(seed, |seed, entry| hash_value(&entry[1], value, hash_value(&entry[0], key, seed, hasher), hasher)),
        (Value::List(parts), SparkType::Calendar) => {
            let types = [SparkType::Int, SparkType::Int, SparkType::BigInt];
            parts.iter().zip(&types).rev().fold(seed, |seed, (value, ty)| hash_value(value, ty, seed, hasher))
        }
        (Value::List(parts), _) => {
            let parts = parts.iter().zip(ty.parts().into_iter().cycle());
            parts.fold(seed, |seed, (value, ty)| hash_value(value, ty, seed, hasher))
        }
        _ => of(value.bytes()),
    }
}
