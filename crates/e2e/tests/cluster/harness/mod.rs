//! What a test uses to start a job, steer it and watch it.

mod chart;
mod checkpoint;
mod faults;
mod job;
mod namespace;
mod operator;
mod pipeline;
mod s3;
mod scenario;
mod tools;
mod wait;
mod write_gate;

pub use checkpoint::{Attempt, Checkpoint};
pub use faults::Fault;
pub use job::{Job, without_summary};
pub use namespace::Namespace;
pub use operator::Operator;
pub use pipeline::{MAP, MERGE, PARTITIONS, Pipeline, SAVE};
pub use s3::S3;
pub use scenario::Scenario;
pub use tools::{Tool, fetch, firesteel, helm, kubectl, manifest_in, repository, scenario_program};
pub use wait::wait_for;
pub use write_gate::WriteGate;
