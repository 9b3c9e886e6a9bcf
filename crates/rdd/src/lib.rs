//! Firesteel's typed RDD front end.
//!
//! This crate is internal to Firesteel, and any release may change it. Depend on `firesteel` instead.
#![expect(clippy::redundant_closure, reason = "`Code` derefs to a closure but is not one, and a borrow is not 'static")]

/// Refuses, at compile time, a closure that captures anything. It belongs in the public method itself, because the
/// compiler then points at the user's call.
macro_rules! captures_nothing {
    ($closure:ident: $type:ty, $advice:literal) => {{
        const {
            assert!(
                size_of::<$type>() == 0,
                concat!("this closure runs on executors, so it cannot capture variables; ", $advice)
            );
        }
        firesteel_runtime::shipping::Code::new($closure)
    }};
}

mod accumulator;
mod batches;
mod broadcast;
mod context;
pub mod frames;
mod graph;
mod job;
pub mod job_group;
mod lineage;
mod ops;
mod partitioner;
mod plan;
mod rdd;
mod shuffle;
mod spill;
mod task_context;

pub use accumulator::Accumulator;
pub use batches::Records;
pub use broadcast::Broadcast;
pub use context::Context;
pub use lineage::{Foreign, Lineage};
pub use ops::{CsvOptions, Location, Output};
pub use partitioner::{HashPartitioner, Partitioner, RangePartitioner};
pub use rdd::{Data, Rdd};
pub use spill::{Group, GroupValues};
pub use task_context::{Locality, TaskContext};
