//! Reads an object in ranges, each of which is retried by itself, and none of which waits on a slow reader.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};

use super::ranges::{Object, Piece};

/// A reader holds one chunk, and fetches the next few.
const CHUNK_BYTES: u64 = 2 << 20;
const CHUNKS_AHEAD: usize = 3;
/// What is fetched at a time past the likely end, where a line is being finished.
const TAIL_BYTES: u64 = 64 << 10;

pub struct Download {
    object: Object,
    unasked: Range<u64>,
    likely_end: u64,
    chunk: Bytes,
    ahead: VecDeque<Piece>,
    /// It grows with each chunk that is finished, since many readers want only a header.
    depth: usize,
}

impl Download {
    pub fn new(object: Object, unasked: Range<u64>, likely_end: u64) -> Self {
        Self { object, unasked, likely_end, chunk: Bytes::new(), ahead: VecDeque::new(), depth: 1 }
    }

    fn ask(&mut self) -> io::Result<()> {
        let length = (self.likely_end.saturating_sub(self.unasked.start) + TAIL_BYTES).min(CHUNK_BYTES);
        let range = self.unasked.start..self.unasked.end.min(self.unasked.start + length);
        if !range.is_empty() {
            self.ahead.extend(self.object.fetch(range.clone(), None)?.pieces);
            self.unasked.start = range.end;
        }
        Ok(())
    }
}

impl BufRead for Download {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.is_empty() {
            if self.ahead.is_empty() {
                self.ask()?;
            }
            while self.ahead.len() <= self.depth && self.unasked.start < self.likely_end.min(self.unasked.end) {
                self.ask()?;
            }
            self.depth = CHUNKS_AHEAD.min(self.depth + 1);
            // A piece that fails stays, so that no later read can go on after a gap.
            self.chunk = self.ahead.front().map(Piece::wait).transpose()?.unwrap_or_default();
            self.ahead.pop_front();
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, bytes: usize) {
        self.chunk.advance(bytes);
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(buffer)?;
        self.consume(bytes);
        Ok(bytes)
    }
}
