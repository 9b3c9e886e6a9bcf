//! The partitions that a `PARTITION` clause picks out.

use std::collections::BTreeSet;

use firesteel_types::{Semantics, same_name};

use super::FolderTable;
use crate::partitions::{self, Level};
use crate::{ListedPartition, PartitionValues, Result, TableDefinition};

/// For each partition column that has a value, its folder, such as `year=2026/`.
pub struct Selection(Vec<Option<String>>);

impl Selection {
    pub fn new(definition: &TableDefinition, values: &PartitionValues, semantics: &Semantics) -> Result<Self> {
        let mut folders = Vec::new();
        for (column, value) in definition.partition_columns().zip(values) {
            let ty = column.ty.without_lengths();
            let folder = |value| partitions::folder(&column.name, value, &ty, semantics);
            folders.push(value.as_ref().map(folder).transpose()?);
        }
        Ok(Self(folders))
    }

    pub fn is_everything(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    /// Whether the folder with these [canonical names](canonical_names) is picked, or is on the way to one that may be.
    pub fn includes(&self, names: &[String]) -> bool {
        self.0.iter().zip(names).all(|(fixed, name)| fixed.as_ref().is_none_or(|fixed| fixed == name))
    }
}

/// The partitions that have files now or are listed, each as `year=2026/month=9`.
pub fn list(table: &FolderTable, matching: &PartitionValues, semantics: &Semantics) -> Result<BTreeSet<String>> {
    let definition = &table.definition;
    let selection = Selection::new(definition, matching, semantics)?;
    let listed = definition.listed_partitions()?;
    let picker = definition.picker(matching, semantics)?;
    let is_shown =
        |partition: &&ListedPartition| partition.location.is_some() && picker.picks(&partition.canonical_name);
    let mut found: BTreeSet<_> = listed.iter().filter(is_shown).map(|partition| partition.name.clone()).collect();
    if definition.registry.is_complete() {
        return Ok(found);
    }
    for file in table.files(&table.list()?.listing, &listed)? {
        let names = canonical_names(definition, &file.levels, semantics)?.filter(|names| selection.includes(names));
        found.extend(names.map(|names| names.concat().trim_end_matches('/').to_owned()));
    }
    Ok(found)
}

/// The names that we would give to each level of a partition's folder: `MONTH=09` is `month=9/`. `None` if the folder is
/// not for the table's columns.
pub fn canonical_names(
    definition: &TableDefinition,
    levels: &[Level],
    semantics: &Semantics,
) -> Result<Option<Vec<String>>> {
    let mut names = Vec::new();
    for (column, level) in definition.partition_columns().zip(levels) {
        if !same_name(&column.name, &level.column) {
            return Ok(None);
        }
        let ty = column.ty.without_lengths();
        let value = partitions::value(&column.name, level.value.as_deref(), &ty, semantics.zone)?;
        names.push(partitions::folder(&column.name, &value, &ty, semantics)?);
    }
    Ok(Some(names))
}
