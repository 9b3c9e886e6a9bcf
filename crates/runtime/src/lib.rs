//! Firesteel's runtime: the driver's loop around the scheduler, the executor, and the gRPC between them. A front end
//! hands it a lineage and a [`Payload`] for each stage, and it knows nothing else of them.
//!
//! This crate is internal to Firesteel, and any release may change it. Depend on `firesteel` instead.

pub mod backend;
pub mod codec;
mod driver;
mod error;
pub mod event;
mod executor;
mod job;
pub mod log;
mod map_table;
mod process_status;
mod progress;
mod protocol;
pub mod settings;
pub mod shipping;
mod shuffle_set;
mod signals;
pub mod stand_in;
mod transport;

pub use driver::{AccumulatorId, AccumulatorUpdates, Application, Cancel, Driver, Lease};
pub use error::{
    Classification, Error, Result, cancelled, classification, classified, fatal_cause, is_existing_output, reworded,
};
pub use executor::{
    BroadcastSource, Panic, ShuffleReader, ShuffleWriter, StorageLevel, Task, TaskError, TaskResult, abort_task,
    accumulate, catch_panic, serve_if_executor,
};
pub use firesteel_scheduler::FatalError;
pub use job::{BlobId, BlobRange, Job, JobCode, JobHandle, Payload, StageBody, TaskOutput};
pub use progress::Progress;
pub use settings::{CONF_ENV, Retention, Settings, UiSettings, is_secret, shown};
pub use signals::{Interception, ShutdownHook, intercept_interrupts, on_shutdown, yield_to_exit};
