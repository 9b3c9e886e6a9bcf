//! Definitions as they are stored, and the way to and from them. This is a part of the stored format.

use std::collections::BTreeMap;
use std::sync::Arc;

use firesteel_analyzer::{View, ViewColumn};
use firesteel_plan::{FormatOption, Options, Origin, Properties};
use firesteel_storage::files::{canonical, join, relative};
use firesteel_types::time::Zone;
use firesteel_types::{EvalMode, Field, Semantics, SparkError, SparkType, TimeParser, error, position, refuse};
use serde::{Deserialize, Serialize};

use crate::{CatalogEntry, Database, Registry, Result, TableDefinition, TableFormat, TableType};

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum StoredObject {
    Database(StoredDatabase),
    Table(StoredTable),
    View(StoredView),
}

#[derive(Serialize, Deserialize)]
pub struct StoredDatabase {
    location: Option<String>,
    properties: Properties,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredTable {
    id: String,
    #[serde(rename = "type", with = "StoredTableType")]
    table_type: TableType,
    location: String,
    format: String,
    options: Vec<(String, String)>,
    /// What the date patterns among the options were checked with.
    #[serde(with = "StoredTimeParser")]
    time_parser: TimeParser,
    columns: Vec<StoredField>,
    partitioned_by: Vec<String>,
    /// The partitions that are not simply their folders, each with its location or else dropped.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    partitions: BTreeMap<String, Option<String>>,
    properties: Properties,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TableType", rename_all = "camelCase")]
enum StoredTableType {
    Managed,
    External,
    View,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TimeParser", rename_all = "camelCase")]
enum StoredTimeParser {
    Corrected,
    Legacy,
    Exception,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredView {
    query: String,
    query_columns: Vec<(String, Option<StoredType>)>,
    column_names: Vec<String>,
    current_database: String,
    time_zone: String,
    ansi: bool,
    properties: Properties,
}

/// As in the JSON of a schema in Spark.
#[derive(Serialize, Deserialize)]
struct StoredField {
    name: String,
    #[serde(rename = "type")]
    ty: StoredType,
    nullable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum StoredType {
    Named(String),
    Array { element_type: Box<StoredType>, contains_null: bool },
    Map { key_type: Box<StoredType>, value_type: Box<StoredType>, value_contains_null: bool },
    Struct { fields: Vec<StoredField> },
}

impl StoredType {
    fn of(ty: &SparkType) -> Self {
        let part = |ty| Box::new(Self::of(ty));
        match ty {
            SparkType::Array { element, contains_null } => {
                Self::Array { element_type: part(element), contains_null: *contains_null }
            }
            SparkType::Map { key, value, value_contains_null } => {
                Self::Map { key_type: part(key), value_type: part(value), value_contains_null: *value_contains_null }
            }
            SparkType::Struct(fields) => Self::Struct { fields: fields.iter().map(StoredField::of).collect() },
            other => Self::Named(other.to_string()),
        }
    }

    fn decode(&self) -> Result<SparkType, SparkError> {
        Ok(match self {
            Self::Named(name) => name.parse()?,
            Self::Array { element_type, contains_null } => SparkType::array(element_type.decode()?, *contains_null),
            Self::Map { key_type, value_type, value_contains_null } => {
                SparkType::map(key_type.decode()?, value_type.decode()?, *value_contains_null)
            }
            Self::Struct { fields } => {
                SparkType::Struct(fields.iter().map(StoredField::decode).collect::<Result<_, _>>()?)
            }
        })
    }
}

impl StoredField {
    fn of(field: &Field) -> Self {
        let Field { name, ty, nullable, comment, metadata } = field.clone();
        Self { name, ty: StoredType::of(&ty), nullable, comment, metadata }
    }

    fn decode(&self) -> Result<Field, SparkError> {
        let plain = Field::new(&self.name, self.ty.decode()?, self.nullable);
        Ok(Field { comment: self.comment.clone(), metadata: self.metadata.clone(), ..plain })
    }
}

/// A path inside the warehouse is stored as `./rest`, so that a copy of a warehouse has tables of its own.
pub fn stored_path(path: &str, warehouse: &str) -> Result<String> {
    let path = canonical(path)?;
    Ok(relative(&path, warehouse).map_or_else(|| path.clone(), |rest| format!("./{rest}")))
}

pub fn whole_path(stored: &str, warehouse: &str) -> String {
    match stored.strip_prefix("./") {
        Some("") => warehouse.to_owned(),
        Some(rest) => join(warehouse, rest),
        None => stored.to_owned(),
    }
}

impl StoredObject {
    pub fn of_database(database: &Database, warehouse: &str) -> Result<Self> {
        let location = database.location.as_ref().map(|path| stored_path(path, warehouse)).transpose()?;
        Ok(Self::Database(StoredDatabase { location, properties: database.properties.clone() }))
    }

    pub fn of_entry(entry: &CatalogEntry, warehouse: &str) -> Result<Self> {
        match entry {
            CatalogEntry::Table(table) => Ok(Self::Table(StoredTable::of(table, warehouse)?)),
            CatalogEntry::View(view) => Ok(Self::View(StoredView::of(view)?)),
        }
    }

    pub fn database(&self, name: &str, warehouse: &str) -> Option<Database> {
        let Self::Database(StoredDatabase { location, properties }) = self else { return None };
        let location = location.as_ref().map(|path| whole_path(path, warehouse));
        Some(Database { name: name.to_owned(), location, properties: properties.clone() })
    }

    pub fn entry(&self, warehouse: &str) -> Result<CatalogEntry, SparkError> {
        match self {
            Self::Table(table) => Ok(CatalogEntry::Table(Arc::new(table.decode(warehouse)?))),
            Self::View(view) => Ok(CatalogEntry::View(Box::new(view.decode()?))),
            Self::Database(_) => refuse!("it is stored as a database"),
        }
    }

    /// The stored path of a table.
    pub fn folder(&self) -> Option<&str> {
        if let Self::Table(table) = self { Some(&table.location) } else { None }
    }

    /// The canonical paths of the folders whose files are a table's, and yet are not its to delete.
    pub fn external_folders(&self, warehouse: &str) -> Vec<String> {
        let Self::Table(table) = self else { return Vec::new() };
        let locations = table.partitions.values().flatten().map(|location| whole_path(location, warehouse));
        crate::catalog::external_folders(whole_path(&table.location, warehouse), table.table_type, locations)
    }

    /// The stored path of a table of this type.
    pub fn folder_if(&self, table_type: TableType) -> Option<&str> {
        match self {
            Self::Table(table) if table.table_type == table_type => Some(&table.location),
            _ => None,
        }
    }
}

impl StoredTable {
    fn of(table: &TableDefinition, warehouse: &str) -> Result<Self> {
        let (options, time_parser) = table.format.as_given();
        let mut partitions = table.registry.exceptions.clone();
        for location in partitions.values_mut().flatten() {
            *location = stored_path(location, warehouse)?;
        }
        Ok(Self {
            id: table.id.clone(),
            table_type: table.table_type,
            location: stored_path(&table.path, warehouse)?,
            format: options.format.clone(),
            options: options.pairs.iter().map(|pair| (pair.key.clone(), pair.value.clone())).collect(),
            time_parser,
            columns: table.columns.iter().map(StoredField::of).collect(),
            partitioned_by: table.partition_columns().map(|column| column.name.clone()).collect(),
            partitions,
            properties: table.properties.clone(),
        })
    }

    fn decode(&self, warehouse: &str) -> Result<TableDefinition, SparkError> {
        let pair = |(key, value)| FormatOption { key, value, origin: Origin::default() };
        let options = Options { format: self.format.clone(), pairs: self.options.iter().cloned().map(pair).collect() };
        let columns = self.columns.iter().map(StoredField::decode).collect::<Result<Vec<_>, _>>()?;
        let place = |name: &String| position(&columns, name).ok_or_else(|| error!("it has no column {name}"));
        let mut exceptions = self.partitions.clone();
        exceptions.values_mut().flatten().for_each(|location| *location = whole_path(location, warehouse));
        Ok(TableDefinition {
            registry: Registry { exceptions, metastore: None },
            id: self.id.clone(),
            path: whole_path(&self.location, warehouse),
            format: TableFormat::new(&options, self.time_parser).map_err(|mut errors| errors.remove(0))?,
            table_type: self.table_type,
            partitioned_by: self.partitioned_by.iter().map(place).collect::<Result<_, _>>()?,
            columns,
            properties: self.properties.clone(),
        })
    }
}

impl StoredView {
    fn of(view: &View) -> Result<Self, SparkError> {
        let Some(query) = view.text.clone() else { refuse!(Unsupported, "only a view of SQL can be stored") };
        let column = |column: &ViewColumn| (column.name.clone(), column.ty.as_ref().map(StoredType::of));
        Ok(Self {
            query,
            query_columns: view.columns.iter().map(column).collect(),
            column_names: view.column_names.clone(),
            current_database: view.database.clone(),
            time_zone: view.semantics.zone.into(),
            ansi: view.semantics.mode == EvalMode::Ansi,
            properties: view.properties.clone(),
        })
    }

    fn decode(&self) -> Result<View, SparkError> {
        let mut columns = Vec::new();
        for (name, ty) in &self.query_columns {
            columns.push(ViewColumn { name: name.clone(), ty: ty.as_ref().map(StoredType::decode).transpose()? });
        }
        let mode = if self.ansi { EvalMode::Ansi } else { EvalMode::Legacy };
        Ok(View {
            query: Arc::new(firesteel_syntax::parse_query(&self.query)?),
            text: Some(self.query.clone()),
            columns,
            properties: self.properties.clone(),
            column_names: self.column_names.clone(),
            database: self.current_database.clone(),
            temporary_views: Arc::default(),
            semantics: Semantics { zone: Zone::named(&self.time_zone)?, mode, ..Semantics::default() },
            bindings: None,
            functions: Some(firesteel_plan::Registered::default()),
        })
    }
}
