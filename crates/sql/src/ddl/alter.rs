//! `ALTER TABLE` and `TRUNCATE`.

use std::sync::Arc;

use firesteel_plan::{Alteration, PartitionSpec, TableName};
use firesteel_tables::{
    CatalogEntry, Change, PartitionValues, QualifiedName, TableDefinition, TableSpec, TableType, WriteMode,
};
use firesteel_types::{Field, error, position, refuse, same_name};

use super::already_exists;
use crate::Session;
use crate::catalog::EntryId;
use crate::exec_error::Result;
use crate::stage::QueryContext;

/// The definition of something that must be a table.
pub fn as_table<'e>(name: &TableName, entry: &'e CatalogEntry) -> Result<&'e Arc<TableDefinition>> {
    let is_view = || error!(ExpectedTable, "{name} is a view, and not a table").with("viewName", name).into();
    entry.table().filter(|_| !entry.is_view()).ok_or_else(is_view)
}

fn altered(name: &TableName, entry: &CatalogEntry, alteration: &Alteration) -> Result<CatalogEntry> {
    let mut properties = entry.properties().clone();
    match alteration {
        Alteration::Rename(_) => return Ok(entry.clone()),
        Alteration::SetProperties(given) => properties.extend(given.clone()),
        Alteration::UnsetProperties(keys) => properties.retain(|key, _| !keys.contains(key)),
        Alteration::AddColumns(added) => {
            let earlier = as_table(name, entry)?;
            if let Some(Field { name: column, .. }) =
                added.iter().find(|it| position(&earlier.columns, &it.name).is_some())
            {
                refuse!(ColumnAlreadyExists, "{name} would have two columns called {column}");
            }
            let spec = earlier.spec();
            let table = TableSpec { columns: [&spec.columns[..], added].concat(), ..spec }.declare()?;
            return Ok(CatalogEntry::Table(Arc::new(TableDefinition {
                id: earlier.id.clone(),
                properties,
                ..table.definition().clone()
            })));
        }
        Alteration::CommentOnColumn { column, comment } => {
            let mut table = TableDefinition::clone(as_table(name, entry)?);
            let Some(at) = position(&table.columns, column) else {
                refuse!(UnresolvedColumn, "{name} has no column {column}")
            };
            table.columns[at].comment = Some(comment.clone());
            return Ok(CatalogEntry::Table(Arc::new(table)));
        }
    }
    Ok(entry.with_properties(properties))
}

impl Session {
    pub(crate) fn alter(&self, name: &TableName, alteration: &Alteration, context: &QueryContext) -> Result<()> {
        let (id, entry) = self.catalog.find(name)?;
        let EntryId::InCatalog(qualified) = &id else {
            let Alteration::Rename(new_name) = alteration else {
                refuse!(ExpectedTable, "{name} is a temporary view, so it can only be renamed")
            };
            return self.rename_temporary(&id, entry, new_name);
        };
        self.change(context, &|| {
            let entry = altered(name, &self.catalog.find(&id.name())?.1, alteration)?;
            let Alteration::Rename(new_name) = alteration else {
                return Ok(vec![Change::Entry(qualified.clone(), Some(entry))]);
            };
            let new_name = self.free_name(qualified, new_name)?;
            Ok(vec![Change::Entry(qualified.clone(), None), Change::Entry(new_name, Some(entry))])
        })
    }

    fn free_name(&self, old: &QualifiedName, new_name: &TableName) -> Result<QualifiedName> {
        match self.catalog.qualify(new_name, &old.database)? {
            id if self.catalog.load(&id)?.is_some() => Err(already_exists(new_name).into()),
            EntryId::InCatalog(new) if new.database == old.database => Ok(new),
            _ => refuse!(Unsupported, "a table cannot be renamed to {new_name}, which is in another database"),
        }
    }

    fn rename_temporary(&self, id: &EntryId, entry: CatalogEntry, new_name: &TableName) -> Result<()> {
        let table = new_name.table.to_lowercase();
        let new_id =
            if let EntryId::Temporary(_) = id { EntryId::Temporary(table) } else { EntryId::GlobalTemporary(table) };
        if new_name
            .database
            .as_ref()
            .is_some_and(|given| !new_id.name().database.is_some_and(|own| same_name(&own, given)))
        {
            refuse!(Unsupported, "a temporary view cannot be renamed to {new_name}, which is in a database");
        }
        if self.catalog.load(&new_id)?.is_some() {
            return Err(already_exists(new_name).into());
        }
        let files =
            entry.table().map(|files| self.catalog.pins.table(id, files).map(|table| (Arc::clone(files), table)));
        let files = files.transpose()?;
        self.catalog.store_temporary(id, None)?;
        self.catalog.store_temporary(&new_id, Some(entry))?;
        if let Some((definition, table)) = files {
            self.catalog.pins.pin(&new_id, definition, table);
        }
        Ok(())
    }

    pub(crate) fn truncate(
        &self,
        name: &TableName,
        partition: &PartitionSpec,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let (id, entry) = self.catalog.find(name)?;
        let definition = as_table(name, &entry)?;
        if definition.table_type != TableType::Managed {
            refuse!(
                CannotTruncateExternal,
                "{name} is an external table, so it cannot be truncated; use INSERT OVERWRITE"
            );
        }
        let mode = match partition.is_empty() {
            true => WriteMode::Replace,
            false => WriteMode::DeletePartitions(vec![self.picked(name, definition, partition, context)?]),
        };
        self.write_to_table(&id, &*definition.open()?, mode, None, &|| Ok(()), context)
    }

    pub(crate) fn drop_partitions(
        &self,
        name: &TableName,
        partitions: &[PartitionSpec],
        if_exists: bool,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let (id, entry) = self.catalog.find(name)?;
        let definition = as_table(name, &entry)?;
        let table = definition.open()?;
        let picked = partitions.iter().map(|spec| self.picked(name, definition, spec, context));
        let picked = picked.collect::<Result<Vec<_>>>()?;
        let check = || -> Result<()> {
            for values in &picked {
                match table.partitions(values, &**context)?.first() {
                    None if !if_exists => refuse!(PartitionsNotFound, "{name} has no such partition"),
                    Some(found) if definition.table_type != TableType::Managed => refuse!(
                        Unsupported,
                        "dropping {found} from the external table {name} is not supported: its files would stay, and \
                         a table's partitions are its folders; use INSERT OVERWRITE to replace them"
                    ),
                    _ => {}
                }
            }
            Ok(())
        };
        if definition.table_type != TableType::Managed {
            return check();
        }
        // A retry must come to this write even though the partition is gone, so the check waits for the write's turn.
        self.write_to_table(&id, &*table, WriteMode::DeletePartitions(picked.clone()), None, &check, context)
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
