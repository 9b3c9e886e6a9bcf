//! Statements that change or show the catalog.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use firesteel_dialect::syntax::{Definition, Name, Options};
use firesteel_dialect::{Fill, Value, View, refuse, types};
use firesteel_storage::files::{canonical, join};
use firesteel_storage::output::{SaveMode, Staged};

use crate::catalog::{DEFAULT_DATABASE, Entry, Key};
use crate::fault::Result;
use crate::insert::Write;
use crate::stage::Jobs;
use crate::table::{self, Format, Table};
use crate::{Rows, Session};

pub fn format(options: &Options) -> Result<Format> {
    Ok(Format::new(options).map_err(|mut problems| problems.remove(0))?)
}

/// Publishes no files. That makes a folder, or with [`SaveMode::Overwrite`] empties it.
fn save_nothing(jobs: &Jobs, path: &str, mode: SaveMode) -> Result<()> {
    Ok(jobs.driver.save(&jobs.identity, path, mode, |_| Ok(Staged::default()))?)
}

/// The mode for a table's first write. A folder that has been emptied counts as missing.
fn first_mode(path: &str) -> Result<SaveMode> {
    let has_data = table::exists(path)? && !firesteel_storage::input::list_tree(path)?.is_empty();
    Ok(if has_data { SaveMode::ErrorIfExists } else { SaveMode::Append })
}

impl Session {
    pub(crate) fn create(&mut self, definition: &Definition, jobs: &Arc<Jobs>) -> Result<()> {
        let Definition { name, is_view, .. } = definition;
        let database = match name.database.as_deref().unwrap_or(&self.catalog.current) {
            _ if definition.is_temporary => String::new(),
            global @ "global_temp" if *is_view => global.to_owned(),
            database => self.catalog.database(database)?,
        };
        let key = (database, name.table.to_lowercase());
        match self.catalog.entries.get(&key) {
            Some(_) if definition.yields => return Ok(()),
            Some((_, was_view)) if !definition.replaces || !was_view => refuse!("{name} already exists"),
            _ => {}
        }
        let entry = match (&definition.options, &definition.query) {
            (Some(options), _) => Entry::Table(Arc::new(self.table(definition, &key, format(options)?, jobs)?)),
            (None, Some(query)) => {
                let (columns, names) =
                    (self.analyze(jobs, |analyzer| analyzer.analyze(query))?.fields.len(), &definition.column_names);
                if !names.is_empty() && names.len() != columns {
                    refuse!("{name} names {} columns, but its query has {columns}", names.len());
                }
                Entry::View(View {
                    query: Arc::clone(query),
                    column_names: names.clone(),
                    database: self.catalog.current.clone(),
                    temporary_views: Arc::new(self.catalog.temporary_views().cloned().collect()),
                    zone: jobs.zone,
                })
            }
            (None, None) => refuse!("{name} needs a query or a format"),
        };
        let replaced = self.catalog.entries.insert(key.clone(), (entry, *is_view));
        // A view that takes another's place can come to refer to itself.
        if let Some(replaced) = replaced
            && definition.query.is_some()
            && self.analyze(jobs, |analyzer| analyzer.analyze_relation(name)).is_err()
        {
            self.catalog.entries.insert(key, replaced);
            refuse!("the view {name} would refer to itself");
        }
        Ok(())
    }

    fn table(&self, definition: &Definition, key: &Key, format: Format, jobs: &Arc<Jobs>) -> Result<Table> {
        let Definition { name, columns, partitioned_by, .. } = definition;
        let is_managed = definition.location.is_none();
        let path = match &definition.location {
            Some(path) => path.clone(),
            None if definition.is_view => refuse!("the view {name} needs the option path"),
            None => self.warehouse_path(key, jobs)?,
        };
        let Some(query) = &definition.query else {
            if is_managed && !columns.is_empty() {
                let table = Table { is_managed, ..Table::declared(path, format, columns.clone(), partitioned_by)? };
                return save_nothing(jobs, &table.path, first_mode(&table.path)?).map(|()| table);
            }
            let is_described =
                !columns.is_empty() && !definition.is_view && (!partitioned_by.is_empty() || !table::exists(&path)?);
            return if is_described {
                Table::declared(path, format, columns.clone(), partitioned_by)
            } else {
                Table::discover(jobs, path, format, columns.clone())
            };
        };
        if !columns.is_empty() {
            refuse!("a table that is made from a query takes its columns from it, so they cannot be listed");
        }
        let fields = self.analyze(jobs, |analyzer| analyzer.analyze(query))?.fields;
        let table = Table { is_managed, ..Table::declared(path, format, fields.clone(), partitioned_by)? };
        let fills = table
            .columns
            .iter()
            .filter_map(|column| fields.iter().position(|field| field.name() == column.name()))
            .map(Fill::Column);
        let rows =
            self.analyze(jobs, |analyzer| analyzer.analyze_insert(query, &table.columns, |_| Ok(fills.collect())))?;
        Write::new(&table, first_mode(&table.path)?).run(rows, jobs)?;
        Ok(table)
    }

    fn warehouse_path(&self, (database, table): &Key, jobs: &Jobs) -> Result<String> {
        if let Some(name) =
            [database, table].into_iter().find(|name| !name.chars().all(|c| c.is_alphanumeric() || c == '_'))
        {
            refuse!(
                "{name} cannot name a folder in the warehouse: use letters, digits and underscores, or give a LOCATION"
            );
        }
        let folder = match (self.catalog.databases.get(database).cloned().flatten(), &jobs.settings.warehouse) {
            (Some(folder), _) => folder,
            (None, Some(warehouse)) if database == DEFAULT_DATABASE => warehouse.clone(),
            (None, Some(warehouse)) => join(warehouse, &format!("{database}.db")),
            (None, None) => refuse!("the table {table} needs a LOCATION, since spark.sql.warehouse.dir is not set"),
        };
        Ok(canonical(&join(&folder, table))?)
    }

    pub(crate) fn drop(&mut self, name: &Name, must_be_view: bool, may_be_missing: bool, jobs: &Jobs) -> Result<()> {
        match self.catalog.find(name, &self.catalog.current) {
            Err(_) if may_be_missing => return Ok(()),
            Err(missing) => return Err(missing.into()),
            Ok((_, false)) if must_be_view => refuse!("{name} is a table, and not a view"),
            Ok((Entry::Table(table), _)) if table.is_managed => save_nothing(jobs, &table.path, SaveMode::Overwrite)?,
            Ok(_) => {}
        }
        self.catalog.entries.remove(&self.catalog.key(name, &self.catalog.current));
        Ok(())
    }

    pub(crate) fn create_database(&mut self, name: &str, location: Option<String>, yields: bool) -> Result<()> {
        if self.catalog.database(name).is_ok() && !yields {
            refuse!("the database {name} already exists");
        }
        self.catalog.databases.entry(name.to_lowercase()).or_insert(location);
        Ok(())
    }

    pub(crate) fn describe(&self, name: &Name, jobs: &Arc<Jobs>) -> Result<Rows> {
        match self.catalog.find(name, &self.catalog.current) {
            Ok((Entry::Table(table), is_view)) => {
                describe(&table.columns, if *is_view { &[] } else { &table.partitioned_by })
            }
            _ => describe(&self.analyze(jobs, |analyzer| analyzer.analyze_relation(name))?.fields, &[]),
        }
    }

    pub(crate) fn show_tables(&self, database: Option<&str>, pattern: Option<&str>) -> Result<Rows> {
        let database = self.catalog.database(database.unwrap_or(&self.catalog.current))?;
        let patterns = pattern.unwrap_or("*").to_lowercase();
        let is_wanted = |name: &str| patterns.split('|').any(|pattern| matches_stars(pattern.trim(), name));
        let listed = |place: &str| {
            self.catalog.entries.keys().filter(|key| key.0 == place && is_wanted(&key.1)).collect::<Vec<_>>()
        };
        let row = |(place, name): &Key| vec![place.clone().into(), name.clone().into(), place.is_empty().into()];
        Rows::of(
            &[("namespace", DataType::Utf8), ("tableName", DataType::Utf8), ("isTemporary", DataType::Boolean)],
            [listed(&database), listed("")].concat().into_iter().map(row).collect(),
        )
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
    let row = |column: &Field| {
        let ty = column
            .metadata()
            .get(types::MAX_LENGTH)
            .map_or_else(|| types::name(column.data_type()), |length| format!("varchar({length})"));
        vec![column.name().clone().into(), ty.into(), Value::Null]
    };
    let headings = [["# Partition Information", "", ""], ["# col_name", "data_type", "comment"]]
        .map(|row| row.map(Value::from).to_vec());
    let partitions = headings
        .into_iter()
        .filter(|_| !partitioned_by.is_empty())
        .chain(partitioned_by.iter().map(|&at| row(&columns[at])));
    Rows::of_text(["col_name", "data_type", "comment"], columns.iter().map(row).chain(partitions).collect())
}
