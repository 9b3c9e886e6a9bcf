//! Cutting a lineage short, by storing a dataset where no executor's loss can take it.

use firesteel_runtime::Result;
use firesteel_storage::block_file::{self, TemporaryFolder};
use firesteel_storage::{Residence, Sweeper};

use crate::batches::{self, BlockWriter};
use crate::graph::{Shape, Site};
use crate::job::Scope;
use crate::{Data, Rdd};

impl<T: Data> Rdd<T> {
    /// Computes the dataset now, stores it under `spark.checkpoint.dir`, and gives a dataset that reads it from there.
    ///
    /// The result has the same partitioning and no lineage, so once this `Rdd` is dropped, the shuffles that it was made
    /// from are freed. Use it every so many rounds of a long loop. The files go when nothing can read them any more.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let mut numbers = sc.range(0..4, 2);
    /// for round in 0..20 {
    ///     numbers = numbers.map(|n| n + 1);
    ///     if round % 10 == 9 {
    ///         numbers = numbers.checkpoint()?;
    ///     }
    /// }
    /// assert_eq!(numbers.collect()?, [20, 21, 22, 23]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn checkpoint(&self) -> Result<Self> {
        let site = Site::of("checkpoint");
        let parent = self.driver.settings().checkpoint_dir.as_deref().ok_or_else(|| {
            site.error("set spark.checkpoint.dir to an object store, or to a volume that all pods share")
        })?;
        let folder = TemporaryFolder::create(parent, "checkpoint").map_err(|error| site.error(error))?;
        let sweeper = folder.path().starts_with('/').then(|| Sweeper::of(folder.path().as_ref()));
        let files = self.run(&site, Scope::All, &folder.path().to_owned(), |folder, step, input| {
            let mut blocks = BlockWriter::new(&step.task, step.task.parts_writer(Residence::MemoryUpTo(usize::MAX)));
            blocks.write_all(input)?;
            let name = format!("{}-attempt-{}", step.partition, step.task.description().id);
            Ok(block_file::write(folder, &name, blocks.finish()?.read(0))?)
        })?;
        let shape = Shape { leases: vec![Box::new((folder, sweeper))], ..Shape::source(files.len()) };
        let stored = Rdd::new(&self.driver, &site, Ok((shape, files)), |files, step| {
            let blocks = block_file::read(&files[step.partition as usize])?.map(|block| Ok(block?));
            Ok(batches::decode(&step.task, blocks))
        });
        Ok(stored.partitioned_like(self))
    }
}
