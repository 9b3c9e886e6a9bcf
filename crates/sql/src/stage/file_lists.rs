//! How each task of a scan learns which files it reads.

use firesteel_runtime::{BlobId, BlobRange, Driver, Lease, Task, TaskError, codec};
use firesteel_storage::block;
use firesteel_tables::FileTask;
use serde::{Deserialize, Serialize};

use crate::exec_error::Result;

/// A stage's code goes to every executor. Up to this many files go with it.
const MAX_INLINE_FILES: usize = 1000;

#[derive(Debug, Serialize, Deserialize)]
pub enum FileLists {
    Inline(Vec<Vec<FileTask>>),
    /// Each task gets only its own list, so that no executor gets them all. The driver holds them compressed.
    OnDriver(BlobRange),
}

impl FileLists {
    /// The lists of some tasks, and the lease on them if the driver holds them.
    pub fn new(tasks: Vec<Vec<FileTask>>, driver: &Driver) -> Result<(Self, Option<Lease>)> {
        if tasks.iter().map(Vec::len).sum::<usize>() <= MAX_INLINE_FILES {
            return Ok((Self::Inline(tasks), None));
        }
        let mut sealer = block::Sealer::default();
        let seal = |files: Vec<FileTask>| Ok(sealer.seal(&codec::encode(&files)?).map_err(TaskError::from)?);
        let (blobs, lease) = driver.new_blobs(tasks.into_iter().map(seal).collect::<Result<_>>()?);
        Ok((Self::OnDriver(blobs), Some(lease)))
    }

    pub fn tasks(&self) -> usize {
        match self {
            Self::Inline(lists) => lists.len(),
            Self::OnDriver(blobs) => blobs.count,
        }
    }

    pub fn blob(&self, number: usize) -> Option<BlobId> {
        if let Self::OnDriver(blobs) = self { Some(blobs.get(number)) } else { None }
    }

    pub fn get(&self, number: usize, task: &Task) -> Result<Vec<FileTask>> {
        match self {
            Self::Inline(lists) => Ok(lists[number].clone()),
            Self::OnDriver(blobs) => {
                Ok(codec::decode(&block::open(&task.blob(blobs.get(number))?).map_err(TaskError::from)?)?)
            }
        }
    }
}
