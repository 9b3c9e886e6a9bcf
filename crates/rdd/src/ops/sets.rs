//! Operators that compare whole records.

use std::hash::Hash;

use super::pairs::under;
use crate::graph::Site;
use crate::{Data, Rdd};

impl<T: Data + Hash + Eq> Rdd<T> {
    /// Each record once.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([1, 2, 1, 2, 1], 2).distinct().count()?, 2);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn distinct(&self) -> Self {
        let site = Site::of("distinct");
        self.as_keys(&site).combine(&site, (), |(), ()| (), |(), ()| (), |(), ()| ()).convert(
            &site,
            (),
            |(), (record, ())| record,
        )
    }

    /// The records that are in both, each of them once.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([1, 2, 2], 2).intersection(&sc.parallelize([2, 3], 1)).collect()?, [2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn intersection(&self, other: &Self) -> Self {
        let site = Site::of("intersection");
        let groups = self.as_keys(&site).cogroup_at(&site, &other.as_keys(&site));
        groups
            .expand(&site, (), |(), (record, (here, there))| (!here.is_empty() && !there.is_empty()).then_some(record))
    }

    /// The records that are not in `other`. Duplicates are kept.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([1, 1, 2], 2).subtract(&sc.parallelize([2, 3], 1)).collect()?, [1, 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn subtract(&self, other: &Self) -> Self
    where
        T: Clone,
    {
        let site = Site::of("subtract");
        self.as_keys(&site).subtract_at(&site, &other.as_keys(&site)).convert(&site, (), |(), (record, ())| record)
    }

    fn as_keys(&self, site: &Site) -> Rdd<(T, ())> {
        self.convert(site, (), |(), record| (record, ()))
    }
}

impl<K: Data + Hash + Eq + Clone, V: Data> Rdd<(K, V)> {
    /// The pairs whose key is not in `other`.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let (left, right) = (sc.parallelize([(1, 'a'), (2, 'b')], 2), sc.parallelize([(2, 0.5)], 1));
    /// assert_eq!(left.subtract_by_key(&right).collect()?, [(1, 'a')]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn subtract_by_key<W: Data>(&self, other: &Rdd<(K, W)>) -> Self {
        let site = Site::of("subtract_by_key");
        self.subtract_at(&site, &other.convert(&site, (), |(), (key, _)| (key, ())).partitioned_like(other))
    }

    fn subtract_at(&self, site: &Site, other: &Rdd<(K, ())>) -> Self {
        let groups = self.cogroup_at(site, other);
        let kept = groups.expand(site, (), |(), (key, (here, there))| {
            under(key, there.is_empty().then_some(here).into_iter().flatten())
        });
        kept.partitioned_like(&groups)
    }
}
