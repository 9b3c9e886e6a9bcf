//! A job's pods: how they are built, and what their status means.

mod affinity;
mod build;
mod liveness;
mod raw;
mod state;

pub use affinity::Preference;
pub use build::{DefaultImage, ExecutorEnv, JobPods, escape_variables, executor_pod};
pub use liveness::{is_draining, is_unreachable, may_be_running};
pub use raw::RawPod;
pub use state::{Cause, End, Exit, PodState, deletion_requested};
