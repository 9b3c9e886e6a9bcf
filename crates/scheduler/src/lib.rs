//! Firesteel's scheduler: a synchronous state machine with no clock, threads or I/O. An [`Input`] and the time go
//! in; [`Command`]s and [`Event`]s come out.
//!
//! This crate is internal to Firesteel, and any release may change it. Depend on `firesteel` instead.

mod config;
mod ids;
mod input;
mod lineage;
mod output;

pub use config::{Config, Speculation};
pub use ids::{DatasetId, ExecutorId, JobId, NodeName, ShuffleId, StageId, TaskId, Time, ZoneName};
pub use input::{FetchFailure, Input, Loss, LossKind, Outcome};
pub use lineage::{Dataset, Dependency, JobSpec, Location, Mapping, Rerun, Shuffle, Target};
pub use output::{
    Command, Demand, EndReason, Event, JobError, JobOutput, Locality, MapBlock, StageInfo, TaskDescription, TaskKind,
};
