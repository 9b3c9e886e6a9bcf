//! Independent stages run at once, and a statement can be cancelled.
//!
//! The stages here never end by themselves, so seeing two of them run cannot be a matter of timing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Int64Type;
use firesteel_runtime::Error;
use firesteel_runtime::event::{Event, Listener, SchedulerEvent};
use firesteel_scheduler::{JobId, StageId, TaskId};
use firesteel_sql::Session;

use crate::harness::{Engine, NO_BROADCAST, assert_contains, error, run, text};

trials! {
    the_branches_below_a_join_run_at_once,
    both_shuffles_of_a_join_run_at_once,
    the_arms_of_a_union_run_at_once,
    scalar_subqueries_run_at_once,
    a_wide_union_runs_a_few_jobs_at_a_time,
    a_branch_that_fails_stops_the_others_and_gives_its_own_error,
    stages_are_listed_in_the_order_of_the_plan,
    subqueries_inside_others_get_their_own_values,
    a_cancelled_write_leaves_the_table_as_it_was,
    a_cancel_stops_the_reading_of_a_result_and_the_statements_after_it,
    a_cancel_while_nothing_runs_does_not_hit_the_next_statement,
    a_result_is_read_as_arrow_batches,
    a_script_runs_inside_a_callers_executor,
    chains_near_the_limit_run_on_a_small_stack,
}

/// Two tasks that would take centuries.
const ENDLESS: &str = "range(0, 9000000000000000000, 1, 2)";
const DEADLINE: Duration = Duration::from_secs(120);

#[derive(Default)]
struct Activity {
    tasks: BTreeMap<TaskId, StageId>,
    jobs: BTreeSet<JobId>,
    most_jobs: usize,
    ended_tasks: BTreeMap<StageId, usize>,
}

impl Activity {
    fn running_stages(&self) -> usize {
        self.tasks.values().collect::<BTreeSet<_>>().len()
    }
}

/// Follows the scheduler's events.
#[derive(Clone, Default)]
struct Watcher {
    activity: Arc<Mutex<Activity>>,
    changed: Arc<Condvar>,
}

impl Listener for Watcher {
    fn on_event(&mut self, event: &Event) {
        let Event::Scheduler(event) = event else { return };
        let mut activity = self.activity.lock().unwrap();
        match event {
            SchedulerEvent::TaskStart(task) => _ = activity.tasks.insert(task.id, task.stage),
            SchedulerEvent::TaskEnd(task, _) => {
                activity.tasks.remove(&task.id);
                *activity.ended_tasks.entry(task.stage).or_default() += 1;
            }
            SchedulerEvent::JobStart { job, .. } => _ = activity.jobs.insert(*job),
            SchedulerEvent::JobEnd(job, _) => _ = activity.jobs.remove(job),
            _ => {}
        }
        activity.most_jobs = activity.most_jobs.max(activity.jobs.len());
        self.changed.notify_all();
    }
}

impl Watcher {
    fn start(master: &str) -> (Engine, Self) {
        let watcher = Self::default();
        (Engine::with_listeners(&[("spark.master", master)], vec![Box::new(watcher.clone())]), watcher)
    }

    /// Whether a condition comes to hold before the deadline.
    fn sees(&self, condition: impl Fn(&Activity) -> bool) -> bool {
        let activity = self.activity.lock().unwrap();
        !self.changed.wait_timeout_while(activity, DEADLINE, |activity| !condition(activity)).unwrap().1.timed_out()
    }

    #[track_caller]
    fn assert_all_stops(&self) {
        assert!(self.sees(|activity| activity.tasks.is_empty() && activity.jobs.is_empty()), "something still runs");
    }

    /// Runs a script until a condition holds, and then cancels it.
    #[track_caller]
    fn cancel_when(&self, session: &mut Session, script: &str, condition: impl Fn(&Activity) -> bool) {
        let canceller = session.canceller();
        let (was_seen, outcome) = std::thread::scope(|scope| {
            let running = scope.spawn(|| session.run(script, |_| Ok(())).map(drop));
            let was_seen = self.sees(condition);
            canceller.cancel();
            (was_seen, running.join().unwrap())
        });
        assert_cancelled(&outcome.unwrap_err());
        assert!(was_seen, "the condition never held for: {script}");
        self.assert_all_stops();
        assert_eq!(text(session, "SELECT count(*) FROM range(0, 10, 1, 2)"), "10");
    }
}

#[track_caller]
fn assert_cancelled(error: &Error) {
    assert!(error.is_cancelled(), "{error}");
    assert_contains(&error.to_string(), &["cancelled: the statement was asked to stop"]);
}

#[track_caller]
fn assert_stages_run_at_once(stages: usize, setup: &str, query: &str) {
    let (engine, watcher) = Watcher::start(&format!("local[{}]", 2 * stages));
    watcher.cancel_when(&mut engine.session(setup), query, |activity| activity.running_stages() == stages);
}

fn the_branches_below_a_join_run_at_once() {
    let [left, right] =
        [7, 9].map(|keys| format!("(SELECT id % {keys} AS k, count(*) AS n FROM {ENDLESS} GROUP BY 1)"));
    assert_stages_run_at_once(2, "", &format!("SELECT * FROM {left} a JOIN {right} b ON a.n = b.n"));
}

fn both_shuffles_of_a_join_run_at_once() {
    // No row passes the filter, so the shuffles fill no disk.
    let side = format!("(SELECT id FROM {ENDLESS} WHERE id < 0)");
    let setup = format!("{NO_BROADCAST} SET spark.sql.optimizer.runtime.bloomFilter.enabled=false");
    assert_stages_run_at_once(2, &setup, &format!("SELECT * FROM {side} a JOIN {side} b ON a.id = b.id"));
}

fn the_arms_of_a_union_run_at_once() {
    let arms = ["min", "max", "bit_or"].map(|function| format!("SELECT {function}(id) FROM {ENDLESS}"));
    assert_stages_run_at_once(3, "", &arms.join(" UNION ALL "));
}

fn scalar_subqueries_run_at_once() {
    let query =
        format!("SELECT (SELECT max(id) FROM {ENDLESS}) FROM range(1) WHERE id < (SELECT min(id) FROM {ENDLESS})");
    assert_stages_run_at_once(2, "", &query);
}

fn a_wide_union_runs_a_few_jobs_at_a_time() {
    let (engine, watcher) = Watcher::start("local[2]");
    let mut session = engine.session("");
    let union = |table: &dyn Fn(u32) -> String| {
        (1..=40).map(|arm| format!("SELECT count(*) FROM {}", table(arm))).collect::<Vec<_>>().join(" UNION ALL ")
    };

    let counts = text(&mut session, &union(&|arm| format!("range(0, {arm}, 1, 2)")));
    assert_eq!(counts, (1..=40).map(|arm| arm.to_string()).collect::<Vec<_>>().join("; "));

    watcher.cancel_when(&mut session, &union(&|arm| format!("{ENDLESS} WHERE id > {arm}")), |activity| {
        activity.jobs.len() >= 8
    });
    assert_eq!(watcher.activity.lock().unwrap().most_jobs, 8);
}

fn a_branch_that_fails_stops_the_others_and_gives_its_own_error() {
    let (engine, watcher) = Watcher::start("local[3]");
    let mut session = engine.session("");
    let endless = format!("SELECT max(id) AS n FROM {ENDLESS}");
    let failing = "SELECT max(1 DIV id) AS n FROM range(0, 10, 1, 2)";
    for query in [
        format!("{endless} UNION ALL {failing}"),
        format!("SELECT * FROM ({endless}) a JOIN ({failing}) b ON a.n = b.n"),
        format!("SELECT ({endless}) AS a, ({failing}) AS b"),
    ] {
        let error = session.run(&query, |_| Ok(())).map(drop).unwrap_err();
        assert!(!error.is_cancelled(), "{error}");
        assert_eq!(error.class(), Some("DIVIDE_BY_ZERO"), "{error}");
        watcher.assert_all_stops();
    }
}

fn stages_are_listed_in_the_order_of_the_plan() {
    // The first arm's second stage cannot be planned before the second arm's first.
    let query = "SELECT max(n) FROM (SELECT count(*) AS n FROM range(0, 100, 1, 3) GROUP BY id % 9) \
        UNION ALL SELECT max(id) FROM range(0, 100, 1, 7)";
    let engine = Engine::start(&[]);
    let mut session = engine.session(crate::harness::SCATTERED);

    let stages = run(&mut session, query).unwrap().stages;

    assert_contains(&stages[0], &["Stage 1: shuffle by", "in 3 tasks"]);
    assert_contains(&stages[1], &["Stage 2: gather for an aggregate, in 5 tasks", "Read stage 1 "]);
    assert_contains(&stages[2], &["Stage 3: gather for an aggregate, in 7 tasks"]);
    assert!(stages[3].find("Read stage 2 ").unwrap() < stages[3].find("Read stage 3 ").unwrap(), "{}", stages[3]);
}

fn subqueries_inside_others_get_their_own_values() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("");
    let query = "SELECT (SELECT max(id) FROM range(5)), (SELECT max(id) FROM range(9)), \
        (SELECT max(id) + (SELECT min(id) FROM range(20, 30)) FROM range(3)) FROM range(9) a \
        WHERE EXISTS (SELECT 1 FROM range(9) b WHERE b.id = a.id AND b.id > (SELECT max(id) FROM range(8)))";
    assert_eq!(text(&mut session, query), "4 8 22");
    assert_contains(&error(&mut session, "SELECT (SELECT id FROM range(2))"), &["gave more than one row"]);
}

fn data_files(folder: &Path) -> BTreeSet<String> {
    let mut files = BTreeSet::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(data_files(&path));
        } else if path.to_string_lossy().contains(".csv") {
            files.insert(path.display().to_string());
        }
    }
    files
}

fn a_cancelled_write_leaves_the_table_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let (engine, watcher) = Watcher::start("local[2]");
    let table = format!("CREATE TABLE t (id BIGINT) USING csv LOCATION '{}/t'", folder.path().display());
    let mut session = engine.session(&format!("{table}; INSERT INTO t VALUES (42)"));
    let before = data_files(folder.path());
    assert_eq!(before.len(), 1);

    // The first arm's task ends, with its file written, and the second's never do.
    let write =
        format!("INSERT OVERWRITE t SELECT id FROM range(0, 5, 1, 1) UNION ALL SELECT id FROM {ENDLESS} WHERE id < 0");
    watcher.cancel_when(&mut session, &write, |activity| {
        // Events come late, so those of the statements above may be among them.
        activity.tasks.len() == 2 && activity.tasks.values().all(|stage| activity.ended_tasks.get(stage) == Some(&1))
    });

    assert_eq!(data_files(folder.path()), before);
    assert_eq!(text(&mut session, "INSERT INTO t VALUES (43); SELECT id FROM t ORDER BY id"), "42; 43");
}

fn a_cancel_stops_the_reading_of_a_result_and_the_statements_after_it() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("");
    let canceller = session.canceller();

    let mut rows = run(&mut session, "SELECT id FROM range(100000)").unwrap();
    assert!(rows.next_text().unwrap().is_some());
    canceller.cancel();
    assert_cancelled(&rows.next_text().unwrap_err());

    let outcome = session.run("SELECT 1 AS one; CREATE TEMPORARY VIEW late AS SELECT 1", |rows| {
        if !rows.columns().is_empty() {
            canceller.cancel();
        }
        Ok(())
    });
    assert_cancelled(&outcome.map(drop).unwrap_err());
    assert_eq!(text(&mut session, "SHOW TABLES"), "");
}

fn a_cancel_while_nothing_runs_does_not_hit_the_next_statement() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("CACHE TABLE numbers AS SELECT id FROM range(0, 10, 1, 2)");

    session.canceller().cancel();

    assert_eq!(text(&mut session, "SELECT sum(id) FROM numbers"), "45");
}

fn a_result_is_read_as_arrow_batches() {
    let engine = Engine::start(&[]);
    let mut rows = run(&mut engine.session(""), "SELECT id AS n FROM range(0, 50000, 1, 3)").unwrap();

    let batches: Vec<_> = rows.batches().map(Result::unwrap).collect();

    assert!(batches.len() > 1 && batches.iter().all(|batch| batch.schema().field(0).name() == "n"));
    assert!(
        batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values()).copied().eq(0..50000)
    );
}

fn a_script_runs_inside_a_callers_executor() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("");
    // More results than the steps that tokio lets a task take before it must yield.
    let query = "SELECT (SELECT count(*) FROM range(0, 300, 1, 300)) FROM range(0, 300, 1, 300) a JOIN range(1) b ON a.id = b.id";
    let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();

    assert_eq!(tokio.block_on(async { text(&mut session, query) }), "300");
    assert_eq!(futures::executor::block_on(async { text(&mut session, "SELECT 1") }), "1");
}

fn chains_near_the_limit_run_on_a_small_stack() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("");
    let sum = format!("SELECT {}id FROM range(1)", "1 + ".repeat(990));
    let union = format!("SELECT count(*) FROM ({}SELECT 1)", "SELECT 1 UNION ALL ".repeat(899));
    std::thread::scope(|scope| {
        let small = std::thread::Builder::new().stack_size(256 << 10);
        let results = small.spawn_scoped(scope, || [text(&mut session, &sum), text(&mut session, &union)]);
        assert_eq!(results.unwrap().join().unwrap(), ["990", "900"]);
    });
}
