//! Cuts large files and packs small ones, so that partitions are of like size.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};

use crate::compression;
use crate::files::FileInfo;

/// A range of a file. It owns the lines that start inside it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// The file.
    pub file: FileInfo,
    /// The first byte.
    pub start: u64,
    /// The byte after the last.
    pub end: u64,
}

impl Split {
    /// All of a file.
    pub fn whole(file: FileInfo) -> Self {
        Self { start: 0, end: file.bytes, file }
    }

    /// Whether a file can be read from the middle, which a compressed one cannot.
    pub fn can_cut(file: &FileInfo) -> bool {
        matches!(compression::of(&file.path), Ok(None))
    }

    /// Whether the split is all of its file.
    pub fn is_whole(&self) -> bool {
        self.start == 0 && self.end == self.file.bytes
    }
}

/// How large partitions should be.
#[derive(Clone, Copy, Debug)]
pub struct SplitSizes {
    /// The most bytes in a partition.
    pub max_bytes: u64,
    /// What opening a file costs, as a number of bytes that could be read in that time.
    pub open_cost: u64,
    /// How many partitions to aim for, if the input is large enough to repay them.
    pub parallelism: u32,
}

/// The splits of each partition, in file order. Files share a partition only if their `place` is equal. A file is
/// cut only if `may_cut` and it is not compressed.
pub fn plan_splits<P: PartialEq>(
    files: &[impl Borrow<FileInfo>],
    sizes: SplitSizes,
    may_cut: bool,
    place: impl Fn(&str) -> P,
) -> Vec<(P, Vec<Split>)> {
    let files = files.iter().map(Borrow::<FileInfo>::borrow);
    let total = files.clone().fold(0u64, |sum, file| sum.saturating_add(file.bytes).saturating_add(sizes.open_cost));
    let target = total.div_ceil(sizes.parallelism.max(1).into()).max(sizes.open_cost).min(sizes.max_bytes).max(1);
    let mut partitions: Vec<(P, Vec<Split>)> = Vec::new();
    let mut filled = 0u64;
    for file in files {
        let step = if may_cut && Split::can_cut(file) { target } else { file.bytes.max(1) };
        for start in (0..file.bytes.max(1)).step_by(step as usize) {
            let split = Split { file: file.clone(), start, end: file.bytes.min(start.saturating_add(step)) };
            let bytes = split.end - start;
            let place = place(&file.path);
            match partitions.last_mut() {
                Some((last, splits)) if *last == place && filled.saturating_add(bytes) <= target => splits.push(split),
                _ => {
                    partitions.push((place, vec![split]));
                    filled = 0;
                }
            }
            filled = filled.saturating_add(bytes).saturating_add(sizes.open_cost);
        }
    }
    partitions
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(files: &[(&str, u64)], place: fn(&str) -> bool) -> Vec<String> {
        let files: Vec<_> = files
            .iter()
            .map(|&(path, bytes)| FileInfo { path: path.into(), bytes, version: None, modified_millis: 0 })
            .collect();
        plan_splits(&files, SplitSizes { max_bytes: 100, open_cost: 10, parallelism: 1 }, true, place)
            .iter()
            .map(|(_, splits)| splits.iter().map(|s| format!("{}{}-{} ", s.file.path, s.start, s.end)).collect())
            .collect()
    }

    #[test]
    fn large_files_are_cut_and_small_ones_packed() {
        assert_eq!(
            plan(&[("a", 230), ("b", 20), ("c", 0), ("d", 40)], |_| true),
            ["a0-100 ", "a100-200 ", "a200-230 b0-20 c0-0 ", "d0-40 "]
        );
    }

    #[test]
    fn a_compressed_file_is_not_cut() {
        assert_eq!(plan(&[("a.GZ", 230)], |_| true), ["a.GZ0-230 "]);
    }

    #[test]
    fn files_in_different_places_are_not_packed_together() {
        assert_eq!(plan(&[("a", 1), ("b", 1), ("c", 1)], |path| path == "c"), ["a0-1 b0-1 ", "c0-1 "]);
    }
}
