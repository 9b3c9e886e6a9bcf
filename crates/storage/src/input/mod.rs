//! Input files: finding them, cutting them into splits, and reading a split's records.

mod fixed;
mod flat;
mod lines;
mod listing;
mod snapshot;
mod splits;

pub use fixed::fixed_records;
pub use lines::Lines;
pub use listing::{Listing, comma_separated};
pub use splits::{Split, SplitSizes, plan_splits};
