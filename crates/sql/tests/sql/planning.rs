//! What the planner makes of measured sizes.

use firesteel_sql::{Layout, Session};

use crate::harness::{ALL_BLOOM, Engine, NO_BROADCAST, assert_contains, read, run, text};

trials! {
    a_side_that_turns_out_small_is_broadcast_and_the_other_never_moves,
    a_hint_broadcasts_a_side_that_the_threshold_would_not,
    the_keys_of_a_filtered_side_filter_the_other_beneath_its_aggregate,
    small_partitions_are_merged,
    a_skewed_partition_is_shared_among_tasks,
    rows_that_are_together_already_are_not_shuffled_again,
    a_window_does_not_sort_what_the_one_before_it_has,
    grouping_sets_repeat_only_the_finest_groups,
    explain_shows_the_stages_and_runs_none,
    explain_takes_sizes_past_any_that_could_be_measured,
    only_explain_is_printed_without_a_grid,
    a_result_many_times_the_drivers_limit_streams_in_order,
}

/// The one value of a query, and its stages.
fn planned(session: &mut Session, query: &str) -> (String, String) {
    let rows = run(session, query).unwrap();
    let stages = rows.stages.concat();
    (read(rows).unwrap()[0][0].clone().unwrap(), stages)
}

fn a_side_that_turns_out_small_is_broadcast_and_the_other_never_moves() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("SET spark.sql.autoBroadcastJoinThreshold=20k");
    let join = |every: u32| {
        format!(
            "SELECT count(*) FROM range(0, 90000, 1, 3) a JOIN (SELECT * FROM range(0, 50000, 1, 2) WHERE id % {every} = 0) b ON a.id = b.id"
        )
    };
    let (count, stages) = planned(&mut session, &join(1000));
    assert_eq!(
        (&*count, stages.matches("for a join").count(), stages.matches("Broadcast of").count()),
        ("50", 1, 1),
        "{stages}"
    );
    let (count, stages) = planned(&mut session, &join(2));
    assert_eq!(
        (&*count, stages.matches("for a join").count(), stages.matches("Broadcast of").count()),
        ("25000", 2, 0),
        "{stages}"
    );
}

fn a_hint_broadcasts_a_side_that_the_threshold_would_not() {
    let query =
        "SELECT /*+ BROADCAST(b) */ count(*) FROM range(0, 90, 1, 3) a JOIN range(0, 500, 1, 2) b ON a.id = b.id";
    let (count, stages) = planned(&mut Engine::start(&[]).session(NO_BROADCAST), query);
    assert_eq!(count, "90");
    assert_contains(&stages, &["Broadcast of", "in 2 tasks\n  ProjectionExec"]);
}

fn the_keys_of_a_filtered_side_filter_the_other_beneath_its_aggregate() {
    let query = |kind: &str, filter: &str| {
        format!(
            "SELECT sum(n) FROM (SELECT id AS k, count(*) AS n FROM range(0, 9000, 1, 3) GROUP BY id) a \
             {kind} JOIN (SELECT * FROM range(0, 500, 1, 2) WHERE {filter}) b ON a.k = b.id"
        )
    };
    let engine = Engine::start(&[]);
    let mut session = engine.session(ALL_BLOOM);
    let (sum, stages) = planned(&mut session, &query("", "id % 100 = 0"));
    let above_scan = stages.lines().zip(stages.lines().skip(1)).find(|(_, next)| next.contains("Range of 9000"));
    assert!(sum == "5" && above_scan.unwrap().0.contains("may_match(id@0)"), "{sum} {stages}");
    // Rows without a match are wanted, or a rerun might have other keys.
    for (query, expected) in [(query("LEFT", "id % 100 = 0"), "9000"), (query("", "rand() < id + 1"), "500")] {
        let (sum, stages) = planned(&mut session, &query);
        assert!(sum == expected && !stages.contains("may_match"), "{sum} {stages}");
    }
    text(&mut session, "SET spark.sql.optimizer.runtime.bloomFilter.enabled=false");
    assert!(!planned(&mut session, &query("", "id % 100 = 0")).1.contains("may_match"));
}

fn small_partitions_are_merged() {
    let query = "SELECT max(n) FROM (SELECT count(*) AS n FROM range(0, 1000, 1, 2) GROUP BY id % 100)";
    let engine = Engine::start(&[]);
    let mut session = engine.session("SET spark.sql.shuffle.partitions=50");
    assert_contains(&planned(&mut session, query).1, &["Stage 2: result, in 1 task"]);
    text(&mut session, "SET spark.sql.adaptive.coalescePartitions.enabled=false");
    assert_contains(&planned(&mut session, query).1, &["in 50 tasks"]);
}

fn a_skewed_partition_is_shared_among_tasks() {
    let settings = "SET spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes=100k; SET spark.sql.adaptive.advisoryPartitionSizeInBytes=100k;";
    let engine = Engine::start(&[]);
    let mut session = engine.session(&format!("{NO_BROADCAST}{settings}"));
    let join = |kind| {
        format!(
            "SELECT count(*) FROM (SELECT if(id < 90000, 7, id) AS k, id FROM range(0, 100000, 1, 4)) a {kind} JOIN range(0, 95000, 10, 2) b ON k = b.id + 7 AND a.id >= b.id"
        )
    };
    let (count, stages) = planned(&mut session, &join("LEFT"));
    assert_eq!(count, "100000");
    assert_contains(&stages, &["4 tasks share skewed partitions"]);
    // Each task would give the right side's rows that it did not match itself.
    let (count, stages) = planned(&mut session, &join("RIGHT"));
    assert_eq!((&*count, stages.contains("skewed")), ("99499", false));
}

fn rows_that_are_together_already_are_not_shuffled_again() {
    let query = "SELECT max(n) FROM (SELECT count(*) AS n FROM range(0, 900000, 3, 2) a JOIN range(0, 900000, 2, 2) b ON a.id = b.id GROUP BY b.id)";
    let (most, stages) = planned(&mut Engine::start(&[]).session(NO_BROADCAST), query);
    assert_eq!((&*most, stages.matches("shuffle by").count()), ("1", 2), "{stages}");
}

fn a_window_does_not_sort_what_the_one_before_it_has() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("");
    let mut total_and_sorts = |order| {
        let query = format!(
            "SELECT sum(id * s) FROM (SELECT id, sum(n) OVER (PARTITION BY k ORDER BY {order}) AS s FROM (SELECT *, \
             row_number() OVER (PARTITION BY k ORDER BY id) AS n FROM (SELECT id, id % 2 AS k FROM range(6))))"
        );
        let (total, stages) = planned(&mut session, &query);
        (total, stages.matches("SortExec").count())
    };
    assert_eq!(total_and_sorts("id"), ("70".into(), 1));
    assert_eq!(total_and_sorts("id DESC"), ("58".into(), 2));
    let by_a_result = "SELECT sum(r) FROM (SELECT ntile(2) OVER (ORDER BY t) AS r FROM (SELECT count(*) OVER () AS t FROM range(1, 3)))";
    assert_eq!(text(&mut session, by_a_result), "3");
}

fn grouping_sets_repeat_only_the_finest_groups() {
    let query = "SELECT sum(n) FROM (SELECT count(*) AS n FROM range(0, 1000, 1, 2) GROUP BY CUBE (id % 2, id % 3))";
    let (total, stages) = planned(&mut Engine::start(&[]).session(""), query);
    assert!(total == "4000" && stages.find("Range of").unwrap() < stages.find("UnnestExec").unwrap(), "{stages}");
}

fn explain_shows_the_stages_and_runs_none() {
    let query = "EXPLAIN SELECT id % 7, sum(1 DIV (id - id)) FROM range(0, 1000, 1, 3) WHERE id > (SELECT max(1 DIV (id - id)) FROM range(5)) GROUP BY 1";
    let plan = text(&mut Engine::start(&[]).session(""), query);
    assert_contains(
        &plan,
        &[
            "Stage 1: value of a subquery",
            "Stage 2: shuffle by",
            "in 3 tasks",
            "mode=Partial",
            "Stage 3: result",
            "Read stage 2",
        ],
    );
}

fn explain_takes_sizes_past_any_that_could_be_measured() {
    let query = "EXPLAIN SELECT * FROM range(9000000000000000000) a JOIN range(9000000000000000000) b ON a.id = b.id";
    let engine = Engine::start(&[]);
    let mut session = engine.session("SET spark.sql.shuffle.partitions=2");
    assert_contains(&text(&mut session, query), &["Stage 3: result"]);
}

fn only_explain_is_printed_without_a_grid() {
    let engine = Engine::start(&[]);
    let printed = |query: &str| {
        let mut out = Vec::new();
        firesteel_sql::print(run(&mut engine.session(""), query).unwrap(), Layout::Table, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    };
    assert_eq!(printed("SELECT CAST(NULL AS STRING) AS plan"), "+------+\n| plan |\n+------+\n| NULL |\n+------+\n");
    assert!(printed("EXPLAIN SELECT 1").starts_with("Stage 1: result"));
}

fn a_result_many_times_the_drivers_limit_streams_in_order() {
    let engine = Engine::start(&[("spark.driver.maxResultSize", "10m")]);
    let mut rows =
        run(&mut engine.session(""), "SELECT id, repeat('x', 300) FROM range(0, 200000, 1, 3) ORDER BY id DESC")
            .unwrap();
    let mut expected = (0..200_000).rev();
    while let Some(page) = rows.next_text().unwrap() {
        assert!(page.len() < 20_000);
        page.iter().for_each(|row| assert_eq!(row[0], expected.next().map(|id| id.to_string())));
    }
    assert_eq!(expected.next(), None);
}
