//! Where tables and views are defined.

use std::fmt;
use std::sync::Arc;

use firesteel_analyzer::View;

use crate::{Result, TableDefinition, TableType};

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
}

/// What a name stands for.
#[derive(Clone, Debug)]
pub enum CatalogEntry {
    /// Stored rows.
    Table(Arc<TableDefinition>),
    /// A stored query.
    View(View),
}

impl CatalogEntry {
    /// The stored query, if the entry is one.
    pub fn view(&self) -> Option<&View> {
        if let Self::View(view) = self { Some(view) } else { None }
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

/// Stores definitions. A catalog never touches a table's data, and leaves SQL's rules, such as `IF NOT EXISTS`, to the
/// session.
pub trait Catalog: Send + Sync {
    /// The first part of the names in the catalog.
    fn name(&self) -> &str;

    /// All databases, in the order of their names.
    fn databases(&self) -> Result<Vec<Database>>;

    /// The database with a name, in lower case.
    fn database(&self, name: &str) -> Result<Option<Database>>;

    /// Adds a database. The result is false, and nothing changes, if the name is taken.
    fn create_database(&self, database: Database) -> Result<bool>;

    /// The names of the tables and views in a database, in order.
    fn names(&self, database: &str) -> Result<Vec<String>>;

    /// What a name stands for.
    fn load(&self, name: &QualifiedName) -> Result<Option<CatalogEntry>>;

    /// Defines a name in a database that exists, in the place of any earlier definition.
    fn store(&self, name: &QualifiedName, entry: CatalogEntry) -> Result<()>;

    /// Removes a name, if it is defined.
    fn remove(&self, name: &QualifiedName) -> Result<()>;
}
