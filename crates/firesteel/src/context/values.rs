//! Datasets and shared values that are made from what the driver holds.

use std::ops::{AddAssign, Range};

use crate::{Accumulator, Broadcast, Data, Location, Rdd, Result, SparkContext};

impl SparkContext {
    /// A dataset of `records`, cut in order into `partitions` of like size.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([1, 2, 3, 4], 2).glom().collect()?, [[1, 2], [3, 4]]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn parallelize<T: Data>(&self, records: impl IntoIterator<Item = T>, partitions: usize) -> Rdd<T> {
        self.rdd.parallelize(records, partitions)
    }

    /// A dataset with one partition for each entry: its records, and where it would rather be computed.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// use firesteel::Location;
    ///
    /// let shards = [(vec![1], vec![Location::zone("zone-a")]), (vec![2], vec![Location::zone("zone-b")])];
    /// assert_eq!(sc.parallelize_with_locations(shards).collect()?, [1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn parallelize_with_locations<T: Data>(
        &self,
        partitions: impl IntoIterator<Item = (Vec<T>, Vec<Location>)>,
    ) -> Rdd<T> {
        self.rdd.parallelize_with_locations(partitions)
    }

    /// A dataset of the numbers in `range`, cut in order into `partitions`. The driver never holds them.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(5..8, 2).collect()?, [5, 6, 7]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn range(&self, range: Range<u64>, partitions: usize) -> Rdd<u64> {
        self.rdd.range(range, partitions)
    }

    /// The partitions of all the datasets, one after another.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let parts: Vec<_> = (0..3).map(|n| sc.parallelize([n], 1)).collect();
    /// assert_eq!(sc.union(&parts).collect()?, [0, 1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn union<'a, T: Data>(&self, datasets: impl IntoIterator<Item = &'a Rdd<T>>) -> Rdd<T> {
        self.rdd.union(datasets)
    }

    /// Makes a value available to all executors.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let limit = sc.broadcast(3)?;
    /// assert_eq!(*limit, 3);
    /// assert_eq!(sc.range(0..9, 2).filter_with(limit, |limit, n| *n < **limit).count()?, 3);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn broadcast<T: Data>(&self, value: T) -> Result<Broadcast<T>> {
        self.rdd.broadcast(value)
    }

    /// A new accumulator.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.accumulator::<f64>().value()?, 0.0);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn accumulator<T: Data + Clone + Default + AddAssign>(&self) -> Accumulator<T> {
        self.rdd.accumulator()
    }
}
