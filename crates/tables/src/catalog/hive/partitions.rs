//! A table's registered partitions.

use std::sync::Arc;

use firesteel_storage::files::{canonical, file_system, join};
use firesteel_types::refuse;

use super::client::{Client, RESULT};
use super::names::{self, partition, serde, storage, table};
use super::wire::{Datum, Record, Texts};
use super::{decode, encode};
use crate::{Result, partitions};

/// How many partitions one call is about.
const BATCH: usize = 500;
/// An empty file that readers pass over. In an object store, a folder exists only while something is in it.
const FOLDER_MARKER: &str = "_FOLDER";

/// A table as a Hive metastore has it.
#[derive(Debug)]
pub struct MetastoreTable {
    pub(super) client: Arc<Client>,
    pub(super) record: Record,
    /// The metastore has these names only in lower case.
    pub(super) partition_columns: Vec<String>,
    /// Whether it has partitions, and only those count that are registered.
    pub registers_partitions: bool,
    /// Whether its readers expect each row in the file that its hash chooses.
    pub is_bucketed: bool,
}

/// The name that the metastore gives to a partition, from one whose columns may be in another case.
fn stored_name(name: &str) -> String {
    let level = |level: &str| {
        level.split_once('=').map_or(level.to_owned(), |(column, value)| format!("{}={value}", column.to_lowercase()))
    };
    name.split('/').map(level).collect::<Vec<_>>().join("/")
}

/// What says how a table's or a partition's files are read.
fn format_of(stored: &Record) -> impl PartialEq + use<> {
    let serde = stored.record(storage::SERDE);
    let options = serde.map(serde::PARAMETERS);
    (
        serde.text(serde::LIBRARY).to_owned(),
        stored.text(storage::INPUT_FORMAT).to_owned(),
        options.get("field.delim").cloned(),
    )
}

impl MetastoreTable {
    fn database(&self) -> Datum {
        self.record.text(table::DATABASE).into()
    }

    fn table(&self) -> Datum {
        self.record.text(table::NAME).into()
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Record>> {
        Ok(self.client.call("get_partitions_by_names", [self.database(), self.table(), names.into()])?.records(RESULT))
    }

    /// Each partition's name and folder.
    pub(crate) fn partitions(&self) -> Result<Vec<(String, String)>> {
        let names =
            self.client.call("get_partition_names", [self.database(), self.table(), Datum::I16(-1)])?.list(RESULT);
        let own = self.record.record(table::STORAGE);
        let is_of_hive = decode::provider(&self.record.map(table::PARAMETERS)).is_none();
        let mut found = Vec::new();
        for batch in names.chunks(BATCH) {
            for partition in self.fetch(batch)? {
                let levels = self.partition_columns.iter().zip(partition.list(partition::VALUES));
                let levels: Vec<_> = levels.map(|(column, value)| partitions::level_name(column, &value)).collect();
                let name = levels.join("/");
                let stored = partition.record(partition::STORAGE);
                if is_of_hive && format_of(&stored) != format_of(&own) {
                    let table = self.record.text(table::NAME);
                    refuse!(
                        Unsupported,
                        "the partition {name} of {table} has another format than its table, which is not supported"
                    );
                }
                found.push((name, stored.text(storage::LOCATION).to_owned()));
            }
        }
        Ok(found)
    }

    /// Makes a partition's folder, unless it is there, in a way that Hadoop sees in an object store too.
    pub fn make_folder(folder: &str) -> Result<()> {
        let folder = canonical(folder)?;
        let files = file_system(&folder)?;
        files.make_folder(&folder)?;
        if files.stat(&folder)?.is_none() {
            files.put(&join(&folder, FOLDER_MARKER), &[])?;
        }
        Ok(())
    }

    /// Registers those of some partitions that are not there yet. Each has a name and a folder.
    pub fn add(&self, partitions: &[(String, String)]) -> Result<()> {
        let near = decode::location(&self.record);
        let record = |(name, folder): &(String, String)| {
            let values: Vec<_> = partitions::levels_of(name)?
                .into_iter()
                .map(|level| level.value.unwrap_or(partitions::NULL.into()))
                .collect();
            let stored =
                self.record.record(table::STORAGE).with(storage::LOCATION, encode::uri(folder, &near)?.as_str());
            let record =
                Record::default().with(partition::DATABASE, self.database()).with(partition::TABLE, self.table());
            Ok(record.with(partition::VALUES, &values[..]).with(partition::STORAGE, stored))
        };
        for batch in partitions.chunks(BATCH) {
            let records = batch.iter().map(record).collect::<Result<Vec<_>>>()?;
            // When two calls add one partition, the metastore undoes the loser by deleting the folder, with the winner's
            // rows in it, unless that folder was there before.
            batch.iter().try_for_each(|(_, folder)| Self::make_folder(folder))?;
            // The last two fields say `ifNotExists` and `needResult`.
            let request = Record::default()
                .with(1, self.database())
                .with(2, self.table())
                .with(3, records)
                .with(4, true)
                .with(5, false);
            // Two jobs that add one partition at the same moment can trip over each other.
            let add = || self.client.call("add_partitions_req", [request.clone().into()]);
            add().or_else(|_| add())?;
        }
        Ok(())
    }

    /// Takes partitions out of the table, and leaves their files.
    pub fn remove(&self, names: &[String]) -> Result<()> {
        const NO_SUCH_OBJECT: i16 = 1;
        for name in names {
            let arguments = [self.database(), self.table(), stored_name(name).as_str().into(), false.into()];
            self.client.call_expecting("drop_partition_by_name", arguments, Some(NO_SUCH_OBJECT))?;
        }
        Ok(())
    }

    /// Removes the statistics of the table and of these partitions, whose rows are about to change.
    pub fn outdate_statistics(&self, partitions: &[String]) -> Result<()> {
        let outdated = |record: Record, field: i16| {
            let mut parameters = record.map(field);
            let count = parameters.len();
            parameters.retain(|key, _| !names::is_statistic(key));
            (parameters.len() < count).then(|| record.with(field, &parameters))
        };
        // Otherwise the metastore would measure the old files again.
        let hints = Texts::from([("DO_NOT_UPDATE_STATS".into(), "true".into())]);
        let alter = |method: &str, changed: Datum| {
            self.client.call(method, [self.database(), self.table(), changed, Record::default().with(1, &hints).into()])
        };
        let now = super::fetch_table(&self.client, self.record.text(table::DATABASE), self.record.text(table::NAME))?;
        if let Some(table) = now.and_then(|now| outdated(now, table::PARAMETERS)) {
            alter("alter_table_with_environment_context", table.into())?;
        }
        for batch in partitions.iter().map(|name| stored_name(name)).collect::<Vec<_>>().chunks(BATCH) {
            let changed: Vec<_> =
                self.fetch(batch)?.into_iter().filter_map(|record| outdated(record, partition::PARAMETERS)).collect();
            if !changed.is_empty() {
                alter("alter_partitions_with_environment_context", changed.into())?;
            }
        }
        Ok(())
    }
}
