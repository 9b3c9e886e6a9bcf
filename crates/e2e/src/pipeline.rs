//! Sums the numbers below a bound by their last digit, through two shuffles. The tasks of all three stages pass the
//! checkpoint.

use firesteel::{Output, Rdd, Result, SparkContext};
use serde_json::json;

use crate::checkpoint;

/// Appends the sums to a folder, and then waits at the driver's gate.
pub fn run(sc: &SparkContext, partitions: usize, numbers: u64) -> Result<()> {
    let lines = sums(sc, partitions, numbers).map(|(digit, sum)| format!("{digit} {sum}"));
    lines.save_as_text_file(Output::new("/shared/output").append())?;
    checkpoint::hold_driver();
    Ok(())
}

/// Collects the sums before the driver's gate, and again after it from the same shuffle.
pub fn run_twice(sc: &SparkContext, partitions: usize, numbers: u64) -> Result<()> {
    let sums = sums(sc, partitions, numbers);
    let mut before = sums.collect()?;
    checkpoint::hold_driver();
    let mut after = sums.collect()?;
    before.sort_unstable();
    after.sort_unstable();
    Ok(checkpoint::report(&json!([before, after]))?)
}

fn sums(sc: &SparkContext, partitions: usize, numbers: u64) -> Rdd<(u64, u64)> {
    let by_hundred = gated(0, &sc.range(0..numbers, partitions).map(|n| (n % 100, n))).reduce_by_key(|a, b| a + b);
    let by_ten = gated(1, &by_hundred).map(|(key, sum)| (key % 10, sum)).reduce_by_key(|a, b| a + b);
    gated(2, &by_ten)
}

/// A task reads all of its input first, so one that is held depends on no other executor.
fn gated(stage: u64, pairs: &Rdd<(u64, u64)>) -> Rdd<(u64, u64)> {
    pairs.map_partitions_with(stage, |stage, task, records| {
        let records: Vec<_> = records.collect();
        checkpoint::pass_in(*stage, task);
        records
    })
}
