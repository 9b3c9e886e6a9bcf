//! How many requests a job makes, and that it does not wait for each.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::http::{Request, response};
use super::s3::{S3, sql_through};
use super::*;

const FILES: usize = 20;
const TABLE: &str = "CREATE TABLE t (id BIGINT, k BIGINT) USING parquet PARTITIONED BY (k) LOCATION 's3://data/t';";
const FILL_IN_ONE_TASK: &str = "INSERT OVERWRITE t SELECT id, id % 20 FROM range(0, 100, 1, 1);";

#[test]
#[ignore = "needs SeaweedFS; scripts/test runs it"]
fn a_far_store_is_not_waited_for_at_each_file() {
    let s3 = S3::start();
    one_task_sends_its_files_at_once(&s3);
    one_task_fetches_its_files_at_once(&s3);
    schemas_are_merged_from_footers_that_are_fetched_at_once(&s3);
    partitions_are_listed_flat_and_a_small_file_is_one_request(&s3);
    an_upload_that_fails_in_the_background_fails_the_write(&s3);
    large_files_give_the_same_rows_with_any_memory(&s3);
}

/// A proxy that answers none of the `chosen` requests until one has come for each file.
fn gathering(s3: &S3, chosen: fn(&Request) -> bool) -> (String, Arc<AtomicUsize>) {
    let arrived = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&arrived);
    let proxy = s3.proxy(move |request, server| {
        if chosen(request) {
            count.fetch_add(1, SeqCst);
            wait_until("each file has a request", || count.load(SeqCst) >= FILES);
        }
        server(request)
    });
    (proxy, arrived)
}

fn is_download(request: &Request) -> bool {
    request.method == "GET" && request.target.ends_with(".parquet")
}

fn is_part(request: &Request) -> bool {
    request.method == "PUT" && request.target.contains("partNumber")
}

fn one_task_sends_its_files_at_once(s3: &S3) {
    let (proxy, parts) = gathering(s3, is_part);

    answer(&mut sql_through(&proxy, &format!("{TABLE} {FILL_IN_ONE_TASK}")));

    // A server that has just started may fail a part, which is then sent again.
    assert!(parts.load(SeqCst) >= FILES);
    assert_eq!(s3.keys("t/k").len(), FILES);
}

fn one_task_fetches_its_files_at_once(s3: &S3) {
    let (proxy, downloads) = gathering(s3, is_download);

    assert_eq!(answer(sql_through(&proxy, &format!("{TABLE} {COUNT}")).arg("--master=local[1]")), "100,100");

    assert_eq!(downloads.load(SeqCst), FILES);
}

fn schemas_are_merged_from_footers_that_are_fetched_at_once(s3: &S3) {
    let (proxy, downloads) = gathering(s3, is_download);
    let view = "CREATE TEMP VIEW v USING parquet OPTIONS (path 's3://data/t', mergeSchema 'true'); SHOW COLUMNS IN v";

    assert_eq!(answer(&mut sql_through(&proxy, view)), "k");

    assert_eq!(downloads.load(SeqCst), FILES);
}

fn partitions_are_listed_flat_and_a_small_file_is_one_request(s3: &S3) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&requests);
    let proxy = s3.proxy(move |request, server| {
        noted.lock().unwrap().push(request.clone());
        server(request)
    });

    assert_eq!(answer(&mut sql_through(&proxy, &format!("{TABLE} SELECT sum(id) FROM t WHERE k = 7"))), "235");

    let requests = requests.lock().unwrap();
    assert_eq!(requests.iter().filter(|request| is_download(request)).count(), 1);
    assert!(!requests.iter().any(|request| request.target.contains("prefix=t%2Fk")));
}

fn an_upload_that_fails_in_the_background_fails_the_write(s3: &S3) {
    let before = s3.keys("t/k");
    let proxy = s3.proxy(|request, server| match is_part(request) && request.target.contains("_003") {
        true => Some(response("403 Forbidden", "", b"the fourth file is denied")),
        false => server(request),
    });

    assert_refused(&mut sql_through(&proxy, &format!("{TABLE} {FILL_IN_ONE_TASK}")), "the fourth file is denied");

    assert_eq!((s3.keys("t/k"), s3.open_uploads("t/")), (before, 0));
}

/// With little memory, a row group does not fit in what is fetched ahead, and each column is read in many windows.
fn large_files_give_the_same_rows_with_any_memory(s3: &S3) {
    let rows = "(SELECT id, md5(string(id)) AS text, xxhash64(id) AS number FROM range(0, 400000, 1, 2))";
    let digest = |table: &str| format!("SELECT count(*), bit_xor(xxhash64(id, text, number)) FROM {table}");
    let expected = answer(&mut s3.sql(&digest(rows)));
    for format in ["parquet", "avro", "csv"] {
        let table = format!(
            "CREATE TABLE t (id BIGINT, text STRING, number BIGINT) USING {format} LOCATION 's3://data/{format}';"
        );
        answer(&mut s3.sql(&format!("{table} INSERT INTO t SELECT * FROM {rows}")));
        for (memory, split) in [(1024, "128m"), (1024, "3m"), (96, "128m")] {
            let mut job = s3.sql(&format!("SET spark.sql.files.maxPartitionBytes = {split}; {table} {}", digest("t")));
            job.arg(format!("--master=local-cluster[1,1,{memory}]"));

            assert_eq!(answer(&mut job), expected, "{format}, {memory}, {split}");
        }
    }
}
