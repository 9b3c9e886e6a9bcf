//! Operators that run a job over every partition.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use firesteel_runtime::Result;
use firesteel_runtime::shipping::Code;
use firesteel_scheduler::Rerun;

use crate::graph::Site;
use crate::job::Scope;
use crate::{Data, Rdd, Records, TaskContext, batches};

impl<T: Data> Rdd<T> {
    /// All records, in the order of the partitions. Their encoded size is limited by `spark.driver.maxResultSize`.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..3, 2).collect()?, [0, 1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn collect(&self) -> Result<Vec<T>> {
        self.collect_at(&Site::of("collect"))
    }

    fn collect_at(&self, site: &Site) -> Result<Vec<T>> {
        self.collect_from(site, Scope::All, &(), |(), input| Records::new(input))
    }

    /// The number of records.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..1000, 4).count()?, 1000);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        Ok(self.run(&Site::of("count"), Scope::All, &(), |_, _, input| batches::count(input))?.into_iter().sum())
    }

    /// Merges all records with `f`, which must not care about their grouping. `None` if there are none.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(1..5, 2).reduce(|a, b| a * b)?, Some(24));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn reduce<F: Fn(T, T) -> T + Send + Sync + 'static>(&self, f: F) -> Result<Option<T>> {
        let f = captures_nothing!(f: F, "put them in the records with `map_with`");
        let each =
            self.run(&Site::of("reduce"), Scope::All, &(), move |_, _, input| Ok(Records::new(input).reduce(&*f)))?;
        Ok(each.into_iter().flatten().reduce(&*f))
    }

    /// Like [`reduce`](Self::reduce), starting from `zero` in each partition and once more on the driver.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(1..5, 2).fold(0, |a, b| a + b)?, 10);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn fold<F: Fn(T, T) -> T + Send + Sync + 'static>(&self, zero: T, f: F) -> Result<T>
    where
        T: Clone,
    {
        let f = captures_nothing!(f: F, "put them in the zero value");
        let site = Site::of("fold");
        Ok(self.fold_partitions(&site, &zero, f).collect_at(&site)?.into_iter().fold(zero, &*f))
    }

    /// Folds each partition into a copy of `zero` with `add`, and those into one more with `merge`.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let (sum, count) = sc.range(1..5, 2).aggregate((0, 0), |(sum, n), x| (sum + x, n + 1), |a, b| (a.0 + b.0, a.1 + b.1))?;
    /// assert_eq!((sum, count), (10, 4));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn aggregate<U: Data + Clone, A, M>(&self, zero: U, add: A, merge: M) -> Result<U>
    where
        A: Fn(U, T) -> U + Send + Sync + 'static,
        M: Fn(U, U) -> U,
    {
        let add = captures_nothing!(add: A, "put them in the zero value");
        let site = Site::of("aggregate");
        Ok(self.fold_partitions(&site, &zero, add).collect_at(&site)?.into_iter().fold(zero, merge))
    }

    /// Like [`aggregate`](Self::aggregate), but the executors merge in up to `depth` levels, so that the driver gets few
    /// values however many partitions there are. `merge` must not care about their order.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..100, 50).tree_aggregate(0, |sum, n| sum + n, |a, b| a + b, 2)?, 4950);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn tree_aggregate<U: Data + Clone, A, M>(&self, zero: U, add: A, merge: M, depth: usize) -> Result<U>
    where
        A: Fn(U, T) -> U + Send + Sync + 'static,
        M: Fn(U, U) -> U + Send + Sync + 'static,
    {
        let add = captures_nothing!(add: A, "put them in the zero value");
        let merge = captures_nothing!(merge: M, "put them in the zero value");
        let site = Site::of("tree_aggregate");
        if depth == 0 {
            return Err(site.error("the depth must be at least 1"));
        }
        let mut width = self.num_partitions()?;
        let fan_in = ((width as f64).powf(1.0 / depth as f64).ceil() as usize).max(2);
        let mut level = self.fold_partitions(&site, &zero, add);
        // Another level pays only if the driver is spared more than the level costs.
        while width > fan_in + width.div_ceil(fan_in) {
            width = width.div_ceil(fan_in);
            let keyed = level.narrow(&site, Rerun::LikeInput, width, |width, step, input| {
                let key = step.partition as usize % **width;
                Ok(batches::adapt(&step.task, input, move |batch| batch.map(move |value| (key, value))))
            });
            let merged = keyed.shuffle_partitions(width).combine(
                &site,
                (),
                |(), value| value,
                move |a, b| merge(a, b),
                move |a, b| merge(a, b),
            );
            level = merged.convert(&site, (), |(), (_, value)| value);
        }
        Ok(level.collect_at(&site)?.into_iter().fold(zero, &*merge))
    }

    fn fold_partitions<U: Data + Clone, A>(&self, site: &Site, zero: &U, add: Code<A>) -> Rdd<U>
    where
        A: Fn(U, T) -> U + Send + Sync + 'static,
    {
        self.narrow(site, Rerun::LikeInput, zero.clone(), move |zero, step, input| {
            Ok(batches::from_iter(&step.task, [Records::new(input).fold(U::clone(zero), &*add)]))
        })
    }

    /// Calls `f` on each record, on the executors. A task that is retried calls it again.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// sc.range(0..3, 2).foreach(|n| eprintln!("{n}"))?;
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn foreach<F: Fn(T) + Send + Sync + 'static>(&self, f: F) -> Result<()> {
        let f = captures_nothing!(f: F, "pass them as state with `foreach_with`");
        self.visit(&Site::of("foreach"), (), move |_, _, records| records.for_each(&*f))
    }

    /// Like [`foreach`](Self::foreach), with `state` from the driver.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let total = sc.accumulator::<u64>();
    /// sc.range(0..4, 2).foreach_with(total.clone(), |total, n| total.add(n))?;
    /// assert_eq!(total.value()?, 6);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn foreach_with<S: Data, F: Fn(&S, T) + Send + Sync + 'static>(&self, state: S, f: F) -> Result<()> {
        let f = captures_nothing!(f: F, "put them in the state");
        self.visit(&Site::of("foreach_with"), state, move |state, _, records| {
            records.for_each(|record| f(state, record))
        })
    }

    /// Calls `f` on each partition, on the executors. A task that is retried calls it again.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// sc.range(0..4, 2).foreach_partition(|task, records| eprintln!("{}: {}", task.partition(), records.count()))?;
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn foreach_partition<F: Fn(&TaskContext, Records<T>) + Send + Sync + 'static>(&self, f: F) -> Result<()> {
        let f = captures_nothing!(f: F, "pass them as state with `foreach_partition_with`");
        self.visit(&Site::of("foreach_partition"), (), move |_, task, records| f(task, records))
    }

    /// Like [`foreach_partition`](Self::foreach_partition), with `state` from the driver.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let partitions = sc.accumulator::<u32>();
    /// sc.range(0..4, 2).foreach_partition_with(partitions.clone(), |partitions, _, _| partitions.add(1))?;
    /// assert_eq!(partitions.value()?, 2);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn foreach_partition_with<S: Data, F>(&self, state: S, f: F) -> Result<()>
    where
        F: Fn(&S, &TaskContext, Records<T>) + Send + Sync + 'static,
    {
        let f = captures_nothing!(f: F, "put them in the state");
        self.visit(&Site::of("foreach_partition_with"), state, move |state, task, records| f(state, task, records))
    }

    fn visit<S: Data>(
        &self,
        site: &Site,
        state: S,
        f: impl Fn(&Arc<S>, &TaskContext, Records<T>) + Send + Sync + 'static,
    ) -> Result<()> {
        let f = Code::new(f);
        let visited = self.run(site, Scope::SideEffects, &state, move |state, step, input| {
            f(state, &TaskContext::of(step), Records::new(input));
            Ok(())
        });
        visited.map(drop)
    }

    /// How often each record occurs.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize(['a', 'b', 'a'], 2).count_by_value()?[&'a'], 2);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn count_by_value(&self) -> Result<HashMap<T, u64>>
    where
        T: Hash + Eq,
    {
        let site = Site::of("count_by_value");
        self.convert(&site, (), |(), record| (record, ())).count_keys(&site)
    }
}

impl<K: Data + Hash + Eq, V: Data> Rdd<(K, V)> {
    /// How many values each key has.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([('a', 1), ('b', 2), ('a', 3)], 2).count_by_key()?[&'a'], 2);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn count_by_key(&self) -> Result<HashMap<K, u64>> {
        self.count_keys(&Site::of("count_by_key"))
    }

    fn count_keys(&self, site: &Site) -> Result<HashMap<K, u64>> {
        let counts = self.combine(site, (), |(), _| 1u64, |count, _| count + 1, |a, b| a + b);
        Ok(counts.collect_at(site)?.into_iter().collect())
    }
}
