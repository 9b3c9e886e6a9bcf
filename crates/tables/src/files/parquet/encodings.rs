//! Decodes just enough of a page to tell how large its rows will be. A few stored bytes can stand for gigabytes.
//!
//! Each iterator simply ends where its bytes are corrupt. The decoder that comes after reports that.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

/// The parts of a data page.
#[derive(Default)]
pub struct Sections<'a> {
    pub repetition: &'a [u8],
    pub definition: &'a [u8],
    pub values: &'a [u8],
}

impl<'a> Sections<'a> {
    pub fn of(page: &'a Page, column: &ColumnDescriptor) -> Option<Self> {
        let mut rest = &page.buffer()[..];
        let (repetition, definition) = match *page {
            Page::DataPage { rep_level_encoding, def_level_encoding, num_values, .. } => (
                take_levels(&mut rest, rep_level_encoding, column.max_rep_level(), num_values)?,
                take_levels(&mut rest, def_level_encoding, column.max_def_level(), num_values)?,
            ),
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                (rest.split_off(..rep_levels_byte_len as usize)?, rest.split_off(..def_levels_byte_len as usize)?)
            }
            Page::DictionaryPage { .. } => return None,
        };
        Some(Self { repetition, definition, values: rest })
    }
}

/// Levels in the obsolete encoding, which has no runs, are passed over.
fn take_levels<'a>(rest: &mut &'a [u8], encoding: Encoding, max_level: i16, count: u32) -> Option<&'a [u8]> {
    if max_level == 0 {
        return Some(&[]);
    }
    if encoding != Encoding::RLE {
        rest.split_off(..(count as usize * level_bits(max_level)).div_ceil(8))?;
        return Some(&[]);
    }
    take_prefixed(rest)
}

/// Takes a length of four bytes, and then as many bytes.
fn take_prefixed<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
    rest.split_off(..length as usize)
}

pub fn take_varint(rest: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *rest.split_off_first()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn take_zigzag(rest: &mut &[u8]) -> Option<i64> {
    take_varint(rest).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

fn level_bits(max_level: i16) -> usize {
    (i16::BITS - max_level.leading_zeros()) as usize
}

/// The number at `index` among some that are packed into `bits` each, which is 32 at most.
fn unpack(packed: &[u8], index: usize, bits: usize) -> Option<u32> {
    let start = index * bits;
    let bytes = packed.get(start / 8..(start + bits).div_ceil(8)).filter(|_| bits <= 32)?;
    let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    Some((word >> (start % 8) & ((1 << bits) - 1)) as u32)
}

/// The uncompressed size in a page's header, from the header's first bytes.
pub fn uncompressed_size(header: &[u8]) -> Option<usize> {
    // In Thrift's compact form, this byte says that the next field follows, and is an i32.
    const NEXT_I32: u8 = 0x15;
    let [NEXT_I32, _page_type, NEXT_I32, size @ ..] = header else { return None };
    take_zigzag(&mut &size[..])?.try_into().ok()
}

/// The length of each entry of a dictionary of strings.
pub fn entry_lengths(mut dictionary: &[u8]) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || take_prefixed(&mut dictionary).map(<[u8]>::len))
}

/// A number, some times in a row.
pub struct Run {
    pub value: u32,
    pub count: usize,
}

/// Levels or dictionary indices, in the hybrid of run lengths and bit packing.
pub struct Runs<'a> {
    rest: &'a [u8],
    bits: usize,
    packed: &'a [u8],
    /// The indices in `packed` that are still to come.
    unread: std::ops::Range<usize>,
}

impl<'a> Runs<'a> {
    pub fn of_levels(bytes: &'a [u8], max_level: i16) -> Self {
        Self { rest: bytes, bits: level_bits(max_level), packed: &[], unread: 0..0 }
    }

    pub fn of_indices(mut bytes: &'a [u8]) -> Self {
        let bits = bytes.split_off_first().map_or(0, |&bits| bits.into());
        Self { rest: bytes, bits, packed: &[], unread: 0..0 }
    }

    /// Up to `most` whole bytes of numbers, if the next numbers have one bit each and are packed from the start of a byte.
    pub fn next_bytes(&mut self, most: usize) -> &'a [u8] {
        if self.bits != 1 || !self.unread.start.is_multiple_of(8) {
            return &[];
        }
        let rest = self.packed.get(self.unread.start / 8..).unwrap_or_default();
        let bytes = &rest[..rest.len().min(most).min(self.unread.len() / 8)];
        self.unread.start += 8 * bytes.len();
        bytes
    }

    pub fn values(self) -> impl Iterator<Item = u32> {
        self.flat_map(|run| std::iter::repeat_n(run.value, run.count))
    }
}

impl Iterator for Runs<'_> {
    type Item = Run;

    fn next(&mut self) -> Option<Run> {
        loop {
            if let Some(index) = self.unread.next() {
                return Some(Run { value: unpack(self.packed, index, self.bits)?, count: 1 });
            }
            let header = u32::try_from(take_varint(&mut self.rest)?).ok()? as usize;
            let count = header >> 1;
            if header & 1 == 0 {
                let value = unpack(self.rest.split_off(..self.bits.div_ceil(8))?, 0, self.bits)?;
                return Some(Run { value, count });
            }
            // Some writers leave out the padding of the last group of eight.
            self.packed = self.rest.split_off(..(count * self.bits).min(self.rest.len()))?;
            self.unread = 0..count * 8;
        }
    }
}

/// In `DELTA_BYTE_ARRAY`, how many bytes each value takes from the one before it.
pub struct PrefixLengths<'a> {
    rest: &'a [u8],
    remaining: usize,
    next: i32,
    miniblocks_per_block: usize,
    values_per_miniblock: usize,
    least_delta: i32,
    /// The bit widths of the block's later miniblocks.
    widths: &'a [u8],
    bits: usize,
    packed: &'a [u8],
    /// The indices in `packed` that are still to come.
    unread: std::ops::Range<usize>,
}

impl<'a> PrefixLengths<'a> {
    pub fn of(mut rest: &'a [u8]) -> Option<Self> {
        let mut number = || u32::try_from(take_varint(&mut rest)?).ok().map(|number| number as usize);
        let values_per_block = number()?;
        let miniblocks_per_block = number()?;
        let remaining = number()?;
        let next = take_zigzag(&mut rest)? as i32;
        Some(Self {
            rest,
            remaining,
            next,
            miniblocks_per_block,
            values_per_miniblock: values_per_block.checked_div(miniblocks_per_block)?,
            least_delta: 0,
            widths: &[],
            bits: 0,
            packed: &[],
            unread: 0..0,
        })
    }

    fn take_delta(&mut self) -> Option<i32> {
        if self.unread.is_empty() {
            if self.widths.is_empty() {
                self.least_delta = take_zigzag(&mut self.rest)? as i32;
                self.widths = self.rest.split_off(..self.miniblocks_per_block)?;
            }
            self.bits = usize::from(*self.widths.split_off_first()?);
            self.packed = self.rest.split_off(..self.values_per_miniblock * self.bits / 8)?;
            self.unread = 0..self.values_per_miniblock;
        }
        let above_least = unpack(self.packed, self.unread.next()?, self.bits)?;
        Some(self.least_delta.wrapping_add(above_least as i32))
    }
}

impl Iterator for PrefixLengths<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.remaining = self.remaining.checked_sub(1)?;
        let length = self.next;
        if self.remaining > 0 {
            self.next = length.wrapping_add(self.take_delta()?);
        }
        length.try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_and_packed_groups_follow_each_other() {
        // Three bits each: 300 fives, and then a group of the numbers from 0 to 7.
        let bytes = [3, 0xD8, 0x04, 5, 0x03, 0b1000_1000, 0b1100_0110, 0b1111_1010];
        assert!(Runs::of_indices(&bytes).values().eq(std::iter::repeat_n(5, 300).chain(0..8)));
    }

    #[test]
    fn prefix_lengths_are_sums_of_deltas() {
        // Blocks of 128 in 4 miniblocks, 4 values from 7, and deltas of 0, 3 and 1 above the least, which is -2.
        let mut bytes = vec![0x80, 0x01, 4, 4, 14, 3, 2, 0, 0, 0, 0b01_11_00];
        bytes.extend([0; 7]);
        assert!(PrefixLengths::of(&bytes).unwrap().eq([7, 5, 6, 5]));
    }
}
