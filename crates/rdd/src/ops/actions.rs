//! Operators that run a job and bring its result to the driver.

use firesteel_runtime::Result;

use crate::graph::Site;
use crate::job::Partitions;
use crate::{Data, Rdd, Records};

impl<T: Data> Rdd<T> {
    /// All records, in the order of the partitions. Their encoded size is limited by `spark.driver.maxResultSize`.
    #[track_caller]
    pub fn collect(&self) -> Result<Vec<T>> {
        self.collect_from(&Site::of("collect"), Partitions::All, &(), |(), input| Records::new(input))
    }

    /// The number of records.
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        let counts: Vec<u64> =
            self.run(&Site::of("count"), &(), |_, _, input| input.map(|batch| Ok(batch?.len() as u64)).sum())?;
        Ok(counts.into_iter().sum())
    }
}
