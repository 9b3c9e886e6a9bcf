//! The hidden file in an output folder that says how far one run's writes to that folder have come.
//!
//! This is a stored format. A later release must read every earlier version.

use std::io::Read;

use serde::{Deserialize, Serialize};

use super::WriteId;
use crate::error::Context;
use crate::files::{Entry, FileSystem, join};
use crate::{Error, Result};

const VERSION: u32 = 1;
const PREFIX: &str = ".firesteel-write-";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub run: String,
    /// How many writes of this run to this folder came before.
    pub ordinal: u32,
    /// Those of them that failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<u32>,
    /// The call that made it.
    pub source: String,
    /// What is still to be done. Every step can be done twice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<Pending>,
}

/// All names are relative to the output folder, so that it can be mounted elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    pub moves: Vec<(String, String)>,
    pub deletes: Vec<String>,
}

impl Record {
    pub fn new(id: &WriteId, pending: Option<Pending>) -> Self {
        let WriteId { run, ordinal, failed, source, .. } = id.clone();
        Self { version: VERSION, run, ordinal, failed, source, pending }
    }

    pub fn name(run: &str) -> String {
        format!("{PREFIX}{run}.json")
    }

    pub fn is_named(name: &str) -> bool {
        name.starts_with(PREFIX)
    }

    pub fn read(files: &dyn FileSystem, entry: &Entry) -> Result<Self> {
        let refuse = |why: String| Error::Refused(format!("cannot read {}: {why}", entry.path()));
        let Entry::File(file) = entry else { return Err(refuse("it is a folder".into())) };
        let mut json = Vec::new();
        files.open(file, 0, file.bytes)?.read_to_end(&mut json).context("read", &file.path)?;
        let record: Self = serde_json::from_slice(&json).map_err(|error| refuse(error.to_string()))?;
        if record.version > VERSION {
            return Err(refuse("a later release of Firesteel wrote it".into()));
        }
        let names = record
            .pending
            .iter()
            .flat_map(|pending| pending.moves.iter().flat_map(|(from, to)| [from, to]).chain(&pending.deletes));
        if let Some(name) = { names }.find(|name| name.split('/').any(|part| matches!(part, "" | "." | ".."))) {
            return Err(refuse(format!("it names {name:?}, which is not inside its folder")));
        }
        Ok(record)
    }

    pub fn write(&self, files: &dyn FileSystem, folder: &str) -> Result<()> {
        let path = join(folder, &Self::name(&self.run));
        files.put(&path, &serde_json::to_vec(self).context("write", &path)?)
    }
}
