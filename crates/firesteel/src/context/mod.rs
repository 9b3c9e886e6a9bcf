//! A program's handle on its driver, through which it reaches every front end.

mod files;
mod job_groups;
#[cfg(feature = "sql")]
mod sql;
mod values;

use std::fmt;
use std::sync::Arc;

use firesteel_runtime::Driver;

/// Where datasets come from. It can be cloned, and shared between threads, until `firesteel::run` returns.
///
/// ```
/// # firesteel::run(|sc| {
/// let counts = std::thread::scope(|scope| {
///     let jobs = [10, 20].map(|end| scope.spawn(move || sc.range(0..end, 2).count()));
///     jobs.map(|job| job.join().unwrap().unwrap())
/// });
/// assert_eq!(counts, [10, 20]);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct SparkContext {
    rdd: firesteel_rdd::Context,
    args: Arc<[String]>,
    ui_web_url: Option<String>,
    #[cfg(feature = "sql")]
    session: Arc<parking_lot::Mutex<firesteel_sql::Session>>,
}

impl SparkContext {
    pub(crate) fn new(driver: &Driver, args: Vec<String>, ui_web_url: Option<&str>) -> Self {
        Self {
            ui_web_url: ui_web_url.map(str::to_owned),
            rdd: firesteel_rdd::Context { driver: driver.clone() },
            args: args.into(),
            #[cfg(feature = "sql")]
            session: parking_lot::Mutex::new(firesteel_sql::Session::new(driver.clone())).into(),
        }
    }

    pub(crate) fn driver(&self) -> &Driver {
        &self.rdd.driver
    }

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
        self.driver().settings().given.get(key).map(String::as_str)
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
        self.driver().settings().split_sizes.parallelism as usize
    }

    /// Where this driver's web UI is, unless it has none.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert!(sc.ui_web_url().unwrap().starts_with("http://127.0.0.1:"));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn ui_web_url(&self) -> Option<&str> {
        self.ui_web_url.as_deref()
    }
}

impl fmt::Debug for SparkContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SparkContext").finish_non_exhaustive()
    }
}
