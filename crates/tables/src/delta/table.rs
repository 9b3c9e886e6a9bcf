//! A snapshot of a Delta table, as a query scans it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use datafusion::logical_expr::Expr;
use firesteel_analyzer::Moment;
use firesteel_storage::files::FileInfo;
use firesteel_storage::input::{Listing, Split};
use firesteel_types::{Field, Semantics, SparkType, error, position, refuse, text};

use super::DeltaOptions;
use super::actions::{Add, whole_path};
use super::folder::DeltaFolder;
use super::metadata::properties_of;
use super::schema::{Casting, Layout, as_shown, merged};
use super::skipping::FileFilter;
use super::snapshot::{Replay, Snapshot};
use crate::files::parquet::mapping::{ColumnMapping, PHYSICAL_NAME};
use crate::files::{FileFormat, ROW_ID, metadata};
use crate::folder::Selection;
use crate::{
    Engine, FileScan, FileTask, PartitionValues, Result, ScanPlan, ScanTask, Table, TableDefinition, TableFormat,
    TableSpec, partitions,
};

/// One version of a Delta table.
#[derive(Clone)]
pub struct DeltaTable {
    pub(super) folder: Arc<DeltaFolder>,
    pub(super) snapshot: Arc<Snapshot>,
    definition: TableDefinition,
    /// Whether the version was asked for, and so stays.
    is_fixed: bool,
    pub(super) source: FileSource,
}

/// Which files a scan reads.
#[derive(Clone)]
pub(super) enum FileSource {
    /// Those that pass its filters.
    Snapshot,
    /// The same, with an id for each row.
    SnapshotWithRowIds,
    /// These, shared out among tasks by their sizes.
    Files(Vec<FileTask>),
    /// These, with a task for each group.
    Groups(Vec<Vec<FileTask>>),
}

/// What a task needs to read all of a file.
pub(super) fn file_task(add: &Add, snapshot: &Snapshot) -> Result<FileTask> {
    let table = &snapshot.log.table;
    let Layout { partitioned_by, physical_names, .. } = &snapshot.layout;
    let file = FileInfo {
        path: whole_path(table, &add.path)?,
        bytes: add.size,
        version: None,
        modified_millis: add.modification_time,
    };
    Ok(FileTask {
        split: Split::whole(file),
        partition_values: partitioned_by
            .iter()
            .map(|&at| add.partition_value(&physical_names[at]).map(str::to_owned))
            .collect(),
        deleted: add.deletion_vector.iter().map(|vector| vector.rows(table)).collect::<Result<_>>()?,
        number: 0,
    })
}

/// The name that we would give to each level of a file's folder, such as `year=2026/`.
pub(super) fn partition_names(add: &Add, layout: &Layout, semantics: &Semantics) -> Result<Vec<String>> {
    let name = |&at: &usize| {
        let (column, ty) = (&layout.columns[at].name, layout.columns[at].ty.without_lengths());
        let value = partitions::value(column, add.partition_value(&layout.physical_names[at]), &ty, semantics.zone)?;
        partitions::folder(column, &value, &ty, semantics)
    };
    Ok(layout.partitioned_by.iter().map(name).collect::<Result<_, _>>()?)
}

impl DeltaTable {
    /// The table at a definition's path, in the version that its options ask for. The log says what the columns are.
    pub fn open(stored: &TableDefinition, engine: &dyn Engine) -> Result<Self> {
        let TableFormat::Delta(options) = &stored.format else {
            refuse!(Internal, "{} is not in the format delta", stored.path)
        };
        let zone = engine.table_settings()?.semantics.zone;
        let instant = |written: &String| match text::parse(written, &SparkType::Timestamp, zone) {
            Some(value) => Ok(Moment::Instant(value.int())),
            None => Err(error!("the option timestampAsOf is not valid: '{written}' is not a timestamp")),
        };
        let moment = options.version.map(Moment::Version).or(options.timestamp.as_ref().map(instant).transpose()?);
        Self::open_at(stored, moment, engine)
    }

    /// The table at a definition's path, as it was at a moment, or else as it is.
    pub fn open_at(stored: &TableDefinition, moment: Option<Moment>, engine: &dyn Engine) -> Result<Self> {
        let folder = DeltaFolder::open(&stored.path, engine)?;
        let snapshot = moment.map_or_else(|| folder.latest().cloned(), |moment| folder.at(moment))?;
        let definition = TableDefinition {
            columns: snapshot.layout.columns.clone(),
            partitioned_by: snapshot.layout.partitioned_by.clone(),
            properties: properties_of(&snapshot.metadata),
            ..stored.clone()
        };
        Ok(Self { folder, snapshot, definition, is_fixed: moment.is_some(), source: FileSource::Snapshot })
    }

    /// A definition that has only a path and options. The table need not exist.
    pub fn definition_at(spec: &TableSpec) -> TableDefinition {
        spec.definition_with(Vec::new(), Vec::new())
    }

    /// The table at a path. Any columns that are given must be its own.
    pub(crate) fn discover(spec: TableSpec, engine: &dyn Engine) -> Result<Self> {
        let table = Self::open(&Self::definition_at(&spec), engine)?;
        let shape = |columns: &[Field]| {
            let mut shape: Vec<_> =
                columns.iter().map(|it| (it.name.to_lowercase(), it.ty.without_lengths().to_string())).collect();
            shape.sort();
            shape
        };
        if !spec.columns.is_empty() && shape(&spec.columns) != shape(&table.definition.columns) {
            let own = SparkType::Struct(table.definition.columns.as_slice().into());
            refuse!(
                DeltaDefinitionDiffers,
                "the columns that are given are not those of the Delta table {}, which has {own}",
                spec.path
            );
        }
        Ok(table)
    }

    /// The same table, whose last metadata column identifies each row to a [`DataWriter`](super::DataWriter).
    #[must_use]
    pub fn with_row_ids(&self) -> Self {
        Self { source: FileSource::SnapshotWithRowIds, ..self.clone() }
    }

    pub(super) fn reading(&self, source: FileSource) -> Self {
        Self { source, ..self.clone() }
    }

    pub(super) fn filter(&self, filters: &[Expr], engine: &dyn Engine) -> Result<FileFilter> {
        Ok(FileFilter::new(&self.definition, &self.snapshot.layout, filters, engine.table_settings()?.semantics.zone))
    }

    /// How many files the table has, and those that pass the filters, oldest first.
    fn matching_files(&self, filters: &[Expr], engine: &dyn Engine) -> Result<(usize, Vec<FileTask>)> {
        let filter = self.filter(filters, engine)?;
        let has_row_ids = matches!(self.source, FileSource::SnapshotWithRowIds);
        let mut reads = self.folder.reads.lock();
        let mut count = 0;
        let mut tasks = Vec::new();
        self.snapshot.files(if has_row_ids { Replay::FilesWithStatistics } else { filter.needs() }, |files| {
            count += files.len();
            for add in filter.keep(files)? {
                let task = FileTask { number: reads.numbered.len() as u32, ..file_task(&add, &self.snapshot)? };
                reads.paths.extend((!self.is_fixed).then(|| task.split.file.path.clone()));
                reads.numbered.extend(has_row_ids.then_some(add));
                tasks.push(task);
            }
            Ok(())
        })?;
        if !self.is_fixed {
            reads.note_filter(filter);
        }
        tasks.sort_by(|a, b| {
            (a.split.file.modified_millis, &a.split.file.path).cmp(&(b.split.file.modified_millis, &b.split.file.path))
        });
        Ok((count, tasks))
    }

    fn format(&self) -> FileFormat {
        FileFormat::Parquet(self.options().files)
    }

    /// The options that the table was opened with.
    pub fn options(&self) -> DeltaOptions {
        if let TableFormat::Delta(options) = &self.definition.format {
            options.clone()
        } else {
            DeltaOptions::default()
        }
    }

    /// A DataFrame from before the table mapped its columns knows them by their own names, which are then the physical ones.
    fn mapping(&self) -> ColumnMapping {
        let is_mapped = self.definition.columns.iter().all(|column| column.metadata.contains_key(PHYSICAL_NAME));
        if is_mapped { self.snapshot.layout.mapping } else { ColumnMapping::None }
    }

    fn shared_out(&self, files: &[FileTask], engine: &dyn Engine) -> Result<Vec<ScanTask>> {
        let by_path: HashMap<_, _> = files.iter().map(|file| (&file.split.file.path, file)).collect();
        if by_path.len() < files.len() {
            refuse!("the log of {} is damaged: it has a file twice", self.folder.path());
        }
        let infos: Vec<_> = files.iter().map(|file| file.split.file.clone()).collect();
        let tasks = self.format().plan_splits(&infos, engine.table_settings()?.split_sizes, engine.driver());
        let part = |split: Split| {
            let file = by_path[&split.file.path].clone();
            FileTask { split, ..file }
        };
        Ok(tasks
            .into_iter()
            .map(|(hints, splits)| ScanTask { hints, files: splits.into_iter().map(part).collect() })
            .collect())
    }

    /// Whether the files of a later version can still be read as this one's columns.
    fn can_read(&self, later: &Layout) -> bool {
        let physical_name = |column: &Field| column.metadata_text(PHYSICAL_NAME).unwrap_or_else(|| column.name.clone());
        let is_kept = |own: &Field| {
            let Some(now) = position(&later.columns, &own.name).map(|at| &later.columns[at]) else { return false };
            let now_and_own = merged(std::slice::from_ref(now), std::slice::from_ref(own), Casting::Lossless);
            let has_grown_only = own.ty.is_nested() && now_and_own.is_ok_and(|merged| merged[0] == *now);
            physical_name(now) == physical_name(own)
                && now.name == own.name
                && (now.ty.is_same(&own.ty) || has_grown_only)
        };
        let partitions = later.partitioned_by.iter().map(|&at| &later.columns[at].name);
        self.definition.columns.iter().all(is_kept)
            && partitions.eq(self.definition.partition_columns().map(|column| &column.name))
    }
}

impl Table for DeltaTable {
    fn definition(&self) -> &TableDefinition {
        &self.definition
    }

    fn columns(&self) -> Vec<Field> {
        self.definition.columns.iter().map(as_shown).collect()
    }

    fn metadata_columns(&self) -> Vec<Field> {
        let row_id =
            matches!(self.source, FileSource::SnapshotWithRowIds).then(|| Field::new(ROW_ID, SparkType::BigInt, false));
        [metadata::column(&self.format(), &self.definition.columns)].into_iter().chain(row_id).collect()
    }

    fn listing(&self) -> Result<Arc<Listing>> {
        Ok(Arc::new(Listing::of_logged_table(self.folder.path())?))
    }

    fn is_outdated_by(&self, _: &str) -> bool {
        false
    }

    fn uses_filters(&self) -> bool {
        true
    }

    fn plan_scan(&self, filters: &[Expr], engine: &dyn Engine) -> Result<ScanPlan> {
        let (count, files) = match &self.source {
            FileSource::Snapshot | FileSource::SnapshotWithRowIds => self.matching_files(filters, engine)?,
            FileSource::Files(files) => (files.len(), files.clone()),
            FileSource::Groups(groups) => (groups.iter().map(Vec::len).sum(), groups.concat()),
        };
        let tasks = match &self.source {
            FileSource::Groups(groups) => {
                groups.iter().map(|files| ScanTask { hints: Vec::new(), files: files.clone() }).collect()
            }
            _ => self.shared_out(&files, engine)?,
        };
        let format = self.format();
        // A Delta table's old files never get a later column's default.
        let columns = self.definition.columns.iter().map(crate::defaults::without).collect();
        let scan = FileScan::new(&TableDefinition { columns, ..self.definition.clone() }, &format, engine)?;
        Ok(ScanPlan {
            scan: scan.mapped(self.mapping(), &self.definition.columns),
            tasks,
            files: count,
            files_read: files.len(),
            bytes: files.iter().map(|file| format.decoded_bytes(&file.split.file)).sum(),
        })
    }

    fn partitions(&self, matching: &PartitionValues, engine: &dyn Engine) -> Result<BTreeSet<String>> {
        let semantics = engine.table_settings()?.semantics;
        let selection = Selection::new(&self.definition, matching, &semantics)?;
        let mut found = BTreeSet::new();
        self.snapshot.each_file(Replay::Files, |add| {
            let names = Some(partition_names(&add, &self.snapshot.layout, &semantics)?)
                .filter(|names| selection.includes(names));
            found.extend(names.map(|names| names.concat().trim_end_matches('/').to_owned()));
            Ok(())
        })?;
        Ok(found)
    }

    /// As in Delta, a DataFrame keeps the columns that it was made with, and reads the rows that the table has now.
    fn renewed(&self, engine: &dyn Engine) -> Result<Option<Arc<dyn Table>>> {
        if self.is_fixed {
            return Ok(None);
        }
        let now = Self::open_at(&self.definition, None, engine)?;
        if !self.can_read(&now.snapshot.layout) {
            refuse!(
                DeltaSchemaChanged,
                "the columns of {} have changed since the DataFrame was made; read the table again",
                self.folder.path()
            );
        }
        Ok(Some(Arc::new(Self { definition: self.definition.clone(), ..now })))
    }

    fn data_files(&self) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        self.snapshot
            .each_file(Replay::Files, |add| whole_path(self.folder.path(), &add.path).map(|path| paths.push(path)))?;
        Ok(paths)
    }
}
