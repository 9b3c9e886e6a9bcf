//! Where tables and views are defined.

mod hive;
mod memory;
mod warehouse;

use std::fmt;
use std::sync::Arc;

use firesteel_analyzer::View;
use firesteel_plan::{COMMENT, Properties};
use firesteel_storage::files::relative;
use firesteel_storage::output::WriteTurn;

use crate::{Engine, Result, TableDefinition, TableType};
pub use hive::{HiveCatalog, MetastoreTable, metastore_addresses};
pub use memory::MemoryCatalog;
pub use warehouse::WarehouseCatalog;

/// The database that every catalog has.
pub const DEFAULT_DATABASE: &str = "default";

/// A table's or a view's whole name, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QualifiedName {
    /// The catalog.
    pub catalog: String,
    /// The database, which Spark also calls a schema or a namespace.
    pub database: String,
    /// The table or the view.
    pub table: String,
}

impl QualifiedName {
    /// A name from parts in any case.
    pub fn new(catalog: &str, database: &str, table: &str) -> Self {
        Self { catalog: catalog.to_lowercase(), database: database.to_lowercase(), table: table.to_lowercase() }
    }
}

impl fmt::Display for QualifiedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.catalog, self.database, self.table)
    }
}

/// A group of tables and views.
#[derive(Clone, Debug)]
pub struct Database {
    /// The name, in lower case.
    pub name: String,
    /// The folder for the database's managed tables, if that is not in the warehouse.
    pub location: Option<String>,
    /// The properties and the comment.
    pub properties: Properties,
}

impl Default for Database {
    fn default() -> Self {
        Self {
            name: DEFAULT_DATABASE.into(),
            location: None,
            properties: [(COMMENT.into(), "default database".into())].into(),
        }
    }
}

/// What a name stands for.
#[derive(Clone, Debug)]
pub enum CatalogEntry {
    /// Stored rows.
    Table(Arc<TableDefinition>),
    /// A stored query.
    View(Box<View>),
}

impl CatalogEntry {
    /// The stored query, if the entry is one.
    pub fn view(&self) -> Option<&View> {
        if let Self::View(view) = self { Some(view) } else { None }
    }

    /// The definition of the stored rows, if the entry is such.
    pub fn table(&self) -> Option<&Arc<TableDefinition>> {
        if let Self::Table(table) = self { Some(table) } else { None }
    }

    /// The properties and the comment.
    pub fn properties(&self) -> &Properties {
        match self {
            Self::Table(table) => &table.properties,
            Self::View(view) => &view.properties,
        }
    }

    /// The same entry with other properties.
    #[must_use]
    pub fn with_properties(&self, properties: Properties) -> Self {
        match self {
            Self::Table(table) => {
                Self::Table(Arc::new(TableDefinition { properties, ..TableDefinition::clone(table) }))
            }
            Self::View(view) => Self::View(Box::new(View { properties, ..View::clone(view) })),
        }
    }

    /// Whether two entries are copies of one definition.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Table(a), Self::Table(b)) => Arc::ptr_eq(a, b),
            (Self::View(a), Self::View(b)) => Arc::ptr_eq(&a.query, &b.query),
            _ => false,
        }
    }

    /// Whether `CREATE VIEW` made the entry, of a query or of files.
    pub fn is_view(&self) -> bool {
        match self {
            Self::Table(definition) => definition.table_type == TableType::View,
            Self::View(_) => true,
        }
    }
}

/// A new definition for a name, or with `None` its removal.
#[derive(Clone, Debug)]
pub enum Change {
    /// Of a database.
    Database(String, Option<Database>),
    /// Of a table or a view.
    Entry(QualifiedName, Option<CatalogEntry>),
}

/// Reads the catalog, and says what a statement changes in it. It is asked again if the catalog changes meanwhile.
pub type Decide<'a> = &'a dyn Fn() -> Result<Vec<Change>>;

/// Stores definitions. A catalog leaves SQL's rules, such as `IF NOT EXISTS`, to the session.
pub trait Catalog: Send + Sync {
    /// Where the definitions outlast the driver, if they do: in a warehouse, or in the metastore with these URIs.
    fn place(&self) -> Option<&str> {
        self.warehouse()
    }

    /// The canonical folder that holds the definitions, if one does.
    fn warehouse(&self) -> Option<&str>;

    /// Whether removing a managed table's definition deletes its files too.
    fn deletes_managed_files(&self) -> bool {
        false
    }

    /// All databases, in the order of their names.
    fn databases(&self) -> Result<Vec<Database>>;

    /// The database with a name, in lower case.
    fn database(&self, name: &str) -> Result<Option<Database>>;

    /// The names of the tables and views in a database, or in all, in order.
    fn names(&self, database: Option<&str>) -> Result<Vec<QualifiedName>>;

    /// What a name stands for. The same definition gives an entry that [is](CatalogEntry::is) the same.
    fn load(&self, name: &QualifiedName) -> Result<Option<CatalogEntry>>;

    /// As [`load`](Self::load), but a table that cannot be used gives enough to list it or to drop it.
    fn load_outline(&self, name: &QualifiedName) -> Result<Option<CatalogEntry>> {
        self.load(name)
    }

    /// The managed table whose folder this is.
    fn managed_table_in(&self, folder: &str) -> Result<Option<QualifiedName>>;

    /// Each external table's name and canonical path, and likewise each partition that is outside its table's folder.
    fn external_tables(&self) -> Result<Vec<(QualifiedName, String)>>;

    /// Whether an earlier attempt at the program deleted or replaced a table's rows in this folder, at a point that
    /// this attempt has yet to reach.
    fn is_replaced_ahead(&self, folder: &str) -> Result<bool>;

    /// Makes some changes, all or none.
    fn commit(&self, decide: Decide<'_>, engine: &dyn Engine) -> Result<()>;

    /// Prepares changes that are to be made if, and only if, a write is published.
    fn propose(&self, decide: Decide<'_>, write: &WriteTurn, engine: &dyn Engine) -> Result<()>;

    /// Follows [`propose`](Self::propose) once the write has been published.
    fn confirm(&self, decide: Decide<'_>, engine: &dyn Engine) -> Result<()>;
}

/// A table's folder if it is external, and the locations of its partitions that are not in that folder.
fn external_folders(folder: String, table_type: TableType, locations: impl Iterator<Item = String>) -> Vec<String> {
    let mut found: Vec<_> = locations.filter(|location| relative(location, &folder).is_none()).collect();
    found.extend((table_type == TableType::External).then_some(folder));
    found
}
