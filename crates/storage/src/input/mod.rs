//! Input files: finding them, cutting them into splits, and reading a split's lines.

mod lines;
mod listing;
mod splits;

pub use lines::Lines;
pub use listing::{list, list_tree};
pub use splits::{Split, SplitSizes, plan_splits};
