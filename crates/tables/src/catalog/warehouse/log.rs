//! The catalog's files, in the warehouse's hidden folder `.firesteel-catalog`.
//!
//! | File | Holds |
//! |---|---|
//! | `log/N.json` | The Nth change. It is created only if it is absent, and is never changed or deleted |
//! | `snapshot.json` | All definitions as of some entry |
//! | `runs/ID` | The number of the last entry before the first of a run that can be retried |

use std::sync::Arc;

use firesteel_storage::files::{FileSystem, file_system, join};
use firesteel_types::{error, refuse};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::format::{Entry, Snapshot, VERSION};
use crate::Result;

const FOLDER: &str = ".firesteel-catalog";

pub struct Log {
    files: Arc<dyn FileSystem>,
    folder: String,
}

impl Log {
    pub fn open(warehouse: &str) -> Result<Self> {
        Ok(Self { files: file_system(warehouse)?, folder: join(warehouse, FOLDER) })
    }

    pub fn entry_path(&self, number: u64) -> String {
        join(&self.folder, &format!("log/{number:010}.json"))
    }

    fn snapshot_path(&self) -> String {
        join(&self.folder, "snapshot.json")
    }

    fn run_path(&self, run: &str) -> String {
        join(&self.folder, &format!("runs/{run}"))
    }

    fn read<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let Some(json) = self.files.get(path)? else { return Ok(None) };
        let damaged = |cause| error!("cannot read the catalog's file {path}: {cause}");
        if serde_json::from_slice::<Header>(&json).map_err(damaged)?.version > VERSION {
            refuse!("cannot read the catalog's file {path}: a later release of Firesteel wrote it");
        }
        Ok(Some(serde_json::from_slice(&json).map_err(damaged)?))
    }

    pub fn entry(&self, number: u64) -> Result<Option<Entry>> {
        self.read(&self.entry_path(number))
    }

    /// Says whether the number was free.
    pub fn append(&self, number: u64, entry: &Entry) -> Result<bool> {
        if !self.files.has_conditional_put() {
            refuse!("the catalog in {} needs conditional puts, which AWS_CONDITIONAL_PUT turns off", self.folder);
        }
        let path = self.entry_path(number);
        let json = to_json(entry)?;
        // An entry that could not be read back would shut every job out.
        serde_json::from_slice::<Entry>(&json).map_err(|cause| error!("the definition cannot be stored: {cause}"))?;
        // A request that has failed may have arrived all the same.
        let sent = self.files.put_if_absent(&path, &json);
        match self.files.get(&path)? {
            Some(stored) => Ok(stored == json),
            None => {
                sent?;
                refuse!("{path} has been deleted as soon as it was written")
            }
        }
    }

    pub fn snapshot(&self) -> Result<Option<Snapshot>> {
        self.read(&self.snapshot_path())
    }

    pub fn save_snapshot(&self, snapshot: &Snapshot) -> Result<()> {
        Ok(self.files.put(&self.snapshot_path(), &to_json(snapshot)?)?)
    }

    /// The number of an entry after which all of a run's come, if it has any.
    pub fn start_of_run(&self, run: &str) -> Result<Option<u64>> {
        let path = self.run_path(run);
        let Some(text) = self.files.get(&path)? else { return Ok(None) };
        Ok(Some(
            serde_json::from_slice(&text).map_err(|cause| error!("cannot read the catalog's file {path}: {cause}"))?,
        ))
    }

    pub fn note_start_of_run(&self, run: &str, number: u64) -> Result<()> {
        Ok(self.files.put_if_absent(&self.run_path(run), number.to_string().as_bytes())?)
    }
}

fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(value).map_err(|cause| error!("the definition cannot be stored: {cause}"))?)
}
