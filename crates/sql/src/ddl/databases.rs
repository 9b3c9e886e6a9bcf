//! `CREATE DATABASE` and `DROP DATABASE`.

use std::sync::Arc;

use firesteel_storage::files::join;
use firesteel_tables::{Change, DEFAULT_DATABASE, Database};
use firesteel_types::{error, refuse};

use crate::Session;
use crate::catalog::{EntryId, GLOBAL_TEMP};
use crate::exec_error::Result;
use crate::stage::QueryContext;

impl Session {
    pub(crate) fn create_database(
        &self,
        database: &Database,
        if_not_exists: bool,
        context: &QueryContext,
    ) -> Result<()> {
        let name = &database.name;
        if name == GLOBAL_TEMP {
            refuse!("the name {GLOBAL_TEMP} is kept for global temporary views");
        }
        self.change(context, &|| match self.catalog.catalog().database(name)? {
            None => Ok(vec![Change::Database(name.clone(), Some(database.clone()))]),
            Some(_) if if_not_exists => Ok(Vec::new()),
            Some(_) => {
                Err(error!(SchemaAlreadyExists, "the database {name} already exists").with("schemaName", name).into())
            }
        })
    }

    /// Only the files of managed tables are deleted, whatever else the database's folder holds.
    pub(crate) fn drop_database(
        &self,
        name: &str,
        if_exists: bool,
        cascades: bool,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let name = name.to_lowercase();
        if name == DEFAULT_DATABASE {
            refuse!(Unsupported, "the database {DEFAULT_DATABASE} cannot be dropped");
        }
        let catalog = self.catalog.catalog();
        if cascades {
            for table in catalog.names(Some(&name))? {
                self.drop(&EntryId::InCatalog(table).name(), false, true, context)?;
            }
        }
        self.change(context, &|| {
            if if_exists && catalog.database(&name)?.is_none() {
                return Ok(Vec::new());
            }
            self.catalog.database(&name)?;
            if let Some(table) = catalog.names(Some(&name))?.first().map(|first| first.table.clone()) {
                let error =
                    error!(SchemaNotEmpty, "the database {name} still holds {table}; CASCADE drops its tables too");
                return Err(error.with("schemaName", &name).into());
            }
            Ok(vec![Change::Database(name.clone(), None)])
        })
    }

    /// The folder for tables that have no `LOCATION`, if there is one.
    pub(crate) fn warehouse(&self, context: &QueryContext) -> Option<String> {
        self.catalog.catalog().warehouse().map(str::to_owned).or_else(|| context.settings.warehouse.clone())
    }

    /// The folder for a database's managed tables, if it has one.
    pub(crate) fn database_folder(&self, database: &Database, context: &QueryContext) -> Option<String> {
        let in_warehouse = |warehouse: String| match &*database.name {
            DEFAULT_DATABASE => warehouse,
            name => join(&warehouse, &format!("{name}.db")),
        };
        database.location.clone().or_else(|| self.warehouse(context).map(in_warehouse))
    }
}
