//! What people see of an application: the event log, the web pages, the metrics and the progress bar.
//!
//! The runtime's events become the records of Spark's event log. Everything else is drawn from a model that is made
//! of those records alone, so a finished application looks just as it did while it ran.
//!
//! This crate is internal to Firesteel, and any release may change it. Depend on `firesteel` instead.

mod event_log;
mod figures;
mod findings;
mod history;
mod metrics;
mod model;
mod monitor;
mod pages;
mod server;
mod terminal;
#[cfg(test)]
mod tests;

pub use history::serve_history;
pub use monitor::Monitor;
pub use server::Server;
