//! Hashes, and ways to write bytes as text.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD};
use datafusion_spark::function::{hash, math};

use firesteel_types::{Result, Semantics, SparkError, SparkType, Value, error, normalized};
use twox_hash::XxHash64;

use crate::function::{Function, Nulls, borrowed, planned, rows, rows_with_nulls, typed};
use crate::kernel::Row;
use crate::murmur::murmur;
use crate::prepared::Prepare;

pub const FUNCTIONS: &[Function] = &[
    borrowed("md5(binary) -> string", datafusion::functions::crypto::md5),
    borrowed("sha1|sha(binary) -> string", hash::sha1),
    borrowed("sha2(binary, int) -> string", hash::sha2).nulls(Nulls::Always),
    rows("crc32(binary) -> bigint", |a| Ok(crc32fast::hash(a[0].bytes()).into())),
    typed("luhn_check(string) -> boolean", |args| args.map(passes_luhn)).infallible().nulls(Nulls::Always),
    rows_with_nulls("xxhash64(any, any*) -> bigint", |a| Ok((hash_row(a, XxHash64::oneshot) as i64).into()))
        .infallible()
        .nulls(Nulls::Never),
    rows_with_nulls("hash(any, any*) -> int", |a| Ok((hash_row(a, murmur) as i32).into()))
        .infallible()
        .nulls(Nulls::Never),
    rows("hex(bigint) -> string", |a| Ok(format!("{:X}", a[0].int()).into())),
    rows("hex(binary) -> string", hex),
    rows("hex(string)", hex),
    borrowed("unhex(string) -> binary", math::unhex).nulls(Nulls::Always),
    rows("bin(bigint) -> string", |a| Ok(format!("{:b}", a[0].int()).into())),
    rows("conv(string, int, int)", conv).nulls(Nulls::Always),
    rows("base64(binary) -> string", |a| {
        a.kernel.check_size(a[0].bytes().len() / 3 * 4)?;
        Ok(a[0].bytes().chunks(57).map(|line| STANDARD.encode(line)).collect::<Vec<_>>().join("\r\n").into())
    }),
    rows("unbase64(string) -> binary", |a| {
        let digits: Vec<u8> =
            a[0].text().bytes().filter(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte)).collect();
        let engine = GeneralPurpose::new(&base64::alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
        Ok(engine.decode(digits).map_err(|_| error!("'{}' is not Base64", a[0].text()))?.into())
    }),
    planned("encode(string, string)", |call| {
        Utf8::prepare(call.constant(1)?.text(), &call.context.semantics)?;
        call.context.cast(call.arg(0), &SparkType::Binary)
    })
    .nulls(Nulls::Always),
    rows("decode(binary, string) -> string", |a| {
        a.prepared::<Utf8>(1)?;
        Ok(str::from_utf8(a[0].bytes())
            .map_err(|_| error!(MalformedCharacterCoding, "decode was given bytes that are not UTF-8"))?
            .into())
    })
    .prepares::<Utf8>(1)
    .nulls(Nulls::Always),
];

/// The only character set that is supported.
struct Utf8;

impl Prepare for Utf8 {
    fn prepare(charset: &str, _: &Semantics) -> Result<Self> {
        if charset.eq_ignore_ascii_case("utf-8") {
            Ok(Self)
        } else {
            Err(SparkError::unsupported(format_args!("the character set {charset}")))
        }
    }
}

fn hex<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    a.kernel.check_size(2 * a[0].bytes().len())?;
    Ok(a[0].bytes().iter().map(|byte| format!("{byte:02X}")).collect::<String>().into())
}

fn conv<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let text = a[0].text().trim_matches(' ');
    let from = a[1].int();
    let to = a[2].int();
    if text.is_empty() || !(2..=36).contains(&from) || !(2..=36).contains(&to.abs()) {
        return Ok(Value::Null);
    }
    let (mut is_negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let mut digits = digits.chars().map_while(|digit| digit.to_digit(from as u32));
    let mut number = match digits.try_fold(0u64, |sum, digit| sum.checked_mul(from as u64)?.checked_add(digit.into())) {
        Some(number) => number,
        None if a.kernel.is_legacy() => u64::MAX,
        None => {
            return Err(
                error!(ArithmeticOverflow, "arithmetic overflow: conv takes numbers of up to 64 bits").ansi_only()
            );
        }
    };
    // A positive base shows the 64 bits unsigned, and a negative one signed.
    match (is_negative, to > 0, (number as i64) < 0) {
        (true, true, true) => number = u64::MAX,
        (true, true, false) => number = number.wrapping_neg(),
        (_, false, true) => {
            number = number.wrapping_neg();
            is_negative = true;
        }
        _ => {}
    }
    let base = to.unsigned_abs();
    let rests = std::iter::successors(Some(number), |rest| Some(rest / base).filter(|&rest| rest > 0));
    let digits = rests.filter_map(|rest| char::from_digit((rest % base) as u32, base as u32));
    let reversed: String = digits.chain((is_negative && to < 0).then_some('-')).collect();
    Ok(reversed.chars().rev().collect::<String>().to_uppercase().into())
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

type Hasher = fn(u64, &[u8]) -> u64;

/// Each value's hash is the seed for the next.
fn hash_row(a: &Row<'_>, hasher: Hasher) -> u64 {
    a.iter().zip(a.types).fold(42, |seed, (value, ty)| hash_value(value, ty, seed, hasher))
}

fn hash_value(value: &Value<'_>, ty: &SparkType, seed: u64, hasher: Hasher) -> u64 {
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
        (Value::List(parts), _) => {
            let parts = parts.iter().zip(ty.parts().into_iter().cycle());
            parts.fold(seed, |seed, (value, ty)| hash_value(value, ty, seed, hasher))
        }
        _ => of(value.bytes()),
    }
}
