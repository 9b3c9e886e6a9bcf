//! A program's handle on its driver.

use std::sync::Arc;

use firesteel_runtime::Driver;

/// Where datasets come from. It can be cloned, and shared between threads, until `firesteel::run` returns.
#[derive(Clone)]
pub struct SparkContext {
    pub(crate) driver: Driver,
    args: Arc<[String]>,
}

/// A context on a running driver.
pub fn new_context(driver: Driver, args: Vec<String>) -> SparkContext {
    SparkContext { driver, args: args.into() }
}

impl SparkContext {
    /// The command line, without the program's name, `--master` and `--conf`.
    pub fn args(&self) -> &[String] {
        &self.args
    }

    /// The value of a setting that was given in `sparkConf` or with `--conf`. Keys of your own are kept too.
    pub fn conf(&self, key: &str) -> Option<&str> {
        self.driver.settings().given.get(key).map(String::as_str)
    }

    /// A good number of partitions: `spark.default.parallelism`, or else the number of task slots.
    pub fn default_parallelism(&self) -> usize {
        self.driver.settings().split_sizes.parallelism as usize
    }
}
