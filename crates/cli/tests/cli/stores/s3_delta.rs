//! Writers of a Delta table in S3 that are killed, that overlap, or that never hear of their own commit.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::http::{Request, response};
use super::s3::{S3, sql_through};
use super::*;

/// Each commit is followed by a checkpoint.
fn create(s3: &S3, name: &str) -> String {
    let table = format!("delta.`s3://data/{name}`");
    answer(&mut s3.sql(&format!(
        "CREATE TABLE {table} USING delta PARTITIONED BY (k) TBLPROPERTIES (delta.checkpointInterval = 1)
        AS SELECT id, id % 2 AS k, 0 AS n FROM range(10)"
    )));
    table
}

fn rows_and_sum(s3: &S3, table: &str) -> String {
    answer(&mut s3.sql(&format!("SELECT count(*), sum(n) FROM {table}")))
}

fn is_commit(request: &Request) -> bool {
    request.method == "PUT" && request.target.contains("_delta_log") && request.target.ends_with(".json")
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test runs it"]
fn a_merge_that_is_killed_at_any_request_and_retried_happens_once() {
    let s3 = S3::start();
    let (before, after) = ("10,0", "15,10");
    let mut seen = HashSet::new();
    for allowed in 0.. {
        let table = create(&s3, &format!("kill-{allowed}"));
        let merge = |endpoint: &str| {
            let mut command = sql_through(
                endpoint,
                &format!(
                    "MERGE INTO {table} t USING range(5, 15) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = n + 1
                    WHEN NOT MATCHED THEN INSERT (id, k, n) VALUES (s.id, 2, 1)"
                ),
            );
            command.arg("--conf=spark.firesteel.runId=nightly");
            command
        };
        if !s3.kill_after_changes(allowed, merge) {
            break;
        }

        seen.insert(rows_and_sum(&s3, &table));
        answer(&mut merge(&s3.url()));
        assert_eq!(rows_and_sum(&s3, &table), after, "{allowed}");
    }
    assert_eq!(seen, HashSet::from([before.to_owned(), after.to_owned()]));
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test runs it"]
fn eight_appends_that_want_one_version_and_lose_its_answer_each_commit_once() {
    const JOBS: usize = 8;
    let s3 = S3::start();
    let table = create(&s3, "appends");
    let arrived = AtomicUsize::new(0);
    let sent = Mutex::new(HashSet::new());
    let proxy = s3.proxy(move |request, server| {
        if !is_commit(request) {
            return server(request);
        }
        arrived.fetch_add(1, SeqCst);
        wait_until("all jobs are ready to commit", || arrived.load(SeqCst) >= JOBS);
        let reply = server(request);
        let is_first_try = sent.lock().unwrap().insert(request.body.clone());
        if is_first_try { Some(response("500 Internal Server Error", "", b"")) } else { reply }
    });

    run_together((0..JOBS).map(|job| sql_through(&proxy, &format!("INSERT INTO {table} VALUES (0, 0, {})", 1 << job))));

    assert_eq!(rows_and_sum(&s3, &table), "18,255");
    assert_eq!(s3.keys("appends/_delta_log/").iter().filter(|key| key.ends_with(".json")).count(), 1 + JOBS);
}
