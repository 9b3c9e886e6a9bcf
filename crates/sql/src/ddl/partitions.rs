//! `ADD PARTITION`, `DROP PARTITION` and `MSCK REPAIR`.
//!
//! A metastore lists all of a table's partitions. Our own catalogs list only the exceptions to its folders.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use firesteel_plan::{PartitionSpec, TableName};
use firesteel_storage::files::{canonical, relative};
use firesteel_tables::{CatalogEntry, Change, PartitionValues, Registry, TableDefinition, TableType, WriteMode};
use firesteel_types::refuse;

use super::alter::as_table;
use crate::Session;
use crate::catalog::EntryId;
use crate::exec_error::Result;
use crate::stage::QueryContext;

/// The partitions of our own catalogs that are not simply their folders.
pub type Exceptions = BTreeMap<String, Option<String>>;

impl Session {
    /// The definition of a table of plain files.
    fn partitioned_table(&self, name: &TableName) -> Result<(EntryId, Arc<TableDefinition>)> {
        if self.delta_definition(name)?.is_some() {
            refuse!(
                Unsupported,
                "the partitions of the Delta table {name} follow from its rows; use INSERT and DELETE"
            );
        }
        let (id, entry) = self.catalog.find(name)?;
        Ok((id, Arc::clone(as_table(name, &entry)?)))
    }

    /// The change that gives a table, as it is now, the exceptions that `edit` leaves.
    pub(crate) fn with_exceptions(
        &self,
        id: &EntryId,
        edit: impl FnOnce(&TableDefinition, &mut Exceptions) -> Result<()>,
    ) -> Result<Vec<Change>> {
        let (EntryId::InCatalog(name), (_, CatalogEntry::Table(table))) = (id, self.catalog.find(&id.name())?) else {
            return Ok(Vec::new());
        };
        let mut table = TableDefinition::clone(&table);
        let mut exceptions = table.registry.exceptions.clone();
        edit(&table, &mut exceptions)?;
        let folder = canonical(&table.path)?;
        for (partition, location) in
            table.registry.exceptions.iter().filter(|(name, was)| exceptions.get(*name) != Some(was))
        {
            if let Some(location) = location.as_ref().filter(|location| relative(location, &folder).is_some()) {
                refuse!(
                    Unsupported,
                    "the partition {partition} cannot be dropped, because its files in {location} would still be in the table's folder"
                );
            }
        }
        table.registry.exceptions = exceptions;
        Ok(vec![Change::Entry(name.clone(), Some(CatalogEntry::Table(Arc::new(table))))])
    }

    /// Changes a table's exceptions, unless they would stay as they are.
    fn edit_exceptions(
        &self,
        id: &EntryId,
        context: &QueryContext,
        edit: &dyn Fn(&TableDefinition, &mut Exceptions) -> Result<()>,
    ) -> Result<()> {
        self.change(context, &|| {
            let mut is_changed = false;
            let changes = self.with_exceptions(id, |table, exceptions| {
                edit(table, exceptions).map(|()| is_changed = *exceptions != table.registry.exceptions)
            })?;
            Ok(if is_changed { changes } else { Vec::new() })
        })
    }

    pub(crate) fn add_partitions(
        &self,
        name: &TableName,
        partitions: &[(PartitionSpec, Option<String>)],
        if_not_exists: bool,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let (id, table) = self.partitioned_table(name)?;
        let mut added = Vec::new();
        for (spec, location) in partitions {
            let values = self.picked(name, &table, spec, context)?;
            let Some(all) = values.iter().cloned().collect::<Option<Vec<_>>>() else {
                refuse!(InvalidPartitionSpec, "a new partition of {name} needs a value for each partition column")
            };
            let partition = table.partition_name(&all, &context.semantics)?;
            let folder = location.clone().map_or_else(|| table.partition_folder(&partition), Ok)?;
            added.push((values, partition, folder));
        }
        let is_new = |exists: bool, partition: &str| match exists {
            true if !if_not_exists => refuse!(PartitionsAlreadyExist, "{name} has the partition {partition} already"),
            _ => Ok::<_, crate::exec_error::ExecError>(!exists),
        };
        if let Some(metastore) = table.registry.metastore.as_ref().filter(|_| table.registry.is_complete()) {
            let known: BTreeSet<_> =
                table.listed_partitions()?.into_iter().map(|listed| listed.canonical_name).collect();
            let mut new = Vec::new();
            for (_, partition, folder) in added {
                new.extend(is_new(known.contains(&partition), &partition)?.then_some((partition, folder)));
            }
            metastore.add(&new)?;
            return self.refresh(name, context);
        }
        self.edit_exceptions(&id, context, &|table, exceptions| {
            for (values, partition, folder) in &added {
                let folder = canonical(folder)?;
                let is_usual = folder == table.partition_folder(partition)?;
                // A folder that is filled first and added afterwards is a partition here all along, so that is no clash.
                let exists = match exceptions.get(partition) {
                    Some(location) => location.is_some(),
                    None => !is_usual && !table.open_folder()?.partitions(values, &**context)?.is_empty(),
                };
                match is_new(exists, partition)? {
                    true if is_usual => _ = exceptions.remove(partition),
                    true if table.registry.metastore.is_some() => {
                        refuse!(
                            Unsupported,
                            "the metastore does not keep the partitions of {name}; run MSCK REPAIR TABLE in Spark first"
                        )
                    }
                    true => _ = exceptions.insert(partition.clone(), Some(folder)),
                    false => {}
                }
            }
            Ok(())
        })?;
        self.refresh(name, context)
    }

    /// Makes a partition of each folder that has files.
    pub(crate) fn recover_partitions(&self, name: &TableName, context: &Arc<QueryContext>) -> Result<()> {
        if self.delta_definition(name)?.is_none()
            && let (id, CatalogEntry::Table(table)) = self.catalog.find(name)?
        {
            self.edit_exceptions(&id, context, &|_, exceptions| {
                exceptions.retain(|_, location| location.is_some());
                Ok(())
            })?;
            register_folders(&table)?;
        }
        self.refresh(name, context)
    }

    pub(crate) fn drop_partitions(
        &self,
        name: &TableName,
        partitions: &[PartitionSpec],
        if_exists: bool,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let (id, definition) = self.partitioned_table(name)?;
        let picked =
            partitions.iter().map(|spec| self.picked(name, &definition, spec, context)).collect::<Result<Vec<_>>>()?;
        let matching = |table: &TableDefinition| -> Result<Vec<String>> {
            let mut names = Vec::new();
            for values in &picked {
                let found = table.open_folder()?.partitions(values, &**context)?;
                if found.is_empty() && !if_exists {
                    refuse!(PartitionsNotFound, "{name} has no such partition");
                }
                names.extend(found);
            }
            Ok(names)
        };
        let metastore = definition.registry.metastore.as_ref();
        let registered =
            metastore.filter(|_| definition.registry.is_complete()).map(|_| matching(&definition)).transpose()?;
        if definition.table_type == TableType::Managed {
            // A retry must come to this write even though the partition is gone, so the check waits for the write's turn.
            let check = || if registered.is_some() { Ok(()) } else { matching(&definition).map(drop) };
            self.write_to_table(&id, &definition, WriteMode::DeletePartitions(picked.clone()), None, &check, context)?;
        } else if metastore.is_none() {
            self.edit_exceptions(&id, context, &|table, exceptions| {
                exceptions.extend(matching(table)?.into_iter().map(|partition| (partition, None)));
                Ok(())
            })?;
        } else if registered.is_none() {
            refuse!(
                Unsupported,
                "the metastore does not keep the partitions of {name}; run MSCK REPAIR TABLE in Spark first"
            );
        }
        metastore.zip(registered).map(|(metastore, names)| metastore.remove(&names)).transpose()?;
        self.refresh(name, context)
    }

    /// The values of a `PARTITION` clause that picks out partitions, and so must give each column that it names a value.
    pub(super) fn picked(
        &self,
        name: &TableName,
        table: &TableDefinition,
        partition: &PartitionSpec,
        context: &Arc<QueryContext>,
    ) -> Result<PartitionValues> {
        if table.partitioned_by.is_empty() {
            refuse!(NotPartitioned, "{name} is not partitioned");
        }
        if let Some((column, _)) = partition.iter().find(|(_, value)| value.is_none()) {
            refuse!(InvalidPartitionSpec, "the partition column {column} needs a value");
        }
        let fixed = self.fixed_values(name, table, partition, context)?;
        Ok(table.partitioned_by.iter().map(|&at| fixed[at].clone()).collect())
    }
}

/// Tells a metastore of each folder of a table that has files, and that it has no partition for.
pub fn register_folders(table: &TableDefinition) -> Result<()> {
    let Some(metastore) = table.registry.metastore.as_ref().filter(|_| table.registry.is_complete()) else {
        return Ok(());
    };
    let listed = table.listed_partitions()?;
    let mut known: BTreeSet<_> = listed.iter().map(|partition| partition.canonical_name.clone()).collect();
    let taken: BTreeSet<_> = listed.iter().filter_map(|partition| partition.location.as_deref()).collect();
    let unlisted = TableDefinition { registry: Registry::default(), ..table.clone() };
    let root = canonical(&table.path)?;
    let files = unlisted.open_folder()?.data_files()?;
    let folders: BTreeSet<_> = files.iter().filter_map(|file| firesteel_storage::files::parent(file)).collect();
    let mut new = Vec::new();
    for folder in folders.difference(&taken) {
        // As in Spark, a folder that is no partition's is passed over.
        let name = firesteel_storage::files::relative(folder, &root)
            .and_then(|name| table.canonical_partition_name(name).ok());
        new.extend(name.filter(|name| known.insert(name.clone())).map(|name| (name, (*folder).to_owned())));
    }
    Ok(metastore.add(&new)?)
}
