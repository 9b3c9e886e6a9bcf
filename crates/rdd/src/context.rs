//! A program's handle on its driver.

use std::sync::Arc;

use firesteel_runtime::Driver;

/// The part of `firesteel::SparkContext` that makes datasets.
#[derive(Clone)]
pub struct SparkContext {
    pub(crate) driver: Driver,
    args: Arc<[String]>,
}

/// A context on a running driver.
pub fn new_context(driver: Driver, args: Vec<String>) -> SparkContext {
    SparkContext { driver, args: args.into() }
}

/// The driver under a context, and this thread's job group, for other front ends.
pub fn driver_of(context: &SparkContext) -> (&Driver, Option<Arc<str>>) {
    (&context.driver, crate::job_group::current())
}

impl SparkContext {
    /// The command line, without the program's name, `--master` and `--conf`.
    ///
    /// ```
    /// firesteel::Builder::new().args(["in.txt"]).run(|sc| {
    ///     assert_eq!(sc.args(), ["in.txt"]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn args(&self) -> &[String] {
        &self.args
    }

    /// The value of a setting that was given in `sparkConf` or with `--conf`. Keys of your own are kept too.
    ///
    /// ```
    /// firesteel::Builder::new().conf("app.day", "monday").run(|sc| {
    ///     assert_eq!(sc.conf("app.day"), Some("monday"));
    ///     Ok(())
    /// })?;
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn conf(&self, key: &str) -> Option<&str> {
        self.driver.settings().given.get(key).map(String::as_str)
    }

    /// A good number of partitions: `spark.default.parallelism`, or else the number of task slots.
    ///
    /// ```
    /// firesteel::Builder::new().master("local[3]").run(|sc| {
    ///     assert_eq!(sc.default_parallelism(), 3);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn default_parallelism(&self) -> usize {
        self.driver.settings().split_sizes.parallelism as usize
    }
}
