//! What a front end hands to the runtime, and what it gets back.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_scheduler::{Dataset, JobError, JobId, JobOutput, Target, TaskKind};
use firesteel_storage::block_on;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::event::JobPlan;
use crate::log::ShownBars;
use crate::shipping::Entry;
use crate::{Cancel, Driver, Error, Result, Task, TaskResult};

/// A job to run.
pub struct Job {
    /// The action and its source line.
    pub name: Arc<str>,
    /// Every dataset that the target depends on, parents before children.
    pub lineage: Vec<Arc<Dataset>>,
    /// What to compute.
    pub target: Target,
    /// A label by which several jobs can be cancelled together.
    pub group: Option<Arc<str>>,
    /// The pool whose fair share of the slots it runs in. Jobs that name none are one pool.
    pub pool: Option<Arc<str>>,
    /// Whether the job only looks at data that a later job computes again, so that its result tasks' accumulators are ignored.
    pub is_probe: bool,
    /// What the front end tells all of the job's tasks, through [`Task::job_properties`].
    pub properties: Bytes,
    /// The operation that the job is a part of, if any.
    pub plan: Option<JobPlan>,
    /// The code of its stages. The driver keeps this, and so whatever it holds, until the job ends.
    pub code: Box<dyn JobCode>,
}

/// Makes payloads when they are needed, so that a skipped stage costs nothing.
pub trait JobCode: Send {
    /// The payload for the job's result stage, or for a shuffle. `None` if that shuffle is not in this job.
    fn payload(&self, kind: TaskKind) -> Option<Result<Payload>>;
}

/// What all tasks of a stage share. It is sent to each executor once, and opened there once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Payload {
    /// Opens `bytes`.
    pub entry: Entry<Bytes, TaskResult<Box<dyn StageBody>>>,
    /// The front end's description of the stage.
    pub bytes: Bytes,
    /// For each partition, blobs that go with its task, which is then spared asking for them. Only the driver has this.
    #[serde(skip)]
    pub task_blobs: Arc<[Vec<BlobId>]>,
}

/// An opened payload.
pub trait StageBody: Send + Sync {
    /// Computes the task's partition.
    fn run(&self, task: &Task) -> TaskResult<TaskOutput>;
}

/// What a task produced.
pub enum TaskOutput {
    /// A map output, with this many bytes for each reducer.
    Map(Vec<u64>),
    /// A result for the driver.
    Result(Bytes),
}

/// Bytes that the driver holds, and that tasks ask for when they need them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlobId(pub(crate) u64);

/// Blobs with consecutive numbers, so that naming any number of them takes a few bytes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BlobRange {
    pub(crate) first: u64,
    /// How many there are.
    pub count: usize,
}

impl BlobRange {
    /// The blob at a place, from 0.
    pub fn get(self, place: usize) -> BlobId {
        BlobId(self.first + place as u64)
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = BlobId> {
        (0..self.count).map(move |place| self.get(place))
    }
}

pub(crate) enum JobUpdate {
    Result(u32, Bytes),
    Retract,
    Finished(std::result::Result<JobOutput, JobError>),
}

/// A submitted job. Dropping the handle, or a future that was made from it, cancels the job.
pub struct JobHandle {
    id: JobId,
    driver: Driver,
    updates: mpsc::UnboundedReceiver<JobUpdate>,
    has_ended: bool,
    _bars: ShownBars,
}

impl JobHandle {
    pub(crate) fn new(id: JobId, driver: Driver, updates: mpsc::UnboundedReceiver<JobUpdate>) -> Self {
        Self { id, driver, updates, has_ended: false, _bars: ShownBars::new() }
    }

    /// Blocks until the job ends, and gives its [results](Self::results).
    pub fn wait(self) -> Result<Vec<Bytes>> {
        block_on(self.results())
    }

    /// The job's results, in the order of its partitions.
    pub async fn results(self) -> Result<Vec<Bytes>> {
        self.end().await.map(|(results, _)| results)
    }

    /// The stored bytes for each reducer, of a job that is a map stage.
    pub async fn sizes(self) -> Result<Vec<u64>> {
        self.end().await.map(|(_, output)| if let JobOutput::MapSizes(sizes) = output { sizes } else { Vec::new() })
    }

    async fn end(mut self) -> Result<(Vec<Bytes>, JobOutput)> {
        let mut results = Vec::new();
        while let Some(update) = self.updates.recv().await {
            match update {
                JobUpdate::Result(slot, bytes) => results.push((slot, bytes)),
                JobUpdate::Retract => results.clear(),
                JobUpdate::Finished(outcome) => {
                    self.has_ended = true;
                    let output = outcome.map_err(|error| Error::of_job(&error))?;
                    results.sort_unstable_by_key(|&(slot, _)| slot);
                    return Ok((results.into_iter().map(|(_, bytes)| bytes).collect(), output));
                }
            }
        }
        Err(Error::msg("job failed: the driver has stopped"))
    }
}

impl Drop for JobHandle {
    fn drop(&mut self) {
        if !self.has_ended {
            self.driver.cancel(Cancel::Job(self.id));
        }
    }
}

#[cfg(test)]
mod tests {
    use firesteel_scheduler::Rerun;

    use super::*;
    use crate::{Application, FatalError, Settings, TaskError, fatal_cause, reworded};

    const DETAIL: &[u8] = b"\xff\x00 not text";

    /// A stage whose tasks fail with their payload as the detail.
    struct Failing(Bytes);

    impl StageBody for Failing {
        fn run(&self, _: &Task) -> TaskResult<TaskOutput> {
            Err(TaskError::Fatal(FatalError { message: "bad record".into(), detail: self.0.clone() }))
        }
    }

    impl JobCode for Failing {
        fn payload(&self, _: TaskKind) -> Option<Result<Payload>> {
            let entry = Entry::new(|bytes: Bytes| Ok(Box::new(Failing(bytes)) as Box<dyn StageBody>));
            Some(Ok(Payload { entry, bytes: self.0.clone(), task_blobs: Arc::default() }))
        }
    }

    #[test]
    fn a_fatal_errors_message_and_detail_reach_the_caller() {
        let settings = Settings::new([("spark.master".into(), "local[1]".into())].into(), false).unwrap();
        let application = Application::start(settings, None, Vec::new(), || {}).unwrap();
        let driver = application.driver();
        let id = driver.new_dataset();
        let dataset = Dataset {
            id,
            name: "failing".into(),
            partitions: 1,
            dependencies: Vec::new(),
            hints: Vec::new(),
            cached: false,
            rerun: Rerun::LikeInput,
        };
        let job = Job {
            name: "failing".into(),
            lineage: vec![Arc::new(dataset)],
            target: Target::Result { dataset: id, partitions: [0].into_iter().collect(), revocable: false },
            group: None,
            pool: None,
            is_probe: false,
            properties: Bytes::new(),
            plan: None,
            code: Box::new(Failing(DETAIL.into())),
        };

        let error = driver.submit(job).wait().unwrap_err();

        let cause = FatalError { message: "bad record".into(), detail: DETAIL.into() };
        assert!(error.to_string().starts_with("job failed: stage 0"), "{error}");
        assert_eq!(fatal_cause(&error), Some(&cause));
        assert_eq!(fatal_cause(&reworded(&error, "other words")), Some(&cause));
    }
}
