//! Gives the Parquet or ORC reader a file's bytes, with few requests and bounded memory.
//!
//! From an object store, all the ranges are fetched at once, and each one a window ahead of its reader.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use firesteel_storage::files::{Fetch, FileInfo, Object, file_system};
use firesteel_types::error;
use parking_lot::Mutex;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::{Error, Result};

/// The most and the least that is read ahead in one request.
const MAX_WINDOW: u64 = 4 << 20;
const MIN_WINDOW: u64 = 4 << 10;
/// Columns this close are read in one request, with what lies between them.
pub const GAP: u64 = 64 << 10;

#[derive(Clone)]
pub struct FileBytes(Arc<Shared>);

struct Shared {
    file: FileInfo,
    /// `None` for a local file.
    object: Option<Object>,
    has_begun: AtomicBool,
    /// In the order of their ranges.
    runs: Mutex<Vec<Run>>,
    /// Arrow turns an error into text, which would hide that another try may succeed.
    failure: Mutex<Option<Error>>,
}

/// A range that is read from start to end: one column, or several small ones.
struct Run {
    range: Range<u64>,
    /// How much of the range may be held.
    window: u64,
    /// What was last read in the range, and from where.
    held: Bytes,
    held_from: u64,
    /// The window after that.
    next: Option<Fetch>,
}

impl FileBytes {
    /// `ranges` are those that will be read. They share `read_ahead` bytes, mostly by their sizes.
    pub fn new(file: &FileInfo, ranges: impl IntoIterator<Item = Range<u64>>, read_ahead: usize) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().collect();
        ranges.sort_by_key(|range| range.start);
        let total: f64 = ranges.iter().map(|range| (range.end - range.start) as f64).sum();
        let least = (read_ahead / 4 / ranges.len().max(1)) as u64;
        let mut runs: Vec<Run> = Vec::new();
        for range in ranges {
            let share = (read_ahead as f64 * (range.end - range.start) as f64 / total).ceil() as u64;
            let window = share.max(least).clamp(MIN_WINDOW, MAX_WINDOW);
            if let Some(last) = runs.last_mut() {
                let joined = (last.window + window).min(MAX_WINDOW);
                let is_near = (last.range.end..=last.range.end + GAP).contains(&range.start);
                if is_near && range.end - last.range.start <= joined {
                    last.range.end = range.end;
                    last.window = joined;
                    continue;
                }
            }
            runs.push(Run { range, window, held: Bytes::new(), held_from: 0, next: None });
        }
        // If the store cannot be used, the first read says why.
        let object = Object::of(file).ok().flatten();
        for run in runs.iter_mut().filter(|run| object.is_some() && run.range.end - run.range.start > run.window) {
            run.window /= 2;
        }
        Self(Arc::new(Shared {
            file: file.clone(),
            object,
            has_begun: AtomicBool::new(false),
            runs: Mutex::new(runs),
            failure: Mutex::default(),
        }))
    }

    /// What to report for an error of the reader's.
    pub fn explain(&self, error: impl std::fmt::Display) -> Error {
        let unreadable =
            || Error::Damaged(error!(FailedReadFile, "cannot read {} as Parquet: {error}", self.0.file.path));
        self.0.failure.lock().take().unwrap_or_else(unreadable)
    }

    /// The bytes of a range, of which the first are `known`.
    fn fetch(&self, range: Range<u64>, known: &[u8], earlier: Option<&Fetch>) -> Result<Bytes> {
        let file = &self.0.file;
        if let Some(object) = &self.0.object {
            return Ok(object.fetch(range.start + known.len() as u64..range.end, earlier)?.wait(known)?);
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let (start, rest) = bytes.split_at_mut(known.len());
        start.copy_from_slice(known);
        file_system(&file.path)?.open(file, range.start + known.len() as u64, range.end)?.read_exact(rest)?;
        Ok(bytes.into())
    }

    /// Starts to fetch the window of a run that begins at `from`, if the file is in an object store.
    fn fetch_ahead(&self, run: &mut Run, from: u64) -> Result<()> {
        let window = from..run.range.end.min(from.saturating_add(run.window)).min(self.0.file.bytes);
        let object = self.0.object.as_ref().filter(|_| !window.is_empty());
        run.next = object.map(|object| object.fetch(window, run.next.as_ref())).transpose()?;
        Ok(())
    }

    /// At least the bytes of `wanted`, which starts in `run`.
    fn read_in(&self, run: &mut Run, wanted: Range<u64>) -> Result<Bytes> {
        let known = match wanted.start.checked_sub(run.held_from) {
            Some(offset) if offset <= run.held.len() as u64 => run.held.slice(offset as usize..),
            _ => Bytes::new(),
        };
        if known.len() as u64 >= wanted.end - wanted.start {
            return Ok(known);
        }
        run.held = Bytes::new();
        if wanted.end - wanted.start > run.window {
            let bytes = self.fetch(wanted.clone(), &known, run.next.as_ref())?;
            self.fetch_ahead(run, wanted.end)?;
            return Ok(bytes);
        }
        let is_whole = known.is_empty() && run.range.end - run.range.start <= run.window;
        let from = if is_whole { run.range.start } else { wanted.start };
        let to = match run.next.as_ref().map(Fetch::range) {
            Some(next) if next.contains(&(wanted.end - 1)) => next.end,
            _ => run.range.end.min(from + run.window).min(self.0.file.bytes).max(wanted.end),
        };
        run.held = self.fetch(from..to, &known, run.next.as_ref())?;
        run.held_from = from;
        self.fetch_ahead(run, to)?;
        Ok(run.held.slice((wanted.start - from) as usize..))
    }

    /// At least `length` bytes from `start` on.
    fn window(&self, start: u64, length: u64) -> Result<Bytes, ParquetError> {
        let end = start
            .checked_add(length)
            .filter(|&end| end <= self.0.file.bytes)
            .ok_or_else(|| ParquetError::EOF("the file is cut short".into()))?;
        self.at_least(start..end)
            .map_err(|fault| ParquetError::General(self.0.failure.lock().insert(fault).to_string()))
    }

    /// The bytes of a range that is inside the file.
    #[cfg(feature = "orc")]
    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        Ok(self.at_least(range.clone())?.slice(..(range.end - range.start) as usize))
    }

    fn at_least(&self, Range { start, end }: Range<u64>) -> Result<Bytes> {
        let mut runs = self.0.runs.lock();
        if !self.0.has_begun.swap(true, Relaxed) {
            runs.iter_mut().try_for_each(|run| self.fetch_ahead(run, run.range.start))?;
        }
        let begun = runs.partition_point(|run| run.range.start <= start);
        match runs[..begun].last_mut().filter(|run| run.range.contains(&start)) {
            Some(run) => self.read_in(run, start..end),
            None => self.fetch(start..end, &[], None),
        }
    }
}

impl Length for FileBytes {
    fn len(&self) -> u64 {
        self.0.file.bytes
    }
}

impl ChunkReader for FileBytes {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor, ParquetError> {
        Ok(Cursor { bytes: self.clone(), next: start, ahead: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.window(start, length as u64)?.slice(..length))
    }
}

#[derive(Clone)]
pub struct Cursor {
    bytes: FileBytes,
    /// The offset of the byte after `ahead`.
    next: u64,
    ahead: Bytes,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && self.next < self.bytes.len() {
            self.ahead = self.bytes.window(self.next, 1)?;
            self.next += self.ahead.len() as u64;
        }
        (&self.ahead.split_to(buffer.len().min(self.ahead.len()))[..]).read(buffer)
    }
}
