//! A catalog that lasts as long as its driver.

use std::collections::BTreeMap;

use firesteel_plan::TableName;
use parking_lot::Mutex;

use crate::{Catalog, CatalogEntry, DEFAULT_DATABASE, Database, QualifiedName, Result};

/// `spark_catalog`, held in memory.
pub struct MemoryCatalog {
    databases: Mutex<BTreeMap<String, Database>>,
    entries: Mutex<BTreeMap<QualifiedName, CatalogEntry>>,
}

impl Default for MemoryCatalog {
    fn default() -> Self {
        let default = Database { name: DEFAULT_DATABASE.into(), location: None };
        Self { databases: Mutex::new([(default.name.clone(), default)].into()), entries: Mutex::default() }
    }
}

impl Catalog for MemoryCatalog {
    fn name(&self) -> &str {
        TableName::SESSION_CATALOG
    }

    fn databases(&self) -> Result<Vec<Database>> {
        Ok(self.databases.lock().values().cloned().collect())
    }

    fn database(&self, name: &str) -> Result<Option<Database>> {
        Ok(self.databases.lock().get(name).cloned())
    }

    fn create_database(&self, database: Database) -> Result<bool> {
        let mut databases = self.databases.lock();
        let is_new = !databases.contains_key(&database.name);
        if is_new {
            databases.insert(database.name.clone(), database);
        }
        Ok(is_new)
    }

    fn names(&self, database: &str) -> Result<Vec<String>> {
        Ok(self.entries.lock().keys().filter(|name| name.database == database).map(|name| name.table.clone()).collect())
    }

    fn load(&self, name: &QualifiedName) -> Result<Option<CatalogEntry>> {
        Ok(self.entries.lock().get(name).cloned())
    }

    fn store(&self, name: &QualifiedName, entry: CatalogEntry) -> Result<()> {
        self.entries.lock().insert(name.clone(), entry);
        Ok(())
    }

    fn remove(&self, name: &QualifiedName) -> Result<()> {
        self.entries.lock().remove(name);
        Ok(())
    }
}
