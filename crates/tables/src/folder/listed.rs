//! The files of a table whose catalog lists some or all of its partitions.

use std::collections::{HashMap, HashSet};

use firesteel_storage::files::{canonical, parent, relative};
use firesteel_storage::input::Listing;
use firesteel_types::refuse;

use super::DataFile;
use crate::{ListedPartition, Result, TableDefinition, partitions};

/// The folders that must be listed: the table's, and those of the partitions outside it.
pub fn folders(definition: &TableDefinition, listed: &[ListedPartition]) -> Result<Vec<String>> {
    let root = canonical(&definition.path)?;
    let is_reached = |path: &&String| {
        relative(path, &root).is_some_and(|inside| !inside.split('/').any(firesteel_storage::files::is_hidden))
    };
    let outside = listed.iter().filter_map(|partition| partition.location.as_ref()).filter(|path| !is_reached(path));
    Ok(outside.cloned().chain([root.clone()]).collect())
}

/// Gives each file the values of its partition, and leaves out those that are in none.
pub fn data_files<'a>(
    definition: &TableDefinition,
    listing: &'a Listing,
    listed: &[ListedPartition],
) -> Result<Vec<DataFile<'a>>> {
    let root = canonical(&definition.path)?;
    let mut by_folder = HashMap::new();
    for partition in listed {
        let Some(folder) = partition.location.as_deref() else { continue };
        if let Some(other) = by_folder.insert(folder, &partition.name) {
            refuse!(
                Unsupported,
                "the partitions {other} and {} are both in {folder}, which is not supported",
                partition.name
            );
        }
    }
    let names: HashSet<_> = listed.iter().map(|partition| &partition.canonical_name).collect();
    let mut files: Vec<DataFile<'a>> = Vec::new();
    for info in listing.files().iter().filter(|info| info.bytes > 0) {
        let folder = parent(&info.path).unwrap_or_default();
        if let Some(last) = files.last().filter(|last| parent(&last.info.path) == Some(folder)) {
            files.push(DataFile { info, levels: last.levels.clone() });
            continue;
        }
        let mut around = std::iter::successors(Some(folder), |inner| parent(inner));
        let name = match around.find_map(|outer| Some((outer, *by_folder.get(outer)?))) {
            Some((own, name)) if own == folder => name,
            // Spark would pass over it, and Hive would not.
            Some((own, name)) if own != root => {
                refuse!("{} is in a folder inside that of the partition {name}; move it up", info.path)
            }
            _ if definition.registry.is_complete() => continue,
            _ => {
                let name = relative(folder, &root).unwrap_or(folder);
                if names.contains(&definition.canonical_partition_name(name)?) {
                    continue;
                }
                name
            }
        };
        files.push(DataFile { info, levels: partitions::levels_of(name)?.into() });
    }
    Ok(files)
}
