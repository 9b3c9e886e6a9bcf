//! Spark-style batch jobs in Rust, on Kubernetes or on one machine.
//!
//! ```
//! fn main() -> firesteel::Result<()> {
//!     firesteel::run(|sc| {
//!         let counts = sc
//!             .parallelize(["to be or", "not to be"].map(String::from), 2)
//!             .flat_map(|line| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
//!             .map(|word| (word, 1u64))
//!             .reduce_by_key(|a, b| a + b)
//!             .sort_by_key()
//!             .collect()?;
//!         assert_eq!(counts[0], ("be".to_owned(), 2));
//!         Ok(())
//!     })
//! }
//! ```
//!
//! # One binary, many processes
//!
//! The driver and its executors run the same program. In an executor, [`run`] serves tasks instead of calling your
//! closure, and never returns. Whatever `main` does before it calls `run`, every process does.
//!
//! **Statics belong to one process.** A static that the driver sets inside `run` is still unset on the executors, and
//! what a task writes to one never reaches the driver. With `local[N]` there is only one process, so that mistake shows
//! only with `--master local-cluster[2,1,1024]` or on a cluster.
//!
//! # Closures capture nothing
//!
//! Values from the driver are passed as state, with an operator's `_with` form:
//!
//! ```
//! # firesteel::run(|sc| {
//! let factor = 3;
//! let tripled = sc.range(0..3, 1).map_with(factor, |factor, n| n * factor);
//! assert_eq!(tripled.collect()?, [0, 3, 6]);
//! # Ok(()) }).unwrap();
//! ```
//!
//! A closure that captures a variable is refused by `cargo build`, though not by `cargo check`:
//!
//! ```compile_fail,E0080
//! # firesteel::run(|sc| {
//! let factor = 3;
//! let tripled = sc.range(0..3, 1).map(move |n| n * factor);
//! # Ok(()) }).unwrap();
//! ```

mod builder;
mod command_line;
mod context;
#[cfg(feature = "sql")]
mod rows;

pub use builder::Builder;
pub use context::SparkContext;
pub use firesteel_rdd::{
    Accumulator, Broadcast, CsvOptions, Data, Group, GroupValues, HashPartitioner, Locality, Location, Output,
    Partitioner, RangePartitioner, Rdd, Records, TaskContext,
};
pub use firesteel_runtime::{Error, Result, StorageLevel};
#[cfg(feature = "sql")]
pub use rows::{ColumnInfo, Rows};

/// Runs `program` as the driver, with `--master` and `--conf KEY=VALUE` taken from the command line. In an executor,
/// this serves tasks and never returns.
///
/// SIGTERM and SIGINT end the process from now on, after the executors have been removed.
///
/// ```
/// assert_eq!(firesteel::run(|sc| sc.range(0..3, 1).count())?, 3);
/// # Ok::<(), firesteel::Error>(())
/// ```
pub fn run<T>(program: impl FnOnce(&SparkContext) -> Result<T>) -> Result<T> {
    firesteel_runtime::serve_if_executor();
    command_line::parse(std::env::args_os().skip(1))?.run(program)
}

/// For the `firesteel` command alone. It is not public API, and any release may change it.
#[doc(hidden)]
pub fn __driver_of(context: &SparkContext) -> &firesteel_runtime::Driver {
    context.driver()
}
