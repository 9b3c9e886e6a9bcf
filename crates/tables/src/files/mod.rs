//! File formats: reading and writing the files that any kind of table is made of.

mod avro;
pub(crate) mod binary;
mod csv;
pub mod deleted_rows;
mod delimited;
pub mod inference;
mod json;
pub mod limits;
pub mod metadata;
mod nested;
mod orc;
pub mod parquet;
pub(crate) mod plain;
mod pushdown;
mod read_ahead;
mod scan;
mod skipping;
mod text;
mod warnings;
mod writer;

use std::num::NonZeroUsize;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use firesteel_plan::Properties;
use firesteel_runtime::Driver;
use firesteel_scheduler::Location;
use firesteel_storage::files::FileInfo;
use firesteel_storage::input::{Split, SplitSizes, plan_splits};
use firesteel_types::{Field, SparkError, TimeParser, error, refuse};
use serde::{Deserialize, Serialize};

use crate::options::OptionReader;
use crate::{Result, TableDefinition, TableSettings};
use avro::AvroOptions;
pub use avro::{AvroCodec, AvroSettings};
use csv::CsvOptions;
use delimited::DelimitedOptions;
pub use inference::InferSchemaTask;
use json::JsonOptions;
use orc::OrcOptions;
use parquet::ParquetOptions;
pub use parquet::{ParquetCodec, RebaseMode, RebaseModes};
use plain::PlainOptions;
pub use pushdown::{ColumnUsage, FilterTerm, Pushdown};
pub use scan::{FileScan, FileTask, ROW_ID};
pub use skipping::SkippedFiles;
use text::TextOptions;
pub use warnings::{GivenWarnings, ReadWarnings};
pub use writer::{FILE_BYTES, FileWriter, partition_runs, room_for_rows};

/// The rows of a file, a batch at a time.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

/// Some columns of a batch. There may be none, as for `count(*)`.
pub struct Columns {
    arrays: Vec<ArrayRef>,
    rows: usize,
}

/// The session's settings for files, apart from Parquet's.
#[derive(Clone, Copy, Debug)]
pub struct FileSettings {
    /// The files that a read passes over.
    pub skipped: SkippedFiles,
    /// The most rows in a file that is written.
    pub max_records: Option<NonZeroUsize>,
    /// Those for Avro.
    pub avro: AvroSettings,
}

/// A format of files, with its options.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FileFormat {
    Parquet(ParquetOptions),
    Csv(CsvOptions),
    Json(JsonOptions),
    Plain(PlainOptions),
    Delimited(DelimitedOptions),
    Avro(AvroOptions),
    Orc(OrcOptions),
    Binary,
}

impl FileFormat {
    pub const NAMES: [&str; 8] = ["parquet", "avro", "orc", "csv", "json", "text", "textfile", "binaryFile"];

    /// The format with a name, and no options.
    pub fn named(name: &str) -> Result<Self, SparkError> {
        Ok(match &*name.to_ascii_lowercase() {
            "parquet" => Self::Parquet(ParquetOptions::default()),
            "csv" => Self::Csv(CsvOptions::default()),
            "json" => Self::Json(JsonOptions::default()),
            "text" => Self::Plain(PlainOptions::default()),
            "textfile" => Self::Delimited(DelimitedOptions::default()),
            "avro" | "com.databricks.spark.avro" => Self::Avro(AvroOptions::default()),
            "orc" => Self::Orc(OrcOptions::default()),
            "binaryfile" => Self::Binary,
            _ => {
                refuse!(Unsupported, "the format {name} is not supported; use parquet, delta, avro, csv, json or text")
            }
        })
    }

    pub fn read_options(&mut self, reader: &mut OptionReader<'_>, parser: TimeParser) {
        match self {
            Self::Parquet(options) => options.read(reader),
            Self::Csv(options) => options.read(reader, parser),
            Self::Json(options) => options.read(reader, parser),
            Self::Plain(options) => options.read(reader),
            Self::Delimited(options) => options.read(reader),
            Self::Avro(options) => options.read(reader),
            Self::Orc(options) => options.read(reader),
            Self::Binary => {}
        }
    }

    /// The format for one statement, whose settings stand in for options that are not given.
    pub fn with_settings(&self, settings: &TableSettings) -> Result<Self> {
        let mut format = self.clone();
        match &mut format {
            Self::Parquet(options) => options.apply(settings),
            Self::Csv(CsvOptions { text, .. }) | Self::Json(JsonOptions { text, .. }) => {
                text.records.apply(settings.semantics)
            }
            Self::Avro(options) => options.apply(settings.files.avro)?,
            Self::Plain(_) | Self::Orc(_) | Self::Binary => {}
            Self::Delimited(options) => options.zone = settings.semantics.zone,
        }
        Ok(format)
    }

    /// Hive keeps a table's codec among its properties.
    fn with_properties(&self, properties: &Properties) -> Result<Self> {
        let property = |name: &str| properties.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        let invalid = |key: &str, why: SparkError| error!("the property {key} is not valid: {why}");
        let mut format = self.clone();
        match &mut format {
            Self::Parquet(options) if let Some((key, name)) = property("parquet.compression") => {
                options.default_to(ParquetCodec::named(name).map_err(|why| invalid(key, why))?);
            }
            Self::Avro(options) if let Some((key, name)) = property("avro.output.codec") => {
                options.default_to(AvroCodec::named(name).map_err(|why| invalid(key, why))?);
            }
            _ => {}
        }
        Ok(format)
    }

    /// The format in which a statement writes a table's files.
    pub fn for_writing(&self, table: &TableDefinition, settings: &TableSettings) -> Result<Self> {
        let mut format = self.with_properties(&table.properties)?.with_settings(settings)?;
        if let Self::Avro(options) = &mut format {
            options.default_to_schema_of(&table.data_columns().cloned().collect::<Vec<_>>())?;
        }
        Ok(format)
    }

    /// The columns that the format or its options fix, whatever the files are.
    pub fn stated_columns(&self) -> Result<Option<Vec<Field>>> {
        Ok(match self {
            Self::Plain(_) => Some(vec![plain::column()]),
            Self::Binary => Some(binary::columns()),
            Self::Avro(options) => options.given_schema()?.map(|json| avro::columns_of_schema(&json)).transpose()?,
            _ => None,
        })
    }

    /// The options of a format that is text.
    fn text(&self) -> Option<&TextOptions> {
        match self {
            Self::Parquet(_) | Self::Avro(_) | Self::Orc(_) | Self::Binary => None,
            Self::Csv(CsvOptions { text, .. }) | Self::Json(JsonOptions { text, .. }) => Some(text),
            Self::Plain(PlainOptions { text }) | Self::Delimited(DelimitedOptions { text, .. }) => Some(text),
        }
    }

    pub fn check_writable(&self) -> Result<(), SparkError> {
        match self {
            Self::Orc(_) => refuse!(Unsupported, "writing the format orc is not supported; write parquet instead"),
            Self::Binary => refuse!(BinaryFileWrite, "the format binaryFile cannot be written"),
            _ => Ok(()),
        }
    }

    /// For each task, where it would rather run, and its splits.
    pub fn plan_splits(
        &self,
        files: &[impl std::borrow::Borrow<FileInfo>],
        sizes: SplitSizes,
        driver: &Driver,
    ) -> Vec<(Vec<Location>, Vec<Split>)> {
        let places = &driver.settings().data_locations;
        let is_splittable = !matches!(self, Self::Binary) && self.text().is_none_or(TextOptions::is_splittable);
        let tasks = plan_splits(files, sizes, is_splittable, |path| places.of(path));
        tasks.into_iter().map(|(places, splits)| (places.to_vec(), splits)).collect()
    }

    /// A guess at what a file's rows take in memory.
    pub fn decoded_bytes(&self, file: &FileInfo) -> u64 {
        let is_compressed = self.text().is_none() || !Split::can_cut(file);
        file.bytes * if is_compressed { 4 } else { 2 }
    }
}
