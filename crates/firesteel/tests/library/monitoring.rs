//! The web UI, the metrics and the event log of real applications.

use std::path::Path;

use firesteel::{Builder, SparkContext};
use firesteel_ui::Server;

use crate::browser::{get, request, rows};
use crate::harness::*;
use crate::recovery::{assert_right, sums};

pub fn logging_to(folder: &Path, builder: Builder) -> Builder {
    builder.conf("spark.ui.port", 0).conf("spark.eventLog.enabled", true).conf("spark.eventLog.dir", folder.display())
}

/// A history server, and the address of its only log's pages.
pub fn history(folder: &Path) -> (Server, String) {
    let retention = firesteel_runtime::Settings::new(Default::default(), false).unwrap().ui.retention;
    let server = firesteel_ui::serve_history(folder.to_str().unwrap(), None, 0, retention).unwrap();
    let name = std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().file_name();
    let url = format!("{}/{}", server.url(), name.to_str().unwrap().trim_end_matches(".inprogress"));
    (server, url)
}

/// Four jobs: the second skips a stage, the third loses an executor in its last stage, and the fourth fails. Gives
/// the number of map outputs that were lost.
pub fn eventful(sc: &SparkContext, board: &Board) -> usize {
    let sums = sums(sc, board, 600);
    assert_right(&sums, 600);
    assert_right(&sums, 600);
    let fatal = sums.map_with(board.clone(), |board, pair| {
        if board.read(&std::process::id().to_string()).len() >= 3 && board.first("kill") {
            signal("KILL", std::process::id().into());
        }
        pair
    });
    assert_right(&fatal, 600);
    sc.range(0..1, 1).map(|_| -> u64 { panic!("<b>no</b>") }).count().unwrap_err();
    board.read("maps").len() - crate::recovery::MAPS
}

tests! {
    fn a_lost_executor_is_charged_alike_while_the_job_runs_and_in_its_log() {
        let (logs, notes) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (live, url, lost) = logging_to(logs.path(), processes()).run(|sc| {
            let (lost, url) = (eventful(sc, &Board::new(&notes)), sc.ui_web_url().unwrap().to_owned());
            wait_until("the last job has failed", || get(&format!("{url}/metrics")).contains("jobs_total{outcome=\"failed\"} 1\n"));
            let recomputed = format!("\nfiresteel_driver_recomputed_tasks_total {lost}\n");
            assert_contains(get(&format!("{url}/metrics")), &[&recomputed, "\nfiresteel_driver_executors_lost_total 1\n"]);
            Ok((["jobs", "stages"].map(|page| rows(&format!("{url}/{page}"))), url, lost))
        }).unwrap();

        let (_server, kept) = history(logs.path());
        assert_eq!(["jobs", "stages"].map(|page| rows(&format!("{kept}/{page}"))), live);
        assert_contains(&live[0][0], &["failed", "&lt;b&gt;no&lt;/b&gt;", "0/1 4 failed"]);
        assert_contains(&live[0][2], &["succeeded", "1/1 (1 skipped)"]);
        assert!(lost >= 3, "{lost}");
        assert_contains(get(&format!("{kept}/executors")), &[&format!("{lost} map outputs recomputed, 1 task interrupted")]);
        assert_contains(get(&format!("{kept}/job?id=1")), &["output kept from stage 0", "recovery.rs:"]);
        assert!(request("GET", &format!("{url}/metrics"), None).is_none_or(|(_, page)| !page.contains(kept.rsplit('/').next().unwrap())));
    }

    fn secrets_reach_neither_the_pages_nor_the_log() {
        let logs = tempfile::tempdir().unwrap();
        let builder = logging_to(logs.path(), threads()).conf("db.password", "hunter22").conf("db.user", "shop");
        builder.run(|sc| sc.range(0..1, 1).map(|_| -> u64 { panic!("hunter22 was refused") }).count()).unwrap_err();

        let (_server, url) = history(logs.path());
        assert_contains(rows(&format!("{url}/settings")).join("\n"), &["db.password|*********(redacted)", "db.user|shop"]);
        let log = std::fs::read_to_string(logs.path().join(url.rsplit('/').next().unwrap())).unwrap();
        assert!(log.contains("********* was refused") && !log.contains("hunter22"), "{log}");
    }

    fn details_are_bounded_and_totals_stay_whole() {
        let small = threads().conf("spark.ui.retainedJobs", 3).conf("spark.ui.retainedStages", 3).conf("spark.ui.retainedTasks", 15);
        small.conf("spark.ui.port", 0).run(|sc| {
            (0..20).try_for_each(|_| sc.range(0..10, 10).count().map(drop))?;
            let url = sc.ui_web_url().unwrap();
            wait_until("all jobs are counted", || get(&format!("{url}/metrics")).contains("jobs_total{outcome=\"succeeded\"} 20\n"));

            assert_contains(get(&format!("{url}/metrics")), &["tasks_total{outcome=\"succeeded\"} 200\n"]);
            assert_eq!(["jobs", "stages"].map(|page| rows(&format!("{url}/{page}")).len()), [3, 3]);
            assert_contains(get(&format!("{url}/stage?id=18")), &["lacks 5 earlier tasks"]);
            assert_eq!(request("GET", &format!("{url}/job?id=0"), None).unwrap().0, 404);
            Ok(())
        }).unwrap();
    }

    fn a_cached_dataset_is_listed_until_it_is_released() {
        processes().conf("spark.ui.port", 0).run(|sc| {
            let (cached, url) = (sc.range(0..1000, 4).cache(), format!("{}/storage", sc.ui_web_url().unwrap()));
            cached.count()?;
            wait_until("it is listed whole", || rows(&url).concat().contains("|kept|4/4|"));
            drop(cached);
            wait_until("it is released", || rows(&url).concat().contains("|released|"));
            Ok(())
        }).unwrap();
    }

    fn the_pages_are_read_only_and_for_this_machine() {
        threads().conf("spark.ui.port", 0).run(|sc| {
            let status = |method, page, host| request(method, &format!("{}/{page}", sc.ui_web_url().unwrap()), host).unwrap().0;
            assert_eq!([status("GET", "", Some("localhost:4040")), status("GET", "", Some("shop.example"))], [200, 403]);
            assert_eq!([status("POST", "jobs", None), status("GET", "stage?id=x", None), status("GET", "../x", None)], [405, 400, 404]);
            Ok(())
        }).unwrap();
        assert!(threads().conf("spark.ui.enabled", false).run(|sc| Ok(sc.ui_web_url().is_none())).unwrap());
    }

    fn a_log_that_cannot_be_written_stops_the_program_before_it_starts() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let outcome = logging_to(&file.path().join("logs"), threads()).run(|_| -> firesteel::Result<()> { panic!("it started") });
        assert_contains(outcome.unwrap_err(), &["spark.eventLog.dir cannot be written to"]);
    }
}
