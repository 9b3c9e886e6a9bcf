//! Catalogs, tables and file formats.
//!
//! On the driver, a [`Catalog`] stores definitions, and a [`Table`] plans scans and publishes writes. An executor gets
//! only plain data: a [`FileScan`] with its [`FileTask`]s, or a [`FileWriter`].
//!
//! This crate is internal to Firesteel, and any release may change it. Depend on `firesteel` instead.

mod catalog;
pub mod database;
pub mod defaults;
mod definition;
pub mod delta;
mod engine;
mod error;
mod files;
mod folder;
mod partitions;
mod registry;
mod statistics;
mod stored_schema;
mod table;

use firesteel_types::options;

pub use catalog::{
    Catalog, CatalogEntry, Change, DEFAULT_DATABASE, Database, Decide, HiveCatalog, MemoryCatalog, MetastoreTable,
    QualifiedName, WarehouseCatalog, metastore_addresses,
};
pub use definition::{TableDefinition, TableFormat, TableSpec, TableType, as_nullable};
pub use engine::{Engine, TableSettings};
pub use error::{Error, Result};
pub use files::{
    AvroCodec, AvroSettings, Batches, ColumnUsage, FileScan, FileSettings, FileTask, FileWriter, FilterTerm,
    GivenWarnings, InferSchemaTask, ParquetCodec, Pushdown, ReadWarnings, RebaseMode, RebaseModes, SkippedFiles,
};
pub use folder::{FormatSummary, file_formats};
pub use registry::{ListedPartition, PartitionPicker, Registry};
pub use statistics::{Bounds, ColumnStatistics, Statistics};
pub use table::{AtTurn, PartitionValues, ScanPlan, ScanTask, Table, Write, WriteJob, WriteMode};
