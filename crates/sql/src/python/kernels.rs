//! Runs the UDFs in a task's expressions, in one worker that the task holds from its first call to its end.

use std::cell::RefCell;
use std::rc::Rc;

use datafusion::arrow::array::ArrayRef;
use firesteel_functions::python::{Interpreter, PythonCall, with_interpreter};
use firesteel_runtime::{Task, TaskError};
use firesteel_types::{SparkError, error, size_limit};
use firesteel_worker::{Added, Imports};

use super::{Call, Directions, Reply, decode_results, encode_arguments, from_python};
use crate::exec_error::{ExecError, Result};

thread_local! {
    /// What has been added to accumulators in the present [scope](TaskPython::scope).
    static ADDITIONS: RefCell<Vec<Added>> = const { RefCell::new(Vec::new()) };
}

/// Lets an operator take back what its functions have added to accumulators, before it gives them the same rows again.
pub struct AdditionsCheckpoint(usize);

impl AdditionsCheckpoint {
    pub fn now() -> Self {
        Self(ADDITIONS.with_borrow(Vec::len))
    }

    pub fn rewind(&self) {
        ADDITIONS.with_borrow_mut(|additions| additions.truncate(self.0));
    }
}

pub struct TaskPython {
    task: Task,
    call: RefCell<Option<Call>>,
    /// What the scheduler must hear. A kernel can pass on only a [`SparkError`], which would not be retried.
    failure: RefCell<Option<TaskError>>,
}

impl Interpreter for TaskPython {
    fn call(&self, call: PythonCall<'_>) -> Result<ArrayRef, SparkError> {
        self.run(&call).map_err(|error| match error {
            ExecError::Spark(error) => error,
            other => {
                let error = SparkError::new(&other);
                self.failure.replace(Some(other.into()));
                error
            }
        })
    }
}

impl TaskPython {
    pub fn new(task: &Task) -> Rc<Self> {
        Rc::new(Self { task: task.clone(), call: RefCell::default(), failure: RefCell::default() })
    }

    /// Runs a part of a plan, whose expressions may call Python.
    pub fn scope<T>(self: &Rc<Self>, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = ADDITIONS.take();
        let outcome = with_interpreter(Rc::<Self>::clone(self), body);
        ADDITIONS.replace(outer).into_iter().for_each(Added::count);
        outcome.map_err(|error| self.failure.take().map_or(error, ExecError::Task))
    }

    fn run(&self, wanted: &PythonCall<'_>) -> Result<ArrayRef> {
        let mut call = self.call.take().map_or_else(|| Call::acquire(&self.task, Imports::Arrow), Ok)?;
        let directions = Directions { keywords: wanted.keywords, zone: wanted.zone, streaming: None };
        let args = encode_arguments(&wanted.args, wanted.rows, Some(wanted.returns))?;
        call.worker.begin(wanted.pickle, &directions, &args)?;
        let mut output = Ok(Vec::new());
        loop {
            match call
                .reply(size_limit::current(), |added| ADDITIONS.with_borrow_mut(|additions| additions.push(added)))
            {
                Ok(Reply::Output(bytes)) => output = Ok(bytes),
                Ok(Reply::WantsInput) => call.worker.give(&[])?,
                Ok(Reply::Done) => break,
                // The operator can ask again for fewer rows.
                Err(ExecError::Spark(error)) if error.is_too_large() => output = Err(error),
                Err(error) => return Err(error),
            }
        }
        self.call.replace(Some(call));
        match decode_results(&output?)?.columns() {
            [results] if results.len() == wanted.rows => from_python(results, wanted.returns),
            _ => {
                Err(error!(Internal, "a Python worker did not give one result for each of {} rows", wanted.rows).into())
            }
        }
    }
}
