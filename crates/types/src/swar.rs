//! Finds bytes eight at a time. A field or a key is so short that calling `memchr` costs more than its search.

const ONES: u64 = u64::from_ne_bytes([0x01; 8]);
const HIGH_BITS: u64 = u64::from_ne_bytes([0x80; 8]);

/// Sets the high bit of the first byte that is below `limit`, and maybe of later ones.
#[inline(always)]
fn first_below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & HIGH_BITS
}

#[inline(always)]
fn first_equal(word: u64, byte: u8) -> u64 {
    first_below(word ^ (ONES * u64::from(byte)), 1)
}

/// The first position from `at` whose byte is one of `marks` or is less than `below`, or else the length.
#[inline(always)]
pub fn find<const N: usize>(bytes: &[u8], mut at: usize, marks: [u8; N], below: u8) -> usize {
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        let found = marks.iter().fold(first_below(word, below), |found, &mark| found | first_equal(word, mark));
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while bytes.get(at).is_some_and(|&byte| byte >= below && marks.iter().all(|&mark| mark != byte)) {
        at += 1;
    }
    at
}

/// A bit for each of eight bytes that is `mark`.
#[inline(always)]
fn equal_bits(chunk: [u8; 8], mark: u8) -> u64 {
    /// Multiplying by this moves the lowest bit of each byte into the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let differences = u64::from_le_bytes(chunk) ^ (ONES * u64::from(mark));
    let zeros = !(((differences & !HIGH_BITS) + !HIGH_BITS) | differences) & HIGH_BITS;
    (zeros >> 7).wrapping_mul(GATHER) >> 56
}

/// Calls `visit` with the position of each `mark`, in order.
#[inline(always)]
pub fn for_each_position(bytes: &[u8], mark: u8, mut visit: impl FnMut(usize)) {
    for (number, block) in bytes.chunks(64).enumerate() {
        let (words, rest) = block.as_chunks();
        let mut bits = 0;
        for (at, &word) in words.iter().enumerate() {
            bits |= equal_bits(word, mark) << (8 * at);
        }
        for (at, &byte) in rest.iter().enumerate() {
            bits |= u64::from(byte == mark) << (8 * words.len() + at);
        }
        while bits != 0 {
            visit(64 * number + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}
