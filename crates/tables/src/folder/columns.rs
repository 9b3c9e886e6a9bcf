//! Finds and checks the columns of a new table.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, OnceLock};

use firesteel_types::{Field, SparkType, error, position, refuse};

use super::{DataFile, FolderOptions, FolderTable, Snapshot, exists};
use crate::files::{FileFormat, binary, inference, plain};
use crate::{Engine, Result, TableSpec, TableType, defaults, partitions};

/// A table whose columns are all given. Its partition columns move to the end.
pub fn declare(spec: &TableSpec, options: &FolderOptions) -> Result<FolderTable> {
    let mut columns = spec.columns.clone();
    let mut data_columns = columns.len();
    for name in &spec.partitioned_by {
        if name.starts_with('.') {
            refuse!("a table cannot be partitioned by {name}: its folders would be hidden");
        }
        let Some(at) = position(&columns[..data_columns], name) else {
            let error = error!(ColumnNotDefined, "the table has no column {name} left to be partitioned by");
            return Err(error.with("colName", name).into());
        };
        columns[at..].rotate_left(1);
        data_columns -= 1;
    }
    if data_columns == 0 {
        refuse!(AllColumnsPartition, "a table cannot be partitioned by all its columns");
    }
    let partitioned_by = (data_columns..columns.len()).collect();
    checked(spec, options, columns, partitioned_by)
}

/// A table whose folders, and unless the columns are given its files, say what columns it has.
pub fn discover(spec: &TableSpec, options: &FolderOptions, engine: &dyn Engine) -> Result<FolderTable> {
    let has_columns = !spec.columns.is_empty();
    if has_columns && spec.table_type != TableType::View && (!spec.partitioned_by.is_empty() || !exists(&spec.path)?) {
        return declare(spec, options);
    }
    let listing = Arc::new(options.list(&spec.path)?);
    let files = options.data_files(&listing)?;
    let found = partition_columns(&files)?;
    let table = if has_columns {
        let partitioned_by = found.iter().map(|column| column.name.clone()).collect();
        let mut spec = TableSpec { partitioned_by, ..spec.clone() };
        let undeclared: Vec<_> =
            found.into_iter().filter(|column| position(&spec.columns, &column.name).is_none()).collect();
        spec.columns.extend(undeclared);
        declare(&spec, options)?
    } else {
        let settings = engine.table_settings()?;
        let is_in_time = options.filter.time_test(settings.semantics.zone)?;
        let infos: Vec<_> = files.iter().map(|file| file.info.clone()).filter(is_in_time).collect();
        let mut columns = inference::columns(engine, &spec.path, &infos, &options.files, options.skipped(&settings))?;
        let partitioned_by = found.into_iter().map(|column| replace_or_add(&mut columns, column)).collect();
        checked(spec, options, columns, partitioned_by)?
    };
    Ok(FolderTable { snapshot: OnceLock::from(Snapshot { listing, listed: Vec::new() }), ..table })
}

/// The columns that the deepest file's folders name, with the types of all the folders' values.
fn partition_columns(files: &[DataFile<'_>]) -> Result<Vec<Field>> {
    let deepest = files.iter().map(|file| &*file.levels).max_by_key(|levels| levels.len());
    let mut columns = Vec::new();
    for (depth, level) in deepest.into_iter().flatten().enumerate() {
        let values: BTreeSet<_> = files.iter().filter_map(|file| file.levels.get(depth)?.value.as_deref()).collect();
        columns.push(Field::new(&level.column, partitions::infer(values.into_iter())?, true));
    }
    Ok(columns)
}

/// Puts a column in the place of the one with its name, or else at the end, and gives its position.
fn replace_or_add(columns: &mut Vec<Field>, column: Field) -> usize {
    let Some(at) = position(columns, &column.name) else {
        columns.push(column);
        return columns.len() - 1;
    };
    columns[at] = column;
    at
}

/// Fails unless a table in this format can have these columns.
pub fn check_columns(path: &str, format: &FileFormat, columns: &[Field], partitioned_by: &[usize]) -> Result<()> {
    columns.iter().try_for_each(|column| defaults::check_format(column, format))?;
    let mut seen = HashSet::new();
    for (at, Field { name, ty, .. }) in columns.iter().enumerate() {
        if !seen.insert(name.to_lowercase()) {
            let error = error!(ColumnAlreadyExists, "{path} would have two columns called {name}");
            return Err(error.with("columnName", name).into());
        }
        let is_text = !ty.is_nested() && !ty.is_binary() && *ty != SparkType::Variant;
        let takes_variants = matches!(format, FileFormat::Parquet(_) | FileFormat::Json(_));
        let is_storable = !ty.holds(&|ty| ty.is_void() || ty.is_interval() || *ty == SparkType::Calendar)
            && (takes_variants || !ty.holds_variant());
        if partitioned_by.contains(&at) && !(is_text && is_storable) {
            let error = error!(InvalidPartitionType, "the column {name} is {ty}, which a folder's name cannot hold");
            return Err(error.with("type", ty.sql()).into());
        }
        if !is_storable || matches!(format, FileFormat::Csv(_)) && !is_text {
            let error = error!(TypeNotInFormat, "the column {name} is {ty}, which this format cannot hold");
            return Err(error.with("columnName", name).with("columnType", ty.sql()).into());
        }
    }
    Ok(())
}

fn checked(
    spec: &TableSpec,
    options: &FolderOptions,
    columns: Vec<Field>,
    partitioned_by: Vec<usize>,
) -> Result<FolderTable> {
    check_columns(&spec.path, &options.files, &columns, &partitioned_by)?;
    let stored = columns.iter().enumerate().filter(|(at, _)| !partitioned_by.contains(at));
    let stored: Vec<_> = stored.map(|(_, column)| column).collect();
    match options.files {
        FileFormat::Plain(_) => plain::check_columns(&stored)?,
        FileFormat::Binary => binary::check_columns(&stored)?,
        _ => {}
    }
    Ok(FolderTable::new(spec.definition_with(columns, partitioned_by), options.clone()))
}
