//! `DESCRIBE` and `SHOW`.

use std::sync::Arc;

use firesteel_plan::TableName;
use firesteel_runtime::Error;
use firesteel_tables::{CatalogEntry, TableType};
use firesteel_types::{Field, SparkType, Value};

use crate::caching::frame_of;
use crate::catalog::{EntryId, GLOBAL_TEMP};
use crate::exec_error::Result;
use crate::stage::QueryContext;
use crate::{Rows, Session};

/// What a name stands for, as `spark.catalog` tells it.
pub struct EntryInfo {
    /// The whole name. That of a temporary view has no catalog.
    pub name: TableName,
    /// `MANAGED`, `EXTERNAL`, `VIEW` or `TEMPORARY`.
    pub kind: &'static str,
    /// The names of the partition columns.
    pub partitioned_by: Vec<String>,
    /// Whether it is cached.
    pub is_cached: bool,
}

impl Session {
    /// The current database.
    pub fn current_database(&self) -> String {
        self.catalog.current()
    }

    /// What a name stands for. With `if_exists`, a name that means nothing is no error.
    pub fn entry(&self, name: &TableName, if_exists: bool) -> Result<Option<EntryInfo>, Error> {
        let Some((id, entry)) = self.catalog.find_if(name, if_exists)? else { return Ok(None) };
        let (kind, partitioned_by) = match (&id, &entry) {
            (EntryId::InCatalog(_), CatalogEntry::Table(table)) if !entry.is_view() => {
                let kind = if table.table_type == TableType::Managed { "MANAGED" } else { "EXTERNAL" };
                (kind, table.partition_columns().map(|column| column.name.clone()).collect())
            }
            (EntryId::InCatalog(_), _) => ("VIEW", Vec::new()),
            _ => ("TEMPORARY", Vec::new()),
        };
        let is_cached =
            self.catalog.pins.cache(&id).is_some() || frame_of(&entry).is_some_and(|mark| self.is_persisted(mark));
        Ok(Some(EntryInfo { name: id.name(), kind, partitioned_by, is_cached }))
    }

    pub(crate) fn describe(&self, name: &TableName, context: &Arc<QueryContext>) -> Result<Rows> {
        match self.catalog.find(name) {
            Ok((id, CatalogEntry::Table(definition))) => {
                let table = self.catalog.pins.table(&id, &definition)?;
                let definition = table.definition();
                let is_view = definition.table_type == TableType::View;
                describe(&definition.columns, if is_view { &[] } else { &definition.partitioned_by })
            }
            // The name may be a path.
            _ => describe(&self.columns(context, |analyzer| analyzer.analyze_table(name))?, &[]),
        }
    }

    pub(crate) fn show_databases(&self) -> Result<Rows> {
        let databases = self.catalog.catalog.databases()?;
        Rows::of_text(["namespace"], databases.into_iter().map(|database| vec![database.name.into()]).collect())
    }

    pub(crate) fn show_tables(&self, database: Option<&str>, pattern: Option<&str>) -> Result<Rows> {
        let database = database.map_or_else(|| self.catalog.current(), str::to_lowercase);
        if database != GLOBAL_TEMP {
            self.catalog.database(&database)?;
        }
        let patterns = pattern.unwrap_or("*").to_lowercase();
        let is_wanted = |name: &str| patterns.split('|').any(|pattern| matches_stars(pattern.trim(), name));
        let mut rows = Vec::new();
        for name in self.catalog.catalog.names(&database)?.into_iter().filter(|name| is_wanted(name)) {
            rows.push(vec![database.as_str().into(), name.into(), false.into()]);
        }
        for id in self.catalog.temporary_views().into_keys() {
            let TableName { database: own, table, .. } = id.name();
            if own.as_ref().is_none_or(|own| *own == database) && is_wanted(&table) {
                rows.push(vec![own.unwrap_or_default().into(), table.into(), true.into()]);
            }
        }
        let columns = vec![
            Field::new("namespace", SparkType::String, false),
            Field::new("tableName", SparkType::String, false),
            Field::new("isTemporary", SparkType::Boolean, false),
        ];
        Rows::of(columns, rows)
    }
}

/// Whether a name fits a pattern in which `*` stands for anything.
fn matches_stars(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    inside
        .and_then(|inside| middle.split('*').try_fold(inside, |left, piece| Some(left.split_once(piece)?.1)))
        .is_some()
}

/// The rows of `DESCRIBE`.
pub fn describe(columns: &[Field], partitioned_by: &[usize]) -> Result<Rows> {
    let row =
        |column: &Field| vec![column.name.clone().into(), column.ty.to_string().into(), column.comment.clone().into()];
    let mut rows: Vec<_> = columns.iter().map(row).collect();
    if !partitioned_by.is_empty() {
        rows.push(["# Partition Information", "", ""].map(Value::from).to_vec());
        rows.push(["# col_name", "data_type", "comment"].map(Value::from).to_vec());
        rows.extend(partitioned_by.iter().map(|&at| row(&columns[at])));
    }
    let columns = vec![
        Field::new("col_name", SparkType::String, false),
        Field::new("data_type", SparkType::String, false),
        Field::new("comment", SparkType::String, true),
    ];
    Rows::of(columns, rows)
}
