//! Joins are ordered by their tables' statistics, and their keys prune what the other side reads.

use firesteel_sql::Session;
use tempfile::TempDir;

use crate::harness::{ALL_BLOOM, Engine, NO_BROADCAST, assert_contains, run, text};

trials! {
    a_join_that_multiplies_rows_comes_after_one_that_drops_them,
    a_key_that_can_fail_meets_only_the_rows_that_it_was_written_for,
    joins_on_ranges_do_not_become_cross_joins,
    every_written_order_gives_the_same_rows,
    the_large_side_is_aggregated_before_it_gets_the_other_sides_strings,
    a_joins_keys_prune_partitions_and_row_groups,
    a_null_key_passes_the_filter_of_a_join_in_which_nulls_match,
    a_small_side_is_broadcast_with_no_job_of_its_own,
}

const TABLES: [(&str, &str); 4] = [
    ("sales", "SELECT id, id % 10 AS item, id % 1000 AS day, CAST(id % 7 AS INT) AS shop FROM range(20000)"),
    ("stock", "SELECT id % 10 AS item, id AS amount FROM range(500)"),
    ("days", "SELECT id AS day, id % 500 AS week FROM range(1000)"),
    ("shops", "SELECT id AS shop, id * 50 AS size FROM range(6)"),
];

fn tables(folder: &TempDir) -> String {
    let path = folder.path().display();
    TABLES.map(|(name, rows)| format!("CREATE TABLE {name} USING parquet LOCATION '{path}/{name}' AS {rows};")).concat()
}

fn a_join_that_multiplies_rows_comes_after_one_that_drops_them() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::start(&[]);
    let mut session = engine.session(&format!("{}{NO_BROADCAST}", tables(&folder)));
    engine.take_usage();

    let query =
        "SELECT count(*), sum(amount) FROM sales JOIN stock USING (item), days WHERE sales.day = days.day AND week = 3";
    let plain = "SELECT count(*), sum(amount) FROM sales, stock, days \
        WHERE sales.item = stock.item AND sales.day = days.day AND week = 3";
    for query in [query, plain] {
        assert_eq!(text(&mut session, query), "2000 496000");
        // In the written order, a million rows would be shuffled.
        let stages = run(&mut session, query).unwrap().stages.concat();
        assert!(stages.find("(day").unwrap() < stages.find("(item").unwrap(), "{stages}");
    }
}

fn a_key_that_can_fail_meets_only_the_rows_that_it_was_written_for() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("");
    let from = "SELECT count(*) FROM range(0, 900) a JOIN range(1, 5000) b ON a.id = b.id JOIN range(0, 2) c";
    assert_eq!(text(&mut session, &format!("{from} ON 1 DIV a.id = c.id")), "899");
    assert_eq!(text(&mut session, &format!("{from} ON a.id = c.id AND 1 DIV (a.id + c.id) = 0")), "1");
}

fn joins_on_ranges_do_not_become_cross_joins() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("");
    for (a, b, count) in
        [("a.id * 10 AND a.id * 10 + 9", "b.id * 20 AND b.id * 20 + 19", "100"), ("a.id AND 0", "b.id AND 0", "1")]
    {
        let query = format!(
            "SELECT count(*) FROM range(100) e JOIN range(10) a ON e.id BETWEEN {a} JOIN range(5) b ON e.id BETWEEN {b}"
        );
        assert_eq!(text(&mut session, &query), count);
        assert!(!run(&mut session, &query).unwrap().stages.concat().contains("CrossJoin"), "{query}");
    }
}

fn every_written_order_gives_the_same_rows() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::start(&[]);
    let mut session = engine.session(&format!("{ALL_BLOOM}{}", tables(&folder)));
    let mut unoptimized = Session::unoptimized(engine.0.driver().clone());
    let path = folder.path().display();
    let views =
        TABLES.map(|(name, _)| format!("CREATE TEMP VIEW {name} USING parquet OPTIONS (path '{path}/{name}');"));
    let select = "SELECT count(*), sum(id), sum(amount), sum(size), max(week) FROM";
    for more in ["amount < size", "amount + week < size", "amount = size", "(week = 3 OR size = 0)"] {
        let expected = format!(
            "{} {select} (SELECT * FROM sales WHERE id < 3000) sales JOIN days ON sales.day = days.day \
             JOIN shops ON sales.shop = shops.shop JOIN stock ON sales.item = stock.item WHERE week < 9 AND {more}",
            views.concat().replace("CREATE", "CREATE OR REPLACE")
        );
        let expected = text(&mut unoptimized, &expected);
        assert!(!expected.starts_with("0 "), "{more}");
        for order in ["sales, stock, days, shops", "shops, days, stock, sales", "stock, sales, shops, days"] {
            let query = format!(
                "{select} {order} WHERE sales.day = days.day AND sales.shop = shops.shop AND sales.item = stock.item \
                 AND id < 3000 AND week < 9 AND {more}"
            );
            assert_eq!(text(&mut session, &query), expected, "{query}");
        }
    }
}

fn the_large_side_is_aggregated_before_it_gets_the_other_sides_strings() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::start(&[]);
    let mut session = engine.session(&format!(
        "CREATE TABLE sales USING parquet LOCATION '{}/sales' AS
         SELECT id % 10 AS item, CAST(nullif(id % 4, 3) AS INT) AS n, CAST(id / 100 AS DECIMAL(9, 2)) AS price FROM range(200000);
         CREATE TEMP VIEW items AS SELECT id % 4 + 1 AS id, concat('i', id % 2) AS name FROM range(6)",
        folder.path().display()
    ));
    let query = |calls| format!("SELECT name, {calls} FROM sales JOIN items ON item = id GROUP BY 1 ORDER BY 1");

    let splittable = query("count(*), count(n), sum(n), avg(n), max(price), sum(price)");
    assert_eq!(
        text(&mut session, &splittable),
        "i0 60000 30000 30000 1.0 1999.93 59998000.00; i1 60000 60000 60000 1.0 1999.94 59998600.00"
    );
    assert_contains(&run(&mut session, &splittable).unwrap().stages.concat(), &["gby=[item"]);
    // It would fail for item 0, which has no match.
    assert_eq!(text(&mut session, &query("max(12 DIV item)")), "i0 12; i1 6");
}

fn a_joins_keys_prune_partitions_and_row_groups() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().display();
    let engine = Engine::start(&[]);
    let rows = "SELECT id, CAST(id DIV 1000 AS INT) AS part FROM range(0, 10000, 1, 10)";
    let mut session = engine.session(&format!(
        "{ALL_BLOOM} CREATE TABLE parted USING parquet PARTITIONED BY (part) LOCATION '{path}/parted' AS {rows};
         CREATE TABLE sorted USING parquet LOCATION '{path}/sorted' AS {rows}"
    ));
    let mut bytes_read = |table: &str, wanted: &str, sum: &str| {
        engine.take_usage();
        let query =
            format!("SELECT sum(t.id) FROM {table} t JOIN (SELECT id FROM range(10) WHERE {wanted}) k ON part = k.id");
        assert_eq!(text(&mut session, &query), sum);
        engine.take_usage().input_bytes
    };

    for table in ["parted", "sorted"] {
        let all = bytes_read(table, "id >= 0", "49995000");
        let some = bytes_read(table, "id IN (3, 4)", "7999000");
        assert!(some > 0 && some < all / 3, "{table}: {some} of {all}");
    }
    assert!(bytes_read("parted", "id IN (0, 9)", "9999000") < bytes_read("parted", "id >= 0", "49995000") / 3);
}

fn a_null_key_passes_the_filter_of_a_join_in_which_nulls_match() {
    let engine = Engine::start(&[]);
    let mut session = engine.session(ALL_BLOOM);
    let side = |rows| format!("(SELECT nullif(id % 10, 3) AS k FROM range(0, {rows}, 1, 2) WHERE id % 10 < 5)");
    let join = |test| format!("SELECT count(*) FROM {} a JOIN {} b ON a.k {test} b.k", side(9000), side(10));
    assert_eq!(text(&mut session, &join("<=>")), "4500");
    assert_eq!(text(&mut session, &join("=")), "3600");
}

fn a_small_side_is_broadcast_with_no_job_of_its_own() {
    let engine = Engine::start(&[]);
    let query = "SELECT a.id FROM range(0, 900000, 1, 2) a JOIN (SELECT * FROM range(0, 50, 1, 2) WHERE id % 9 = 0) b USING (id)";

    let stages = run(&mut engine.session(ALL_BLOOM), query).unwrap().stages;

    assert!(stages.len() == 2 && stages[1].contains("may_match") && stages[1].contains("Broadcast of"), "{stages:?}");
}
