//! The handle on a dataset, and how operators derive one from another.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use firesteel_runtime::shipping::Code;
use firesteel_runtime::{Driver, Result, TaskResult};
use firesteel_scheduler::Rerun;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::batches::Batches;
use crate::graph::{Node, Shape, Site};
use crate::plan::{Recipe, Step};

/// What can be a record, or state that is sent to executors: any type that round-trips through `serde_json`. It is
/// implemented for all such types, so deriving `Serialize` and `Deserialize` is enough.
pub trait Data: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Data for T {}

/// A dataset of `T`, cut into partitions that executors compute when an action asks for them.
///
/// Operators give a new `Rdd` and never fail themselves. If one cannot be planned, as when its input is missing, the
/// first action on its result returns that error. Cloning is cheap, and shuffle files are deleted when the last `Rdd`
/// that could read them is dropped.
#[must_use = "an Rdd computes nothing until an action such as `collect` runs"]
pub struct Rdd<T> {
    pub(crate) driver: Driver,
    pub(crate) node: Result<Arc<Node>>,
    /// The `Router` of the keys, if the records are pairs that are known to be partitioned by key.
    pub(crate) partitioning: Option<Arc<dyn Any + Send + Sync>>,
    record: PhantomData<fn() -> T>,
}

impl<T> Clone for Rdd<T> {
    fn clone(&self) -> Self {
        let partitioning = self.partitioning.clone();
        Self { driver: self.driver.clone(), node: self.node.clone(), partitioning, record: PhantomData }
    }
}

impl<T: Data> Rdd<T> {
    /// A dataset from its shape and state, or the error that planning them met. `compute` captures only [`Code`].
    pub(crate) fn new<S: Data>(
        driver: &Driver,
        site: &Site,
        planned: Result<(Shape, S)>,
        compute: impl Fn(&Arc<S>, &Step) -> TaskResult<Batches<T>> + Send + Sync + 'static,
    ) -> Self {
        let node = planned.and_then(|(shape, state)| {
            Node::new(driver, site, shape, Recipe::new(&state, compute).map_err(|error| site.error(error))?)
        });
        Self { driver: driver.clone(), node, partitioning: None, record: PhantomData }
    }

    /// A dataset whose every partition is computed from the same partition of this one.
    pub(crate) fn narrow<S: Data, U: Data>(
        &self,
        site: &Site,
        rerun: Rerun,
        state: S,
        compute: impl Fn(&Arc<S>, &Step, Batches<T>) -> TaskResult<Batches<U>> + Send + Sync + 'static,
    ) -> Rdd<U> {
        let compute = Code::new(compute);
        let planned = self.node.clone().map(|parent| (Shape::like(&parent, rerun), state));
        Rdd::new(&self.driver, site, planned, move |state, step| compute(state, step, step.input(0)?))
    }

    /// Says that the records' keys are still where they were in `parent`.
    pub(crate) fn partitioned_like<P>(mut self, parent: &Rdd<P>) -> Self {
        self.partitioning.clone_from(&parent.partitioning);
        self
    }

    /// How many partitions it has.
    pub fn num_partitions(&self) -> Result<usize> {
        Ok(self.node.clone()?.dataset.partitions as usize)
    }
}
