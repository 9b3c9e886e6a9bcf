//! A table, as the driver sees it.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::logical_expr::Expr;
use firesteel_scheduler::Location;
use firesteel_storage::input::Listing;
use firesteel_storage::output::{Protected, StagedFile, WriteTurn};
use firesteel_types::{Field, Value};

use crate::{Engine, FileScan, FileTask, FileWriter, Result, TableDefinition};

/// One snapshot of a table. Every scan of it gives the same rows, and a session uses it for at least a whole statement.
pub trait Table: Send + Sync {
    /// The path, the format and the declared columns. Written rows are fitted to these columns.
    fn definition(&self) -> &TableDefinition;

    /// The columns that `*` gives.
    fn columns(&self) -> Vec<Field>;

    /// The columns that a query gets only by naming them, such as `_metadata`.
    fn metadata_columns(&self) -> Vec<Field>;

    /// The files that define the snapshot. The first call fixes it, if it is not fixed yet. A write that replaces any
    /// of these files fails if they have changed since.
    fn listing(&self) -> Result<Arc<Listing>>;

    /// Whether a write to this canonical folder would leave the snapshot behind.
    fn is_outdated_by(&self, folder: &str) -> bool;

    /// Whether [`plan_scan`](Self::plan_scan) can leave out any file for a filter. If not, it is given none.
    fn uses_filters(&self) -> bool;

    /// The files that may hold rows which pass all of `filters`. The engine still applies the filters to the rows.
    fn plan_scan(&self, filters: &[Expr], engine: &dyn Engine) -> Result<ScanPlan>;

    /// The partitions that have files now and match, each as `year=2026/month=9`.
    fn partitions(&self, matching: &PartitionValues, engine: &dyn Engine) -> Result<BTreeSet<String>>;

    /// The table as a later statement is to read it, with the same columns. `None` if it stays as it is.
    fn renewed(&self, _engine: &dyn Engine) -> Result<Option<Arc<dyn Table>>> {
        Ok(None)
    }

    /// The paths of the files that hold its rows.
    fn data_files(&self) -> Result<Vec<String>> {
        Ok(self.listing()?.files().iter().map(|file| file.path.clone()).collect())
    }
}

/// How a table is read.
pub struct ScanPlan {
    /// What all the tasks share.
    pub scan: FileScan,
    /// Each task's own part.
    pub tasks: Vec<ScanTask>,
    /// How many files the snapshot has.
    pub files: usize,
    /// How many of those are read.
    pub files_read: usize,
    /// A guess at the size in memory of all the columns of the files that are read.
    pub bytes: u64,
}

/// One task of a scan.
#[derive(Default)]
pub struct ScanTask {
    /// Where the task would rather run.
    pub hints: Vec<Location>,
    /// What the task reads, in order.
    pub files: Vec<FileTask>,
}

/// A change to the rows in a folder of plain files.
pub struct Write<'a> {
    /// What becomes of the rows that are there.
    pub mode: WriteMode,
    /// The job that writes the new rows. Without one, the table is only made, or emptied.
    pub job: Option<WriteJob<'a>>,
    /// The [listings](Table::listing) of the tables that the new rows come from.
    pub inputs: Vec<Arc<Listing>>,
    /// Folders that hold many tables, and so must not be overwritten.
    pub protected: Vec<Protected>,
    /// The last word on whether the write is made.
    pub at_turn: Option<AtTurn<'a>>,
}

/// Called just before a write is published, when all earlier writes to its folder are complete. It is not called if an
/// earlier attempt at the program has made the write.
pub type AtTurn<'a> = &'a dyn Fn(&WriteTurn) -> Result<()>;

/// The value that a `PARTITION` clause gives to each partition column, if any.
pub type PartitionValues = Vec<Option<Value<'static>>>;

/// Runs a query whose tasks give their rows to the writer, and collects their files.
pub type WriteJob<'a> = Box<dyn FnOnce(FileWriter) -> Result<Vec<StagedFile>> + 'a>;

/// What a write does with the rows that a table has.
#[derive(Clone, Debug)]
pub enum WriteMode {
    /// There must be none.
    Create,
    /// The folder must be missing or empty, without even the marker of a finished write.
    ErrorIfExists,
    /// They stay.
    Append,
    /// They all go.
    Replace,
    /// `INSERT OVERWRITE`. Its `PARTITION` clause and `partitionOverwriteMode` decide which partitions go.
    Overwrite(PartitionValues),
    /// The partitions that get rows go, whatever the settings say.
    OverwriteWritten,
    /// The partitions that match any of these go.
    DeletePartitions(Vec<PartitionValues>),
}
