//! What the tasks of a stage would tell the driver, for [executors that do no work](firesteel_runtime::stand_in).

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use firesteel_runtime::event::TaskMetrics;
use firesteel_runtime::stand_in::{BLOCK_BYTES, StandInStage, StandInTask};
use firesteel_runtime::{Error, Result, codec};
use firesteel_scheduler::BlockSizes;

use super::task::PlanWork;
use super::work::MaskedWork;
use super::{ShuffleStats, Sink, Source, pages};

/// One block in this many is empty, and which they are differs from one map task to the next.
const EMPTY_EVERY: u32 = 10;
const ROW_BYTES: u64 = 32;

/// Reads the payload of a stage that ends in a shuffle or in the query's result. A shuffle's blocks all have one size or
/// are empty, and the result has no rows.
pub fn stand_in_stage(payload: &Bytes) -> Result<StandInStage> {
    let PlanWork { plans, sink, .. } = codec::decode::<MaskedWork<PlanWork>>(payload).map_err(Error::msg)?.work;
    let (reducers, block_bytes, stats) = match sink {
        Sink::Shuffle { reducers, stats, .. } => (reducers, BLOCK_BYTES, Some(stats)),
        Sink::Pages { .. } => (pages::REDUCERS, 0, None),
        _ => return Err(Error::msg("only a stage that ends in a shuffle or a result has a stand-in")),
    };
    let mut outputs = Vec::new();
    for empty in 0..EMPTY_EVERY {
        let sizes: Vec<_> =
            (0..reducers).map(|reducer| block_bytes * u64::from(reducer % EMPTY_EVERY != empty)).collect();
        let bytes = sizes.iter().sum();
        let written = ShuffleStats { rows: bytes / ROW_BYTES, bytes };
        outputs.push((BlockSizes::from(sizes), written, codec::encode(&written).map_err(Error::msg)?));
    }
    Ok(Arc::new(move |partition| {
        let (sizes, written, sum) = outputs[(partition % EMPTY_EVERY) as usize].clone();
        let input = plans.sources.iter().find_map(|source| match &**source {
            Source::Shuffle(shuffle, slices) => Some((*shuffle, slices.get(partition as usize)?.reducers.clone())),
            _ => None,
        });
        let operators = (0..plans.operators).map(|place| (place, written.rows, Duration::from_millis(100))).collect();
        let metrics = TaskMetrics { shuffle_write_bytes: written.bytes, operators, ..TaskMetrics::default() };
        StandInTask { input, sizes, metrics, sums: stats.map(|stats| (stats, sum)).into_iter().collect() }
    }))
}
