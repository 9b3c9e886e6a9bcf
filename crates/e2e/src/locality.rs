//! Runs partitions that all prefer one node. Each task passes the checkpoint.

use firesteel::{Location, SparkContext};
use serde_json::json;

use crate::checkpoint;

pub fn run(sc: &SparkContext, partitions: usize, node: &str) -> firesteel::Result<()> {
    let data = sc.parallelize_with_locations((0..partitions).map(|n| (vec![n], vec![Location::node(node)])));

    // This first job waits for the executors, so that their start-up cannot pass for the second job's locality wait.
    data.count()?;

    let submitted = checkpoint::micros_since_epoch();
    let count = data
        .map_partitions(|task, records| {
            checkpoint::pass(task);
            records
        })
        .count()?;
    Ok(checkpoint::report(&json!({ "submitted": submitted, "count": count }))?)
}
