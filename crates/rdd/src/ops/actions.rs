//! Operators that run a job and bring its result to the driver.

use firesteel_runtime::{Result, TaskError, codec};

use crate::graph::Site;
use crate::{Data, Rdd};

impl<T: Data> Rdd<T> {
    /// All records, in the order of the partitions. Their encoded size is limited by `spark.driver.maxResultSize`.
    #[track_caller]
    pub fn collect(&self) -> Result<Vec<T>> {
        let site = Site::of("collect");
        let partitions = self.run_raw(&site, &(), |_, step, input| {
            let (mut bytes, limit) = (Vec::new(), step.task.settings().max_result_size);
            for batch in input {
                batch?.iter().try_for_each(|record| codec::encode_into(&mut bytes, record))?;
                if limit > 0 && bytes.len() as u64 > limit {
                    let problem = format!("its result is larger than spark.driver.maxResultSize ({limit} bytes)");
                    return Err(TaskError::Fatal(problem));
                }
            }
            Ok(bytes.into())
        })?;
        let mut records = Vec::new();
        for bytes in partitions {
            records.append(&mut codec::decode_all(&bytes).map_err(|error| site.error(error))?);
        }
        Ok(records)
    }

    /// The number of records.
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        let counts: Vec<u64> =
            self.run(&Site::of("count"), &(), |_, _, input| input.map(|batch| Ok(batch?.len() as u64)).sum())?;
        Ok(counts.into_iter().sum())
    }
}
