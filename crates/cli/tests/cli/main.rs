//! The `firesteel` command, as a person or a pipeline calls it.

mod run;
mod sql;
mod terminal;
