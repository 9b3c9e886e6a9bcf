//! The SQL front end: runs Spark SQL scripts on the scheduler, with DataFusion as the kernel inside each task.
//!
//! This crate is internal to Firesteel, and any release may change it. Depend on `firesteel` instead.

mod caching;
mod cancel;
mod catalog;
mod check;
mod conf;
mod database;
mod ddl;
mod declarations;
mod delta;
mod dynamic;
mod exec;
mod exec_error;
mod frames;
mod held;
mod insert;
mod listed_write;
mod multi_insert;
mod observed;
pub mod optimizer;
mod panics;
mod pins;
mod plan;
mod pod_log;
mod print;
mod python;
mod query;
mod rdds;
mod report;
mod request;
mod resolver;
mod rows;
mod save;
mod scripts;
mod secrets;
mod session;
mod settings;
mod stack;
mod stage;
mod statement;
mod variables;
mod write;

pub use cancel::{Cancellation, Canceller};
pub use check::{Findings, check, check_all};
pub use ddl::{DatabaseInfo, EntryInfo, matches_pattern};
pub use frames::{FileSource, SqlOutcome};
pub use observed::Observed;
pub use pod_log::PodLog;
pub use print::{Layout, print};
pub use python::map_in_python;
pub use request::Request;
pub use rows::Rows;
pub use scripts::Script;
pub use session::Session;
pub use settings::{SETTINGS, default_setting};
pub use stack::with_room;
pub use stage::stand_in_stage;

/// Whether a format's tables are in a database, and not in files.
pub fn is_database(format: &str) -> bool {
    firesteel_tables::database::DatabaseOptions::is_format(format)
}

/// Whether a text ends with a whole statement, so that a prompt need not wait for more.
pub fn is_complete(text: &str) -> bool {
    firesteel_syntax::split(text).last().is_none_or(|last| last.is_terminated)
}
