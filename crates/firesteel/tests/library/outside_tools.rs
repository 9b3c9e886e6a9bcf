//! Our pages in Chromium, and our event log in Apache Spark's History Server. `scripts/test` runs these where both are
//! at hand.

use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::browser::{Browser, get, request, rows};
use crate::harness::*;
use crate::monitoring::{eventful, history, logging_to};

const MARKUP: &str = "<img src=x onerror=\"window.hacked=1\"></title><script>window.hacked=1</script>";

struct SparkHistory(Child);

impl Drop for SparkHistory {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Gives the server, and the address of its REST API.
fn spark_history(logs: &std::path::Path) -> (SparkHistory, String) {
    const START: &str = "import os, pyspark; os.execl(pyspark.__path__[0] + '/bin/spark-class', 'spark-class', \
                         'org.apache.spark.deploy.history.HistoryServer')";
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let python = || Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/spark-python"));
    assert!(python().args(["-c", "import pyspark"]).status().unwrap().success());
    let options = format!("-Dspark.history.fs.logDirectory=file:{} -Dspark.history.ui.port={port}", logs.display());
    let server = python().args(["-c", START]).env("SPARK_HISTORY_OPTS", options).stderr(Stdio::null()).spawn();
    (SparkHistory(server.unwrap()), format!("http://127.0.0.1:{port}/api/v1/applications"))
}

tests! {
    fn sparks_history_server_counts_what_ours_does() {
        let (logs, notes) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        logging_to(logs.path(), processes()).run(|sc| Ok(eventful(sc, &Board::new(&notes)))).unwrap();
        let ((_ours, url), (_spark, api)) = (history(logs.path()), spark_history(logs.path()));
        let id = url.rsplit('/').next().unwrap();
        wait_until("Spark lists the log", || request("GET", &api, None).is_some_and(|(_, list)| list.contains(id)));
        let ask = |what: &str| serde_json::from_str::<Vec<Value>>(&get(&format!("{api}/{id}/{what}"))).unwrap();
        let cells = |page: &str| Vec::from_iter(rows(&format!("{url}/{page}")).iter().map(|row| Vec::from_iter(row.split('|').map(str::to_owned))));

        let theirs = Vec::from_iter(ask("jobs").iter().map(|job| format!("{} {}", job["jobId"], job["status"].as_str().unwrap())));
        assert_eq!(theirs, ["3 FAILED", "2 SUCCEEDED", "1 SUCCEEDED", "0 SUCCEEDED"]);
        assert_eq!(Vec::from_iter(cells("jobs").iter().map(|job| format!("{} {}", job[0], job[2].to_uppercase()))), theirs);

        let mut ours = Vec::new();
        for stage in cells("stages") {
            let attempts = cells(&format!("stage?id={}", stage[0])).iter().filter(|row| row[0].starts_with("Attempt")).count();
            for attempt in (0..attempts).rev() {
                let page = cells(&format!("stage?id={}&attempt={attempt}", stage[0]));
                let tasks = |states: &[&str]| page.iter().filter(|row| row.len() == 15 && states.contains(&&*row[2])).count();
                let state = page[attempt][1].replace("succeeded", "complete").to_uppercase();
                ours.push(format!("{}.{attempt} {state} {} {}", stage[0], tasks(&["succeeded", "recomputed"]), tasks(&["failed"])));
            }
            ours.extend((attempts == 0).then(|| format!("{}.0 SKIPPED 0 0", stage[0])));
        }
        let theirs = Vec::from_iter(ask("stages").iter().map(|stage| {
            let [id, attempt, done, failed] = ["stageId", "attemptId", "numCompleteTasks", "numFailedTasks"].map(|key| &stage[key]);
            format!("{id}.{attempt} {} {done} {failed}", stage["status"].as_str().unwrap())
        }));
        assert_eq!(ours, theirs);
        assert_eq!(ask("allexecutors").iter().filter(|executor| executor["removeReason"].is_string()).count(), 1);
    }

    fn a_page_follows_a_running_job_and_says_when_its_driver_has_gone() {
        let (mut browser, notes) = (Browser::start(), tempfile::tempdir().unwrap());
        let board = Board::new(&notes);
        threads().conf("spark.ui.port", 0).run(|sc| {
            browser.open(sc.ui_web_url().unwrap());
            browser.wait_for("No job has started");
            let held = sc.range(0..250, 250).map_with(board.clone(), |board, n| board.wait_for("go", (n == 7).into()).len());
            std::thread::scope(|scope| {
                let job = scope.spawn(|| held.count());
                browser.wait_for("249/250");
                browser.wait_for("Skew in stage 0");
                board.post("go", 1);
                browser.wait_for("250/250");
                job.join().unwrap()
            })?;

            browser.click("count at");
            assert_contains(browser.text(".dag"), &["Stage 0", "outside_tools.rs:"]);
            browser.click("250/250 tasks");
            browser.click("Duration");
            assert_eq!(browser.text("#rows ~ .wide tbody td"), "7");
            browser.click("Partition");
            browser.click("Last");
            assert_eq!((browser.text(".pager span"), browser.text("#rows ~ .wide tbody td")), ("201–250 of 250".into(), "49".into()));
            assert_eq!(browser.evaluate("document.querySelector('.timeline rect').getBBox().height > 0"), true);
            assert_eq!(browser.complaints, [Value::Null; 0]);
            Ok(())
        }).unwrap();
        browser.wait_for("The driver does not answer");
    }

    fn markup_in_names_sql_and_errors_is_shown_and_never_run() {
        let logs = tempfile::tempdir().unwrap();
        let builder = logging_to(logs.path(), threads()).conf("spark.app.name", MARKUP).conf(MARKUP, MARKUP);
        let script = format!("SELECT raise_error(concat('{MARKUP}', id)) FROM range(2)");
        builder.run(|sc| sc.sql(&script).map(drop)).unwrap_err();
        let ((server, url), mut browser) = (history(logs.path()), Browser::start());

        let pages = ["jobs", "job?id=0", "stage?id=0", "sql", "statement?id=0", "settings"].map(|page| format!("{url}/{page}"));
        for page in pages.iter().chain([&server.url()]) {
            browser.open(page);
            assert_contains(browser.text("main"), &[&MARKUP[..30]]);
            assert_eq!(browser.evaluate("document.querySelectorAll('script, [onerror]').length + (window.hacked ?? 0)"), 0, "{page}");
        }
        assert_eq!(browser.complaints, [Value::Null; 0]);
    }
}
