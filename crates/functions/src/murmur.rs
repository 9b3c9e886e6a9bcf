//! The hash behind `hash`, repartitioning by keys, and the seeds of random numbers.

/// Spark's Murmur3, which differs from the usual one in how it mixes the last bytes.
#[inline]
pub fn murmur(seed: u64, bytes: &[u8]) -> u64 {
    let (words, tail) = bytes.as_chunks();
    let words = words.iter().map(|&word| u32::from_le_bytes(word)).chain(tail.iter().map(|&byte| byte as i8 as u32));
    let mix = |hash: u32, word: u32| {
        let word = word.wrapping_mul(0xCC9E_2D51).rotate_left(15).wrapping_mul(0x1B87_3593);
        (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xE654_6B64)
    };
    let hash = words.fold(seed as u32, mix) ^ bytes.len() as u32;
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85EB_CA6B);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xC2B2_AE35);
    (hash ^ hash >> 16).into()
}
