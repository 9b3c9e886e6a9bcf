//! A stage as executors see it: a flat list of steps, each an entry function, its state, and the steps that it reads.

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_runtime::shipping::{Code, Entry};
use firesteel_runtime::{Error, Lease, Payload, Result, StageBody, Task, TaskError, TaskOutput, TaskResult, codec};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::batches::Batches;
use crate::broadcast;

/// Computes one partition of a step. It gives `Batches` of the step's record type, or a stage's `TaskOutput`.
type Operator = Box<dyn Fn(&Step) -> TaskResult<Box<dyn Any>> + Send + Sync>;

/// The code and state of one step, ready to be sent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    entry: Entry<Bytes, TaskResult<Operator>>,
    state: Bytes,
    /// Keeps the broadcasts that the state refers to.
    #[serde(skip)]
    _leases: Vec<Arc<Lease>>,
}

impl Recipe {
    /// `compute` must capture nothing but [`Code`]. Each executor decodes `state` once for all of the stage's tasks.
    pub fn new<S, R>(
        state: &S,
        compute: impl Fn(&Arc<S>, &Step) -> TaskResult<R> + Send + Sync + 'static,
    ) -> Result<Self>
    where
        S: Serialize + DeserializeOwned + Send + Sync + 'static,
        R: 'static,
    {
        let compute = Code::new(compute);
        let entry = Entry::new(move |state: Bytes| {
            let state = Arc::new(codec::decode::<S>(&state)?);
            Ok(Box::new(move |step: &Step| Ok(Box::new(compute(&state, step)?) as Box<dyn Any>)) as Operator)
        });
        let (state, _leases) = broadcast::with_leases(|| codec::encode(state));
        Ok(Self { entry, state: state.map_err(Error::msg)?, _leases })
    }
}

/// A payload from [encoded steps](Plan::open), of which the last gives the task's output.
pub fn payload(steps: Bytes) -> Payload {
    let entry = Entry::new(|steps: Bytes| Ok(Box::new(Plan::open(&steps)?) as Box<dyn StageBody>));
    Payload { entry, bytes: steps, task_blobs: Default::default() }
}

#[derive(Clone)]
pub struct Plan(Arc<[(Operator, Vec<usize>)]>);

impl Plan {
    /// Decodes a list of recipes, each with the places in the list of its inputs.
    pub fn open(steps: &Bytes) -> TaskResult<Self> {
        let steps = codec::decode::<Vec<(Recipe, Vec<usize>)>>(steps)?.into_iter();
        let steps = steps.map(|(recipe, inputs)| Ok((recipe.entry.call(recipe.state)?, inputs)));
        steps.collect::<TaskResult<_>>().map(Self)
    }

    /// One partition of the last step.
    pub fn output<R: 'static>(&self, partition: u32, task: &Task) -> TaskResult<R> {
        self.compute(self.0.len() - 1, partition, task)
    }

    fn compute<R: 'static>(&self, index: usize, partition: u32, task: &Task) -> TaskResult<R> {
        let output = (self.0[index].0)(&Step { plan: self.clone(), index, partition, task: task.clone() })?;
        output.downcast().map(|output| *output).map_err(|_| TaskError::Fatal("a step gave the wrong type".into()))
    }
}

impl StageBody for Plan {
    fn run(&self, task: &Task) -> TaskResult<TaskOutput> {
        self.output(task.description().partition, task)
    }
}

/// One partition of one step, being computed.
#[derive(Clone)]
pub struct Step {
    plan: Plan,
    index: usize,
    pub partition: u32,
    pub task: Task,
}

impl Step {
    /// The same partition of the step's narrow parent number `parent`.
    pub fn input<T: 'static>(&self, parent: usize) -> TaskResult<Batches<T>> {
        self.input_at(parent, self.partition)
    }

    /// Any partition of that parent.
    pub fn input_at<T: 'static>(&self, parent: usize, partition: u32) -> TaskResult<Batches<T>> {
        self.plan.compute(self.plan.0[self.index].1[parent], partition, &self.task)
    }
}
