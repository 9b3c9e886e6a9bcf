//! A running task's view of its executor.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_scheduler::{FatalError, FetchFailure, NodeName, TaskDescription};
use firesteel_storage::files::stop_transfers_on;
use firesteel_storage::{MemoryBudget, PartsWriter, Residence, block_on};
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::accumulators::Sums;
use crate::event::TaskMetrics;
use crate::protocol::{Answer, Question};
use crate::{BlobId, Settings, codec};

/// The result of a step of a task.
pub type TaskResult<T> = Result<T, TaskError>;

/// Why a task stopped short.
#[derive(Clone, Debug)]
pub enum TaskError {
    /// The task could not read a map output. This must reach the scheduler as it is.
    Fetch(FetchFailure),
    /// The task failed, and another try may succeed.
    Failed(String),
    /// The task failed, and so would any other try.
    Fatal(FatalError),
    /// The task was told to stop.
    Killed,
}

impl std::fmt::Display for TaskError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Failed(message) | Self::Fatal(FatalError { message, .. }) => message.fmt(f),
            Self::Fetch(failure) => failure.message.fmt(f),
            Self::Killed => f.write_str("the task was stopped"),
        }
    }
}

impl TaskError {
    /// A [fatal](Self::Fatal) error that has a message and no detail.
    pub fn fatal(message: impl Into<String>) -> Self {
        Self::Fatal(message.into().into())
    }
}

impl From<firesteel_storage::Error> for TaskError {
    fn from(error: firesteel_storage::Error) -> Self {
        match error {
            firesteel_storage::Error::Refused(_) | firesteel_storage::Error::NotFound { .. } => {
                Self::fatal(error.to_string())
            }
            error => Self::Failed(error.to_string()),
        }
    }
}

impl From<codec::Error> for TaskError {
    fn from(error: codec::Error) -> Self {
        Self::fatal(error.to_string())
    }
}

/// A running task. Clones refer to the same one, and stay on its thread.
#[derive(Clone)]
pub struct Task(Rc<State>);

struct State {
    description: TaskDescription,
    job_properties: Bytes,
    /// Those that came with it.
    blobs: Vec<(BlobId, Bytes)>,
    shared: Arc<Shared>,
    killed: CancellationToken,
    metrics: RefCell<TaskMetrics>,
    input: RefCell<Option<String>>,
    sums: RefCell<Sums>,
}

thread_local! {
    static CURRENT: RefCell<Option<Task>> = const { RefCell::new(None) };
}

impl Task {
    pub(super) fn new(
        description: TaskDescription,
        job_properties: Bytes,
        blobs: Vec<(BlobId, Bytes)>,
        shared: Arc<Shared>,
        killed: CancellationToken,
    ) -> Self {
        let (metrics, input, sums) = Default::default();
        Self(Rc::new(State { description, job_properties, blobs, shared, killed, metrics, input, sums }))
    }

    /// Calls `body`, which must not unwind, with this as the thread's task.
    pub(super) fn as_current<R>(&self, body: impl FnOnce() -> R) -> R {
        CURRENT.set(Some(self.clone()));
        stop_transfers_on(Some(self.0.killed.clone()));
        let outcome = body();
        stop_transfers_on(None);
        CURRENT.set(None);
        outcome
    }

    pub(super) fn with_current<R>(body: impl FnOnce(&Self) -> R) -> Option<R> {
        CURRENT.with_borrow(|task| task.as_ref().map(body))
    }

    /// The task that is running on this thread.
    pub fn current() -> Option<Self> {
        Self::with_current(Self::clone)
    }

    /// The executor's folder for spills.
    pub fn scratch(&self) -> &std::path::Path {
        self.0.shared.scratch.path()
    }

    pub(super) fn sums(&self) -> &RefCell<Sums> {
        &self.0.sums
    }

    /// The most bytes that one line or one whole file may have.
    pub fn max_record_bytes(&self) -> usize {
        (self.budget().total() / 4).max(1 << 20)
    }

    pub(super) fn shared(&self) -> &Arc<Shared> {
        &self.0.shared
    }

    /// Which task this is.
    pub fn description(&self) -> &TaskDescription {
        &self.0.description
    }

    /// The [properties](crate::Job::properties) of its job.
    pub fn job_properties(&self) -> &Bytes {
        &self.0.job_properties
    }

    /// The executor that runs it.
    pub fn executor(&self) -> firesteel_scheduler::ExecutorId {
        self.0.shared.id
    }

    /// The node on which it runs.
    pub fn node(&self) -> &NodeName {
        &self.0.shared.node
    }

    /// The application's settings.
    pub fn settings(&self) -> &Settings {
        &self.0.shared.settings
    }

    /// The executor's memory budget.
    pub fn budget(&self) -> &MemoryBudget {
        &self.0.shared.budget
    }

    /// What the task has done so far.
    pub fn metrics(&self) -> RefMut<'_, TaskMetrics> {
        self.0.metrics.borrow_mut()
    }

    /// Fails if the task has been told to stop.
    pub fn check_killed(&self) -> TaskResult<()> {
        if self.0.killed.is_cancelled() { Err(TaskError::Killed) } else { Ok(()) }
    }

    /// Names the file that is being read, for the message if the task fails.
    pub fn set_input(&self, file: Option<&str>) {
        self.0.input.replace(file.map(str::to_owned));
    }

    pub(super) fn with_input(&self, message: String) -> String {
        match &*self.0.input.borrow() {
            Some(file) if !message.contains(file) => format!("{message} (while reading {file})"),
            _ => message,
        }
    }

    /// A writer of blocks in the executor's memory or scratch folder.
    pub fn parts_writer(&self, residence: Residence) -> PartsWriter {
        PartsWriter::new(&self.0.shared.scratch, self.budget(), residence)
    }

    /// Bytes that the driver holds.
    pub fn blob(&self, blob: BlobId) -> TaskResult<Bytes> {
        if let Some((_, bytes)) = self.0.blobs.iter().find(|(id, _)| *id == blob) {
            return Ok(bytes.clone());
        }
        match self.ask(Question::Blob(blob))? {
            Answer::Blob(Some(bytes)) => Ok(bytes),
            _ => Err(TaskError::Failed("the driver no longer holds this task's input".into())),
        }
    }

    pub(super) fn ask(&self, question: Question) -> TaskResult<Answer> {
        self.block_on(self.0.shared.ask(question))?.or(Err(TaskError::Killed))
    }

    /// Waits for a future, unless the task is told to stop first.
    pub(super) fn block_on<T>(&self, future: impl Future<Output = T>) -> TaskResult<T> {
        block_on(self.0.killed.run_until_cancelled(future)).ok_or(TaskError::Killed)
    }
}
