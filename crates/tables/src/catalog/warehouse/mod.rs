//! A catalog with no server: a [log](log) of numbered entries in the warehouse.
//!
//! A change is decided on all the entries so far, and takes the next number only if that is still free. So jobs change
//! the catalog one after another, and none can undo another's change unknowingly.
//!
//! A statement such as `CREATE TABLE ... AS` or `DROP TABLE` changes a folder too. Its entry is a *proposal*, which names
//! the write's turn in that folder's own log, and counts if and when the write is published. Whoever meets a proposal
//! can look that up and *conclude* it, so a job that is killed at any point has made both changes or neither.
//!
//! A retried program must take the path that it took before, or it would not skip the right writes. So each change of
//! its earlier attempts is hidden from it until it makes that change again.

mod format;
mod log;
mod objects;
mod state;

use std::sync::Arc;
use std::time::SystemTime;

use firesteel_plan::TableName;
use firesteel_runtime::Driver;
use firesteel_storage::files::{canonical, unique_name};
use firesteel_storage::output::WriteTurn;
use firesteel_types::{SparkError, error, refuse};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use self::format::{Entry, Key, Object, StoredChange, VERSION};
use self::log::Log;
use self::objects::{StoredObject, stored_path, whole_path};
use self::state::{Attempt, State};
use super::{Catalog, CatalogEntry, Change, DEFAULT_DATABASE, Database, Decide, QualifiedName};
use crate::{Engine, Result, TableType};

/// `spark_catalog`, kept in a warehouse.
pub struct WarehouseCatalog {
    warehouse: String,
    attempt: Attempt,
    /// `None` until the catalog is first used.
    state: Mutex<Option<State>>,
}

fn key_of(name: &QualifiedName) -> Key {
    Key { database: name.database.clone(), table: Some(name.table.clone()) }
}

fn name_of(key: &Key) -> Option<QualifiedName> {
    Some(QualifiedName::new(TableName::SESSION_CATALOG, &key.database, key.table.as_ref()?))
}

impl WarehouseCatalog {
    /// The catalog in a warehouse, as the driver's program sees it. Nothing is read yet.
    pub fn new(warehouse: &str, driver: &Driver) -> Self {
        let attempt = Attempt { run: driver.retried_run().map(str::to_owned), own_tokens: driver.own_tokens().clone() };
        // A path that is not valid fails again when it is used.
        let warehouse = canonical(warehouse).unwrap_or_else(|_| warehouse.to_owned());
        Self { warehouse, attempt, state: Mutex::new(None) }
    }

    /// The state with every entry that there is by now.
    fn latest(&self) -> Result<(Log, MappedMutexGuard<'_, State>)> {
        let log = Log::open(&canonical(&self.warehouse)?)?;
        let mut slot = self.state.lock();
        let state = match slot.take() {
            Some(state) => state,
            None => State::read(&log, self.attempt.clone())?,
        };
        let mut state = MutexGuard::map(slot, |slot| slot.insert(state));
        state.catch_up(&log)?;
        Ok((log, state))
    }

    /// The latest state, in which the proposals that matter to the caller count if their writes are published.
    fn settled(&self, matters: impl Fn(&Entry) -> bool) -> Result<MappedMutexGuard<'_, State>> {
        let (log, mut state) = self.latest()?;
        for (number, write) in self.open_writes(&state, matters) {
            let outcome = if state.published.contains(&number) { Some(true) } else { write.outcome()? };
            if let Some(is_published) = outcome
                && let Err(error) = state.conclude(&log, number, is_published)
            {
                tracing::debug!("a change to the catalog is left for another job to conclude: {error}");
            }
        }
        Ok(state)
    }

    fn encode(&self, change: Change, state: &State) -> Result<StoredChange> {
        let warehouse = &self.warehouse;
        let (key, after) = match change {
            Change::Database(database, after) => {
                (Key { database, table: None }, after.map(|after| StoredObject::of_database(&after, warehouse)))
            }
            Change::Entry(name, after) => (key_of(&name), after.map(|after| StoredObject::of_entry(&after, warehouse))),
        };
        let after = after.transpose()?.map(|stored| Arc::new(Object::from(stored)));
        if let Some(object) = after.as_ref().filter(|_| key.table.is_some()) {
            object.stored.entry(warehouse).map_err(|cause| error!("the definition cannot be stored: {cause}"))?;
        }
        Ok(StoredChange { before: state.get(&key).cloned(), key, after })
    }

    fn append(&self, decide: Decide<'_>, write: Option<&WriteTurn>, engine: &dyn Engine) -> Result<()> {
        let driver = engine.driver();
        loop {
            let decided_at = self.latest()?.1.number;
            let changes = decide()?;
            if changes.is_empty() {
                return Ok(());
            }
            let (log, mut state) = self.latest()?;
            if state.number != decided_at {
                continue;
            }
            let entry = Entry {
                version: VERSION,
                token: unique_name(),
                previous: String::new(),
                time: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
                run: driver.retried_run().map(str::to_owned),
                statement: engine.identity().to_owned(),
                changes: changes.into_iter().map(|change| self.encode(change, &state)).collect::<Result<_>>()?,
                write: write.cloned(),
                concludes: None,
            };
            if self.catch_up_with_earlier_attempt(&mut state, &entry)? {
                return Ok(());
            }
            let is_rival = |other: &Entry| other.keys().any(|key| entry.keys().any(|own| own.overlaps(key)));
            if let Some((number, rival)) = self.open_writes(&state, is_rival).pop() {
                state.conclude(&log, number, rival.force_outcome()?)?;
                continue;
            }
            driver.confirm_in_charge().map_err(SparkError::new)?;
            self.attempt.own_tokens.add(&entry.token);
            if state.append(&log, entry)? {
                return Ok(());
            }
        }
    }

    /// Whether an earlier attempt has made this change, which is then no longer hidden.
    fn catch_up_with_earlier_attempt(&self, state: &mut State, entry: &Entry) -> Result<bool> {
        let shared_key = |earlier: &Entry| earlier.keys().find(|key| entry.keys().any(|own| own == *key)).cloned();
        let Some((at, key)) = state.ahead.iter().enumerate().find_map(|(at, earlier)| Some((at, shared_key(earlier)?)))
        else {
            return Ok(false);
        };
        let earlier = &state.ahead[at];
        // The write that went with the earlier change would have been skipped.
        if entry.write.is_some() || (&earlier.run, &earlier.statement) != (&entry.run, &entry.statement) {
            refuse!(
                "an earlier attempt of this run changed {key} by {}, and this one would change it in another way; look \
                 at the table, and start a new run",
                earlier.statement
            );
        }
        tracing::warn!("{}: an earlier attempt made this change to {key}, so it is not made again", entry.statement);
        self.attempt.own_tokens.add(&state.ahead.remove(at).token);
        Ok(true)
    }

    /// The proposals that matter to the caller, each with its number and its write.
    fn open_writes(&self, state: &State, matters: impl Fn(&Entry) -> bool) -> Vec<(u64, WriteTurn)> {
        let located =
            |write: &WriteTurn| WriteTurn { folder: whole_path(&write.folder, &self.warehouse), ..write.clone() };
        let proposals = state.proposals.iter().filter(|(_, proposal)| matters(proposal));
        proposals.filter_map(|(&number, proposal)| Some((number, located(proposal.write.as_ref()?)))).collect()
    }
}

impl Catalog for WarehouseCatalog {
    fn warehouse(&self) -> Option<&str> {
        Some(&self.warehouse)
    }

    fn databases(&self) -> Result<Vec<Database>> {
        let (_, state) = self.latest()?;
        let stored = state.all().filter_map(|(key, object)| object.stored.database(&key.database, &self.warehouse));
        let mut databases: Vec<_> = stored.chain([Database::default()]).collect();
        databases.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(databases)
    }

    fn database(&self, name: &str) -> Result<Option<Database>> {
        if name == DEFAULT_DATABASE {
            return Ok(Some(Database::default()));
        }
        let (_, state) = self.latest()?;
        let object = state.get(&Key { database: name.to_owned(), table: None });
        Ok(object.and_then(|object| object.stored.database(name, &self.warehouse)))
    }

    fn names(&self, database: Option<&str>) -> Result<Vec<QualifiedName>> {
        let is_wanted = |key: &Key| database.is_none_or(|database| key.database == database);
        // A table that is being made in a folder which this job cannot read is no reason to list none.
        let settled = self.settled(|proposal| proposal.keys().any(is_wanted));
        let state = settled.or_else(|_| self.latest().map(|(_, state)| state))?;
        Ok(state.all().filter(|(key, _)| is_wanted(key)).filter_map(|(key, _)| name_of(key)).collect())
    }

    fn load(&self, name: &QualifiedName) -> Result<Option<CatalogEntry>> {
        let key = key_of(name);
        let state = self.settled(|proposal| proposal.keys().any(|own| *own == key))?;
        let Some(object) = state.get(&key) else { return Ok(None) };
        let unreadable = |cause| error!("the definition of {key} in the catalog cannot be used: {cause}").into();
        object.decoded.get_or_init(|| object.stored.entry(&self.warehouse).map_err(unreadable)).clone().map(Some)
    }

    fn managed_table_in(&self, folder: &str) -> Result<Option<QualifiedName>> {
        let folder = stored_path(folder, &self.warehouse)?;
        let state = self.settled(|proposal| proposal.write.as_ref().is_some_and(|write| write.folder == folder))?;
        let owner = state.all().find(|(_, object)| object.stored.folder_if(TableType::Managed) == Some(&folder));
        Ok(owner.and_then(|(key, _)| name_of(key)))
    }

    fn external_tables(&self) -> Result<Vec<(QualifiedName, String)>> {
        let (_, state) = self.latest()?;
        let external = |(key, object): (&Key, &Arc<Object>)| {
            let name = name_of(key)?;
            Some(object.stored.external_folders(&self.warehouse).into_iter().map(move |folder| (name.clone(), folder)))
        };
        Ok(state.all().filter_map(external).flatten().collect())
    }

    fn is_replaced_ahead(&self, folder: &str) -> Result<bool> {
        let state = self.state.lock();
        let ahead = state.iter().flat_map(|state| &state.ahead).filter(|entry| entry.concludes.is_some());
        let folder = stored_path(folder, &self.warehouse)?;
        let mut replaced = ahead.flat_map(|entry| &entry.changes).filter_map(|change| change.before.as_ref());
        Ok(replaced.any(|table| table.stored.folder() == Some(&folder)))
    }

    fn commit(&self, decide: Decide<'_>, engine: &dyn Engine) -> Result<()> {
        self.append(decide, None, engine)
    }

    fn propose(&self, decide: Decide<'_>, write: &WriteTurn, engine: &dyn Engine) -> Result<()> {
        let write = WriteTurn { folder: stored_path(&write.folder, &self.warehouse)?, ..write.clone() };
        self.append(decide, Some(&write), engine)
    }

    fn confirm(&self, _: Decide<'_>, engine: &dyn Engine) -> Result<()> {
        let is_own = |proposal: &Entry| {
            proposal.statement == engine.identity() && self.attempt.own_tokens.contains(&proposal.token)
        };
        let (log, mut state) = self.latest()?;
        for (number, write) in self.open_writes(&state, is_own) {
            state.conclude(&log, number, write.force_outcome()?).map_err(|cause| {
                error!("the statement has taken effect, but the catalog could not be told so yet: {cause}")
            })?;
        }
        Ok(())
    }
}
