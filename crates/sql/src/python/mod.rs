//! Runs a task's Python UDFs, in a worker that the task holds from its first call to its end.

mod worker;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_null_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use firesteel_functions::python::{Interpreter, PythonCall, with_interpreter};
use firesteel_runtime::{Task, TaskError};
use firesteel_types::{ErrorClass, SparkError, column, error};

use crate::exec_error::{ExecError, Result};
use worker::{Reply, Worker};

/// Runs a task's plan, whose expressions may call Python.
pub fn with_python<T>(task: &Task, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let python = Rc::new(TaskPython { task: task.clone(), state: RefCell::default() });
    let outcome = with_interpreter(Rc::<TaskPython>::clone(&python), body);
    let State { worker, failure, .. } = python.state.take();
    worker.into_iter().for_each(Worker::release);
    outcome.map_err(|error| failure.map_or(error, ExecError::Task))
}

struct TaskPython {
    task: Task,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    worker: Option<Worker>,
    /// The functions that the worker has loaded for this task. As in Spark, each task starts from a fresh copy.
    loaded: Vec<Vec<u8>>,
    /// What the scheduler must hear. A kernel can pass on only a [`SparkError`], which would not be retried.
    failure: Option<TaskError>,
}

impl Interpreter for TaskPython {
    fn call(&self, call: PythonCall<'_>) -> Result<ArrayRef, SparkError> {
        self.run(&call).map_err(|error| match error {
            ExecError::Spark(error) => error,
            other => {
                let error = SparkError::new(&other);
                self.state.borrow_mut().failure = Some(other.into());
                error
            }
        })
    }
}

impl TaskPython {
    fn run(&self, call: &PythonCall<'_>) -> Result<ArrayRef> {
        let state = &mut *self.state.borrow_mut();
        // A worker that fails in the middle of an exchange is dropped, which kills it.
        let (mut worker, mut loaded) = match state.worker.take() {
            Some(worker) => (worker, std::mem::take(&mut state.loaded)),
            None => (Worker::acquire(&self.task)?, Vec::new()),
        };
        let known = loaded.iter().position(|pickle| pickle == call.pickle);
        let number = known.unwrap_or(loaded.len());
        let about = self.task.description();
        let zone = String::from(call.zone);
        let header = format!("{} {} {} {} {number} {zone}", about.id.0, about.stage.0, about.partition, about.attempt);
        let pickle = if known.is_some() { &[] } else { call.pickle };
        let reply = worker.exchange([header.as_bytes(), pickle, &encode(call)?], &self.task)?;
        if known.is_none() && !matches!(reply, Reply::Exception(_)) {
            loaded.push(call.pickle.to_vec());
        }
        state.worker = Some(worker);
        state.loaded = loaded;
        match reply {
            Reply::Results(bytes) => decode(&bytes, call),
            Reply::TooLarge(error) => Err(error.into()),
            Reply::Exception(traceback) => Err(self.raised(traceback)),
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

/// The arguments, and then a column of NULLs that shows the type of the results.
fn encode(call: &PythonCall<'_>) -> Result<Vec<u8>> {
    let columns = call.args.iter().map(Arc::clone).chain([new_null_array(call.returns, call.rows)]);
    let batch = RecordBatch::try_from_iter(columns.enumerate().map(|(at, column)| (format!("_{at}"), column)))?;
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
    writer.write(&batch)?;
    Ok(writer.into_inner()?)
}

fn decode(bytes: &[u8], call: &PythonCall<'_>) -> Result<ArrayRef> {
    let batch = StreamReader::try_new(bytes, None)?.next().transpose()?;
    match batch.as_ref().map(RecordBatch::columns) {
        Some([results]) if results.len() == call.rows => Ok(column::with_plain_nans(cast(results, call.returns)?)?),
        _ => Err(error!(Internal, "a Python worker did not give one result for each of {} rows", call.rows).into()),
    }
}
