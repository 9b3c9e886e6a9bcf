//! The active jobs' code and callers, and which executors have been sent each stage's payload.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use bytes::Bytes;
use firesteel_scheduler::{ExecutorId, JobError, JobId, JobOutput, TaskDescription, TaskKind};
use tokio::sync::mpsc;

use crate::job::JobUpdate;
use crate::protocol::{PayloadKey, StageCode};
use crate::{Error, JobCode, Result};

struct Active {
    code: Box<dyn JobCode>,
    is_probe: bool,
    properties: Bytes,
    caller: mpsc::UnboundedSender<JobUpdate>,
}

#[derive(Default)]
pub struct Jobs {
    active: BTreeMap<JobId, Active>,
    payloads: HashMap<PayloadKey, (StageCode, HashSet<ExecutorId>)>,
}

impl Jobs {
    pub fn add(
        &mut self,
        job: JobId,
        code: Box<dyn JobCode>,
        is_probe: bool,
        properties: Bytes,
        caller: mpsc::UnboundedSender<JobUpdate>,
    ) {
        self.active.insert(job, Active { code, is_probe, properties, caller });
    }

    pub fn is_empty(&self) -> bool {
        self.active.is_empty()
    }

    pub fn ids(&self) -> Vec<JobId> {
        self.active.keys().copied().collect()
    }

    pub fn is_probe(&self, job: JobId) -> bool {
        self.active.get(&job).is_some_and(|active| active.is_probe)
    }

    /// A caller that has gone away wants nothing more, so a failure to send is ignored.
    pub fn tell(&self, job: JobId, update: JobUpdate) {
        let _ = self.active.get(&job).map(|active| active.caller.send(update));
    }

    pub fn finish(&mut self, job: JobId, outcome: Result<JobOutput, JobError>) {
        if let Some(Active { code, caller, .. }) = self.active.remove(&job) {
            // First, so that the caller has the last handle on its datasets, and their clean-up is not done on this loop.
            drop(code);
            let _ = caller.send(JobUpdate::Finished(outcome));
        }
    }

    /// The task's code, and whether its executor has yet to be sent that.
    pub fn code_for(&mut self, task: &TaskDescription) -> Result<(&StageCode, bool)> {
        let (payload, holders) = match self.payloads.entry((task.stage, task.stage_attempt)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let code_of = |active: &Active| {
                    let properties = active.properties.clone();
                    Some(active.code.payload(task.kind)?.map(|payload| StageCode { payload, properties }))
                };
                let payload = match task.kind {
                    TaskKind::Result(job) => self.active.get(&job).and_then(code_of),
                    TaskKind::ShuffleMap(_) => self.active.values().find_map(code_of),
                };
                unknown.insert((payload.ok_or_else(|| Error::msg("no active job has its code"))??, HashSet::new()))
            }
        };
        Ok((payload, holders.insert(task.executor)))
    }

    /// Drops a payload, and gives the executors that hold it.
    pub fn forget_payload(&mut self, key: PayloadKey) -> HashSet<ExecutorId> {
        self.payloads.remove(&key).map(|(_, holders)| holders).unwrap_or_default()
    }
}
