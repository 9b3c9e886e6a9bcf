//! Puts frames into chunks, and finds them there.

use std::sync::Arc;

use firesteel_runtime::{TaskError, TaskResult};
use firesteel_storage::{Parts, PartsWriter, block};

use super::Chunks;

const LENGTH_BYTES: usize = 4;

/// Appends a frame.
pub fn push(chunk: &mut Vec<u8>, content: &[u8]) {
    chunk.extend((content.len() as u32).to_be_bytes());
    chunk.extend_from_slice(content);
}

/// How many bytes the first frame takes, with its length, if that much is there to tell.
pub fn first_frame_bytes(bytes: &[u8]) -> Option<usize> {
    bytes.first_chunk().map(|&length| LENGTH_BYTES + u32::from_be_bytes(length) as usize)
}

/// Each whole frame at the start of some bytes, with its length.
pub fn frames(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || bytes.split_off(..first_frame_bytes(bytes)?))
}

/// A frame without its length.
pub fn content(frame: &[u8]) -> &[u8] {
    &frame[LENGTH_BYTES..]
}

/// Writes chunks as the blocks of one part.
pub(super) fn store(chunks: Chunks, mut parts: PartsWriter) -> TaskResult<Arc<Parts>> {
    for chunk in chunks {
        parts.append(0, &chunk?)?;
    }
    Ok(parts.finish()?)
}

/// The chunks that [`store`] wrote.
pub(super) fn stored(parts: &Arc<Parts>) -> Chunks {
    Box::new(parts.read(0).map(|sealed| Ok(block::open(&sealed?)?)))
}

/// Reads a partition as elements of a fixed number of frames. A pair that `zip` made is one element of two.
pub(super) struct Elements {
    chunks: Chunks,
    frames_in_each: usize,
    chunk: Vec<u8>,
    position: usize,
}

impl Elements {
    pub fn new(chunks: Chunks, frames_in_each: usize) -> Self {
        Self { chunks: Box::new(chunks.fuse()), frames_in_each, chunk: Vec::new(), position: 0 }
    }

    /// Appends the next element's frames to `output`, and says whether there was one.
    pub fn read_into(&mut self, output: &mut Vec<u8>) -> TaskResult<bool> {
        for number in 0..self.frames_in_each {
            while self.position == self.chunk.len() {
                match self.chunks.next().transpose()? {
                    Some(chunk) => self.chunk = chunk,
                    None if number == 0 => return Ok(false),
                    None => return Err(cut_short()),
                }
                self.position = 0;
            }
            let frame = frames(&self.chunk[self.position..]).next().ok_or_else(cut_short)?;
            output.extend_from_slice(frame);
            self.position += frame.len();
        }
        Ok(true)
    }
}

fn cut_short() -> TaskError {
    TaskError::fatal("a partition ends in the middle of a record")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunk_of(contents: &[&str]) -> Vec<u8> {
        let mut chunk = Vec::new();
        contents.iter().for_each(|content| push(&mut chunk, content.as_bytes()));
        chunk
    }

    #[test]
    fn a_frame_that_is_not_whole_is_not_given() {
        let chunk = chunk_of(&["ab", "", "cde"]);
        let whole: Vec<_> = frames(&chunk[..chunk.len() - 1]).map(content).collect();
        assert_eq!(whole, [&b"ab"[..], b""]);
    }

    #[test]
    fn an_element_may_lie_in_two_chunks_but_may_not_be_cut_short() {
        let chunks = [chunk_of(&["a"]), Vec::new(), chunk_of(&["b", "c"])];
        let mut pairs = Elements::new(Box::new(chunks.into_iter().map(Ok)), 2);
        let mut pair = Vec::new();

        assert!(pairs.read_into(&mut pair).unwrap());
        assert_eq!(pair, chunk_of(&["a", "b"]));
        assert!(pairs.read_into(&mut pair).unwrap_err().to_string().contains("in the middle"));
    }
}
