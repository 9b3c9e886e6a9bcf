//! A catalog that lasts as long as its driver.

use std::collections::BTreeMap;

use firesteel_storage::files::canonical;
use firesteel_storage::output::WriteTurn;
use parking_lot::Mutex;

use super::{Catalog, CatalogEntry, Change, Database, Decide, QualifiedName};
use crate::{Engine, Result, TableType};

/// `spark_catalog`, held in memory.
pub struct MemoryCatalog {
    databases: Mutex<BTreeMap<String, Database>>,
    entries: Mutex<BTreeMap<QualifiedName, CatalogEntry>>,
    /// Held from a decision until its changes are made.
    changing: Mutex<()>,
}

impl Default for MemoryCatalog {
    fn default() -> Self {
        let default = Database::default();
        Self {
            databases: Mutex::new([(default.name.clone(), default)].into()),
            entries: Mutex::default(),
            changing: Mutex::default(),
        }
    }
}

impl Catalog for MemoryCatalog {
    fn warehouse(&self) -> Option<&str> {
        None
    }

    fn databases(&self) -> Result<Vec<Database>> {
        Ok(self.databases.lock().values().cloned().collect())
    }

    fn database(&self, name: &str) -> Result<Option<Database>> {
        Ok(self.databases.lock().get(name).cloned())
    }

    fn names(&self, database: Option<&str>) -> Result<Vec<QualifiedName>> {
        let is_wanted = |name: &&QualifiedName| database.is_none_or(|database| name.database == database);
        Ok(self.entries.lock().keys().filter(is_wanted).cloned().collect())
    }

    fn load(&self, name: &QualifiedName) -> Result<Option<CatalogEntry>> {
        Ok(self.entries.lock().get(name).cloned())
    }

    fn managed_table_in(&self, folder: &str) -> Result<Option<QualifiedName>> {
        let entries = self.entries.lock();
        let owner = entries.iter().find(|(_, entry)| {
            entry.table().is_some_and(|table| table.table_type == TableType::Managed && table.path == folder)
        });
        Ok(owner.map(|(name, _)| name.clone()))
    }

    fn external_tables(&self) -> Result<Vec<(QualifiedName, String)>> {
        let external = |(name, entry): (&QualifiedName, &CatalogEntry)| {
            let table = entry.table()?;
            let folders = super::external_folders(
                canonical(&table.path).ok()?,
                table.table_type,
                table.registry.exceptions.values().flatten().cloned(),
            );
            Some(folders.into_iter().map(|folder| (name.clone(), folder)).collect::<Vec<_>>())
        };
        Ok(self.entries.lock().iter().filter_map(external).flatten().collect())
    }

    fn is_replaced_ahead(&self, _: &str) -> Result<bool> {
        Ok(false)
    }

    fn commit(&self, decide: Decide<'_>, _: &dyn Engine) -> Result<()> {
        let _changing = self.changing.lock();
        for change in decide()? {
            match change {
                Change::Database(name, Some(database)) => _ = self.databases.lock().insert(name, database),
                Change::Database(name, None) => _ = self.databases.lock().remove(&name),
                Change::Entry(name, Some(entry)) => _ = self.entries.lock().insert(name, entry),
                Change::Entry(name, None) => _ = self.entries.lock().remove(&name),
            }
        }
        Ok(())
    }

    fn propose(&self, decide: Decide<'_>, _: &WriteTurn, _: &dyn Engine) -> Result<()> {
        decide().map(drop)
    }

    fn confirm(&self, decide: Decide<'_>, engine: &dyn Engine) -> Result<()> {
        self.commit(decide, engine)
    }
}
