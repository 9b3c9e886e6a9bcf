//! Operators whose partitions read other partitions of their parents, with no shuffle.

use std::sync::Arc;

use firesteel_runtime::{Driver, Result, TaskError, TaskResult};
use firesteel_scheduler::{Mapping, Rerun};
use firesteel_storage::Residence;

use super::collections::cut;
use crate::batches::{self, Batches, BlockWriter};
use crate::graph::{Parent, Shape, Site};
use crate::spill::read_spill;
use crate::{Context, Data, Rdd, Records};

impl Context {
    /// See `firesteel::SparkContext::union`.
    #[track_caller]
    pub fn union<'a, T: Data>(&self, datasets: impl IntoIterator<Item = &'a Rdd<T>>) -> Rdd<T> {
        union(&self.driver, &Site::of("union"), datasets)
    }
}

pub(crate) fn union<'a, T: Data>(
    driver: &Driver,
    site: &Site,
    datasets: impl IntoIterator<Item = &'a Rdd<T>>,
) -> Rdd<T> {
    let planned = datasets.into_iter().try_fold((Shape::source(0), Vec::new()), |(mut shape, mut starts), dataset| {
        let node = dataset.node_in(driver, site)?;
        starts.push(shape.partitions as u32);
        shape.parents.push(Parent::Narrow(Arc::clone(&node), Mapping::Offset(shape.partitions as u32)));
        shape.partitions += node.dataset.partitions as usize;
        Ok((shape, starts))
    });
    Rdd::new(driver, site, planned, |starts, step| {
        let parent = starts.partition_point(|&start| start <= step.partition) - 1;
        step.input_at(parent, step.partition - starts[parent])
    })
}

impl<T: Data> Rdd<T> {
    /// This dataset's partitions, and then those of `other`. Duplicates are kept.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..2, 1).union(&sc.range(1..3, 2)).collect()?, [0, 1, 1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn union(&self, other: &Self) -> Self {
        union(&self.driver, &Site::of("union"), [self, other])
    }

    /// Joins neighbouring partitions until there are at most `partitions`. There is no shuffle, so everything before it
    /// in the stage runs in that few tasks too.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..4, 4).coalesce(2).glom().collect()?, [[0, 1], [2, 3]]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn coalesce(&self, partitions: usize) -> Self {
        self.coalesce_at(&Site::of("coalesce"), partitions)
    }

    pub(crate) fn coalesce_at(&self, site: &Site, partitions: usize) -> Self {
        let planned = self.node.clone().and_then(|parent| {
            let before = parent.dataset.partitions;
            let after = site.partitions(partitions.min(before.max(1) as usize))?.min(before);
            let listed = (0..after).map(|partition| share(before, after, partition).collect()).collect();
            let parents = vec![Parent::Narrow(parent, Mapping::Listed { first: 0, lists: listed })];
            Ok((Shape { parents, ..Shape::source(after as usize) }, (before, after)))
        });
        Rdd::new(&self.driver, site, planned, |sizes, step| {
            let step = step.clone();
            let inputs = share(sizes.0, sizes.1, step.partition).map(move |partition| step.input_at(0, partition));
            Ok(batches::chain(inputs))
        })
    }

    /// Pairs the records of two datasets by position. Both must have as many partitions, and as many records in each.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let letters = sc.parallelize(['a', 'b'], 2);
    /// assert_eq!(sc.range(0..2, 2).zip(&letters).collect()?, [(0, 'a'), (1, 'b')]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn zip<U: Data>(&self, other: &Rdd<U>) -> Rdd<(T, U)> {
        let site = Site::of("zip");
        let planned = self.beside(other, &site, Rerun::OrderSensitive).map(|shape| (shape, Arc::clone(&site.0)));
        Rdd::new(&self.driver, &site, planned, |site, step| {
            let mut left = Records::<T>::new(step.input(0)?);
            let mut right = Records::<U>::new(step.input(1)?);
            let site = Arc::clone(site);
            let partition = step.partition;
            let pairs = std::iter::from_fn(move || match (left.next(), right.next()) {
                (Some(left), Some(right)) => Some(Ok((left, right))),
                (None, None) => None,
                _ => Some(Err(TaskError::fatal(format!(
                    "{site}: the two sides of partition {partition} differ in length"
                )))),
            });
            Ok(batches::from_results(&step.task, pairs))
        })
    }

    /// The shape of a dataset that reads the same partition of both.
    pub(crate) fn beside<U: Data>(&self, other: &Rdd<U>, site: &Site, rerun: Rerun) -> Result<Shape> {
        let mut shape = Shape::like(&self.node.clone()?, rerun);
        let right = other.node_in(&self.driver, site)?;
        if shape.partitions != right.dataset.partitions as usize {
            return Err(site.error(format_args!(
                "one side has {} partitions, and the other {}",
                shape.partitions, right.dataset.partitions
            )));
        }
        shape.parents.push(Parent::Narrow(right, Mapping::OneToOne));
        Ok(shape)
    }

    /// The shape of a dataset with a partition for each pair of theirs, and how many `other` has.
    pub(crate) fn crossed<U: Data>(&self, other: &Rdd<U>, site: &Site, rerun: Rerun) -> Result<(Shape, u32)> {
        self.node.clone().and_then(|left| {
            let right = other.node_in(&self.driver, site)?;
            let width = right.dataset.partitions;
            let partitions = left.dataset.partitions as usize * width as usize;
            let all = 0..if partitions == 0 { 0 } else { site.partitions(partitions)? };
            let parents = vec![
                Parent::Narrow(
                    left,
                    Mapping::Listed { first: 0, lists: all.clone().map(|partition| vec![partition / width]).collect() },
                ),
                Parent::Narrow(
                    right,
                    Mapping::Listed { first: 0, lists: all.map(|partition| vec![partition % width]).collect() },
                ),
            ];
            Ok((Shape { parents, rerun, ..Shape::source(partitions) }, width))
        })
    }

    /// Every pair of a record here and a record of `other`. It has a partition for every pair of theirs.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let mut pairs = sc.range(0..2, 2).cartesian(&sc.parallelize(['a', 'b'], 1)).collect()?;
    /// pairs.sort();
    /// assert_eq!(pairs, [(0, 'a'), (0, 'b'), (1, 'a'), (1, 'b')]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn cartesian<U: Data + Clone>(&self, other: &Rdd<U>) -> Rdd<(T, U)>
    where
        T: Clone,
    {
        let site = Site::of("cartesian");
        // The order of the pairs follows the sizes of the batches.
        Rdd::new(&self.driver, &site, self.crossed(other, &site, Rerun::Unordered), |width, step| {
            let mut stored = BlockWriter::new(&step.task, step.task.parts_writer(Residence::MemoryUpTo(usize::MAX)));
            stored.write_all::<U>(step.input_at(1, step.partition % **width)?)?;
            let right = stored.finish()?;
            let left: Batches<T> = step.input_at(0, step.partition / **width)?;
            // The right side is read once for each batch of the left.
            Ok(batches::adapt(&step.task, left, move |batch| {
                let batch: Arc<[T]> = batch.collect();
                read_spill::<U>(&right).flat_map(move |u: TaskResult<U>| {
                    let batch = Arc::clone(&batch);
                    let u = u.unwrap_or_else(|error| firesteel_runtime::abort_task(error));
                    (0..batch.len()).map(move |at| (batch[at].clone(), u.clone()))
                })
            }))
        })
    }
}

/// Which of `before` partitions go into one of `after`.
fn share(before: u32, after: u32, partition: u32) -> std::ops::Range<u32> {
    cut(before.into(), after, partition) as u32..cut(before.into(), after, partition + 1) as u32
}
