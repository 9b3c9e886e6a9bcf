//! Job output. Tasks write to staging paths that are unique to their attempt, and the driver alone publishes.

mod part_writer;
mod publication;
mod record;
#[cfg(test)]
mod tests;

pub use part_writer::{PartWriter, StagedFile};
pub use publication::{Publication, SaveMode, Staged, WriteId};
