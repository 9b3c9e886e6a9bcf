//! The `firesteel` command, as a person or a pipeline calls it.

mod history;
mod prompt;
mod pty;
mod pyspark;
mod run;
mod secrets;
mod spark_submit_cluster;
mod sql;
mod stores;
mod terminal;
