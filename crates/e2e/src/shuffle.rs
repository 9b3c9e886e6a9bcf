//! Sums the numbers below a bound by their remainder, through one shuffle. Each map task passes the checkpoint.

use firesteel::SparkContext;
use serde_json::json;

use crate::checkpoint;

pub fn run(sc: &SparkContext, partitions: usize, numbers: u64, keys: u64) -> firesteel::Result<()> {
    let mut sums = sc
        .range(0..numbers, partitions)
        .map_partitions(|task, records| {
            checkpoint::pass(task);
            records
        })
        .map_with(keys, |keys, number| (number % keys, number))
        .reduce_by_key(|a, b| a + b)
        .collect()?;
    sums.sort_unstable();
    Ok(checkpoint::report(&json!({ "sums": sums }))?)
}
