//! A job's pods: how they are built, and what their status means.

mod affinity;
mod build;
mod raw;
mod state;

pub use affinity::Preference;
pub use build::{DefaultImage, ExecutorEnv, JobPods, executor_pod};
pub use raw::RawPod;
pub use state::{Cause, End, Exit, PodState};
