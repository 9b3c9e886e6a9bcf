//! Firesteel's scheduler: a synchronous state machine with no clock, threads or I/O. An [`Input`] and the time go
//! in; [`Command`]s and [`Event`]s come out.
//!
//! This crate is internal to Firesteel, and any release may change it. Depend on `firesteel` instead.

mod allocation;
mod cache;
mod cluster;
mod config;
mod context;
mod dag;
mod footprint;
mod hash;
mod ids;
mod input;
mod lineage;
mod map_output;
mod output;
mod plan;
mod scheduler;
mod task;

pub use config::{Allocation, Config, Speculation};
pub use footprint::Footprint;
pub use ids::{DatasetId, ExecutorId, Holder, JobId, NodeName, ShuffleId, StageId, TaskId, Time, ZoneName};
pub use input::{FatalError, FetchFailure, Input, Loss, LossKind, Outcome};
pub use lineage::{Dataset, Dependency, JobSpec, Location, Mapping, Rerun, Shuffle, Target};
pub use map_output::{BlockSizes, MapBlocks, MapLocations};
pub use output::{
    Command, Demand, EndReason, Event, JobError, JobOutput, Locality, MapBlock, StageInfo, TaskDescription, TaskKind,
};
pub use scheduler::Scheduler;
