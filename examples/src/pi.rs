//! One stage and no shuffle.

use firesteel::{Result, SparkContext};

const DARTS_PER_PARTITION: u64 = 100_000;

pub fn run(sc: &SparkContext, partitions: usize) -> Result<()> {
    let darts = DARTS_PER_PARTITION.saturating_mul(partitions as u64);
    let hits = sc.range(0..darts, partitions).filter(|&dart| lands_in_circle(dart)).count()?;
    crate::print::lines([format!("Pi is roughly {}", 4.0 * hits as f64 / darts as f64)])
}

/// A dart's place follows from its number, so a task that is retried throws the same darts. Steps of two irrational
/// lengths cover the square evenly.
fn lands_in_circle(dart: u64) -> bool {
    let [x, y] = [2f64.sqrt(), 3f64.sqrt()].map(|step| (dart as f64 * step).fract());
    x * x + y * y <= 1.0
}
