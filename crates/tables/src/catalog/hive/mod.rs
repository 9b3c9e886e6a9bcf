//! A Hive metastore.
//!
//! It has no transactions across calls, so a statement changes files first and the metastore afterwards, as in Spark.

mod client;
mod decode;
mod encode;
mod names;
mod partitions;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;

use firesteel_plan::TableName;
use firesteel_runtime::Driver;
use firesteel_storage::files::{canonical, join, parent, unique_name};
use firesteel_storage::output::{OwnTokens, WriteTurn};
use firesteel_types::{Semantics, SparkError, error, refuse};
use parking_lot::Mutex;

use self::client::{Client, RESULT};
use self::names::{storage, table};
use self::wire::{Record, Texts};
use super::{Catalog, CatalogEntry, Change, Database, Decide, QualifiedName};
use crate::{Engine, Result};
pub use client::addresses as metastore_addresses;
pub use partitions::MetastoreTable;

/// `spark_catalog`, kept in a Hive metastore.
pub struct HiveCatalog {
    client: Arc<Client>,
    /// Where new databases go. Without one, the metastore chooses.
    warehouse: Option<String>,
    semantics: Semantics,
    run: Option<String>,
    own_tokens: OwnTokens,
    /// Each write asks for the folders of all databases, and those hardly ever change.
    databases: Mutex<BTreeMap<String, Database>>,
    /// What was last loaded under each name.
    loaded: Mutex<BTreeMap<QualifiedName, (Record, CatalogEntry)>>,
}

fn fetch_table(client: &Client, database: &str, name: &str) -> Result<Option<Record>> {
    const NO_SUCH_OBJECT: i16 = 2;
    let request = Record::default().with(1, database).with(2, name);
    Ok(client
        .call_expecting("get_table_req", [request.into()], Some(NO_SUCH_OBJECT))?
        .map(|answer| answer.record(RESULT).record(1)))
}

impl HiveCatalog {
    /// The metastore at the first of `uris` that answers. Nothing is asked of it yet.
    pub fn new(uris: &str, warehouse: Option<String>, semantics: Semantics, driver: &Driver) -> Self {
        Self {
            client: Arc::new(Client::new(uris)),
            warehouse,
            semantics,
            run: driver.retried_run().map(str::to_owned),
            own_tokens: driver.own_tokens().clone(),
            databases: Mutex::default(),
            loaded: Mutex::default(),
        }
    }

    fn fetch(&self, name: &QualifiedName) -> Result<Option<Record>> {
        fetch_table(&self.client, &name.database, &name.table)
    }

    /// The token of a table that an earlier attempt made, at a point that this attempt has yet to reach.
    fn made_ahead(&self, record: &Record) -> Option<String> {
        let parameters = record.map(table::PARAMETERS);
        let (run, token) = parameters.get(names::MADE_BY)?.rsplit_once(' ')?;
        (Some(run) == self.run.as_deref() && !self.own_tokens.contains(token)).then(|| token.to_owned())
    }

    fn change_database(&self, name: &str, database: Option<Database>) -> Result<()> {
        const ALREADY_EXISTS: i16 = 1;
        self.databases.lock().remove(name);
        let Some(database) = database else {
            return self.client.call("drop_database", [name.into(), false.into(), false.into()]).map(drop);
        };
        let in_warehouse = self.warehouse.as_ref().map(|warehouse| join(warehouse, &format!("{name}.db")));
        let record = encode::database(&database, database.location.as_deref().or(in_warehouse.as_deref()))?;
        match self.client.call_expecting("create_database", [record.into()], Some(ALREADY_EXISTS))? {
            Some(_) => Ok(()),
            None => refuse!(SchemaAlreadyExists, "the database {name} already exists"),
        }
    }

    fn drop_entry(&self, name: &QualifiedName, deletes_files: bool) -> Result<()> {
        self.client
            .call("drop_table", [name.database.as_str().into(), name.table.as_str().into(), deletes_files.into()])
            .map(drop)
    }

    fn alter(&self, name: &QualifiedName, record: Record) -> Result<()> {
        self.client
            .call("alter_table", [name.database.as_str().into(), name.table.as_str().into(), record.into()])
            .map(drop)
    }

    fn new_record(&self, name: &QualifiedName, entry: &CatalogEntry, parameters: Texts) -> Result<Record> {
        let near = self.database(&name.database)?.and_then(|database| database.location).unwrap_or_default();
        encode::entry(name, entry, &near, parameters)
    }

    fn store(&self, name: &QualifiedName, entry: &CatalogEntry) -> Result<()> {
        const ALREADY_EXISTS: i16 = 1;
        let loaded = self.loaded.lock().get(name).cloned();
        let mut parameters = Texts::new();
        if let Some((record, before)) = &loaded {
            let is_altered = match (before, entry) {
                (CatalogEntry::Table(before), CatalogEntry::Table(after)) => before.id == after.id,
                _ => before.is(entry),
            };
            if is_altered {
                return self.alter(name, encode::altered(record, before, entry)?);
            }
            if entry.view().is_some() {
                return self.alter(name, self.new_record(name, entry, parameters)?);
            }
        } else if let Some(run) = &self.run {
            if let Some(token) = self.fetch(name)?.and_then(|record| self.made_ahead(&record)) {
                tracing::warn!("an earlier attempt made {name}, so it is not made again");
                self.own_tokens.add(&token);
                return Ok(());
            }
            let token = unique_name();
            self.own_tokens.add(&token);
            parameters.insert(names::MADE_BY.into(), format!("{run} {token}"));
        }
        let record = self.new_record(name, entry, parameters)?;
        // A table's partition columns cannot be altered, and its partitions must go.
        if loaded.is_some() {
            self.drop_entry(name, false)?;
        }
        match self.client.call_expecting("create_table", [record.into()], Some(ALREADY_EXISTS))? {
            Some(_) => Ok(()),
            None => Err(error!(TableAlreadyExists, "{name} already exists").with("relationName", name).into()),
        }
    }

    /// The metastore moves a managed table's folder. Spark's own note of that folder must follow.
    fn rename(&self, old: &QualifiedName, new: &QualifiedName) -> Result<()> {
        let Some(mut record) = self.fetch(old)? else { refuse!(TableNotFound, "there is no table or view {old}") };
        let is_managed = record.text(table::TYPE) == names::MANAGED;
        let folder_of = |record: &Record| record.record(table::STORAGE).text(storage::LOCATION).to_owned();
        let before = folder_of(&record);
        if let Some(around) = parent(&before).filter(|around| is_managed && join(around, &old.table) == before) {
            record = encode::with_path(record, &join(around, &new.table));
        }
        self.alter(old, record.with(table::NAME, new.table.as_str()))?;
        match self
            .fetch(new)?
            .filter(|now| is_managed && canonical(&decode::location(now)).ok() != canonical(&folder_of(now)).ok())
        {
            Some(now) => self.alter(new, encode::with_path(now.clone(), &folder_of(&now))),
            None => Ok(()),
        }
    }
}

impl Catalog for HiveCatalog {
    fn place(&self) -> Option<&str> {
        Some(&self.client.uris)
    }

    fn warehouse(&self) -> Option<&str> {
        None
    }

    fn deletes_managed_files(&self) -> bool {
        true
    }

    fn databases(&self) -> Result<Vec<Database>> {
        let mut names = self.client.call("get_all_databases", [])?.list(RESULT);
        names.sort();
        let known = self.databases.lock().clone();
        names
            .iter()
            .filter_map(|name| known.get(name).cloned().map(Ok).or_else(|| self.database(name).transpose()))
            .collect()
    }

    fn database(&self, name: &str) -> Result<Option<Database>> {
        const NO_SUCH_OBJECT: i16 = 1;
        let answer = self.client.call_expecting("get_database", [name.into()], Some(NO_SUCH_OBJECT))?;
        let database = answer.map(|answer| decode::database(&answer.record(RESULT)));
        self.databases.lock().extend(database.clone().map(|database| (name.to_owned(), database)));
        Ok(database)
    }

    fn names(&self, database: Option<&str>) -> Result<Vec<QualifiedName>> {
        let databases = match database {
            Some(name) => vec![name.to_owned()],
            None => self.client.call("get_all_databases", [])?.list(RESULT),
        };
        let mut names = Vec::new();
        for database in databases {
            let tables = self.client.call("get_all_tables", [database.as_str().into()])?.list(RESULT);
            names.extend(tables.iter().map(|table| QualifiedName::new(TableName::SESSION_CATALOG, &database, table)));
        }
        names.sort();
        Ok(names)
    }

    fn load(&self, name: &QualifiedName) -> Result<Option<CatalogEntry>> {
        let Some(record) = self.fetch(name)?.filter(|record| self.made_ahead(record).is_none()) else {
            self.loaded.lock().remove(name);
            return Ok(None);
        };
        if let Some((_, entry)) = self.loaded.lock().get(name).filter(|(known, _)| *known == record) {
            return Ok(Some(entry.clone()));
        }
        let entry = decode::entry(&record, &self.client, self.semantics).map_err(|cause| {
            error!(Unsupported, "{}.{} in the Hive metastore cannot be used: {cause}", name.database, name.table)
        })?;
        self.loaded.lock().insert(name.clone(), (record, entry.clone()));
        Ok(Some(entry))
    }

    /// The metastore moves a table's folder when the table is renamed, so the usual folder is never another's.
    fn managed_table_in(&self, _: &str) -> Result<Option<QualifiedName>> {
        Ok(None)
    }

    /// To find them would take a call for each table.
    fn external_tables(&self) -> Result<Vec<(QualifiedName, String)>> {
        Ok(Vec::new())
    }

    fn load_outline(&self, name: &QualifiedName) -> Result<Option<CatalogEntry>> {
        self.load(name).or_else(|_| Ok(self.fetch(name)?.as_ref().map(decode::outline).transpose()?))
    }

    fn is_replaced_ahead(&self, _: &str) -> Result<bool> {
        Ok(false)
    }

    fn commit(&self, decide: Decide<'_>, engine: &dyn Engine) -> Result<()> {
        engine.driver().confirm_in_charge().map_err(SparkError::new)?;
        let changes = decide()?;
        if let [Change::Entry(old, None), Change::Entry(new, Some(_))] = &changes[..] {
            return self.rename(old, new);
        }
        for change in changes {
            match change {
                Change::Database(name, database) => match self.change_database(&name, database) {
                    // Another job has made it meanwhile, and the statement may not mind that.
                    Err(crate::Error::Spark(error)) if error.is(firesteel_types::ErrorClass::SchemaAlreadyExists) => {
                        drop(decide()?)
                    }
                    changed => changed?,
                },
                Change::Entry(name, Some(entry)) => self.store(&name, &entry)?,
                Change::Entry(name, None) => {
                    // If it were asked to, Hive 3 would delete the files of a table with `external.table.purge` too.
                    let is_managed = self.fetch(&name)?.is_some_and(|it| it.text(table::TYPE) == names::MANAGED);
                    self.drop_entry(&name, is_managed)?;
                }
            }
        }
        Ok(())
    }

    /// This finds what the metastore could not hold, before any file is changed.
    fn propose(&self, decide: Decide<'_>, _: &WriteTurn, _: &dyn Engine) -> Result<()> {
        for change in decide()? {
            if let Change::Entry(name, Some(entry)) = change {
                self.new_record(&name, &entry, Texts::new())?;
            }
        }
        Ok(())
    }

    fn confirm(&self, decide: Decide<'_>, engine: &dyn Engine) -> Result<()> {
        self.commit(decide, engine)
    }
}
