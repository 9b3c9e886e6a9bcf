//! A table as plain data, and the one place that chooses a [`Table`] for each format.

use std::sync::Arc;

use firesteel_plan::{Options, Properties};
use firesteel_types::{Field, SparkError, TimeParser};

use crate::folder::{self, FolderOptions, FolderTable};
use crate::{Engine, Result, Table};

/// What `USING` and `OPTIONS` say.
#[derive(Clone, Debug)]
pub enum TableFormat {
    /// Every visible file in a folder holds some of the rows.
    Folder(FolderOptions),
}

impl TableFormat {
    /// The format with a name, such as `csv`, and no options.
    pub fn named(name: &str) -> Result<Self, SparkError> {
        Ok(Self::Folder(FolderOptions::plain(name)?))
    }

    /// The format, or everything that is wrong with its options. Date patterns are checked as `parser` reads them.
    pub fn new(options: &Options, parser: TimeParser) -> Result<Self, Vec<SparkError>> {
        match Self::named(&options.format).map_err(|error| vec![error])? {
            Self::Folder(plain) => plain.with_options(options, parser).map(Self::Folder),
        }
    }

    /// What [`new`](Self::new) makes this format from.
    pub fn as_given(&self) -> (&Options, TimeParser) {
        match self {
            Self::Folder(options) => options.as_given(),
        }
    }

    /// Whether two formats differ at most in their options.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Folder(own), Self::Folder(other)) => own.has_files_like(other),
        }
    }

    /// The same format, for a table that has the files at some more paths too.
    #[must_use]
    pub fn also_reading(self, paths: &[String]) -> Self {
        match self {
            Self::Folder(options) => Self::Folder(options.also_reading(paths)),
        }
    }
}

/// How a table relates to its files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableType {
    /// The table lives in the warehouse, and its files go when it is dropped.
    Managed,
    /// The table has a `LOCATION`, which need not exist before the first write.
    External,
    /// `CREATE VIEW ... USING`, or a path in `FROM`. The files must exist.
    View,
}

/// What a statement says of a new table.
#[derive(Clone, Debug)]
pub struct TableSpec {
    /// A folder, a file or a glob.
    pub path: String,
    /// The format, with its options.
    pub format: TableFormat,
    /// How the table relates to its files.
    pub table_type: TableType,
    /// The columns, if they are given.
    pub columns: Vec<Field>,
    /// The names of the partition columns, if they are given.
    pub partitioned_by: Vec<String>,
}

impl TableSpec {
    /// A table that is about to be written, so that the statement has given all its columns.
    pub fn declare(self) -> Result<Arc<dyn Table>> {
        match &self.format {
            TableFormat::Folder(options) => Ok(Arc::new(folder::declare(&self, options)?)),
        }
    }

    /// A table whose files may exist. They say whatever the statement has left out.
    pub fn discover(self, engine: &dyn Engine) -> Result<Arc<dyn Table>> {
        match &self.format {
            TableFormat::Folder(options) => Ok(Arc::new(folder::discover(&self, options, engine)?)),
        }
    }
}

/// What a catalog stores of a table.
#[derive(Clone, Debug)]
pub struct TableDefinition {
    /// Stays the same when the table is altered or renamed, and not when it is replaced.
    pub id: String,
    /// A folder, a file or a glob.
    pub path: String,
    /// The format, with its options.
    pub format: TableFormat,
    /// How the table relates to its files.
    pub table_type: TableType,
    /// The columns as they were declared, with any `CHAR`, `VARCHAR`, `NOT NULL` and comment.
    pub columns: Vec<Field>,
    /// The positions of the partition columns, outermost first.
    pub partitioned_by: Vec<usize>,
    /// The properties and the comment.
    pub properties: Properties,
}

impl TableDefinition {
    /// A new snapshot of the table.
    pub fn open(&self) -> Result<Arc<dyn Table>> {
        match &self.format {
            TableFormat::Folder(options) => Ok(Arc::new(FolderTable::new(self.clone(), options.clone()))),
        }
    }

    /// What would define a table with this one's folder, format and columns.
    pub fn spec(&self) -> TableSpec {
        let Self { path, format, table_type, columns, .. } = self.clone();
        let partitioned_by = self.partition_columns().map(|column| column.name.clone()).collect();
        TableSpec { path, format, table_type, columns, partitioned_by }
    }

    /// Whether files that were written for an earlier definition are files of this table too.
    pub fn can_hold_files_of(&self, earlier: &Self) -> bool {
        let columns = |table: &Self, are_partitions: bool| -> Vec<_> {
            let all = table.columns.iter().enumerate();
            let wanted = all.filter(|(at, _)| table.partitioned_by.contains(at) == are_partitions);
            wanted.map(|(_, column)| (column.name.clone(), column.ty.clone())).collect()
        };
        let format = |table: &Self| -> Vec<_> {
            table.format.as_given().0.pairs.iter().map(|pair| (pair.key.clone(), pair.value.clone())).collect()
        };
        self.path == earlier.path
            && self.format.is_like(&earlier.format)
            && format(self) == format(earlier)
            && columns(self, true) == columns(earlier, true)
            && columns(self, false).starts_with(&columns(earlier, false))
    }

    /// The partition columns, outermost first.
    pub fn partition_columns(&self) -> impl Iterator<Item = &Field> + Clone {
        self.partitioned_by.iter().map(|&at| &self.columns[at])
    }
}

/// The same columns, in which everything may be NULL. Spark takes the columns of files so, whatever was declared.
pub fn as_nullable(columns: &[Field]) -> Vec<Field> {
    columns.iter().map(|column| Field { ty: column.ty.as_nullable(), nullable: true, ..column.clone() }).collect()
}
