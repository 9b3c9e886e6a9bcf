//! Gives the Parquet reader a file's bytes, with few requests and bounded memory.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_storage::files::{FileInfo, file_system};
use parking_lot::Mutex;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::fault::{Fault, Result};

/// The most that is read ahead in one column.
const WINDOW: u64 = 4 << 20;
/// Columns this close are read in one request, with what lies between them.
const GAP: u64 = 64 << 10;

#[derive(Clone)]
pub struct FileBytes(Arc<Shared>);

struct Shared {
    file: FileInfo,
    /// Ranges that are read from start to end, each with the offset and the bytes of what was last read in it.
    runs: Mutex<Vec<(Range<u64>, u64, Bytes)>>,
    /// Arrow turns an error into text, which would hide that another try may succeed.
    failure: Mutex<Option<Fault>>,
}

impl FileBytes {
    /// `ranges` are those that will be read, in order.
    pub fn new(file: &FileInfo, ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        let mut runs: Vec<(Range<u64>, u64, Bytes)> = Vec::new();
        for range in ranges {
            match runs.last_mut() {
                Some((last, ..))
                    if (last.end..=last.end + GAP).contains(&range.start) && range.end - last.start <= WINDOW =>
                {
                    last.end = range.end
                }
                _ => runs.push((range, 0, Bytes::new())),
            }
        }
        Self(Arc::new(Shared { file: file.clone(), runs: Mutex::new(runs), failure: Mutex::default() }))
    }

    /// What to report for an error of the reader's.
    pub fn explain(&self, error: impl std::fmt::Display) -> Fault {
        let unreadable = || {
            firesteel_dialect::Problem::new(format_args!("cannot read {} as Parquet: {error}", self.0.file.path)).into()
        };
        self.0.failure.lock().take().unwrap_or_else(unreadable)
    }

    fn fetch(&self, range: Range<u64>) -> Result<Bytes> {
        let file = &self.0.file;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file_system(&file.path)?.open(file, range.start, range.end)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }

    /// At least `length` bytes from `start` on.
    fn window(&self, start: u64, length: u64) -> Result<Bytes, ParquetError> {
        let end = start
            .checked_add(length)
            .filter(|&end| end <= self.0.file.bytes)
            .ok_or_else(|| ParquetError::EOF("the file is cut short".into()))?;
        let mut runs = self.0.runs.lock();
        let outcome = match runs.iter_mut().find(|(run, ..)| run.contains(&start)) {
            None => self.fetch(start..end),
            Some((_, held, bytes)) if *held <= start && end <= *held + bytes.len() as u64 => {
                Ok(bytes.slice((start - *held) as usize..))
            }
            Some((run, held, bytes)) => {
                let from = if run.end - run.start <= WINDOW { run.start } else { start };
                self.fetch(from..end.max(run.end.min(from + WINDOW).min(self.0.file.bytes))).map(|fetched| {
                    (*held, *bytes) = (from, fetched);
                    bytes.slice((start - from) as usize..)
                })
            }
        };
        outcome.map_err(|fault| ParquetError::General(self.0.failure.lock().insert(fault).to_string()))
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
