//! Blocks grouped into numbered parts, in memory or in one file. A map output has a part for each reducer; a spill or
//! a cached partition has one. Blocks are stored in the order in which they arrive, and an index finds a part's
//! blocks, so writing needs one open file and no merge.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use tempfile::TempPath;

use crate::error::Context;
use crate::{MemoryBudget, Reservation, Result, Scratch, block};

/// What a block in memory costs beyond its bytes.
const BLOCK_OVERHEAD: usize = 96;

/// Where blocks may live.
#[derive(Clone, Copy, Debug)]
pub enum Residence {
    /// In memory, if they take at most this many bytes and the budget allows. Otherwise on disk.
    MemoryUpTo(usize),
    /// On disk.
    Disk,
}

#[derive(Clone, Copy, Debug)]
struct Extent {
    part: u32,
    length: u32,
    /// The block's place in the list in memory, or its offset in the file.
    at: u64,
}

enum Sink {
    Memory(Vec<Bytes>),
    File(BufWriter<File>, TempPath),
}

/// Builds [`Parts`].
pub struct PartsWriter {
    scratch: Scratch,
    memory_limit: usize,
    reservation: Reservation,
    make_room: Box<dyn Fn() -> bool>,
    sealer: block::Sealer,
    sink: Sink,
    index: Vec<Extent>,
    bytes: u64,
}

impl PartsWriter {
    /// A writer with no blocks yet.
    pub fn new(scratch: &Scratch, budget: &MemoryBudget, residence: Residence) -> Self {
        Self {
            scratch: scratch.clone(),
            memory_limit: match residence {
                Residence::MemoryUpTo(bytes) => bytes,
                Residence::Disk => 0,
            },
            reservation: budget.reserve(),
            make_room: Box::new(|| false),
            sealer: block::Sealer::default(),
            sink: Sink::Memory(Vec::new()),
            index: Vec::new(),
            bytes: 0,
        }
    }

    /// Calls `make_room` when the budget refuses, until it says that it has nothing more to free.
    pub fn making_room(self, make_room: impl Fn() -> bool + 'static) -> Self {
        Self { make_room: Box::new(make_room), ..self }
    }

    /// Uses another sealer than the usual one.
    pub fn sealing_with(self, sealer: block::Sealer) -> Self {
        Self { sealer, ..self }
    }

    /// Seals `raw` and adds it to the end of a part.
    pub fn append(&mut self, part: u32, raw: &[u8]) -> Result<()> {
        let sealed = self.sealer.seal(raw)?;
        self.append_sealed(part, sealed)
    }

    fn keep(&mut self, bytes: usize) -> bool {
        while !self.reservation.try_keep(bytes) {
            if !(self.make_room)() {
                return false;
            }
        }
        true
    }

    /// Adds a block that is sealed already.
    pub fn append_sealed(&mut self, part: u32, sealed: Bytes) -> Result<()> {
        let length = sealed.len() as u32;
        if let Sink::Memory(blocks) = &self.sink {
            let needed = self.bytes as usize + sealed.len() + (blocks.len() + 1) * BLOCK_OVERHEAD;
            if needed > self.memory_limit || !self.keep(needed) {
                self.move_to_disk()?;
            }
        }
        let at = match &mut self.sink {
            Sink::Memory(blocks) => {
                blocks.push(sealed);
                blocks.len() as u64 - 1
            }
            Sink::File(file, _) => {
                file.write_all(&sealed).map_err(|cause| self.scratch.failure(cause))?;
                self.bytes
            }
        };
        self.index.push(Extent { part, length, at });
        self.bytes += u64::from(length);
        Ok(())
    }

    fn move_to_disk(&mut self) -> Result<()> {
        let Sink::Memory(blocks) = &self.sink else { return Ok(()) };
        let (file, path) = self.scratch.new_file()?.into_parts();
        let mut file = BufWriter::with_capacity(64 << 10, file);
        let mut offset = 0;
        for (extent, sealed) in self.index.iter_mut().zip(blocks) {
            file.write_all(sealed).map_err(|cause| self.scratch.failure(cause))?;
            extent.at = offset;
            offset += u64::from(extent.length);
        }
        self.sink = Sink::File(file, path);
        self.reservation.release();
        Ok(())
    }

    /// Makes the blocks readable.
    pub fn finish(mut self) -> Result<Arc<Parts>> {
        let home = match self.sink {
            Sink::Memory(blocks) => Home::Memory { blocks, _reservation: self.reservation },
            Sink::File(mut file, path) => {
                file.flush().map_err(|cause| self.scratch.failure(cause))?;
                Home::File { path, _folder: self.scratch }
            }
        };
        // A stable sort, so that each part keeps its order.
        self.index.sort_by_key(|extent| extent.part);
        Ok(Arc::new(Parts { home, index: self.index.into(), bytes: self.bytes }))
    }
}

#[derive(Debug)]
enum Home {
    Memory { blocks: Vec<Bytes>, _reservation: Reservation },
    File { path: TempPath, _folder: Scratch },
}

/// Finished blocks. Their memory or their file is freed when this is dropped.
#[derive(Debug)]
pub struct Parts {
    home: Home,
    index: Box<[Extent]>,
    bytes: u64,
}

impl Parts {
    /// The stored size of all parts.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Whether the blocks are in memory.
    pub fn in_memory(&self) -> bool {
        matches!(self.home, Home::Memory { .. })
    }

    /// The stored size of each of the first `parts` parts.
    pub fn sizes(&self, parts: u32) -> Vec<u64> {
        let mut sizes = vec![0; parts as usize];
        for extent in self.index.iter().take_while(|extent| extent.part < parts) {
            sizes[extent.part as usize] += u64::from(extent.length);
        }
        sizes
    }

    /// The same blocks in a new file.
    pub fn copy_to_disk(self: &Arc<Self>, scratch: &Scratch, budget: &MemoryBudget) -> Result<Arc<Self>> {
        let mut copy = PartsWriter::new(scratch, budget, Residence::Disk);
        self.read_all().try_for_each(|block| block.and_then(|(part, sealed)| copy.append_sealed(part, sealed)))?;
        copy.finish()
    }

    /// Every sealed block with its part's number, part by part.
    pub fn read_all(self: &Arc<Self>) -> impl Iterator<Item = Result<(u32, Bytes)>> + Send + use<> {
        self.read_pieces(None, usize::MAX).map(|piece| piece.map(|piece| (piece.part, piece.bytes)))
    }

    /// The sealed blocks of some parts, or else of all, cut into pieces of at most `max_bytes`.
    pub fn read_pieces(self: &Arc<Self>, parts: Option<Range<u32>>, max_bytes: usize) -> Pieces {
        let blocks = match parts {
            Some(parts) => self.read_range(parts),
            None => PartReader { parts: Arc::clone(self), extents: 0..self.index.len(), file: None },
        };
        Pieces { blocks, max_bytes, offset: 0 }
    }

    /// The sealed blocks of one part, in the order written.
    pub fn read(self: &Arc<Self>, part: u32) -> PartReader {
        self.read_range(part..part + 1)
    }

    fn read_range(self: &Arc<Self>, parts: Range<u32>) -> PartReader {
        let start = self.index.partition_point(|extent| extent.part < parts.start);
        let end = self.index.partition_point(|extent| extent.part < parts.end);
        PartReader { parts: Arc::clone(self), extents: start..end, file: None }
    }
}

/// Reads the sealed blocks of one part. [`block::open`] checks and unpacks each.
#[derive(Debug)]
pub struct PartReader {
    parts: Arc<Parts>,
    extents: Range<usize>,
    file: Option<File>,
}

impl PartReader {
    fn read(&mut self, extent: Extent, range: Range<usize>) -> Result<Bytes> {
        let path = match &self.parts.home {
            Home::Memory { blocks, .. } => return Ok(blocks[extent.at as usize].slice(range)),
            Home::File { path, .. } => path,
        };
        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(File::open(path).context("open the scratch file", path.display())?),
        };
        let mut sealed = vec![0; range.len()];
        file.read_exact_at(&mut sealed, extent.at + range.start as u64)
            .context("read the scratch file", path.display())?;
        Ok(sealed.into())
    }
}

impl Iterator for PartReader {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        let extent = self.parts.index[self.extents.next()?];
        Some(self.read(extent, 0..extent.length as usize))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.extents.size_hint()
    }
}

impl ExactSizeIterator for PartReader {}

/// Some bytes of a sealed block.
#[derive(Debug)]
pub struct Piece {
    /// The part that the block is in.
    pub part: u32,
    /// The bytes.
    pub bytes: Bytes,
    /// How many bytes of the block come after these.
    pub remaining: usize,
}

/// Reads sealed blocks without ever holding the whole of a large one.
#[derive(Debug)]
pub struct Pieces {
    blocks: PartReader,
    max_bytes: usize,
    /// How much of the next block has been read.
    offset: usize,
}

impl Iterator for Pieces {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        let extent = *self.blocks.parts.index[self.blocks.extents.clone()].first()?;
        let start = self.offset;
        let end = start.saturating_add(self.max_bytes).min(extent.length as usize);
        let remaining = extent.length as usize - end;
        if remaining == 0 {
            self.blocks.extents.start += 1;
            self.offset = 0;
        } else {
            self.offset = end;
        }
        Some(self.blocks.read(extent, start..end).map(|bytes| Piece { part: extent.part, bytes, remaining }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(scratch: &Scratch, budget: &MemoryBudget, residence: Residence) -> Arc<Parts> {
        let mut writer = PartsWriter::new(scratch, budget, residence);
        for (part, text) in [(2, "a"), (0, "b"), (2, "c"), (0, "d"), (2, "e")] {
            writer.append(part, text.as_bytes()).unwrap();
        }
        writer.finish().unwrap()
    }

    fn text(parts: &Arc<Parts>, part: u32) -> Result<String> {
        parts.read(part).map(|sealed| Ok(String::from_utf8(block::open(&sealed?)?).unwrap())).collect()
    }

    #[test]
    fn parts_read_the_same_from_memory_from_disk_and_after_moving() {
        let scratch = Scratch::create(&std::env::temp_dir()).unwrap();
        for (total, residence, in_memory) in [
            (10_000, Residence::MemoryUpTo(10_000), true),
            (10_000, Residence::MemoryUpTo(250), false),
            (500, Residence::MemoryUpTo(10_000), false),
            (10_000, Residence::Disk, false),
        ] {
            let budget = MemoryBudget::new(total);
            let parts = write(&scratch, &budget, residence);
            assert_eq!(parts.in_memory(), in_memory);
            assert_eq!([0, 1, 2].map(|part| text(&parts, part).unwrap()), ["bd", "", "ace"]);
            assert_eq!(parts.sizes(3), [18, 0, 27]);
            let pieces: Vec<_> = parts.read_pieces(Some(0..1), 4).map(Result::unwrap).collect();
            assert!(pieces.iter().map(|piece| piece.remaining).eq([5, 1, 0, 5, 1, 0]));
            assert!(pieces.into_iter().flat_map(|piece| piece.bytes).eq(parts.read(0).flat_map(Result::unwrap)));
            drop(parts);
            assert_eq!(budget.free(), total);
            assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
        }
    }

    #[test]
    fn a_file_cut_between_blocks_is_an_error_and_not_fewer_blocks() {
        let scratch = Scratch::create(&std::env::temp_dir()).unwrap();
        let parts = write(&scratch, &MemoryBudget::new(0), Residence::Disk);
        let Home::File { path, .. } = &parts.home else { panic!("not on disk") };
        File::options().write(true).open(path).unwrap().set_len(36).unwrap();
        assert!(text(&parts, 2).is_err());
    }
}
