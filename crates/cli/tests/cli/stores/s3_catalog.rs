//! The catalog in an object store.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::http::response;
use super::s3::{S3, sql_through};
use super::*;

const READ: &str = "SELECT to_json(collect_list(struct(*))) FROM (SELECT * FROM t ORDER BY 1)";

fn in_warehouse(warehouse: &str, endpoint: &str, script: &str) -> Command {
    let mut command = sql_through(endpoint, script);
    command.arg("--conf=spark.sql.catalogImplementation=hive");
    command.arg(format!("--conf=spark.sql.warehouse.dir=s3://data/{warehouse}"));
    command
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test runs it"]
fn a_table_that_is_replaced_by_a_job_killed_at_any_request_is_the_old_or_the_new() {
    let s3 = S3::start();
    let rows = |command: &mut Command| answer(command).replace(['"', '[', ']'], "");
    let mut seen = Vec::new();
    for allowed in 0.. {
        let warehouse = format!("kill-{allowed}");
        let job = |script: &str| in_warehouse(&warehouse, &s3.url(), script);
        let attempt = |endpoint: &str, more: &str| {
            let script = format!("CREATE OR REPLACE TABLE t USING json AS SELECT 2 AS new; {more}");
            let mut command = in_warehouse(&warehouse, endpoint, &script);
            command.arg("--conf=spark.firesteel.runId=night");
            command
        };
        answer(&mut job("CREATE TABLE t AS SELECT 1 AS old"));
        if !s3.kill_after_changes(allowed, |proxy| attempt(proxy, "")) {
            break;
        }

        let anonymous = "SET fs.s3a.aws.credentials.provider=AnonymousAWSCredentialsProvider;";
        let without_rights = rows(&mut job(&format!("{anonymous} {READ}")));
        assert!(["{old:1}", "{new:2}"].contains(&without_rights.as_str()), "{allowed}: {without_rights}");
        let retried = rows(&mut attempt(&s3.url(), &format!("INSERT INTO t VALUES (3); {READ}")));
        assert_eq!(retried, "{new:2},{new:3}", "{allowed}");
        seen.push(without_rights);
    }
    seen.dedup();
    assert_eq!(seen, ["{old:1}", "{new:2}"]);
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test runs it"]
fn changes_whose_answers_are_lost_are_made_once() {
    let s3 = S3::start();
    answer(&mut in_warehouse("shared", &s3.url(), "CREATE TABLE t AS SELECT 0 AS n"));
    let puts = AtomicUsize::new(0);
    let proxy = s3.proxy(move |request, server| {
        let answer = server(request);
        let is_entry = request.method == "PUT" && request.target.contains(".firesteel-catalog/log/");
        if is_entry && puts.fetch_add(1, SeqCst).is_multiple_of(3) {
            return Some(response("500 Internal Server Error", "", b""));
        }
        answer
    });

    run_together((0..4).map(|job| {
        let add = |round| format!("ALTER TABLE t ADD COLUMN c_{job}_{round} INT; INSERT INTO t (n) VALUES (1);");
        in_warehouse("shared", &proxy, &(0..3).map(add).collect::<String>())
    }));

    let summary = "SELECT sum(n), max(size(array(*))) FROM t";
    assert_eq!(answer(&mut in_warehouse("shared", &s3.url(), summary)), "12,13");
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test runs it"]
fn a_store_that_cannot_refuse_a_second_create_gets_no_catalog() {
    let s3 = S3::start();
    let proxy = s3.proxy(|request, server| match request.header("if-none-match") {
        Some(_) => Some(response("200 OK", "etag: \"1\"\r\n", b"")),
        None => server(request),
    });
    let mut job = in_warehouse("unconditional", &proxy, "CREATE DATABASE d");

    assert_refused(&mut job, "does not honour If-None-Match");
    assert_refused(job.env("AWS_CONDITIONAL_PUT", "disabled"), "needs conditional puts");
}
