//! Each kernel that has a quick path for common values gives what its general path does.

use firesteel_sql::Session;

use crate::harness::{Engine, text};

trials![
    the_three_regex_engines_agree,
    a_column_is_cast_as_each_of_its_values_is,
    a_double_is_rounded_as_its_text_is,
    short_and_long_arrays_lose_the_same_duplicates,
    strings_and_integers_are_ordered_like_any_other,
    a_search_among_strings_or_integers_is_like_any_other,
    a_map_is_the_same_whether_or_not_its_keys_are_constants,
];

fn engine() -> Engine {
    Engine::start(&[("spark.master", "local[1]")])
}

/// Checks that two expressions agree in each row of the view `t`, and that they are not always NULL.
#[track_caller]
fn assert_same(session: &mut Session, quick: &str, general: &str) {
    let query = format!("SELECT count_if(NOT ({quick}) <=> ({general})), count({quick}) > 0 FROM t");
    assert_eq!(text(session, &query), text(session, "SELECT 0, true"), "{quick} and {general}");
}

fn the_three_regex_engines_agree() {
    let engine = engine();
    let mut session = engine.session(
        r"CREATE TEMP VIEW t AS SELECT
            left(translate(md5(string(id)), '3456789def', 'ab/  .,é\n1'), int(id % 13)) AS s FROM range(3000)",
    );
    let patterns = [
        "(,)",
        "(ab)",
        "(a)a",
        r"(\\d+)",
        r"(\\s+)$",
        r"^(\\w+)",
        "/([a-c]+)/",
        "([a-c]+)([0-9]*),?",
        r"(\\d{1,2})[a-c]",
        r"(\\d{2,})\\s*[a-c]",
        "([^/]+)/",
        "a(b?)(c?)1",
        "a(b?)b",
        "(.)(.)$",
        "(a*)",
        r"\\b(a|1)",
    ];
    for pattern in patterns {
        // An alternation needs automata, and a look-ahead needs backtracking.
        for other in [format!(r"{pattern}|[^\\s\\S]"), format!("(?!~){pattern}(?!~)")] {
            let calls = |pattern: &str| {
                format!(
                    "struct(s RLIKE '{pattern}', regexp_extract_all(s, '{pattern}', 1), split(s, '{pattern}'), \
                     regexp_replace(s, '{pattern}', '<$1>'), regexp_replace(s, '{pattern}', '#'))"
                )
            };
            assert_same(&mut session, &calls(pattern), &calls(&other));
        }
    }
}

fn a_column_is_cast_as_each_of_its_values_is() {
    let engine = engine();
    let mut session = engine.session(
        "SET TIME ZONE 'America/Los_Angeles';
        CREATE TEMP VIEW t AS SELECT *, big / 1000e0 AS x, CAST(big AS DECIMAL(20)) * 0.001 AS d, hash(big) AS n,
            timestamp_micros(big % 100000000000000000) AS moment
        FROM (SELECT if(id % 50 = 0, NULL, shiftright(xxhash64(id), int(id % 64))) AS big FROM range(3000))",
    );
    let casts = [
        ("big", "INT, DECIMAL(9,2), STRING"),
        ("big % 10000000000", "TIMESTAMP"),
        ("n", "DECIMAL(9), STRING"),
        ("n > 0", "INT"),
        ("x", "INT, BIGINT, DECIMAL(12,2), DECIMAL(38,18), STRING"),
        ("d", "INT, BIGINT, DOUBLE, DECIMAL(12,1), STRING"),
        ("moment", "DATE, BIGINT, STRING"),
        ("date(moment)", "TIMESTAMP, STRING"),
        ("string(big)", "INT, BIGINT, BINARY"),
        ("string(x)", "DOUBLE, DECIMAL(12,2)"),
        ("string(moment)", "DATE, TIMESTAMP, TIMESTAMP_NTZ"),
    ];
    for (value, types) in casts {
        for ty in types.split(", ") {
            for (is_ansi, cast) in [(true, "try_cast"), (false, "cast")] {
                text(&mut session, &format!("SET spark.sql.ansi.enabled = {is_ansi}"));
                // The elements of an array are cast one at a time.
                let general = format!("{cast}(array({value}) AS ARRAY<{ty}>)[0]");
                assert_same(&mut session, &format!("{cast}({value} AS {ty})"), &general);
            }
        }
    }
}

fn a_double_is_rounded_as_its_text_is() {
    let engine = engine();
    // Half of the numbers end in a five, and two thirds are then moved to a neighbouring double or so.
    let mut session = engine.session(
        "CREATE TEMP VIEW t AS SELECT x, CAST(string(x) AS DECIMAL(38, 22)) AS exact FROM (
            SELECT shiftright(xxhash64(id), int(13 + id % 47)) * 5 / pow(10, 1 + id % 5) * (1 + (id % 3 - 1) * 2e-16) AS x
            FROM range(30000))",
    );
    for places in [-2, 0, 1, 2, 3, 4, 10] {
        for function in ["round", "bround"] {
            assert_same(
                &mut session,
                &format!("{function}(x, {places})"),
                &format!("double({function}(exact, {places}))"),
            );
        }
        let ty = format!("DECIMAL(38, {})", places.max(0));
        assert_same(&mut session, &format!("CAST(x AS {ty})"), &format!("CAST(exact AS {ty})"));
    }
}

const ARRAYS: &str = "CREATE TEMP VIEW t AS SELECT int(id % 5) AS wanted,
    if(id % 9 = 0, NULL, transform(sequence(0, id % 7), n -> nullif(pmod(hash(id, n), 6), 5))) AS a FROM range(3000)";

fn short_and_long_arrays_lose_the_same_duplicates() {
    let engine = engine();
    assert_same(&mut engine.session(ARRAYS), "array_distinct(a)", "array_distinct(flatten(array_repeat(a, 20)))");
}

fn strings_and_integers_are_ordered_like_any_other() {
    let engine = engine();
    let mut session = engine.session(ARRAYS);
    for call in ["sort_array(#)", "sort_array(#, false)", "array_distinct(#)", "array(array_min(#), array_max(#))"] {
        let call = |ty: &str| format!("CAST({} AS ARRAY<INT>)", call.replace('#', &format!("CAST(a AS ARRAY<{ty}>)")));
        for ty in ["INT", "BIGINT", "STRING"] {
            assert_same(&mut session, &call(ty), &call("DOUBLE"));
        }
    }
}

fn a_search_among_strings_or_integers_is_like_any_other() {
    let engine = engine();
    let mut session = engine.session(ARRAYS);
    for function in ["array_contains", "array_position"] {
        let call = |ty: &str| format!("{function}(CAST(a AS ARRAY<{ty}>), CAST(wanted AS {ty}))");
        for ty in ["INT", "BIGINT", "STRING"] {
            assert_same(&mut session, &call(ty), &call("DOUBLE"));
        }
    }
}

fn a_map_is_the_same_whether_or_not_its_keys_are_constants() {
    let engine = engine();
    let mut session = engine.session(ARRAYS);
    let entries = |key: &str| format!("map_entries(map('a', wanted, {key}, size(a), 'c', NULL))");
    assert_same(&mut session, &entries("'b'"), &entries("chr(98 + wanted div 9)"));
}
