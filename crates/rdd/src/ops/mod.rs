//! The public operators, by family.

mod actions;
mod aggregate;
mod collections;
mod files;
mod join;
mod narrow;
mod partial;
mod persist;
mod sort;

pub use collections::Location;
