//! What the catalog's files hold. This is a stored format, which `docs/tables.md` describes. A later release must read
//! every earlier version.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use firesteel_storage::output::WriteTurn;
use serde::{Deserialize, Serialize};

use super::objects::StoredObject;
use crate::{CatalogEntry, Result};

pub const VERSION: u32 = 1;

/// A database, or a table or a view in one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub database: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
}

impl Key {
    /// Whether a change to one could depend on the other. A database cannot be dropped while it gains a table.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.database == other.database && (self.table == other.table || self.table.is_none() || other.table.is_none())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.database)?;
        self.table.iter().try_for_each(|table| write!(f, ".{table}"))
    }
}

/// One version of a definition. It is decoded when it is first used, so a view that cannot be parsed spoils no other.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Object {
    pub stored: StoredObject,
    #[serde(skip)]
    pub decoded: OnceLock<Result<CatalogEntry>>,
}

impl From<StoredObject> for Object {
    fn from(stored: StoredObject) -> Self {
        Self { stored, decoded: OnceLock::new() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredChange {
    #[serde(flatten)]
    pub key: Key,
    pub before: Option<Arc<Object>>,
    pub after: Option<Arc<Object>>,
}

/// One numbered file of the log.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub version: u32,
    /// The change's own name. An entry that concludes a proposal has the proposal's.
    pub token: String,
    /// The token of the entry before, by which a gap that has been filled with another entry is noticed.
    pub previous: String,
    /// In seconds since 1970.
    pub time: u64,
    /// What all attempts at the program share, if it can be retried.
    pub run: Option<String>,
    pub statement: String,
    pub changes: Vec<StoredChange>,
    /// Makes the entry a proposal: the changes count from when this write is published, if it ever is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write: Option<WriteTurn>,
    /// The number of a proposal. This entry repeats its changes if its write was published, and otherwise has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub concludes: Option<u64>,
}

impl Entry {
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.changes.iter().map(|change| &change.key)
    }
}

/// What the entries up to a number come to. It only saves reading them.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub version: u32,
    pub number: u64,
    pub token: String,
    pub objects: Vec<(Key, Arc<Object>)>,
    /// Those that have not been concluded, by their numbers.
    pub proposals: BTreeMap<u64, Entry>,
}
