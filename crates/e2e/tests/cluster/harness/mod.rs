//! What a test uses to start a job, steer it and watch it.

mod chart;
mod checkpoint;
mod job;
mod namespace;
mod scenario;
mod tools;
mod wait;

pub use checkpoint::{Attempt, Checkpoint};
pub use job::Job;
pub use namespace::Namespace;
pub use scenario::Scenario;
pub use tools::{firesteel, repository};
pub use wait::wait_for;
