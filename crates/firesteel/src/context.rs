//! A program's handle on its driver, through which it reaches every front end.

use std::ops::Deref;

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
    datasets: firesteel_rdd::SparkContext,
    ui_web_url: Option<String>,
    #[cfg(feature = "sql")]
    pub(crate) session: std::sync::Arc<parking_lot::Mutex<firesteel_sql::Session>>,
}

impl SparkContext {
    pub(crate) fn new(driver: &Driver, args: Vec<String>, ui_web_url: Option<&str>) -> Self {
        Self {
            ui_web_url: ui_web_url.map(str::to_owned),
            datasets: firesteel_rdd::new_context(driver.clone(), args),
            #[cfg(feature = "sql")]
            session: parking_lot::Mutex::new(firesteel_sql::Session::new(driver.clone())).into(),
        }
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

impl Deref for SparkContext {
    type Target = firesteel_rdd::SparkContext;

    fn deref(&self) -> &Self::Target {
        &self.datasets
    }
}
