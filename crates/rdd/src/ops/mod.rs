//! The public operators, by family.

mod actions;
mod aggregate;
mod checkpoint;
pub(crate) mod collections;
mod csv;
mod files;
mod join;
mod lineage_text;
pub(crate) mod multiple;
mod narrow;
mod pairs;
mod partial;
mod persist;
mod positional;
mod ranking;
mod repartition;
mod save;
mod sets;
mod sort;

pub use collections::Location;
pub use csv::CsvOptions;
pub use save::Output;
