//! Job output. Tasks stage files that nobody sees, and the driver publishes them through the folder's [log](log).

mod conflicts;
mod file_writer;
mod finish;
mod guards;
mod log;
mod publication;
mod record;
mod removals;
mod retries;
mod staging;
#[cfg(test)]
mod tests;
mod turns;
mod version_1;

pub(crate) use file_writer::mark_in;
pub use file_writer::{OutputFileWriter, StagedFile};
pub(crate) use finish::try_to_finish;
pub use guards::{Protected, check_can_hold_delta_table};
pub(crate) use log::{Log, Position};
pub use publication::{BeforeRecord, Destination, Publication, SaveMode, Staged, WriteId};
pub use removals::Partitions;
pub(crate) use retries::WritesAhead;
pub use retries::{Attempt, OwnTokens, is_written_ahead};
pub use staging::Staging;
pub use turns::WriteTurn;
pub(crate) use version_1::{finish_interrupted, is_record as is_version_1_record};

/// Tells other programs that no write to its folder is part-way.
pub(crate) const SUCCESS: &str = "_SUCCESS";
