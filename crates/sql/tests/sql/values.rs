//! Values and constants that are large, or too large.

use crate::harness::{Engine, assert_contains, error, rows, text};

trials![
    a_function_refuses_a_huge_result_before_it_builds_it,
    try_functions_do_not_hide_the_limit,
    an_array_within_the_limit_can_be_read_and_rearranged,
    a_lambda_may_capture_a_large_value,
    lambdas_keep_rows_apart_across_chunks,
    a_sequence_reaches_the_ends_of_its_type,
    a_large_constant_is_left_to_the_executors,
    a_folded_constant_works_wherever_a_literal_does,
    many_constants_are_computed_by_the_executors,
    copies_of_a_constant_are_refused_before_they_fill_the_driver,
    plans_and_names_hold_only_the_start_of_a_long_literal,
];

/// A value may take 4.8 MiB, and a statement's constants 8 MiB.
fn small_engine() -> Engine {
    Engine::start(&[("spark.master", "local[1]"), ("spark.driver.memory", "64m")])
}

/// Copies of `item`, in which `#` is each copy's number.
fn list(item: &str, count: usize) -> String {
    (0..count).map(|number| item.replace('#', &number.to_string())).collect::<Vec<_>>().join(", ")
}

/// One row, with a string `s` of a million bytes and an array `a` of 100,000 numbers.
const WIDE_ROW: &str =
    "(SELECT id, repeat('x', 1000000 * id) AS s, sequence(1, 100000 * int(id)) AS a FROM range(1, 2))";

fn a_function_refuses_a_huge_result_before_it_builds_it() {
    let engine = small_engine();
    let mut session = engine.session("");
    let wide_struct = format!("struct<{}>", list("f#: int", 1000));
    let cases = [
        ("repeat", "repeat(s, 2000000000)".to_owned()),
        ("space", "space(2000000000 * id)".into()),
        ("lpad", "lpad(s, 2000000000, '日本')".into()),
        ("rpad", "rpad(binary(s), 2000000000)".into()),
        ("sequence", "sequence(id, 9000000000000000000)".into()),
        ("array_repeat", "array_repeat(s, 2000000000)".into()),
        ("array_repeat", format!("array_repeat(CAST(NULL AS {wide_struct}), 2000000)")),
        ("replace", "replace(s, 'x', s)".into()),
        ("regexp_replace", "regexp_replace(s, '.+', repeat('$0', 100000))".into()),
        ("array_join", "array_join(array_repeat('', 100000), s)".into()),
        ("concat_ws", "concat_ws(s, array_repeat('', 100000))".into()),
        ("concat", format!("concat({})", list("s", 100))),
        ("concat", format!("concat({})", list("a", 200))),
        ("repeat", format!("concat({})", list("repeat('x', 3000000 + # * id)", 1000))),
        ("repeat", format!("concat({})", list("repeat('x', 3000000 + #)", 1000))),
        ("array", format!("array({})", list("s", 100))),
        ("arrays_zip", format!("arrays_zip(a, {})", list("array(#)", 100))),
        ("split", "split(repeat(s, 3), '')".into()),
        ("regexp_extract_all", "regexp_extract_all(repeat(s, 3), 'x', 0)".into()),
        ("str_to_map", "str_to_map(s, 'x')".into()),
        ("format_string", "format_string(repeat('%1$s', 100000), s)".into()),
        ("from_json", format!("from_json('[' || repeat('{{}},', 10000 * id) || '{{}}]', 'array<{wide_struct}>')")),
        ("get_json_object", "get_json_object('[' || repeat('1,', 2000000 * id) || '1]', '$[0]')".into()),
        ("to_json", format!("to_json(array_repeat(named_struct('{}', id), 20000))", "n".repeat(10_000))),
        ("transform", "transform(a, x -> s)".into()),
        ("transform", "transform(a, x -> transform(a, y -> a))".into()),
        ("zip_with", "zip_with(a, a, (x, y) -> sequence(1, 100000))".into()),
        ("concat", "aggregate(a, s, (text, x) -> text || text)".into()),
    ];
    for (function, call) in cases {
        let message = error(&mut session, &format!("SELECT {call} IS NULL FROM {WIDE_ROW}"));
        assert_contains(&message, &[&format!(" {function} needs more than "), "MiB, which is the limit"]);
    }
    engine.take_usage();
    let constant = error(&mut session, "SELECT array_repeat(repeat('x', 3000000), 4000)");
    assert_contains(&constant, &["array_repeat needs more than"]);
    assert_eq!(engine.take_usage().fatal_tasks, 1, "a task refuses it, and not the driver");
}

fn try_functions_do_not_hide_the_limit() {
    let engine = small_engine();
    let query = "SELECT try_cast(struct(array_repeat(true, 3000000 * int(id))) AS string) IS NULL FROM range(1, 2)";
    assert_contains(&error(&mut engine.session(""), query), &[" CAST needs more than"]);
}

fn an_array_within_the_limit_can_be_read_and_rearranged() {
    let engine = small_engine();
    let mut session = engine.session("");
    // As row kernels' values, these elements would take 6.4 MB.
    let from = "FROM (SELECT sequence(1, 200000 * int(id)) AS a FROM range(1, 2))";
    for (calls, expected) in [
        ("size(a), a[7], element_at(a, -1), get(a, 200000), array_max(a)", "200000 8 200000 NULL 200000"),
        ("array_contains(a, 199999L), array_position(a, 5), slice(a, -2, 5)", "true 5 [199999, 200000]"),
        ("reverse(a)[0], sort_array(a, false)[1], size(array_remove(a, 3))", "200000 199999 199999"),
        ("size(array_union(a, array(0, 1))), flatten(array(a, a))[200000]", "200001 1"),
        ("filter(a, x -> x % 99999 = 0), exists(a, x -> x < 0)", "[99999, 199998] false"),
        ("transform(a, (x, i) -> x + i)[199999], array_prepend(a, 0)[200000]", "399999 200000"),
    ] {
        assert_eq!(text(&mut session, &format!("SELECT {calls} {from}")), expected, "{calls}");
    }
    let exploded = format!("SELECT sum(pos), sum(col) FROM (SELECT posexplode(a) {from})");
    assert_eq!(text(&mut session, &exploded), "19999900000 20000100000");
}

fn a_lambda_may_capture_a_large_value() {
    let engine = small_engine();
    let query = format!("SELECT array_max(transform(sequence(1, 300), x -> a[x] + size(a))) FROM {WIDE_ROW}");
    assert_eq!(text(&mut engine.session(""), &query), "100301");
}

fn lambdas_keep_rows_apart_across_chunks() {
    let engine = small_engine();
    let query = "SELECT count(*), count_if(
            aggregate(transform(a, x -> x * id), 0L, (total, x) -> total + x, total -> 2 * total) = id * id * (id + 1)
            AND filter(a, x -> x >= id) = array(id)
            AND zip_with(a, array(id), (x, y) -> nvl(y, -x))[int(id) - 1] = if(id = 1, 1, -id)
            AND array_sort(slice(a, 1, 5), (x, y) -> int(y - x)) = reverse(slice(a, 1, 5)))
        FROM (SELECT id, if(id % 10 = 0, NULL, sequence(1, id)) AS a FROM range(1, 201))";
    assert_eq!(text(&mut engine.session(""), query), "200 180");
}

fn a_sequence_reaches_the_ends_of_its_type() {
    let engine = small_engine();
    let query = "SELECT sequence(-128Y, 127Y, 85Y), sequence(2147483647, 2147483645)";
    assert_eq!(text(&mut engine.session(""), query), "[-128, -43, 42, 127] [2147483647, 2147483646, 2147483645]");
}

fn a_large_constant_is_left_to_the_executors() {
    let engine = small_engine();
    let mut session = engine.session("");
    let query = |bytes: usize| format!("SELECT length(repeat('x', {bytes}) || id) AS n FROM range(2)");
    assert!(!text(&mut session, &format!("EXPLAIN {}", query(500_000))).contains("repeat("));
    assert_contains(&text(&mut session, &format!("EXPLAIN {}", query(1_500_000))), &["repeat(x, 1500000)"]);
    assert_eq!(text(&mut session, &query(500_000)), "500001; 500001");
    assert_eq!(text(&mut session, &query(1_500_000)), "1500001; 1500001");
    let unreached = "SELECT CASE WHEN id > 5 THEN CAST(repeat('x', 2000000000) AS binary) END FROM range(1)";
    assert_eq!(text(&mut session, unreached), "NULL");
}

fn a_folded_constant_works_wherever_a_literal_does() {
    let engine = small_engine();
    let long = "x".repeat(2000);
    let mut session = engine.session(&format!(
        "CREATE TEMP VIEW t AS SELECT col1 AS id, col2 AS s FROM VALUES (1, '{long}'), (2, repeat('y', 2000)), (3, 'z')"
    ));
    for (query, expected) in [
        (format!("SELECT id FROM t WHERE s IN ('{long}', 'a', 'b', 'c', 'z') ORDER BY id"), "1; 3"),
        (format!("SELECT id FROM t WHERE s LIKE '{long}%'"), "1"),
        ("SELECT id FROM t WHERE s = (SELECT max(s) FROM t WHERE id < 3)".into(), "2"),
        (format!("SELECT length(lag(s, 2, '{long}y') OVER (ORDER BY id)) FROM t ORDER BY id"), "2001; 2001; 2000"),
        (format!("SELECT length(listagg(string(id), '{long}')), length(max('{long}')) FROM t"), "4003 2000"),
        (format!("SELECT s = '{long}', count(*) FROM t GROUP BY s = '{long}' ORDER BY 2"), "true 1; false 2"),
        (format!("SELECT filter(array(s), x -> x != '{long}') FROM t WHERE id != 2 ORDER BY id"), "[]; [z]"),
        (format!("SELECT map({})[id] FROM t ORDER BY id", list("#, 'v#'", 500)), "v1; v2; v3"),
    ] {
        assert_eq!(text(&mut session, &query), expected, "{}", query.replace(&long, "..."));
    }
}

fn many_constants_are_computed_by_the_executors() {
    let engine = small_engine();
    let mut session = engine.session("");
    let terms: Vec<_> = (0..40).map(|n| format!("octet_length(repeat('x', 500000 + {n}) || id)")).collect();
    let query = format!("SELECT {} AS n FROM range(1)", terms.join(" + "));
    assert_eq!(text(&mut session, &query), (40 * 500_001 + 39 * 20).to_string());
}

fn copies_of_a_constant_are_refused_before_they_fill_the_driver() {
    let engine = small_engine();
    let long = "x".repeat(100_000);
    let mut session = engine.session(&format!("CREATE TEMP VIEW v AS SELECT '{long}' AS s"));
    let branches = ["SELECT string(id) AS s FROM range(1)"; 100].join(" UNION ALL ");
    let doubled = (0..12).fold(format!("'{long}' || id"), |inner, _| format!("nullif({inner}, 'a')"));
    for (origin, query) in [
        ("repeat", format!("VALUES {}", list("(repeat('x', 900000))", 2000))),
        ("repeat", "VALUES (repeat('x', 2000000000))".into()),
        ("a copy of an alias", format!("SELECT '{long}' AS s, {}", list("s AS c#", 2000))),
        ("a copy of an alias", format!("SELECT array({}) AS a, array({})", list("#", 2000), list("a", 2000))),
        ("a copy of an expression", format!("SELECT {doubled} AS s FROM range(1)")),
        ("a literal", ["SELECT s FROM v"; 500].join(" UNION ALL ")),
        ("repeat", format!("SELECT * FROM ({branches}) WHERE s > repeat('x', 900000)")),
        (
            "transform",
            format!("SELECT {} FROM range(1)", list("transform(array(id), x -> repeat('x', 900000) || x)", 200)),
        ),
        ("a subquery", format!("SELECT {}", list("(SELECT repeat('x', 900000 + # + id) FROM range(1))", 200))),
    ] {
        let expected = format!("with {origin}, the statement's constants need more than 8 MiB, which is the limit");
        assert_contains(&error(&mut session, &query), &[&expected]);
    }
    // The optimizer makes one column of this constant, and the others refer to it.
    let aliases = format!("SELECT {} FROM (SELECT repeat('x', 900000) AS s)", list("s AS c#", 2000));
    assert_contains(&error(&mut session, &aliases), &["a row needs more than"]);
    // This one is refused by its task, so that it never reaches the driver.
    let roomy_executor = Engine::start(&[("spark.driver.memory", "256m"), ("spark.master", "local[1]")]);
    let message = error(&mut roomy_executor.session(""), "SELECT (SELECT repeat('x', 20000000 + id) FROM range(1))");
    assert_contains(&message, &["with a subquery, the statement's constants need more than 16 MiB"]);
    assert_eq!(roomy_executor.take_usage().fatal_tasks, 1);
}

fn plans_and_names_hold_only_the_start_of_a_long_literal() {
    let engine = small_engine();
    let mut session = engine.session("SET spark.sql.autoBroadcastJoinThreshold=-1");
    let long = "x".repeat(500_000);
    let query = format!(
        "SELECT length('{long}' || a.id) FROM range(1) a JOIN range(2) b ON string(a.id) || repeat('y', 500000) != string(b.id)"
    );
    let plan = text(&mut session, &format!("EXPLAIN {query}"));
    assert!(plan.contains("xxx...") && plan.len() < 100_000, "{}", plan.len());
    let described = rows(&mut session, &format!("DESCRIBE QUERY {query}"));
    let name = described[0][0].as_deref().unwrap();
    assert!(name.starts_with("length(concat(xxx") && name.ends_with("xxx...") && name.len() < 20_000);
    assert_eq!(text(&mut session, &query), "500001; 500001");
}
