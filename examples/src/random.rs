//! Made-up input. A value follows from its number, so a task that is retried makes the same ones.

/// A number that looks random, and is different for each `n`.
pub fn scramble(n: u64) -> u64 {
    (0..2).fold(n.wrapping_add(1), |x, _| {
        let x = x.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        x ^ (x >> 29)
    })
}

/// A number from 0 up to 1.
pub fn fraction(n: u64) -> f64 {
    (scramble(n) >> 11) as f64 / (1u64 << 53) as f64
}
