//! One task's calls of a worker. The other end is `call.py`.
//!
//! A call starts with three parts: its directions as JSON, its function if that is new, and its first input. From then on
//! the worker leads. Each of its messages is a letter and a part, and it waits for an answer to those that ask for
//! something. So only one side writes at a time, and neither can block the other.

use std::io;
use std::ops::AddAssign;

use bytes::Bytes;
use firesteel_runtime::{AccumulatorId, BlobId, Task, TaskError, TaskResult, accumulate};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::parent::Imports;
use crate::pool::{self, Process, Setup};

const SIGKILL: i32 = 9;

/// What the executor reads of a job's properties, which the launcher's `shipping.py` writes.
#[derive(Deserialize)]
struct Properties {
    setup: Setup,
    accumulator: AccumulatorId,
}

/// Pickled additions to a program's accumulators, which only Python can sum.
#[derive(Default, Serialize, Deserialize)]
pub struct Additions(pub Vec<Bytes>);

impl AddAssign for Additions {
    fn add_assign(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }
}

/// What a function has added to accumulators since it last said.
pub struct Added(AccumulatorId, Bytes);

impl Added {
    /// Counts it for the task that is running on this thread.
    pub fn count(self) {
        accumulate(self.0, Additions(vec![self.1]));
    }
}

/// What a worker has to say.
pub enum Event {
    /// It waits to be [given](Worker::give) more input.
    WantsInput,
    /// Some of its output.
    Output(Vec<u8>),
    /// Output of this many bytes, which was thrown away.
    TooLarge(usize),
    /// Its function has used accumulators.
    Added(Added),
    /// The call has ended with an exception. This is the traceback.
    Raised(String),
    /// The call has ended.
    Done,
}

/// A worker that a task holds. When this is dropped it is left for another task, or in the middle of a call is killed.
pub struct Worker {
    /// `None` once it has crashed.
    process: Option<Process>,
    task: Task,
    accumulator: AccumulatorId,
    /// The functions that it has loaded for this task. As in Spark, each task starts from a fresh copy.
    loaded: Vec<Vec<u8>>,
    is_in_call: bool,
}

impl Worker {
    /// An idle worker, or else a new one.
    pub fn acquire(task: &Task, imports: Imports) -> TaskResult<Self> {
        let Properties { setup, accumulator } = serde_json::from_slice(task.job_properties())
            .map_err(|error| TaskError::fatal(format!("the job does not say how to run Python: {error}")))?;
        let process = Some(pool::take(&setup, imports, task)?);
        Ok(Self { process, task: task.clone(), accumulator, loaded: Vec::new(), is_in_call: false })
    }

    /// Starts a call. The function's kind of runner knows what `directions` and `input` mean.
    pub fn begin(&mut self, function: &[u8], directions: &impl Serialize, input: &[u8]) -> TaskResult<()> {
        let known = self.loaded.iter().position(|loaded| loaded == function);
        let mut header = json!({"function": known.unwrap_or(self.loaded.len()), "directions": directions});
        if self.loaded.is_empty() {
            let about = self.task.description();
            let properties = String::from_utf8_lossy(self.task.job_properties());
            header["task"] = json!({
                "id": about.id.0,
                "stage": about.stage.0,
                "partition": about.partition,
                "attempt": about.attempt,
                "properties": properties,
            });
        }
        self.loaded.extend(known.is_none().then(|| function.to_vec()));
        self.is_in_call = true;
        let function = if known.is_some() { &[] } else { function };
        [header.to_string().as_bytes(), function, input].into_iter().try_for_each(|part| self.give(part))
    }

    /// Answers [`Event::WantsInput`]. No bytes mean that there is no more.
    pub fn give(&mut self, part: &[u8]) -> TaskResult<()> {
        self.on_line(|process, task| process.line.send(part, task))
    }

    /// Waits for the next thing that the call does. Output of more than `max_bytes` is thrown away.
    pub fn next_event(&mut self, max_bytes: usize) -> TaskResult<Event> {
        loop {
            let mut head = [0; 9];
            self.on_line(|process, task| process.line.fill(&mut head, task))?;
            let [letter, length @ ..] = head;
            let length = u64::from_le_bytes(length) as usize;
            if length > max_bytes && letter == b'O' {
                self.on_line(|process, task| process.line.skip(length, task))?;
                return Ok(Event::TooLarge(length));
            }
            let part = self.on_line(|process, task| process.line.receive(length, task))?;
            let text = || String::from_utf8_lossy(&part).into_owned();
            match letter {
                b'I' => return Ok(Event::WantsInput),
                b'O' => return Ok(Event::Output(part)),
                b'A' => return Ok(Event::Added(Added(self.accumulator, part.into()))),
                b'B' => {
                    let blob: BlobId =
                        serde_json::from_slice(&part).map_err(|error| TaskError::fatal(error.to_string()))?;
                    self.give(&self.task.blob(blob)?)?;
                }
                b'D' => {
                    self.is_in_call = false;
                    return Ok(Event::Done);
                }
                b'R' => {
                    self.is_in_call = false;
                    self.loaded.clear();
                    return Ok(Event::Raised(text()));
                }
                b'F' => return Err(TaskError::fatal(text())),
                _ => return Err(TaskError::Failed("something else has written to a Python worker's socket".into())),
            }
        }
    }

    fn on_line<T>(&mut self, step: impl FnOnce(&Process, &Task) -> io::Result<T>) -> TaskResult<T> {
        if let Some(Ok(value)) = self.process.as_ref().map(|process| step(process, &self.task)) {
            return Ok(value);
        }
        self.task.check_killed()?;
        let code = self.process.take().and_then(|mut process| process.forked.exit_code());
        let ending = match code {
            Some(code) if code == -SIGKILL => {
                "was killed, most likely for lack of memory; raise the executors' memory, or lower their cores".into()
            }
            Some(signal @ ..0) => format!("crashed with signal {}", -signal),
            Some(code) => format!("exited with code {code} in the middle of a task"),
            None => "closed its socket in the middle of a task".into(),
        };
        Err(TaskError::Failed(format!("a Python worker {ending}")))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(process) = self.process.take().filter(|_| !self.is_in_call) {
            pool::give_back(process, &self.task);
        }
    }
}
