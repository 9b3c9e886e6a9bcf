//! What a stage's tasks do, in the form in which it is shipped to executors.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_runtime::shipping::Entry;
use firesteel_runtime::{BlobId, Payload, StageBody, Task, TaskOutput, TaskResult, codec};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::exec_error::Result;
use crate::secrets::{self, Mask};

/// What all the tasks of a stage do.
pub trait Work: Serialize + DeserializeOwned + Send + Sync + 'static {
    fn run(&self, task: &Task) -> Result<TaskOutput>;
}

#[derive(Serialize, Deserialize)]
pub(super) struct MaskedWork<W> {
    pub work: W,
    /// Hides a task's error, if a secret reaches the statement.
    mask: Option<Arc<Mask>>,
}

impl<W: Work> StageBody for MaskedWork<W> {
    fn run(&self, task: &Task) -> TaskResult<TaskOutput> {
        let run = || Ok(self.work.run(task)?);
        match &self.mask {
            Some(mask) => secrets::run_task(task, mask, run),
            None => run(),
        }
    }
}

pub(super) fn payload<W: Work>(work: &W, mask: Option<Arc<Mask>>, task_blobs: Vec<Vec<BlobId>>) -> Result<Payload> {
    let entry = Entry::new(|bytes: Bytes| Ok(Box::new(codec::decode::<MaskedWork<W>>(&bytes)?) as Box<dyn StageBody>));
    Ok(Payload { entry, bytes: codec::encode(&MaskedWork { work, mask })?, task_blobs: task_blobs.into() })
}
