//! Queries with very many tasks, files or values, which take paths that small ones do not.

use crate::harness::{Engine, rows, text};

fn a_gather_keeps_the_order_of_small_and_large_map_outputs_from_two_executors() {
    let engine = Engine::start(&[("spark.master", "local-cluster[2,1,1024]")]);
    let small = |first| format!("SELECT id, '' AS s FROM range({first}, {first} + 200, 1, 100)");
    // Digests do not compress, so each of these map outputs is read by itself.
    let large = "SELECT id, sha2(string(id), 512) AS s FROM range(200, 50200, 1, 2)";
    let all = format!("{} UNION ALL {large} UNION ALL {}", small(0), small(50200));
    let query = format!("SELECT collect_list(id) = sequence(0L, 50399L), max(length(s)) FROM ({all})");

    assert_eq!(text(&mut engine.session(""), &query), "true 128");
}

fn each_task_of_a_large_scan_reads_its_own_files_however_the_tasks_are_joined() {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..1200 {
        std::fs::write(folder.path().join(format!("{number:04}.csv")), format!("{number}\n")).unwrap();
    }
    let engine = Engine::start(&[]);
    let view = format!("CREATE TEMP VIEW t (n INT) USING csv OPTIONS (path '{}')", folder.path().display());
    let mut session = engine.session(&view);

    for source in ["t", "(SELECT /*+ COALESCE(2) */ n FROM t)", "(SELECT 0 AS n UNION ALL SELECT n FROM t)"] {
        let query = format!("SELECT count(DISTINCT n), sum(n) FROM {source}");
        assert_eq!(text(&mut session, &query), "1200 719400", "{query}");
    }
}

fn a_long_in_list_keeps_its_meaning_with_nulls() {
    let engine = Engine::start(&[]);
    let mut session =
        engine.session("CREATE TEMP VIEW t AS SELECT nullif(id, 4) AS n FROM range(0, 1000, 1, 2) DISTRIBUTE BY n");
    let evens = (0..200).map(|half| (2 * half).to_string()).collect::<Vec<_>>().join(", ");

    for (condition, count) in
        [("n IN (#)", 199), ("n > 9 AND n IN (#, NULL)", 195), ("n NOT IN (#)", 800), ("n NOT IN (#, NULL)", 0)]
    {
        let query = format!("SELECT n FROM t WHERE {}", condition.replace('#', &evens));
        assert_eq!(rows(&mut session, &query).len(), count, "{condition}");
    }
}

trials!(
    a_gather_keeps_the_order_of_small_and_large_map_outputs_from_two_executors,
    each_task_of_a_large_scan_reads_its_own_files_however_the_tasks_are_joined,
    a_long_in_list_keeps_its_meaning_with_nulls,
);
