//! Says which bytes of a file a scan will read, so that they can be fetched ahead.

use std::ops::Range;

use firesteel_runtime::Task;
use firesteel_storage::input::Split;

use super::bytes::GAP;
use super::{ParquetOptions, Reading, Request, extent, plan};
use crate::Result;
use crate::files::read_ahead::Steps;

/// A step for each row group that is read, with the chunks of the wanted columns.
pub fn steps(split: &Split, options: &ParquetOptions, request: Request<'_>, task: &Task) -> Result<Steps> {
    let (Reading { footer, wanted, .. }, groups) = plan(split, options, request, task)?;
    let step = |number: usize| {
        let group = footer.metadata.metadata().row_group(number);
        let chunks = wanted.iter().flat_map(|column| &column.leaves).map(|&leaf| extent(group.column(leaf)));
        joined(chunks.filter(|chunk| !chunk.is_empty() && chunk.end <= split.file.bytes).collect())
    };
    Ok(Steps::new(groups.into_iter().map(step), footer.bytes()))
}

/// In order, with those that are close as one.
fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let is_near = next.start <= last.end + GAP;
        if is_near {
            last.end = last.end.max(next.end);
        }
        is_near
    });
    ranges
}
