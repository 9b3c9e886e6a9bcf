//! Word count on two threads with no engine, as a floor: the same hasher and allocator, and no copy of a known word.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};

use firesteel::Result;
use foldhash::HashMap;
use serde_json::Value;

use crate::jobs::{answer, figures};

/// Counts the words of the lines that start after `start` and no later than `end`, or at the very beginning.
fn count(path: &str, start: u64, end: u64) -> io::Result<HashMap<Vec<u8>, u64>> {
    let mut reader = BufReader::with_capacity(1 << 20, File::open(path)?);
    let (mut at, mut line, mut counts) = (reader.seek(SeekFrom::Start(start))?, Vec::new(), HashMap::default());
    if start > 0 {
        at += reader.skip_until(b'\n')? as u64;
    }
    while at <= end && reader.read_until(b'\n', &mut line)? > 0 {
        at += line.len() as u64;
        for word in line.trim_ascii_end().split(|&byte| byte == b' ') {
            match counts.get_mut(word) {
                Some(count) => *count += 1,
                None => drop(counts.insert(word.to_vec(), 1)),
            }
        }
        line.clear();
    }
    Ok(counts)
}

pub fn word_count(path: &str) -> Result<Value> {
    let size = std::fs::metadata(path)?.len();
    let (second, first) = std::thread::scope(|scope| {
        let first = scope.spawn(|| count(path, 0, size / 2));
        (count(path, size / 2, size), first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let mut counts = first?;
    second?.into_iter().for_each(|(word, count)| *counts.entry(word).or_default() += count);
    let mut sorted = Vec::from_iter(counts);
    sorted.sort_unstable();
    Ok(answer(&[figures(sorted.into_iter())]))
}
