//! Publishes a write to a folder, and decides which partitions it replaces.

use std::collections::BTreeSet;

use firesteel_storage::files::canonical;
use firesteel_storage::input::Listing;
use firesteel_storage::output::{Destination, Partitions, SaveMode, Staged, StagedFile, Staging};
use firesteel_types::{ErrorClass, Semantics, SparkError, Value, refuse, same_name};

use super::FolderTable;
use crate::{Engine, Error, FileWriter, Result, TableDefinition, TableSettings, Write, WriteMode, partitions};

/// The partitions that an `INSERT OVERWRITE` replaces, if that is not all of them.
enum Replaced {
    /// Those with these folders, such as `year=2026/`, for each partition column that has one.
    Matching(Vec<Option<String>>),
    /// Those that get rows.
    Written,
}

pub fn publish(table: &FolderTable, write: Write<'_>, engine: &dyn Engine) -> Result<()> {
    let FolderTable { definition, options, .. } = table;
    let settings = engine.table_settings()?;
    let replaced = match &write.mode {
        WriteMode::Overwrite(values) => Replaced::choose(table, values, &settings)?,
        _ => None,
    };
    let mode = match write.mode {
        WriteMode::Create => SaveMode::Create,
        WriteMode::ErrorIfExists => SaveMode::ErrorIfExists,
        WriteMode::Append => SaveMode::Append,
        WriteMode::Overwrite(_) if replaced.is_some() => SaveMode::Append,
        WriteMode::Overwrite(_) | WriteMode::Replace => SaveMode::Overwrite,
    };
    if mode == SaveMode::Append {
        // This refuses a folder whose layout is not the table's.
        table.files(&Listing::tree_or_empty(&definition.path)?)?;
    }
    if write.job.is_some() {
        options.files.check_writable()?;
        if definition.path.contains(['*', '?', '{']) || options.base_path.is_some() {
            refuse!("{} is not one whole folder, so it cannot be written to", definition.path);
        }
    }
    let destination =
        Destination { folder: canonical(&definition.path)?, mode, inputs: write.inputs, protected: write.protected };
    save(engine, destination, |staging| {
        let Some(job) = write.job else { return Ok(Staged::default()) };
        let files = job(FileWriter::new(definition, &options.files, staging, &settings))?;
        let replaced = replaced.map(|replaced| replaced.partitions(definition, &files, &settings.semantics));
        Ok(Staged { files, replaced })
    })
}

/// [`Driver::save`](firesteel_runtime::Driver::save), but an error of `stage` comes back as it was.
fn save<'a>(
    engine: &dyn Engine,
    destination: Destination,
    stage: impl FnOnce(Staging) -> Result<Staged<'a>>,
) -> Result<()> {
    let mut cause = None;
    let folder = destination.folder.clone();
    let saved = engine.driver().save(engine.identity(), destination, |staging| {
        stage(staging).map_err(|error| match cause.insert(error) {
            Error::Job(error) => error.clone(),
            other => firesteel_runtime::Error::msg(other),
        })
    });
    saved.map_err(|error| {
        let prefix = format!("{}: ", engine.identity());
        let mut refusal = SparkError::new(error.to_string().trim_start_matches(&prefix));
        if firesteel_runtime::is_existing_output(&error) {
            refusal = refusal.of_class(ErrorClass::PathAlreadyExists).with("outputPath", &folder);
        }
        cause.unwrap_or(refusal.into())
    })
}

impl Replaced {
    /// `values` are those of the `PARTITION` clause. `None` if the whole table is replaced.
    fn choose(table: &FolderTable, values: &[Option<Value<'_>>], settings: &TableSettings) -> Result<Option<Self>> {
        let is_dynamic = table.options.overwrites_dynamically.unwrap_or(settings.overwrites_dynamically);
        if is_dynamic && values.iter().any(Option::is_none) {
            return Ok(Some(Self::Written));
        }
        let mut folders = Vec::new();
        for (column, value) in table.definition.partition_columns().zip(values) {
            let ty = column.ty.without_lengths();
            let folder = |value| partitions::folder(&column.name, value, &ty, &settings.semantics);
            folders.push(value.as_ref().map(folder).transpose()?);
        }
        Ok(folders.iter().any(Option::is_some).then_some(Self::Matching(folders)))
    }

    fn partitions<'a>(
        self,
        definition: &'a TableDefinition,
        files: &[StagedFile],
        semantics: &'a Semantics,
    ) -> Partitions<'a> {
        let written: BTreeSet<String> = files.iter().map(|file| file.folder.clone()).collect();
        let includes = move |folder: &str| {
            let names = canonical_names(definition, folder, semantics)
                .map_err(|error| firesteel_storage::Error::Refused(error.to_string()))?;
            Ok(names.is_some_and(|names| match &self {
                Self::Matching(fixed) => {
                    fixed.iter().zip(&names).all(|(fixed, name)| fixed.as_ref().is_none_or(|fixed| fixed == name))
                }
                Self::Written => {
                    let start = names.concat();
                    written.range(start.clone()..).next().is_some_and(|folder| folder.starts_with(&start))
                }
            }))
        };
        Partitions { depth: definition.partitioned_by.len(), includes: Box::new(includes) }
    }
}

/// The names that we would give to each level of a partition's folder: `MONTH=09` is `month=9/`. `None` if the folder is
/// not for the table's columns.
fn canonical_names(definition: &TableDefinition, folder: &str, semantics: &Semantics) -> Result<Option<Vec<String>>> {
    let Ok(levels) = partitions::levels("", &format!("/{folder}/")) else { return Ok(None) };
    let mut names = Vec::new();
    for (column, level) in definition.partition_columns().zip(&levels) {
        if !same_name(&column.name, &level.column) {
            return Ok(None);
        }
        let ty = column.ty.without_lengths();
        let value = partitions::value(&column.name, level.value.as_deref(), &ty, semantics.zone)?;
        names.push(partitions::folder(&column.name, &value, &ty, semantics)?);
    }
    Ok(Some(names))
}
