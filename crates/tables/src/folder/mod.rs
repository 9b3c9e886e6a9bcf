//! A table that is all the files in a folder. Folders named `column=value` hold its partitions.

mod columns;
mod filter;
mod listed;
mod scan;
mod selection;
mod write;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use datafusion::logical_expr::Expr;
use firesteel_plan::Options;
use firesteel_storage::files::{FileInfo, canonical, file_system};
use firesteel_storage::input::Listing;
use firesteel_types::{Field, SparkError, TimeParser, error, refuse, same_name};

use crate::files::{FileFormat, SkippedFiles, metadata};
use crate::options::{OptionList, OptionReader, choice, flag, option_list};
use crate::partitions::{self, Level};
use crate::{
    Engine, ListedPartition, PartitionValues, Result, ScanPlan, Table, TableDefinition, TableSettings, TableType,
    as_nullable,
};
pub use columns::{check_columns, declare, discover};
use filter::FileFilter;
pub use selection::{Selection, canonical_names};
pub use write::publish;

/// The options of a folder, and of the files in it.
#[derive(Clone, Debug)]
pub struct FolderOptions {
    /// The options as they were written, and the parser that their patterns were checked with.
    given: (Options, TimeParser),
    files: FileFormat,
    is_recursive: bool,
    base_path: Option<String>,
    overwrites_dynamically: Option<bool>,
    filter: FileFilter,
    skips_corrupt: Option<bool>,
    skips_missing: Option<bool>,
    /// Zero is no limit.
    max_records: Option<usize>,
    /// What a DataFrame reads beside the first of its paths.
    other_paths: Vec<String>,
}

const OPTIONS: OptionList<FolderOptions> = option_list! {
    "recursiveFileLookup": is_recursive = |text| flag(text)?;
    "basePath": base_path = |text| Some(text.into());
    "partitionOverwriteMode": overwrites_dynamically = |text| Some(choice(text, [("static", false), ("dynamic", true)])?);
    "ignoreCorruptFiles": skips_corrupt = |text| Some(flag(text)?);
    "ignoreMissingFiles": skips_missing = |text| Some(flag(text)?);
    "maxRecordsPerFile": max_records = |text| Some(max_records(text)?);
};

fn max_records(text: &str) -> Result<usize, SparkError> {
    let number: i64 = text.trim().parse().map_err(|_| error!("'{text}' is not a whole number"))?;
    Ok(number.try_into().unwrap_or(0))
}

/// What the manual says of a format of files.
pub struct FormatSummary {
    /// What follows `USING`.
    pub name: &'static str,
    /// Whether it is written as well as read.
    pub is_writable: bool,
    /// The names of its options.
    pub options: Vec<&'static str>,
}

/// Every format of files.
pub fn file_formats() -> Result<Vec<FormatSummary>, SparkError> {
    let summary = |name| {
        let mut folder = FolderOptions::plain(name)?;
        let none = Options::default();
        let options = folder.read(&none, TimeParser::default()).known_names().to_vec();
        Ok(FormatSummary { name, is_writable: folder.files.check_writable().is_ok(), options })
    };
    FileFormat::NAMES.into_iter().map(summary).collect()
}

impl FolderOptions {
    pub(crate) fn has_files_like(&self, other: &Self) -> bool {
        std::mem::discriminant(&self.files) == std::mem::discriminant(&other.files)
    }

    pub(crate) fn plain(format: &str) -> Result<Self, SparkError> {
        Ok(Self {
            given: (Options { format: format.to_lowercase(), pairs: Vec::new() }, TimeParser::default()),
            files: FileFormat::named(format)?,
            is_recursive: false,
            base_path: None,
            overwrites_dynamically: None,
            filter: FileFilter::default(),
            skips_corrupt: None,
            skips_missing: None,
            max_records: None,
            other_paths: Vec::new(),
        })
    }

    /// Whether an overwrite with these values in its `PARTITION` clause replaces only the partitions that get rows.
    pub(crate) fn is_dynamic(&self, values: &PartitionValues, settings: &TableSettings) -> bool {
        self.overwrites_dynamically.unwrap_or(settings.overwrites_dynamically) && values.iter().any(Option::is_none)
    }

    fn skipped(&self, settings: &TableSettings) -> SkippedFiles {
        let SkippedFiles { corrupt, missing } = settings.files.skipped;
        SkippedFiles { corrupt: self.skips_corrupt.unwrap_or(corrupt), missing: self.skips_missing.unwrap_or(missing) }
    }

    fn max_records(&self, settings: &TableSettings) -> Option<NonZeroUsize> {
        self.max_records.map_or(settings.files.max_records, NonZeroUsize::new)
    }

    pub(crate) fn file_format(&self) -> &FileFormat {
        &self.files
    }

    pub(crate) fn as_given(&self) -> (&Options, TimeParser) {
        (&self.given.0, self.given.1)
    }

    pub(crate) fn also_reading(self, paths: &[String]) -> Self {
        Self { other_paths: paths.to_vec(), ..self }
    }

    /// The files at `path` and at the other paths, all of which must exist.
    fn list(&self, path: &str) -> Result<Listing> {
        Ok(Listing::trees([path].into_iter().chain(self.other_paths.iter().map(String::as_str)))?)
    }

    pub(crate) fn with_options(mut self, options: &Options, parser: TimeParser) -> Result<Self, Vec<SparkError>> {
        self.read(options, parser).finish().map(|()| Self { given: (options.clone(), parser), ..self })
    }

    fn read<'o>(&mut self, options: &'o Options, parser: TimeParser) -> OptionReader<'o> {
        let mut reader = OptionReader::new(options);
        reader.fill(self, OPTIONS);
        self.filter.read(&mut reader);
        self.files.read_options(&mut reader, parser);
        reader
    }

    /// The files of a listing, each with what its folders say. An empty file has no rows in any format.
    fn data_files<'a>(&self, listing: &'a Listing) -> Result<Vec<DataFile<'a>>> {
        let base = self.base_path.as_deref().map(canonical).transpose()?;
        let mut files = Vec::new();
        let mut last_folder = None;
        let mut levels = Rc::default();
        for (root, info) in
            listing.files_with_roots().filter(|(_, info)| info.bytes > 0 && self.filter.has_name_of(info))
        {
            let root = base.as_deref().unwrap_or(root);
            let folder = (root, info.path.rsplit_once('/').map(|(folder, _)| folder));
            if !self.is_recursive && last_folder.replace(folder) != Some(folder) {
                levels = partitions::levels(root, &info.path)?.into();
            }
            files.push(DataFile { info, levels: Rc::clone(&levels) });
        }
        Ok(files)
    }
}

struct DataFile<'a> {
    info: &'a FileInfo,
    /// The folders between the table's and the file. A folder's files share them.
    levels: Rc<[Level]>,
}

pub struct FolderTable {
    definition: TableDefinition,
    options: FolderOptions,
    /// It is taken when the table is first read.
    snapshot: OnceLock<Snapshot>,
}

struct Snapshot {
    listing: Arc<Listing>,
    /// The partitions that the catalog listed.
    listed: Vec<ListedPartition>,
}

impl FolderTable {
    pub fn new(definition: TableDefinition, options: FolderOptions) -> Self {
        Self { definition, options, snapshot: OnceLock::new() }
    }

    /// A table's folder need not exist before its first write, but a view's files must.
    fn list(&self) -> Result<Snapshot> {
        let definition = &self.definition;
        let listed = definition.listed_partitions()?;
        let listing = match definition.table_type {
            TableType::View => self.options.list(&definition.path)?,
            _ if listed.is_empty() => Listing::tree_or_empty(&definition.path)?,
            _ => Listing::trees_or_empty(listed::folders(definition, &listed)?.iter().map(String::as_str))?,
        };
        Ok(Snapshot { listing: Arc::new(listing), listed })
    }

    fn snapshot(&self) -> Result<&Snapshot> {
        if let Some(snapshot) = self.snapshot.get() {
            return Ok(snapshot);
        }
        let snapshot = self.list()?;
        let path = &self.definition.path;
        if snapshot.listing.files().is_empty() && self.definition.table_type != TableType::View && !exists(path)? {
            tracing::warn!("{path} does not exist, so its table has no rows yet");
        }
        Ok(self.snapshot.get_or_init(|| snapshot))
    }

    /// The files of a listing, which must all be in folders for exactly the partition columns.
    fn files<'a>(&self, listing: &'a Listing, listed: &[ListedPartition]) -> Result<Vec<DataFile<'a>>> {
        let wanted: Vec<_> = self.definition.partition_columns().map(|column| column.name.as_str()).collect();
        let mut files = match listed.is_empty() && !self.definition.registry.is_complete() {
            true => self.options.data_files(listing)?,
            false => listed::data_files(&self.definition, listing, listed)?,
        };
        files.retain(|file| self.options.filter.has_name_of(file.info));
        for DataFile { info, levels } in &files {
            let found = levels.iter().map(|level| level.column.as_str());
            if levels.len() != wanted.len() || !found.clone().zip(&wanted).all(|(found, name)| same_name(found, name)) {
                refuse!(
                    "{} is in folders for ({}), but the table is partitioned by ({})",
                    info.path,
                    found.collect::<Vec<_>>().join(", "),
                    wanted.join(", ")
                );
            }
        }
        Ok(files)
    }
}

impl Table for FolderTable {
    fn definition(&self) -> &TableDefinition {
        &self.definition
    }

    fn columns(&self) -> Vec<Field> {
        as_nullable(&self.definition.columns)
    }

    fn metadata_columns(&self) -> Vec<Field> {
        vec![metadata::column(&self.options.files, &self.definition.columns)]
    }

    fn listing(&self) -> Result<Arc<Listing>> {
        Ok(Arc::clone(&self.snapshot()?.listing))
    }

    fn is_outdated_by(&self, folder: &str) -> bool {
        self.snapshot.get().is_some_and(|snapshot| snapshot.listing.overlaps(folder))
    }

    fn uses_filters(&self) -> bool {
        !self.definition.partitioned_by.is_empty()
    }

    fn plan_scan(&self, filters: &[Expr], engine: &dyn Engine) -> Result<ScanPlan> {
        scan::plan(self, filters, engine)
    }

    fn partitions(&self, matching: &PartitionValues, engine: &dyn Engine) -> Result<BTreeSet<String>> {
        selection::list(self, matching, &engine.table_settings()?.semantics)
    }
}

fn exists(path: &str) -> Result<bool> {
    let path = canonical(path)?;
    Ok(file_system(&path)?.stat(&path)?.is_some())
}
