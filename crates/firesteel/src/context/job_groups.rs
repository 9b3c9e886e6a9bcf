//! Labelling jobs, and cancelling them.

use firesteel_rdd::job_group;
use firesteel_runtime::Cancel;

use crate::SparkContext;

impl SparkContext {
    /// Calls `body`, and puts every job that it submits from this thread in `group`.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.with_job_group("reports", || sc.range(0..5, 1).count())?, 5);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn with_job_group<R>(&self, group: &str, body: impl FnOnce() -> R) -> R {
        job_group::within(group, body)
    }

    /// Cancels the group's active jobs, whose actions return an error. A stage that another job needs goes on. Running
    /// tasks stop at their next batch of records.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// std::thread::scope(|scope| {
    ///     let endless = scope.spawn(|| sc.with_job_group("slow", || sc.range(0..u64::MAX, 1).count()));
    ///     while !endless.is_finished() {
    ///         sc.cancel_job_group("slow");
    /// #       std::thread::sleep(std::time::Duration::from_millis(1));
    ///     }
    ///     assert!(endless.join().unwrap().unwrap_err().is_cancelled());
    /// });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn cancel_job_group(&self, group: &str) {
        self.driver().cancel(Cancel::Group { group: group.into(), future_jobs: false });
    }

    /// Like [`cancel_job_group`](Self::cancel_job_group), and also cancels any job that joins the group later. The last
    /// 1,000 such groups are remembered.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// sc.cancel_job_group_and_future_jobs("reports");
    /// assert!(sc.with_job_group("reports", || sc.range(0..5, 1).count()).unwrap_err().is_cancelled());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn cancel_job_group_and_future_jobs(&self, group: &str) {
        self.driver().cancel(Cancel::Group { group: group.into(), future_jobs: true });
    }

    /// Cancels every active job.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// sc.cancel_all_jobs();
    /// assert_eq!(sc.range(0..5, 1).count()?, 5); // later jobs still run
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn cancel_all_jobs(&self) {
        self.driver().cancel(Cancel::All);
    }
}
