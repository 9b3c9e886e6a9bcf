//! Block sizes in one byte, as a tiny floating-point number with eight steps to each doubling.

/// A size that is exact below 16 bytes and within a sixteenth up to 16 GiB, where it saturates.
#[derive(Clone, Copy)]
pub(super) struct BlockSize(u8);

const BYTES: [u64; 256] = {
    let mut table = [0; 256];
    let mut code = 0;
    while code < 256 {
        table[code as usize] = if code < 16 {
            code
        } else {
            let shift = code / 8 - 1;
            ((8 + code % 8) << shift) + (1 << (shift - 1))
        };
        code += 1;
    }
    table
};

impl BlockSize {
    pub fn new(bytes: u64) -> Self {
        let shift = (u64::BITS - bytes.leading_zeros()).saturating_sub(4);
        Self(u8::try_from(u64::from(shift) * 8 + (bytes >> shift)).unwrap_or(u8::MAX))
    }

    pub fn bytes(self) -> u64 {
        BYTES[usize::from(self.0)]
    }
}
