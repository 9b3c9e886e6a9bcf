//! A worker's events, as results and errors of ours.

use firesteel_analyzer::Streaming;
use firesteel_runtime::{Task, TaskError};
use firesteel_types::{ErrorClass, SparkError, size_limit};
use firesteel_worker::{Added, Event, Imports, Worker};
use serde::Serialize;

use crate::exec_error::{ExecError, Result};

/// What a UDF is told of one call.
#[derive(Serialize)]
pub struct Directions<'a> {
    pub keywords: &'a [String],
    pub zone: &'a str,
    /// `None` if the call is for one batch, which is its first input.
    pub streaming: Option<Streaming>,
}

pub enum Reply {
    WantsInput,
    Output(Vec<u8>),
    Done,
}

/// A worker, and the call that it is in.
pub struct Call {
    pub worker: Worker,
    task: Task,
}

impl Call {
    pub fn acquire(task: &Task, imports: Imports) -> Result<Self> {
        Ok(Self { worker: Worker::acquire(task, imports)?, task: task.clone() })
    }

    /// What the call does next. Its additions to accumulators go to `add`, and output may have `max_bytes`.
    pub fn reply(&mut self, max_bytes: usize, mut add: impl FnMut(Added)) -> Result<Reply> {
        loop {
            match self.worker.next_event(max_bytes)? {
                Event::WantsInput => return Ok(Reply::WantsInput),
                Event::Output(bytes) => return Ok(Reply::Output(bytes)),
                Event::Done => return Ok(Reply::Done),
                Event::Added(added) => add(added),
                Event::Raised(traceback) => return Err(self.raised(traceback)),
                Event::TooLarge(bytes) => {
                    size_limit::with(max_bytes, || size_limit::check("a Python function", bytes))?
                }
            }
        }
    }

    /// A function may fail by chance, as when it calls a service. So the task has all its tries.
    fn raised(&self, traceback: String) -> ExecError {
        if self.task.description().attempt + 1 < self.task.settings().max_task_failures() {
            return TaskError::Failed(traceback).into();
        }
        SparkError::new(traceback).of_class(ErrorClass::PythonException).into()
    }
}
