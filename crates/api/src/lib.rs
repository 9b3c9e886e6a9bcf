//! Internal to Firesteel: the `SparkJob` resource, the objects that a job is made of, and the messages that pass
//! between the operator and a driver. Nothing here performs I/O.

mod advice;
pub mod children;
pub mod crd;
mod job;
pub mod manifest;
mod memory;
pub mod names;
pub mod pod;
pub mod protocol;
mod python;
mod reason;
mod refusal;
mod schema_check;
pub mod status;
mod validation;

pub use job::{
    DEFAULT_PENDING_TIMEOUT_SECONDS, DataLocation, DriverSpec, DynamicAllocation, ExecutorSpec, MAX_SCRIPT_BYTES,
    Placement, PodTemplate, PullPolicy, SparkJob, SparkJobSpec, TemplateMetadata,
};
pub use memory::Memory;
pub use python::Python;
pub use refusal::{Refusal, RefusalKind};
pub use validation::InvalidSpec;
