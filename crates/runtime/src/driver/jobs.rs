//! The active jobs' code and callers, and which executors have been sent each stage's payload.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::mpsc;

use firesteel_scheduler::{ExecutorId, JobId, TaskDescription, TaskKind};

use crate::job::JobUpdate;
use crate::protocol::PayloadKey;
use crate::{Error, JobCode, Payload, Result};

struct Active {
    code: Box<dyn JobCode>,
    caller: mpsc::Sender<JobUpdate>,
}

#[derive(Default)]
pub struct Jobs {
    active: BTreeMap<JobId, Active>,
    payloads: HashMap<PayloadKey, (Payload, HashSet<ExecutorId>)>,
}

impl Jobs {
    pub fn add(&mut self, job: JobId, code: Box<dyn JobCode>, caller: mpsc::Sender<JobUpdate>) {
        self.active.insert(job, Active { code, caller });
    }

    pub fn is_empty(&self) -> bool {
        self.active.is_empty()
    }

    pub fn ids(&self) -> Vec<JobId> {
        self.active.keys().copied().collect()
    }

    pub fn tell(&mut self, job: JobId, update: JobUpdate) {
        let finished = matches!(update, JobUpdate::Finished(_));
        if let Some(active) = self.active.get(&job) {
            // A caller that has gone away wants nothing more.
            let _ = active.caller.send(update);
        }
        if finished {
            self.active.remove(&job);
        }
    }

    /// The task's payload, if its executor has not been sent it yet.
    pub fn unsent_payload(&mut self, task: &TaskDescription) -> Result<Option<Payload>> {
        let (payload, holders) = match self.payloads.entry((task.stage, task.stage_attempt)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let payload = match task.kind {
                    TaskKind::Result(job) => self.active.get(&job).and_then(|active| active.code.payload(task.kind)),
                    TaskKind::ShuffleMap(_) => self.active.values().find_map(|active| active.code.payload(task.kind)),
                };
                unknown.insert((payload.ok_or_else(|| Error::msg("no active job has its code"))??, HashSet::new()))
            }
        };
        Ok(holders.insert(task.executor).then(|| payload.clone()))
    }

    /// Drops a payload, and gives the executors that hold it.
    pub fn forget_payload(&mut self, key: PayloadKey) -> HashSet<ExecutorId> {
        self.payloads.remove(&key).map(|(_, holders)| holders).unwrap_or_default()
    }
}
