//! Delta Lake: a folder of Parquet files, with a log that says which of them hold the table's rows.
//!
//! ```text
//! DeltaFolder     the folder as one statement sees it, and what the statement has read there
//!   Snapshot      one version: its protocol and metadata, and a replay of its files
//!   DeltaTable    scans a snapshot
//!   Transaction   collects files to add and to remove, and commits them unless another commit conflicts
//!     DataWriter  in a task: writes new files, and notes the rows that are to go
//! ```
//!
//! A snapshot keeps no list of files. Each use replays the log in batches, so the driver holds only the files that a
//! statement reads.

mod actions;
mod checkpoint;
mod commit;
mod compaction;
mod folder;
mod history;
mod log;
mod metadata;
mod options;
mod properties;
mod protocol;
mod restore;
pub mod schema;
mod skipping;
mod snapshot;
mod statistics;
mod table;
mod transaction;
mod vacuum;
mod writer;

pub use commit::{Metrics, Operation};
pub use folder::{DeltaFolder, DeltaFolders};
pub use history::Report;
pub use options::{DeltaOptions, DeltaSettings};
pub use table::DeltaTable;
pub use transaction::{Begun, ChangedRows, Transaction};
pub use writer::{DataWriter, WriterInput};

/// The time in milliseconds since 1970, as the log has it.
fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}
