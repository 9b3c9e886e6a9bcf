//! A job that is only a script.

use serde_json::json;

use crate::harness::{Checkpoint, Namespace, Scenario, firesteel, without_summary};

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn the_first_example_gives_the_same_table_on_a_cluster_and_without_one() {
    let namespace = Namespace::create("revenue");

    namespace.kubectl(&["apply", "-f", "examples/revenue.yaml"]).run();
    namespace.kubectl(&["wait", "--for=condition=Complete", "sparkjob/revenue", "--timeout=120s"]).run();
    let log =
        namespace.kubectl(&["logs", "-l", "firesteel.dev/job=revenue,firesteel.dev/role=driver", "--tail=-1"]).run();

    assert!(log.contains("| FR      | 48     | 15047.74 |\n| DE      | 37     | 8548.75  |\n"), "{log}");
    assert_eq!(firesteel(&["run", "examples/revenue.yaml"]).run(), without_summary(&log));
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_script_stays_text_and_its_error_reaches_the_status() {
    let namespace = Namespace::create("sql-error");
    let shared = Checkpoint::closed();
    let both = json!({"apiVersion": "firesteel.dev/v1", "kind": "SparkJob", "metadata": {"name": "both"}, "spec": {"sql": "SELECT 1", "command": ["app"]}});
    let refusal = namespace.kubectl(&["apply", "-f", "-"]).reading(&both.to_string()).try_run().unwrap_err();
    assert!(refusal.contains("give exactly one of python, sql and command"), "{refusal}");

    let job =
        Scenario::sql("SELECT '$$ $(SPARK_LOCAL_DIRS)' AS name;\nSELECT\n  nmae FROM (SELECT 1 AS name)", &shared)
            .apply(&namespace);

    let failure = job.expect_failure();
    assert!(failure.contains("statement 2, line 3, column 3: there is no column nmae"), "{failure}");
    assert!(job.driver_log().contains("| $$ $(SPARK_LOCAL_DIRS) |"), "{}", job.driver_log());
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_secret_reaches_neither_the_status_nor_the_log() {
    let namespace = Namespace::create("sql-secret");
    let shared = Checkpoint::closed();
    namespace.kubectl(&["create", "secret", "generic", "salt", "--from-literal=SALT_SECRET=Zq7x"]).run();

    let job = Scenario::sql("SELECT CAST(lower('${env:SALT_SECRET}') || id AS INT) FROM range(3)", &shared)
        .containers("envFrom", json!([{"secretRef": {"name": "salt"}}]))
        .apply(&namespace);

    let failure = job.expect_failure();
    assert!(failure.contains("cannot cast ********* to int"), "{failure}");
    let log = job.driver_log();
    assert!(!failure.contains("zq7x") && !log.contains("zq7x") && !log.contains("Zq7x"), "{failure}\n{log}");
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn jobs_share_tables_through_a_warehouse_that_outlasts_their_pods() {
    let shared = Checkpoint::closed();
    let night = "CREATE TABLE IF NOT EXISTS t (n INT); INSERT INTO t VALUES (21); SELECT 'sum ' || sum(n) AS s FROM t";
    let scenario = |warehouse: &str| {
        Scenario::sql(night, &shared)
            .executors(1)
            .conf("spark.sql.catalogImplementation", "hive")
            .conf("spark.sql.warehouse.dir", warehouse)
    };

    for (name, sum) in [("night-1", "sum 21"), ("night-2", "sum 42")] {
        let namespace = Namespace::create(name);
        let job = scenario("/shared/warehouse").apply(&namespace);
        job.expect_success();
        assert!(job.driver_log().contains(sum), "{}", job.driver_log());
    }
    let namespace = Namespace::create("no-volume");
    let failure = scenario("/warehouse").apply(&namespace).expect_failure();
    assert!(failure.contains("on a shared volume or in an object store"), "{failure}");
}
