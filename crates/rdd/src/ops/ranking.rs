//! Actions that find the few least or greatest records, with no shuffle.

use std::cmp::Ordering;

use firesteel_runtime::Result;
use firesteel_runtime::shipping::Code;

use crate::graph::Site;
use crate::job::Scope;
use crate::{Data, Rdd, Records};

impl<T: Data> Rdd<T> {
    /// The `count` least records, least first.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([3, 1, 4, 1, 5], 2).take_ordered(3)?, [1, 1, 3]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn take_ordered(&self, count: usize) -> Result<Vec<T>>
    where
        T: Ord,
    {
        self.least(&Site::of("take_ordered"), count, T::cmp)
    }

    /// The `count` greatest records, greatest first.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([3, 1, 4, 1, 5], 2).top(2)?, [5, 4]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn top(&self, count: usize) -> Result<Vec<T>>
    where
        T: Ord,
    {
        self.least(&Site::of("top"), count, |a, b| b.cmp(a))
    }

    /// Like [`take_ordered`](Self::take_ordered), in the order that `compare` gives.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([0.5, -1.5, 2.0], 2).take_ordered_by(1, f64::total_cmp)?, [-1.5]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn take_ordered_by<F>(&self, count: usize, compare: F) -> Result<Vec<T>>
    where
        F: Fn(&T, &T) -> Ordering + Send + Sync + 'static,
    {
        let compare = captures_nothing!(compare: F, "make a key of them first with `key_by_with`");
        self.least(&Site::of("take_ordered_by"), count, move |a, b| compare(a, b))
    }

    /// Like [`top`](Self::top), in the order that `compare` gives.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.parallelize([0.5, -1.5, 2.0], 2).top_by(2, f64::total_cmp)?, [2.0, 0.5]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn top_by<F: Fn(&T, &T) -> Ordering + Send + Sync + 'static>(
        &self,
        count: usize,
        compare: F,
    ) -> Result<Vec<T>> {
        let compare = captures_nothing!(compare: F, "make a key of them first with `key_by_with`");
        self.least(&Site::of("top_by"), count, move |a, b| compare(b, a))
    }

    fn least(
        &self,
        site: &Site,
        count: usize,
        compare: impl Fn(&T, &T) -> Ordering + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let compare = Code::new(compare);
        let candidates = self.collect_from(site, Scope::All, &count, move |count, input| {
            least(Records::new(input), *count, &*compare).into_iter()
        })?;
        Ok(least(candidates.into_iter(), count, &*compare))
    }
}

/// Holds at most about twice `count` records at a time.
fn least<T>(records: impl Iterator<Item = T>, count: usize, compare: impl Fn(&T, &T) -> Ordering + Copy) -> Vec<T> {
    let mut kept = Vec::new();
    for record in records {
        kept.push(record);
        if kept.len() > count.saturating_mul(2).max(64) {
            kept.select_nth_unstable_by(count, compare);
            kept.truncate(count);
        }
    }
    kept.sort_unstable_by(compare);
    kept.truncate(count);
    kept
}
