//! Jobs that are killed, that overlap, or whose store is in trouble.

use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};

use super::http::{Request, response};
use super::s3::{S3, sql_through};
use super::*;

fn is_completion(request: &Request) -> bool {
    request.method == "POST" && request.target.contains("uploadId")
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test runs it"]
fn a_job_that_is_killed_at_any_request_leaves_the_old_rows_or_the_new() {
    let s3 = S3::start();
    let mut seen = Vec::new();
    for allowed in 0.. {
        let folder = format!("kill-{allowed}/");
        let table = table(&format!("s3://data/kill-{allowed}"));
        answer(&mut s3.sql(&format!("{table} {FILL}")));
        if !s3.kill_after_changes(allowed, |proxy| sql_through(proxy, &format!("{table} {DELETE_ONE}"))) {
            break;
        }

        let is_marked = s3.keys(&format!("{folder}_SUCCESS")).len() == 1;
        let for_others = s3.count_rows(&folder);
        let anonymous = "SET fs.s3a.aws.credentials.provider=AnonymousAWSCredentialsProvider;";
        let without_rights = answer(&mut s3.sql(&format!("{anonymous} {table} {COUNT}")));
        assert!(["100,100", "99,99"].contains(&without_rights.as_str()), "{allowed}: {without_rights}");
        assert!(!is_marked || for_others == without_rights, "{allowed}: {for_others}");
        assert_eq!(answer(&mut s3.sql(&format!("{table} {DELETE_ONE} {COUNT}"))), "99,99", "{allowed}");
        assert_eq!(s3.count_rows(&folder), "99,99", "{allowed}");
        assert_eq!(
            (s3.open_uploads(&folder), s3.keys(&format!("{folder}.firesteel/staging"))),
            (0, vec![]),
            "{allowed}"
        );
        seen.push((without_rights, for_others));
    }
    let has = |ours: &str, others: &str| seen.contains(&(ours.into(), others.into()));
    assert!(has("100,100", "199,100") && has("99,99", "199,100") && has("99,99", "99,99"), "{seen:?}");
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test runs it"]
fn jobs_that_write_at_once_lose_and_double_nothing() {
    let s3 = S3::start();
    for (name, jobs, write, rows) in [
        ("appends", 4, "INSERT INTO t SELECT id + 100 * JOB, id % 2 FROM range(100)", "400,400"),
        ("overwrites", 3, "INSERT OVERWRITE t SELECT id + 100 * JOB, id % 2 + JOB FROM range(100)", "100,100"),
        ("backfills", 4, "INSERT OVERWRITE t PARTITION (k = JOB) SELECT id + 100 * JOB FROM range(100)", "400,400"),
    ] {
        // No job's first record gets through until all have sent theirs.
        let arrived = AtomicUsize::new(0);
        let proxy = s3.proxy(move |request, server| {
            if request.method == "PUT" && request.target.ends_with(".record") {
                arrived.fetch_add(1, SeqCst);
                wait_until("all jobs are ready to publish", || arrived.load(SeqCst) >= jobs);
            }
            server(request)
        });
        let table = table(&format!("s3://data/{name}"));

        run_together(
            (0..jobs).map(|job| sql_through(&proxy, &format!("{table} {}", write.replace("JOB", &job.to_string())))),
        );

        assert_eq!(s3.count_rows(&format!("{name}/")), rows, "{name}");
        assert_eq!(answer(&mut s3.sql(&format!("{table} {COUNT}"))), rows, "{name}");
        assert_eq!((s3.keys(&format!("{name}/_SUCCESS")).len(), s3.open_uploads(name)), (1, 0), "{name}");
    }
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test runs it"]
fn trouble_in_the_store_or_a_signal_does_not_cut_a_write_short() {
    let s3 = S3::start();
    a_store_that_says_slow_down_is_waited_for(&s3);
    a_request_that_stalls_is_sent_again(&s3);
    sigterm_lets_a_write_be_published(&s3);
    a_failed_write_leaves_nothing(&s3);
    a_server_that_ignores_conditions_is_refused(&s3);
    keys_that_look_like_errors_and_large_files_are_written(&s3);
}

fn overwrite_through(s3: &S3, name: &str, proxy: &str) -> Command {
    let table = table(&format!("s3://data/{name}"));
    answer(&mut s3.sql(&format!("{table} {FILL}")));
    sql_through(proxy, &format!("{table} {DELETE_ONE}"))
}

fn a_store_that_says_slow_down_is_waited_for(s3: &S3) {
    let since = OnceLock::new();
    let proxy = s3.proxy(move |request, server| {
        if is_completion(request) && since.get_or_init(Instant::now).elapsed() < Duration::from_secs(25) {
            return Some(response("503 Slow Down", "", b"<Error><Code>SlowDown</Code></Error>"));
        }
        server(request)
    });

    let output = overwrite_through(s3, "busy", &proxy).output().unwrap();

    assert!(String::from_utf8_lossy(&output.stderr).contains("still trying"));
    assert_eq!((last_line(output), s3.count_rows("busy/")), (String::new(), "99,99".into()));
}

/// The server acts on each change, and the first answer to it is lost.
fn a_request_that_stalls_is_sent_again(s3: &S3) {
    let lost = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&lost);
    let proxy = s3.proxy(move |request, server| {
        let response = server(request);
        let mut lost = noted.lock().unwrap();
        let kind = (request.method.clone(), request.target.split("uploadId").next().unwrap().to_owned());
        if !request.is_change() || lost.contains(&kind) {
            return response;
        }
        lost.push(kind);
        None
    });

    answer(overwrite_through(s3, "stalled", &proxy).env("AWS_READ_TIMEOUT", "1s"));

    assert!(lost.lock().unwrap().len() > 8);
    assert_eq!((s3.count_rows("stalled/").as_str(), s3.open_uploads("stalled/")), ("99,99", 0));
}

fn sigterm_lets_a_write_be_published(s3: &S3) {
    let is_held = Arc::new(AtomicBool::new(false));
    let may_go_on = Arc::new(AtomicBool::new(false));
    let flags = (Arc::clone(&is_held), Arc::clone(&may_go_on));
    let proxy = s3.proxy(move |request, server| {
        if is_completion(request) {
            flags.0.store(true, SeqCst);
            wait_until("the signal has arrived", || flags.1.load(SeqCst));
        }
        server(request)
    });
    let mut job = Running(overwrite_through(s3, "signalled", &proxy).spawn().unwrap());
    wait_until("the job is publishing", || is_held.load(SeqCst));

    assert!(Command::new("sh").args(["-c", &format!("kill -s TERM {}", job.0.id())]).status().unwrap().success());

    let mut log = std::io::BufRead::lines(std::io::BufReader::new(job.0.stderr.take().unwrap()));
    assert!(log.any(|line| line.unwrap().contains("finishing a write that is being published")));
    may_go_on.store(true, SeqCst);
    assert_eq!(job.0.wait().unwrap().code(), Some(143));
    assert_eq!((s3.count_rows("signalled/").as_str(), s3.keys("signalled/_SUCCESS").len()), ("99,99", 1));
}

fn a_failed_write_leaves_nothing(s3: &S3) {
    let script =
        format!("{} INSERT INTO t SELECT 1 DIV (id - 7), id FROM range(0, 8, 1, 8)", table("s3://data/failed"));

    assert_refused(&mut s3.sql(&script), "division by zero");

    assert_eq!((s3.keys("failed/"), s3.open_uploads("failed/")), (vec![], 0));
}

fn a_server_that_ignores_conditions_is_refused(s3: &S3) {
    let proxy = s3.proxy(|request, server| match request.header("if-none-match") {
        Some(_) => Some(response("200 OK", "etag: \"1\"\r\n", b"")),
        None => server(request),
    });
    let mut job = overwrite_through(s3, "unconditional", &proxy);

    assert_refused(&mut job, "does not honour If-None-Match");

    answer(job.env("AWS_CONDITIONAL_PUT", "disabled"));
    assert_eq!(s3.count_rows("unconditional/"), "99,99");
}

fn keys_that_look_like_errors_and_large_files_are_written(s3: &S3) {
    let script = "CREATE TABLE t (id BIGINT, text STRING, code STRING) USING csv PARTITIONED BY (code) LOCATION 's3://data/codes';
        INSERT INTO t VALUES (1, 'a', 'InternalError'), (2, 'b', 'SlowDown');
        INSERT OVERWRITE t SELECT id, repeat('x', 1000), 'SlowDown' FROM range(0, 12000, 1, 1)";

    answer(&mut s3.sql(script));

    assert_eq!(s3.count_rows("codes/"), "12000,12000");
}
