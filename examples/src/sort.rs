//! A sort of 100-byte records, which need not fit in memory.

use firesteel::{Error, Result, SparkContext};

use crate::random::scramble;

pub fn run(sc: &SparkContext, records: u64, output: Option<String>) -> Result<()> {
    let pairs =
        sc.range(0..records, sc.default_parallelism()).map(|n| (format!("{:016x}", scramble(n)), format!("{n:084}")));
    let sorted = pairs.sort_by_key();
    if let Some(output) = output {
        return sorted.map(|(key, value)| format!("{key}\t{value}")).save_as_text_file(output);
    }

    // Each partition's size, and its first and last key if all of its keys ascend.
    let spans = sorted.keys().map_partitions(|_, mut keys| {
        let first = keys.next()?;
        let span = keys.try_fold((1u64, first.clone()), |(count, last), key| (last <= key).then_some((count + 1, key)));
        Some(span.map(|(count, last)| (count, [first, last])))
    });
    let spans: Option<Vec<_>> = spans.collect()?.into_iter().collect();
    let spans = spans.filter(|spans| spans.iter().flat_map(|(_, ends)| ends).is_sorted());
    let total: u64 =
        spans.ok_or_else(|| Error::msg("the records are out of order"))?.iter().map(|(count, _)| count).sum();
    crate::print::lines([format!("{total} records are in order")])
}
