//! The two SparkJobs of `docs/pipeline.md`, which share Delta tables in S3.

use std::fs;

use crate::harness::{S3, firesteel, repository};
use crate::object_store::namespace_with_credentials;

/// The night that the manifests are written for.
const FIRST_NIGHT: &str = "2025-03-01";

/// Worked out from the files in `examples/data/landing`, without Firesteel.
const AFTER_THE_THIRD_NIGHT: &str = "\
+------------+---------+--------+---------+
| day        | country | orders | revenue |
+------------+---------+--------+---------+
| 2025-03-01 | DE      | 2      | 50.00   |
| 2025-03-01 | FR      | 3      | 30.00   |
| 2025-03-01 | US      | 1      | 12.25   |
| 2025-03-02 | CA      | 1      | 5.75    |
| 2025-03-02 | DE      | 1      | 40.00   |
| 2025-03-02 | FR      | 2      | 109.99  |
| 2025-03-03 | DE      | 1      | 30.00   |
| 2025-03-03 | FR      | 1      | 7.01    |
+------------+---------+--------+---------+
";

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn exclusive_the_example_pipeline_runs_for_three_nights() {
    let s3 = S3::start();
    let namespace = namespace_with_credentials(&s3);
    let example = |path: &str| fs::read_to_string(repository().join("examples").join(path)).unwrap();
    let submit = |job: &str, night: &str| {
        let manifest = example(&format!("pipeline/{job}.yaml")).replace(FIRST_NIGHT, night);
        let log = firesteel(&["submit", "--replace", "-", "-n", &namespace.name]).reading(&manifest).run();
        // The rest of the log has times, which differ between runs.
        log.split_inclusive('\n').filter(|line| line.starts_with(['+', '|'])).collect::<String>()
    };
    let run_night = |night: &str| {
        for file in ["orders.json", "customers.csv"] {
            let key = format!("landing/{night}/{file}");
            s3.put("data", &key, &example(&format!("data/{key}")));
        }
        let customers = submit("load", night);
        let totals = submit("totals", night);
        (customers, totals)
    };

    run_night(FIRST_NIGHT);
    let second = run_night("2025-03-02");
    assert_eq!(run_night("2025-03-02"), second);
    let (_, totals) = run_night("2025-03-03");

    assert_eq!(totals, AFTER_THE_THIRD_NIGHT);
}
