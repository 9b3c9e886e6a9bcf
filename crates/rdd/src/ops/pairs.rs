//! Making pairs, and working on one half of each. Those that leave the keys alone keep the partitioning.

use crate::graph::Site;
use crate::{Data, Rdd};

impl<T: Data> Rdd<T> {
    /// Pairs each record with a key made from it.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(8..11, 1).key_by(|n| n % 2).collect()?, [(0, 8), (1, 9), (0, 10)]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn key_by<K: Data, F: Fn(&T) -> K + Send + Sync + 'static>(&self, f: F) -> Rdd<(K, T)> {
        let f = captures_nothing!(f: F, "pass them as state with `key_by_with`");
        self.convert(&Site::of("key_by"), (), move |(), record| (f(&record), record))
    }

    /// Like [`key_by`](Self::key_by), with `state` from the driver.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(8..10, 1).key_by_with(3, |buckets, n| n % buckets).collect()?, [(2, 8), (0, 9)]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn key_by_with<S: Data, K: Data, F: Fn(&S, &T) -> K + Send + Sync + 'static>(
        &self,
        state: S,
        f: F,
    ) -> Rdd<(K, T)> {
        let f = captures_nothing!(f: F, "put them in the state");
        self.convert(&Site::of("key_by_with"), state, move |state, record| (f(state, &record), record))
    }
}

impl<K: Data, V: Data> Rdd<(K, V)> {
    /// The keys.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([(1, 'a'), (2, 'b')], 1).keys().collect()?, [1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn keys(&self) -> Rdd<K> {
        self.convert(&Site::of("keys"), (), |(), (key, _)| key)
    }

    /// The values.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([(1, 'a'), (2, 'b')], 1).values().collect()?, ['a', 'b']);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn values(&self) -> Rdd<V> {
        self.convert(&Site::of("values"), (), |(), (_, value)| value)
    }

    /// Turns each value into another. Unlike `map`, this keeps the partitioning.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([('a', 1)], 1).map_values(|n| n + 1).collect()?, [('a', 2)]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn map_values<W: Data, F: Fn(V) -> W + Send + Sync + 'static>(&self, f: F) -> Rdd<(K, W)> {
        let f = captures_nothing!(f: F, "pass them as state with `map_values_with`");
        self.convert(&Site::of("map_values"), (), move |(), (key, value)| (key, f(value))).partitioned_like(self)
    }

    /// Like [`map_values`](Self::map_values), with `state` from the driver.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([('a', 1)], 1).map_values_with(5, |by, n| n + by).collect()?, [('a', 6)]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn map_values_with<S: Data, W: Data, F: Fn(&S, V) -> W + Send + Sync + 'static>(
        &self,
        state: S,
        f: F,
    ) -> Rdd<(K, W)> {
        let f = captures_nothing!(f: F, "put them in the state");
        let site = Site::of("map_values_with");
        self.convert(&site, state, move |state, (key, value)| (key, f(state, value))).partitioned_like(self)
    }
}

impl<K: Data + Clone, V: Data> Rdd<(K, V)> {
    /// Turns each value into any number of others under the same key, and keeps the partitioning.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([('a', 2)], 1).flat_map_values(|n| 0..n).collect()?, [('a', 0), ('a', 1)]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn flat_map_values<I, F>(&self, f: F) -> Rdd<(K, I::Item)>
    where
        I: IntoIterator<Item: Data> + 'static,
        F: Fn(V) -> I + Send + Sync + 'static,
    {
        let f = captures_nothing!(f: F, "pass them as state with `flat_map_values_with`");
        self.expand(&Site::of("flat_map_values"), (), move |(), (key, value)| under(key, f(value)))
            .partitioned_like(self)
    }

    /// Like [`flat_map_values`](Self::flat_map_values), with `state` from the driver.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let ranges = sc.parallelize([('a', 1)], 1).flat_map_values_with(3, |end, n| n..*end);
    /// assert_eq!(ranges.collect()?, [('a', 1), ('a', 2)]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn flat_map_values_with<S: Data, I, F>(&self, state: S, f: F) -> Rdd<(K, I::Item)>
    where
        I: IntoIterator<Item: Data> + 'static,
        F: Fn(&S, V) -> I + Send + Sync + 'static,
    {
        let f = captures_nothing!(f: F, "put them in the state");
        let site = Site::of("flat_map_values_with");
        self.expand(&site, state, move |state, (key, value)| under(key, f(state, value))).partitioned_like(self)
    }
}

/// Each value, paired with the key.
pub(super) fn under<K: Clone, I: IntoIterator>(key: K, values: I) -> impl Iterator<Item = (K, I::Item)> {
    values.into_iter().map(move |value| (key.clone(), value))
}
