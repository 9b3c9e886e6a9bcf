//! The partitions that a catalog knows of, apart from what a table's folders say.

use std::collections::BTreeMap;
use std::sync::Arc;

use firesteel_storage::files::{canonical, join};
use firesteel_types::{Semantics, Value, error};

use crate::catalog::MetastoreTable;
use crate::folder::{Selection, canonical_names};
use crate::{PartitionValues, Result, TableDefinition, partitions};

/// What a catalog says of a table's partitions.
#[derive(Clone, Debug, Default)]
pub struct Registry {
    /// In our own catalogs, the partitions that are not simply their folders. Each has its path, or `None` if it has been
    /// dropped while its files stayed.
    pub exceptions: BTreeMap<String, Option<String>>,
    /// The table's entry in a Hive metastore, if it is from one.
    pub metastore: Option<Arc<MetastoreTable>>,
}

/// A partition that a catalog lists.
#[derive(Clone, Debug)]
pub struct ListedPartition {
    /// As the catalog spells it, such as `year=2026/month=09`.
    pub name: String,
    /// As we would, such as `year=2026/month=9`.
    pub canonical_name: String,
    /// The canonical path of its folder. `None` if it has been dropped.
    pub location: Option<String>,
    /// Whether that is another folder than a write to the table would put its rows in.
    pub is_elsewhere: bool,
}

impl Registry {
    /// Whether a partition counts only if it is listed.
    pub fn is_complete(&self) -> bool {
        self.metastore.as_ref().is_some_and(|table| table.registers_partitions)
    }
}

/// Whether a partition with a canonical name is among those that a `PARTITION` clause picks out.
pub struct PartitionPicker(Selection);

impl PartitionPicker {
    /// Whether it picks this one.
    pub fn picks(&self, canonical_name: &str) -> bool {
        self.0.includes(&canonical_name.split('/').map(|level| format!("{level}/")).collect::<Vec<_>>())
    }
}

impl TableDefinition {
    /// The partitions that the catalog lists now.
    pub fn listed_partitions(&self) -> Result<Vec<ListedPartition>> {
        let listed = match self.registry.metastore.as_ref().filter(|_| self.registry.is_complete()) {
            Some(table) => table.partitions()?.into_iter().map(|(name, location)| (name, Some(location))).collect(),
            None => self.registry.exceptions.clone(),
        };
        let partition = |(name, location): (String, Option<String>)| {
            let canonical_name = self.canonical_partition_name(&name)?;
            let location = location.map(|path| canonical(&path)).transpose();
            let location =
                location.map_err(|cause| error!("the partition {name} of {} cannot be used: {cause}", self.path))?;
            let usual = self.partition_folder(&canonical_name)?;
            Ok(ListedPartition {
                is_elsewhere: location.as_ref().is_some_and(|path| *path != usual),
                name,
                canonical_name,
                location,
            })
        };
        listed.into_iter().map(partition).collect()
    }

    /// Our spelling of a partition's name. A timestamp is read and shown in one zone, so any zone will do.
    pub fn canonical_partition_name(&self, name: &str) -> Result<String> {
        let names = canonical_names(self, &partitions::levels_of(name)?, &Semantics::default())?;
        let names = names.filter(|names| names.len() == self.partitioned_by.len());
        let names = names.ok_or_else(|| error!("{name} is not a partition of the table in {}", self.path))?;
        Ok(names.concat().trim_end_matches('/').to_owned())
    }

    /// The canonical name of the partition that has a value for each partition column.
    pub fn partition_name(&self, values: &[Value<'_>], semantics: &Semantics) -> Result<String> {
        let level = |(column, value): (&firesteel_types::Field, _)| {
            partitions::folder(&column.name, value, &column.ty.without_lengths(), semantics)
        };
        let levels = self.partition_columns().zip(values).map(level).collect::<Result<String, _>>()?;
        Ok(levels.trim_end_matches('/').to_owned())
    }

    /// The folder with this name in the table's.
    pub fn partition_folder(&self, name: &str) -> Result<String> {
        Ok(join(&canonical(&self.path)?, name))
    }

    /// The test for the partitions that have these values.
    pub fn picker(&self, values: &PartitionValues, semantics: &Semantics) -> Result<PartitionPicker> {
        Selection::new(self, values, semantics).map(PartitionPicker)
    }
}
