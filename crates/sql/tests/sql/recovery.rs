//! Queries on executor processes, one of which is killed part-way.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use firesteel_runtime::event::Listener;
use firesteel_sql::Rows;

use crate::harness::{ALL_BLOOM, Engine, NO_BROADCAST, SCATTERED, assert_contains, read, run};
use crate::tpch::{self, DATA, MANY_PARTITIONS};

trials! {
    all_of_tpch_survives_an_executor_killed_in_each_query,
    a_bloom_filter_outlives_the_executors_that_made_it_and_used_it,
    a_result_that_is_lost_while_it_is_read_goes_on_where_it_was,
    a_random_result_that_is_lost_while_it_is_read_is_an_error,
}

pub struct Victims {
    pub engine: Engine,
    /// The executors' `spark.local.dir`, by which they are told from those of other tests.
    pub scratch: tempfile::TempDir,
}

impl Victims {
    fn start() -> Self {
        Self::start_on("local-cluster[2,1,256]")
    }

    pub fn start_on(master: &str) -> Self {
        Self::with_listeners(master, &[], Vec::new())
    }

    pub fn with_listeners(master: &str, more: &[(&str, &str)], listeners: Vec<Box<dyn Listener>>) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let conf = [
            ("spark.master", master),
            ("spark.local.dir", scratch.path().to_str().unwrap()),
            ("spark.executor.maxNumFailures", "1000"),
        ];
        Self { engine: Engine::with_listeners(&[&conf[..], more].concat(), listeners), scratch }
    }

    /// The ids of the executors that this test started.
    pub fn executors(&self) -> BTreeSet<String> {
        let children = std::fs::read_dir("/proc/self/task")
            .unwrap()
            .filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("children")).ok());
        let is_ours = |pid: &String| {
            std::fs::read_to_string(format!("/proc/{pid}/environ"))
                .is_ok_and(|all| all.contains(self.scratch.path().to_str().unwrap()))
        };
        children
            .flat_map(|pids| pids.split_whitespace().map(String::from).collect::<Vec<_>>())
            .filter(is_ours)
            .collect()
    }

    pub fn both(&self) -> BTreeSet<String> {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.executors().len() < 2 {
            assert!(Instant::now() < deadline, "the executors did not start");
            std::thread::sleep(Duration::from_millis(5));
        }
        self.executors()
    }

    pub fn kill(&self, count: usize) {
        let script = format!("kill -KILL {}", self.both().into_iter().take(count).collect::<Vec<_>>().join(" "));
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }
}

fn all_of_tpch_survives_an_executor_killed_in_each_query() {
    let victims = Arc::new(Victims::start());
    let mut session = victims.engine.session(&format!("{MANY_PARTITIONS}{NO_BROADCAST}{}", DATA.setup));
    for number in 1..=22 {
        let before = victims.both();
        // It dies as a later stage is logged, when it holds outputs of the earlier ones. Every query has three.
        let (trap, stages) = (Arc::clone(&victims), AtomicUsize::new(0));
        let on_stage = move || {
            if stages.fetch_add(1, Ordering::Relaxed) == 1 + number % 2 {
                trap.kill(1);
            }
            std::io::sink()
        };
        tracing::subscriber::with_default(tracing_subscriber::fmt().with_writer(on_stage).finish(), || {
            tpch::check(&mut session, number)
        });
        assert!(!before.is_subset(&victims.executors()), "no executor died in Q{number}");
    }
}

/// A log that kills both executors when the stage with this number has been planned, and before it runs.
struct Trap(Arc<Victims>, usize);

impl Write for Trap {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        if String::from_utf8_lossy(line).contains(&format!("Stage {}:", self.1)) {
            self.0.kill(2);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn a_bloom_filter_outlives_the_executors_that_made_it_and_used_it() {
    let query = "SELECT k, n FROM (SELECT id % 3000 AS k, count(*) AS n FROM range(0, 9000, 1, 3) GROUP BY 1) a \
        JOIN (SELECT * FROM range(0, 500, 1, 2) WHERE id % 100 = 0) b ON a.k = b.id ORDER BY k";
    let expected = ["0", "100", "200", "300", "400"].map(|key| vec![Some(key.to_owned()), Some("3".to_owned())]);
    // Stage 3 uses the filter. A loss before it takes the filter's keys, and one after it makes it run again.
    for stage in [3, 4] {
        let victims = Arc::new(Victims::start());
        let mut session = victims.engine.session(&format!("{SCATTERED}{NO_BROADCAST}{ALL_BLOOM}"));
        let before = victims.both();
        let log = tracing_subscriber::fmt().with_writer(Mutex::new(Trap(Arc::clone(&victims), stage))).finish();

        let rows = tracing::subscriber::with_default(log, || run(&mut session, query)).unwrap();

        assert_contains(&rows.stages[1], &["collect keys for a Bloom filter"]);
        assert_contains(&rows.stages[2], &["may_match"]);
        assert_eq!(read(rows).unwrap(), expected);
        assert!(before.is_disjoint(&victims.executors()), "an executor outlived stage {stage}");
    }
}

/// Reads a page, kills both executors, and reads on.
fn read_through_a_loss(query: &str) -> Result<Vec<String>, String> {
    let victims = Victims::start();
    let mut rows: Rows = run(&mut victims.engine.session(""), query).unwrap();
    let mut all = rows.next_text().unwrap().unwrap();
    victims.kill(2);
    while let Some(page) = rows.next_text().map_err(|error| error.to_string())? {
        all.extend(page);
    }
    Ok(all.into_iter().map(|mut row| row.remove(0).unwrap()).collect())
}

fn a_result_that_is_lost_while_it_is_read_goes_on_where_it_was() {
    let ids = read_through_a_loss("SELECT id, repeat('x', 500) FROM range(0, 100000, 1, 2)").unwrap();
    assert!(ids.into_iter().eq((0..100_000).map(|id| id.to_string())));
}

fn a_random_result_that_is_lost_while_it_is_read_is_an_error() {
    let error = read_through_a_loss("SELECT rand(), repeat('x', 500) FROM range(0, 100000, 1, 2)").unwrap_err();
    assert_contains(&error, &["lost while the result was being read"]);
}
