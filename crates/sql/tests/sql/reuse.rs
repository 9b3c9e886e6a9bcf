//! A part of a query that is used several times is computed once.

use crate::harness::{Engine, read, run, text};

trials! {
    a_cte_that_is_used_five_times_reads_its_table_once,
    uses_that_want_other_columns_share_one_aggregate,
    a_part_is_shared_between_the_query_and_another_repeated_part,
    a_column_is_not_computed_for_rows_that_only_another_use_wants,
    a_column_that_can_fail_stays_under_the_case_that_guards_it,
    a_join_is_kept_only_if_it_is_read_whole_and_does_not_multiply_rows,
    the_latest_rows_of_a_view_are_found_once,
    a_subquery_that_is_written_twice_runs_once,
    parts_that_only_look_alike_are_kept_apart,
}

const TOTALS: &str = "WITH t AS (SELECT id % 4 AS k, sum(id) AS s, max(id) AS m FROM range(0, 1000, 1, 3) GROUP BY 1)";

/// A query's rows, and how many of its stages' leaves read the table of 1,000 numbers.
fn rows_and_scans(script: &str) -> (String, usize) {
    let engine = Engine::start(&[]);
    let rows = run(&mut engine.session(""), script).unwrap();
    let scans = rows.stages.concat().matches("Range of 1000 ").count();
    let line = |row: Vec<Option<String>>| row.into_iter().flatten().collect::<Vec<_>>().join(" ");
    (read(rows).unwrap().into_iter().map(line).collect::<Vec<_>>().join("; "), scans)
}

fn a_cte_that_is_used_five_times_reads_its_table_once() {
    let query = format!(
        "{TOTALS} SELECT a.k, b.m, c.m FROM t a JOIN t b ON a.m = b.m + 1 JOIN t c ON b.m = c.m + 1 \
         WHERE a.s IN (SELECT s FROM t) AND a.s > (SELECT min(s) FROM t WHERE t.m < a.m) ORDER BY 1"
    );
    assert_eq!(rows_and_scans(&query), ("2 997 996; 3 998 997".into(), 1));
}

fn uses_that_want_other_columns_share_one_aggregate() {
    let query =
        format!("{TOTALS} SELECT min(s) FROM t UNION ALL SELECT min(m) FROM t UNION ALL SELECT count(*) FROM t");
    assert_eq!(rows_and_scans(&query), ("124500; 996; 4".into(), 1));
}

fn a_part_is_shared_between_the_query_and_another_repeated_part() {
    let query = format!(
        "{TOTALS}, u AS (SELECT m % 2 AS odd, max(m) AS m FROM t GROUP BY 1) \
         SELECT min(m) FROM t UNION ALL SELECT min(m) FROM u UNION ALL SELECT max(m) FROM u"
    );
    assert_eq!(rows_and_scans(&query), ("996; 998; 999".into(), 1));
}

fn a_column_is_not_computed_for_rows_that_only_another_use_wants() {
    let query = "WITH t AS (SELECT id % 2 AS k, max(10 DIV (id % 2)) AS q, count(*) AS n FROM range(1000) GROUP BY 1) \
        SELECT q FROM t WHERE k = 1 UNION ALL SELECT n FROM t WHERE k = 0";
    assert_eq!(rows_and_scans(query), ("10; 500".into(), 2));
}

fn a_column_that_can_fail_stays_under_the_case_that_guards_it() {
    let query = "WITH t AS (SELECT id AS x, 10 DIV id AS q, row_number() OVER (ORDER BY id) AS n FROM range(1000)) \
        SELECT max(v), min(v) FROM (SELECT n + if(x <> 0, q, 0) AS v FROM t UNION ALL SELECT CASE WHEN x <> 0 THEN q END FROM t)";
    assert_eq!(rows_and_scans(query), ("1000 0".into(), 1));
}

fn a_join_is_kept_only_if_it_is_read_whole_and_does_not_multiply_rows() {
    let thrice = |on: &str, rows: &str| {
        let t = format!("SELECT a.id AS x, b.id AS y FROM range(1000) a JOIN range(900) b {on}");
        let uses = ["count(x + y)", "count(x - y)", "count(x * y)"].map(|count| format!("SELECT {count} FROM {rows}"));
        rows_and_scans(&format!("WITH t AS ({t}) {}", uses.join(" UNION ALL ")))
    };
    assert_eq!(thrice("ON a.id = b.id", "t"), ("900; 900; 900".into(), 1));
    assert_eq!(thrice("ON a.id = b.id", "(SELECT * FROM t LIMIT 2)"), ("2; 2; 2".into(), 3));
    assert_eq!(thrice("", "t"), ("900000; 900000; 900000".into(), 3));
}

fn the_latest_rows_of_a_view_are_found_once() {
    let script = "CREATE TEMP VIEW latest AS SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY id % 3 ORDER BY id DESC) \
        AS place FROM range(0, 1000, 1, 3)) WHERE place = 1; SELECT min(id) FROM latest UNION ALL SELECT max(id) FROM latest";
    assert_eq!(rows_and_scans(script), ("997; 999".into(), 1));
}

fn a_subquery_that_is_written_twice_runs_once() {
    let query = "SELECT (SELECT max(id) FROM range(1000)), (SELECT min(id) FROM range(1000)), (SELECT max(id) FROM range(1000))";
    assert_eq!(rows_and_scans(query), ("999 0 999".into(), 2));
}

fn parts_that_only_look_alike_are_kept_apart() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::start(&[]);
    let table = |name, rows| {
        format!("CREATE TABLE {name} USING parquet LOCATION '{}/{name}' AS {rows};", folder.path().display())
    };
    let mut session = engine.session(&(table("a", "SELECT 1 AS x, 2 AS y") + &table("b", "SELECT 3 AS x, 4 AS y")));
    let arms = ["max(x) FROM a", "max(x) FROM b", "max(y) FROM a", "max(x) FROM a WHERE y = 0", "max(x) FROM a"];
    let query = arms.map(|arm| format!("SELECT {arm}")).join(" UNION ALL ");
    assert_eq!(text(&mut session, &query), "1; 3; 2; NULL; 1");

    let random = "SELECT max(r) AS r FROM (SELECT rand() AS r FROM range(10))";
    assert_eq!(text(&mut session, &format!("SELECT count(DISTINCT r) FROM ({random} UNION ALL {random})")), "2");
}
