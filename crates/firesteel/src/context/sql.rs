//! Spark SQL from a program.

use crate::{Result, Rows, SparkContext};

impl SparkContext {
    /// Runs a Spark SQL script to its end, and gives its last statement's rows. Its tables, views and settings stay for
    /// later scripts. Scripts from several threads take turns. This needs the feature `sql`.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// sc.sql("CREATE TEMPORARY VIEW numbers AS SELECT id FROM range(10)")?;
    /// let sums: Vec<(i64, i64)> = sc.sql("SELECT id % 2, sum(id) FROM numbers GROUP BY 1 ORDER BY 1")?.collect()?;
    /// assert_eq!(sums, [(0, 20), (1, 25)]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn sql(&self, script: impl AsRef<str>) -> Result<Rows> {
        let mut session = self.session.lock();
        session.group = firesteel_rdd::job_group::current();
        session.run(script.as_ref(), |_| Ok(())).map(Rows)
    }
}
