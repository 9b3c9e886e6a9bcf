//! Dictionary keys and definition levels, in Parquet's hybrid of run lengths and bit packing.
//!
//! Numbers are asked for by their positions, which must never go back. Each method gives `None` for corrupt bytes.

use std::ops::Range;

use bytes::Bytes;
use datafusion::arrow::util::bit_chunk_iterator::UnalignedBitChunk;

use super::NULL;
use crate::files::parquet::encodings::take_varint;

/// Numbers are packed in groups of eight.
const GROUP: usize = 8;
/// Enough bytes to load four at the start of any number in a group, if numbers have up to 24 bits.
const WINDOW: usize = 25;

#[derive(Clone, Copy)]
enum Content {
    Repeated(u32),
    /// The numbers start at this byte.
    Packed(usize),
}

pub struct Hybrid {
    bytes: Bytes,
    bits: usize,
    next_header: usize,
    /// The positions of the current run's numbers.
    run: Range<usize>,
    content: Content,
}

impl Hybrid {
    pub fn new(bytes: Bytes, bits: usize) -> Option<Self> {
        (bits <= 32).then_some(Self { bytes, bits, next_header: 0, run: 0..0, content: Content::Repeated(0) })
    }

    /// Goes on to the run that has a position.
    #[inline]
    fn seek(&mut self, position: usize) -> Option<()> {
        while position >= self.run.end {
            self.next_run()?;
        }
        Some(())
    }

    fn next_run(&mut self) -> Option<()> {
        let mut rest = self.bytes.get(self.next_header..)?;
        let header = u32::try_from(take_varint(&mut rest)?).ok()? as usize;
        let start = self.bytes.len() - rest.len();
        let mut count = header >> 1;
        if header & 1 == 0 {
            let value = rest.get(..self.bits.div_ceil(8))?;
            self.content = Content::Repeated(value.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)));
            self.next_header = start + value.len();
        } else {
            let size = count * self.bits;
            // Some writers leave out the padding of the last group.
            count = match size.saturating_sub(rest.len()) {
                0 => count * GROUP,
                missing if missing < self.bits => rest.len() * 8 / self.bits,
                _ => return None,
            };
            self.content = if self.bits == 0 { Content::Repeated(0) } else { Content::Packed(start) };
            self.next_header = start + size;
        }
        self.run = self.run.end..self.run.end + count;
        (count > 0).then_some(())
    }

    /// Whether the first `count` numbers are a single run of ones.
    pub fn starts_with_ones(&mut self, count: usize) -> bool {
        self.seek(0).is_some() && self.run.end >= count && matches!(self.content, Content::Repeated(1))
    }

    /// The numbers at a range of positions, which must be below `limit`. There is room to push one more.
    pub fn read(&mut self, positions: Range<usize>, limit: u32) -> Option<Vec<u32>> {
        let mut numbers = Vec::with_capacity(positions.len() + 1);
        numbers.resize(positions.len(), 0);
        let mut rest = &mut numbers[..];
        while !rest.is_empty() {
            let position = positions.end - rest.len();
            self.seek(position)?;
            let part = rest.split_off_mut(..rest.len().min(self.run.end - position))?;
            match self.content {
                Content::Repeated(value) if value < limit => part.fill(value),
                Content::Repeated(_) => return None,
                Content::Packed(start) => unpack(&self.bytes[start..], self.bits, position - self.run.start, part),
            }
        }
        let cannot_exceed = 1_u64 << self.bits <= u64::from(limit);
        (cannot_exceed || numbers.iter().fold(0, |over, &number| over | u32::from(number >= limit)) == 0)
            .then_some(numbers)
    }

    /// Replaces each position with its number, which must be below `limit`. A [`NULL`] stays.
    pub fn pick(&mut self, positions: &mut [u32], limit: u32) -> Option<()> {
        for slot in positions.iter_mut().filter(|slot| **slot < NULL) {
            let position = *slot as usize;
            self.seek(position)?;
            *slot = match self.content {
                Content::Repeated(value) => value,
                Content::Packed(start) => unpack_one(&self.bytes[start..], self.bits, position - self.run.start),
            };
            if *slot >= limit {
                return None;
            }
        }
        Some(())
    }

    /// For levels of one bit: how many of some rows have a value.
    pub fn count_values(&mut self, rows: Range<usize>) -> Option<u32> {
        let mut count = 0;
        let mut row = rows.start;
        while row < rows.end {
            self.seek(row)?;
            let length = self.run.end.min(rows.end) - row;
            count += match self.content {
                Content::Repeated(level @ (0 | 1)) => level as usize * length,
                Content::Repeated(_) => return None,
                Content::Packed(start) => {
                    UnalignedBitChunk::new(&self.bytes[start..], row - self.run.start, length).count_ones()
                }
            };
            row += length;
        }
        Some(count as u32)
    }

    /// For levels of one bit: the position of each row's value, counted from `next_value`, or else a [`NULL`].
    pub fn value_positions(&mut self, rows: Range<usize>, next_value: &mut u32) -> Option<Vec<u32>> {
        // Each step writes whole groups, and the next one overwrites what was too much.
        let mut positions = vec![0; rows.len() + GROUP];
        let mut next = *next_value;
        let mut row = rows.start;
        while row < rows.end {
            self.seek(row)?;
            let end = self.run.end.min(rows.end);
            while row < end {
                let in_run = row - self.run.start;
                let (levels, count) = match self.content {
                    Content::Repeated(0) => (0, GROUP),
                    Content::Repeated(1) => (u8::MAX, GROUP),
                    Content::Repeated(_) => return None,
                    Content::Packed(start) => {
                        (self.bytes[start + in_run / GROUP] >> (in_run % GROUP), GROUP - in_run % GROUP)
                    }
                };
                let count = count.min(end - row);
                let ranks = &RANKS[usize::from(levels) & ((1 << count) - 1)];
                let group = positions[row - rows.start..].first_chunk_mut::<GROUP>()?;
                *group = std::array::from_fn(|at| ranks[at] + next);
                next += ranks[GROUP];
                row += count;
            }
        }
        *next_value = next;
        positions.truncate(rows.len());
        Some(positions)
    }
}

/// For each byte: how many bits are set below each bit, or [`NULL`] if that is not set; and last how many are set in all.
static RANKS: [[u32; GROUP + 1]; 256] = {
    let mut table = [[0; GROUP + 1]; 256];
    let mut at = 0;
    while at < 256 * GROUP {
        let (byte, bit) = (at / GROUP, at % GROUP);
        table[byte][bit] = if byte >> bit & 1 == 1 { (byte & ((1 << bit) - 1)).count_ones() } else { NULL };
        table[byte][GROUP] = byte.count_ones();
        at += 1;
    }
    table
};

#[inline]
fn unpack_one(packed: &[u8], bits: usize, index: usize) -> u32 {
    let bytes = &packed[index * bits / 8..];
    let word = match bytes.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    (word >> (index * bits % 8) & ((1 << bits) - 1)) as u32
}

/// Fills `numbers` with those from the index `first` on.
fn unpack(packed: &[u8], bits: usize, first: usize, numbers: &mut [u32]) {
    let head = (first.next_multiple_of(GROUP) - first).min(numbers.len());
    let whole_groups = &packed[(first + head) / GROUP * bits..];
    let groups = numbers[head..].as_chunks_mut().0;
    macro_rules! by_width {
        ($($bits:literal)*) => {
            match bits {
                $($bits => unpack_groups::<$bits>(whole_groups, groups),)*
                _ => 0,
            }
        };
    }
    let done = GROUP * by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24);
    for at in (0..head).chain(head + done..numbers.len()) {
        numbers[at] = unpack_one(packed, bits, first + at);
    }
}

/// Says how many groups it has filled. It leaves those that are too near the end of the bytes.
#[inline(never)]
fn unpack_groups<const BITS: usize>(packed: &[u8], groups: &mut [[u32; GROUP]]) -> usize {
    let mut done = 0;
    for (group, window) in groups.iter_mut().zip(packed.windows(WINDOW).step_by(BITS)) {
        for (at, number) in group.iter_mut().enumerate() {
            let word = window[at * BITS / 8..].first_chunk().map_or(0, |word| u32::from_le_bytes(*word));
            *number = word >> (at * BITS % 8) & ((1 << BITS) - 1);
        }
        done += 1;
    }
    done
}
