//! Operators that work on each partition where it is.

use std::sync::Arc;

use firesteel_scheduler::Rerun;

use crate::batches::{self, adapt};
use crate::graph::Site;
use crate::{Data, Rdd, Records, TaskContext};

impl<T: Data> Rdd<T> {
    /// Turns each record into another.
    #[track_caller]
    pub fn map<U: Data, F: Fn(T) -> U + Send + Sync + 'static>(&self, f: F) -> Rdd<U> {
        let f = captures_nothing!(f: F, "pass them as state with `map_with`");
        self.narrow(&Site::of("map"), Rerun::LikeInput, (), move |_, step, input| {
            Ok(adapt(&step.task, input, move |batch| batch.map(move |record| f(record))))
        })
    }

    /// Like [`map`](Self::map), with `state` from the driver.
    #[track_caller]
    pub fn map_with<S: Data, U: Data, F: Fn(&S, T) -> U + Send + Sync + 'static>(&self, state: S, f: F) -> Rdd<U> {
        let f = captures_nothing!(f: F, "put them in the state");
        self.narrow(&Site::of("map_with"), Rerun::LikeInput, state, move |state, step, input| {
            let state = Arc::clone(state);
            Ok(adapt(&step.task, input, move |batch| {
                let state = Arc::clone(&state);
                batch.map(move |record| f(&state, record))
            }))
        })
    }

    /// Keeps the records for which `f` is true.
    #[track_caller]
    pub fn filter<F: Fn(&T) -> bool + Send + Sync + 'static>(&self, f: F) -> Self {
        let f = captures_nothing!(f: F, "pass them as state with `filter_with`");
        let filtered = self.narrow(&Site::of("filter"), Rerun::LikeInput, (), move |_, step, input| {
            Ok(adapt(&step.task, input, move |batch| batch.filter(move |record| f(record))))
        });
        filtered.partitioned_like(self)
    }

    /// Turns each record into any number of others.
    #[track_caller]
    pub fn flat_map<I, F>(&self, f: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Data> + 'static,
        F: Fn(T) -> I + Send + Sync + 'static,
    {
        let f = captures_nothing!(f: F, "pass them as state with `flat_map_with`");
        self.narrow(&Site::of("flat_map"), Rerun::LikeInput, (), move |_, step, input| {
            Ok(adapt(&step.task, input, move |batch| batch.flat_map(move |record| f(record))))
        })
    }

    /// Like [`filter`](Self::filter), with `state` from the driver.
    #[track_caller]
    pub fn filter_with<S: Data, F: Fn(&S, &T) -> bool + Send + Sync + 'static>(&self, state: S, f: F) -> Self {
        let f = captures_nothing!(f: F, "put them in the state");
        let site = Site::of("filter_with");
        self.expand(&site, state, move |state, record| f(state, &record).then_some(record)).partitioned_like(self)
    }

    /// Like [`flat_map`](Self::flat_map), with `state` from the driver.
    #[track_caller]
    pub fn flat_map_with<S: Data, I, F>(&self, state: S, f: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Data> + 'static,
        F: Fn(&S, T) -> I + Send + Sync + 'static,
    {
        let f = captures_nothing!(f: F, "put them in the state");
        self.expand(&Site::of("flat_map_with"), state, move |state, record| f(state, record))
    }

    pub(crate) fn expand<S: Data, I: IntoIterator<Item: Data> + 'static>(
        &self,
        site: &Site,
        state: S,
        f: impl Fn(&S, T) -> I + Send + Sync + 'static,
    ) -> Rdd<I::Item> {
        let f = firesteel_runtime::shipping::Code::new(f);
        self.narrow(site, Rerun::LikeInput, state, move |state, step, input| {
            let state = Arc::clone(state);
            Ok(adapt(&step.task, input, move |batch| {
                let state = Arc::clone(&state);
                batch.flat_map(move |record| f(&state, record))
            }))
        })
    }

    /// Turns each partition's records into others. `f` is called once for each try at a partition.
    #[track_caller]
    pub fn map_partitions<I, F>(&self, f: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Data> + 'static,
        F: Fn(&TaskContext, Records<T>) -> I + Send + Sync + 'static,
    {
        let f = captures_nothing!(f: F, "pass them as state with `map_partitions_with`");
        self.narrow(&Site::of("map_partitions"), Rerun::Unordered, (), move |_, step, input| {
            Ok(batches::from_iter(&step.task, f(&TaskContext::of(step), Records::new(input))))
        })
    }

    /// Like [`map_partitions`](Self::map_partitions), with `state` from the driver. It comes in an `Arc`, so that the
    /// iterator that `f` returns can keep it.
    #[track_caller]
    pub fn map_partitions_with<S: Data, I, F>(&self, state: S, f: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Data> + 'static,
        F: Fn(Arc<S>, &TaskContext, Records<T>) -> I + Send + Sync + 'static,
    {
        let f = captures_nothing!(f: F, "put them in the state");
        self.narrow(&Site::of("map_partitions_with"), Rerun::Unordered, state, move |state, step, input| {
            Ok(batches::from_iter(&step.task, f(Arc::clone(state), &TaskContext::of(step), Records::new(input))))
        })
    }
}
