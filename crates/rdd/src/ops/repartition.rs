//! Operators that only move records to other partitions.

use firesteel_runtime::codec;
use firesteel_scheduler::Rerun;

use super::collections::cut;
use crate::graph::Site;
use crate::partitioner::{Partitioner, Router};
use crate::{Data, Rdd};

impl<T: Data> Rdd<T> {
    /// Deals the records out evenly into `partitions`, through a shuffle.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let sizes = sc.range(0..9, 1).repartition(3).map_partitions(|_, records| [records.count()]);
    /// assert_eq!(sizes.collect()?, [3, 3, 3]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn repartition(&self, partitions: usize) -> Self {
        let site = Site::of("repartition");
        // Where a record goes depends on its position. The scheduler learns that from this step.
        let dealt = self.narrow(&site, Rerun::OrderSensitive, (), |_, _, input| Ok(input));
        let planned = site.partitions(partitions).and_then(|after| Ok((after, (self.num_partitions()? as u32, after))));
        dealt.shuffle(&site, planned, |&(before, after), step, input, writer| {
            // Each map task starts at another reducer, so that small partitions do not all go to the first.
            let first =
                if before > after { step.partition % after } else { cut(after.into(), before, step.partition) as u32 };
            let mut reducers = (0..after as usize).cycle().skip(first as usize);
            for batch in input {
                for (record, reducer) in batch?.iter().zip(&mut reducers) {
                    writer.write(reducer, |buffer| Ok(codec::encode_into(buffer, record)?))?;
                }
            }
            Ok(())
        })
    }

    /// Sets how many partitions the next operator that shuffles makes. It stands for the `numPartitions` argument that
    /// such operators have in Spark, and is passed on by maps and filters.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let pairs = sc.range(0..100, 2).map(|n| (n % 10, n));
    /// assert_eq!(pairs.shuffle_partitions(5).reduce_by_key(|a, b| a + b).num_partitions()?, 5);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn shuffle_partitions(&self, partitions: usize) -> Self {
        let mut widened = self.clone();
        widened.asked_width = Some(partitions);
        widened
    }
}

impl<K: Data, V: Data> Rdd<(K, V)> {
    /// Moves each pair to the partition of its key, unless the dataset is partitioned that way already. Later operators
    /// that group by key then need no shuffle, and nor does a join with a dataset that is partitioned alike.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let pairs = sc.range(0..100, 2).map(|n| (n, n)).partition_by(firesteel::HashPartitioner::new(4));
    /// assert_eq!(pairs.num_partitions()?, 4);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn partition_by(&self, partitioner: impl Partitioner<K>) -> Self {
        let site = Site::of("partition_by");
        self.route(&site, Router::new(&site, partitioner))
    }
}
