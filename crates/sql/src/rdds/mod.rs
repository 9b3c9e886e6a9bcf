//! The bridges between DataFrames and Python's RDDs. Neither way needs a shuffle, and no row passes through the driver.

mod from_rdd;
mod text;
mod to_rdd;

use bytes::Bytes;
use firesteel_runtime::{Driver, Error, Job};
pub use from_rdd::{RddRows, RddScan, RddTable};

use crate::exec_error::ExecError;
use crate::{Request, Session};

impl Session {
    /// The driver that runs the session's jobs.
    pub fn driver(&self) -> &Driver {
        &self.driver
    }

    /// Runs an RDD's job for a request. A Python exception fails it as it would fail a query.
    pub fn run_job(&self, job: Job, request: &Request) -> Result<Vec<Bytes>, Error> {
        request.cancellation.check()?;
        let job = Job { group: request.group.clone(), properties: request.job_properties.clone(), ..job };
        let results = request.cancellation.wait(self.driver.submit(job).results())?.map_err(ExecError::Job);
        Ok(results.map_err(|error| error.in_task().map_or(error, ExecError::Spark))?)
    }
}
