//! Actions that compute only the partitions that they need.

use firesteel_runtime::Result;

use crate::graph::Site;
use crate::job::Scope;
use crate::{Data, Rdd, Records};

/// How many times more partitions each further job of a `take` tries.
const SCALE_UP: u32 = 4;

impl<T: Data> Rdd<T> {
    /// The first `count` records. It reads one partition, and then more and more until it has enough.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..1_000_000, 8).take(3)?, [0, 1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn take(&self, count: usize) -> Result<Vec<T>> {
        self.take_at(&Site::of("take"), count)
    }

    /// The first record, if there is one.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(7..10, 2).first()?, Some(7));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn first(&self) -> Result<Option<T>> {
        Ok(self.take_at(&Site::of("first"), 1)?.pop())
    }

    fn take_at(&self, site: &Site, count: usize) -> Result<Vec<T>> {
        let partitions = self.num_partitions()? as u32;
        let mut taken = Vec::new();
        let mut scanned = 0;
        while taken.len() < count && scanned < partitions {
            let next = scanned..partitions.min(scanned + (scanned * SCALE_UP).max(1));
            scanned = next.end;
            let wanted = count - taken.len();
            let heads = self.collect_from(site, Scope::Some(next.collect()), &wanted, |wanted, input| {
                Records::new(input).take(*wanted)
            })?;
            taken.extend(heads.into_iter().take(wanted));
        }
        Ok(taken)
    }
}

impl<K: Data + Eq, V: Data> Rdd<(K, V)> {
    /// The values of one key. If the dataset is partitioned by key, only that key's partition is computed.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let sums = sc.range(0..100, 4).map(|n| (n % 10, n)).reduce_by_key(|a, b| a + b);
    /// assert_eq!(sums.lookup(3)?, [480]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn lookup(&self, key: K) -> Result<Vec<V>> {
        let site = Site::of("lookup");
        let partitions = match self.router() {
            Some(router) => router.partition_of(&site, &key).map(|only| Scope::Some(vec![only]))?,
            None => Scope::All,
        };
        self.collect_from(&site, partitions, &std::sync::Arc::new(key), |key, input| {
            let key = std::sync::Arc::clone(key);
            Records::new(input).filter_map(move |(other, value)| (other == *key).then_some(value))
        })
    }
}
