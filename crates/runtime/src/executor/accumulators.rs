//! What a task has added to accumulators. It reaches the driver only with work that was finished.

use std::any::Any;
use std::collections::HashMap;
use std::ops::AddAssign;

use bytes::Bytes;
use serde::Serialize;

use super::{Task, TaskResult};
use crate::{AccumulatorId, codec};

trait Sum: Any {
    fn encode(&self) -> Result<Bytes, codec::Error>;
}

impl<T: Serialize + 'static> Sum for T {
    fn encode(&self) -> Result<Bytes, codec::Error> {
        codec::encode(self)
    }
}

#[derive(Default)]
pub struct Sums(HashMap<AccumulatorId, Box<dyn Sum>>);

impl Sums {
    pub fn encode(self) -> TaskResult<Vec<(AccumulatorId, Bytes)>> {
        self.0.into_iter().map(|(id, sum)| Ok((id, (*sum).encode()?))).collect()
    }
}

/// Adds to an accumulator for the task that is running on this thread. False if there is none.
pub fn accumulate<T: Serialize + Default + AddAssign + 'static>(id: AccumulatorId, value: T) -> bool {
    let added = Task::with_current(|task| {
        let mut sums = task.sums().borrow_mut();
        let sum: &mut dyn Any = &mut **sums.0.entry(id).or_insert_with(|| Box::new(T::default()));
        sum.downcast_mut::<T>().map(|sum| *sum += value)
    });
    added.flatten().is_some()
}
