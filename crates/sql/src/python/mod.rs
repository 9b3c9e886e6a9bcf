//! Runs Python functions in a task, each in a [worker](firesteel_worker).

mod arrow;
mod call;
mod kernels;
mod rdd;

pub use arrow::{decode_results, encode_arguments, from_python};
pub use call::{Call, Directions, Reply};
pub use kernels::{AdditionsCheckpoint, TaskPython};
pub use rdd::map_in_python;
