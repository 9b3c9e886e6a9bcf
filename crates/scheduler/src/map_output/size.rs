//! Block sizes in one byte, as a tiny floating-point number with eight steps to each doubling.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// A size that is exact below 16 bytes and within a sixteenth up to 16 GiB, where it saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

/// The bytes that a map output has for each reducer. Its executor rounds them, so each travels as one byte.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockSizes {
    codes: Bytes,
    total: BlockSize,
}

impl From<Vec<u64>> for BlockSizes {
    fn from(sizes: Vec<u64>) -> Self {
        Self {
            codes: sizes.iter().map(|&bytes| BlockSize::new(bytes).0).collect(),
            total: BlockSize::new(sizes.into_iter().fold(0, u64::saturating_add)),
        }
    }
}

impl BlockSizes {
    /// For how many reducers it has a size.
    pub fn reducers(&self) -> usize {
        self.codes.len()
    }

    pub(super) fn total(&self) -> u64 {
        self.total.bytes()
    }

    pub(super) fn of(&self, reducer: u32) -> u64 {
        self.codes.get(reducer as usize).map_or(0, |&code| BlockSize(code).bytes())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = u64> {
        self.codes.iter().map(|&code| BlockSize(code).bytes())
    }

    /// Whether each reducer has any bytes.
    pub(super) fn non_empty(&self) -> impl Iterator<Item = bool> {
        self.codes.iter().map(|&code| code != 0)
    }
}
