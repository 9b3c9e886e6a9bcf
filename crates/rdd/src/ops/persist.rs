//! Keeping a dataset's partitions on the executors that computed them.

use firesteel_runtime::StorageLevel;

use crate::batches::{self, BlockWriter};
use crate::plan::Recipe;
use crate::{Data, Rdd};

impl<T: Data> Rdd<T> {
    /// Keeps each partition in memory once an action has computed it. Later tasks prefer the executor that has it.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let squares = sc.range(0..100, 4).map(|n| n * n).cache();
    /// assert_eq!(squares.count()?, 100); // computes and keeps them
    /// assert_eq!(squares.first()?, Some(0)); // reads what was kept
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn cache(&self) -> Self {
        self.persist(StorageLevel::MemoryOnly)
    }

    /// Like [`cache`](Self::cache), at any level. It applies to every clone of this `Rdd`, until
    /// [`unpersist`](Self::unpersist) or until nothing can read the dataset any more. Partitions that are kept already
    /// stay where they are.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let numbers = sc.range(0..100, 4).persist(firesteel::StorageLevel::MemoryAndDisk);
    /// assert_eq!(numbers.count()?, 100);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn persist(&self, level: StorageLevel) -> Self {
        let mut persisted = self.clone();
        persisted.node = persisted.node.and_then(|node| {
            let recipe = Recipe::new(&(node.dataset.id, level), |state, step| {
                let (dataset, level) = **state;
                let blocks = step.task.cached((dataset, step.partition), level, |parts| {
                    let mut writer = BlockWriter::new(&step.task, parts);
                    writer.write_all::<T>(step.input(0)?)?;
                    writer.finish()
                })?;
                Ok(batches::decode::<T>(&step.task, blocks))
            })?;
            node.persist(&self.driver, recipe);
            Ok(node)
        });
        persisted
    }

    /// Drops the partitions that were kept, and keeps no more.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let numbers = sc.range(0..100, 4).cache();
    /// numbers.count()?;
    /// numbers.unpersist();
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn unpersist(&self) {
        self.node.iter().for_each(|node| node.unpersist());
    }
}
