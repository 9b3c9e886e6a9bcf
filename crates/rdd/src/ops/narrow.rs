//! Operators that work on each record, or each partition, where it is.

use std::fmt::Display;
use std::sync::Arc;

use firesteel_runtime::TaskError;
use firesteel_runtime::shipping::Code;
use firesteel_scheduler::Rerun;

use crate::batches::{self, adapt};
use crate::graph::Site;
use crate::{Data, Rdd, Records, TaskContext};

impl<T: Data> Rdd<T> {
    /// Turns each record into another.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(1..4, 2).map(|n| n * n).collect()?, [1, 4, 9]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn map<U: Data, F: Fn(T) -> U + Send + Sync + 'static>(&self, f: F) -> Rdd<U> {
        let f = captures_nothing!(f: F, "pass them as state with `map_with`");
        self.convert(&Site::of("map"), (), move |(), record| f(record))
    }

    /// Like [`map`](Self::map), with `state` from the driver. The state is encoded now, and sent to each executor once
    /// for each stage. For a large value that many stages use, pass a [`Broadcast`](crate::Broadcast).
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let factor = 10;
    /// assert_eq!(sc.range(1..4, 2).map_with(factor, |factor, n| n * factor).collect()?, [10, 20, 30]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn map_with<S: Data, U: Data, F: Fn(&S, T) -> U + Send + Sync + 'static>(&self, state: S, f: F) -> Rdd<U> {
        let f = captures_nothing!(f: F, "put them in the state");
        self.convert(&Site::of("map_with"), state, move |state, record| f(state, record))
    }

    /// Like [`map`](Self::map), but an error fails the task with the error's message. The task is tried again, as after
    /// a panic.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let words = sc.parallelize(["1", "two"].map(String::from), 1);
    /// let error = words.try_map(|word| word.parse::<u8>()).collect().unwrap_err();
    /// assert!(error.to_string().contains("invalid digit"));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn try_map<U: Data, E: Display, F: Fn(T) -> Result<U, E> + Send + Sync + 'static>(&self, f: F) -> Rdd<U> {
        let f = captures_nothing!(f: F, "pass them as state with `try_map_with`");
        self.try_convert(&Site::of("try_map"), (), move |(), record| f(record))
    }

    /// Like [`try_map`](Self::try_map), with `state` from the driver.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let digits = sc.parallelize(["ff".to_owned()], 1);
    /// assert_eq!(digits.try_map_with(16, |radix, text| u8::from_str_radix(&text, *radix)).collect()?, [255]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn try_map_with<S: Data, U: Data, E: Display, F>(&self, state: S, f: F) -> Rdd<U>
    where
        F: Fn(&S, T) -> Result<U, E> + Send + Sync + 'static,
    {
        let f = captures_nothing!(f: F, "put them in the state");
        self.try_convert(&Site::of("try_map_with"), state, move |state, record| f(state, record))
    }

    /// Keeps the records for which `f` is true.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..6, 2).filter(|n| n % 2 == 1).collect()?, [1, 3, 5]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn filter<F: Fn(&T) -> bool + Send + Sync + 'static>(&self, f: F) -> Self {
        let f = captures_nothing!(f: F, "pass them as state with `filter_with`");
        self.expand(&Site::of("filter"), (), move |(), record| f(&record).then_some(record)).partitioned_like(self)
    }

    /// Like [`filter`](Self::filter), with `state` from the driver.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..6, 2).filter_with(4, |least, n| n >= least).collect()?, [4, 5]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn filter_with<S: Data, F: Fn(&S, &T) -> bool + Send + Sync + 'static>(&self, state: S, f: F) -> Self {
        let f = captures_nothing!(f: F, "put them in the state");
        let site = Site::of("filter_with");
        self.expand(&site, state, move |state, record| f(state, &record).then_some(record)).partitioned_like(self)
    }

    /// Turns each record into any number of others.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(1..4, 2).flat_map(|n| 0..n).collect()?, [0, 0, 1, 0, 1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn flat_map<I, F>(&self, f: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Data> + 'static,
        F: Fn(T) -> I + Send + Sync + 'static,
    {
        let f = captures_nothing!(f: F, "pass them as state with `flat_map_with`");
        self.expand(&Site::of("flat_map"), (), move |(), record| f(record))
    }

    /// Like [`flat_map`](Self::flat_map), with `state` from the driver.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(1..3, 2).flat_map_with(2, |copies, n| vec![n; *copies]).collect()?, [1, 1, 2, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn flat_map_with<S: Data, I, F>(&self, state: S, f: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Data> + 'static,
        F: Fn(&S, T) -> I + Send + Sync + 'static,
    {
        let f = captures_nothing!(f: F, "put them in the state");
        self.expand(&Site::of("flat_map_with"), state, move |state, record| f(state, record))
    }

    /// Turns each partition's records into others. `f` is called once for each try at a partition, and the task's
    /// context has the partition's index.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let sums = sc.range(0..6, 2).map_partitions(|task, numbers| [(task.partition(), numbers.sum::<u64>())]);
    /// assert_eq!(sums.collect()?, [(0, 3), (1, 12)]);
    /// # Ok(()) }).unwrap();
    /// ```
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
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let shifted = sc.range(0..3, 2).map_partitions_with(10, |by, _, numbers| numbers.map(move |n| n + *by));
    /// assert_eq!(shifted.collect()?, [10, 11, 12]);
    /// # Ok(()) }).unwrap();
    /// ```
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

    /// One record for each. `f` captures only [`Code`], here and below.
    pub(crate) fn convert<S: Data, U: Data>(
        &self,
        site: &Site,
        state: S,
        f: impl Fn(&S, T) -> U + Send + Sync + 'static,
    ) -> Rdd<U> {
        let f = Code::new(f);
        self.narrow(site, Rerun::LikeInput, state, move |state, step, input| {
            let state = Arc::clone(state);
            Ok(adapt(&step.task, input, move |batch| {
                let state = Arc::clone(&state);
                batch.map(move |record| f(&state, record))
            }))
        })
    }

    /// Any number of records for each.
    pub(crate) fn expand<S: Data, I: IntoIterator<Item: Data> + 'static>(
        &self,
        site: &Site,
        state: S,
        f: impl Fn(&S, T) -> I + Send + Sync + 'static,
    ) -> Rdd<I::Item> {
        let f = Code::new(f);
        self.narrow(site, Rerun::LikeInput, state, move |state, step, input| {
            let state = Arc::clone(state);
            Ok(adapt(&step.task, input, move |batch| {
                let state = Arc::clone(&state);
                batch.flat_map(move |record| f(&state, record))
            }))
        })
    }

    fn try_convert<S: Data, U: Data, E: Display>(
        &self,
        site: &Site,
        state: S,
        f: impl Fn(&S, T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Rdd<U> {
        let f = Code::new(f);
        self.convert(site, (Arc::clone(&site.0), state), move |(site, state), record| {
            // The alternate form prints an `anyhow` error's causes too.
            f(state, record).unwrap_or_else(|error| {
                firesteel_runtime::abort_task(TaskError::Failed(format!("{site} failed: {error:#}")))
            })
        })
    }
}
