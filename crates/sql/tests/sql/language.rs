//! What Spark's recorded answers cannot show of the language: refusals, limits, the check, secrets and retries.

use std::collections::BTreeMap;
use std::sync::Arc;

use firesteel_plan::{Command, RelationKind, Select};
use firesteel_runtime::Settings;
use firesteel_sql::{Findings, Request};

use crate::harness::{Engine, assert_contains, crate_folder, error, read, run, text};
use crate::warehouse::Warehouse;

trials! {
    each_form_in_the_grammar_is_taken_or_refused_by_name,
    a_check_follows_functions_and_written_out_statements,
    a_secret_is_followed_through_variables_and_functions,
    a_secret_cannot_become_a_name_or_a_statement,
    a_computed_statement_cannot_name_a_setting,
    a_retry_tells_the_values_of_a_variable_apart,
    a_retry_skips_writes_whose_variable_holds_the_time,
    a_stored_view_cannot_use_what_only_the_session_has,
    what_doubles_at_each_level_is_refused,
    a_recursion_runs_to_its_default_limit_and_not_to_be_explained,
    a_random_argument_is_never_computed_twice,
    a_lambda_in_a_function_captures_an_alias_of_a_sort,
    a_function_is_described_by_its_signature,
    a_secret_in_a_variable_reaches_a_dataframe,
    the_manuals_examples_run,
    a_clause_that_has_lost_its_rest_is_no_alias,
    a_field_whose_name_starts_with_an_underscore_can_follow_a_bracket,
    an_insert_cannot_change_the_source_of_the_next,
    no_insert_is_published_if_a_later_one_is_refused,
    a_cached_view_follows_its_variables_and_functions,
    what_would_give_other_rows_than_spark_is_refused,
    a_lateral_generator_takes_conditions_that_spark_refuses,
}

fn check(script: &str) -> Findings {
    firesteel_sql::check(script, &Settings::new(BTreeMap::new(), false).unwrap())
}

fn problems(script: &str) -> Vec<String> {
    let first_line = |problem: &firesteel_runtime::Error| problem.to_string().lines().take(1).collect();
    check(script).problems.iter().map(first_line).collect()
}

fn each_form_in_the_grammar_is_taken_or_refused_by_name() {
    let mut failures = Vec::new();
    for line in include_str!("../grammar.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (statement, words) = line.split_once(" => ").map_or((line, None), |(left, right)| (left, Some(right)));
        let found = problems(statement).join("\n");
        let is_right = match words {
            Some(words) => found.contains(words) && found.contains("not supported") && !found.contains("syntax error"),
            None => found.is_empty(),
        };
        failures.extend((!is_right).then(|| format!("{line}\n    {found}")));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn a_check_follows_functions_and_written_out_statements() {
    let script = "DECLARE name = uper('t');
CREATE TEMPORARY FUNCTION f(a INT) RETURN a + (SELECT max(b) FROM rates);
SELECT f(1), IDENTIFIER(name)(2) FROM IDENTIFIER(name), IDENTIFIER('shop.' || 'orders');
EXECUTE IMMEDIATE 'CREATE TEMP VIEW v AS SELECT lowr(?)' USING name;
WITH RECURSIVE r AS (TABLE v UNION ALL TABLE r) FROM r INSERT INTO a SELECT 1 INSERT INTO b SELECT trm(2);
DROP TEMPORARY FUNCTION f; SELECT f(1)";
    let found = problems(script);
    let expected =
        [("statement 1,", "uper"), ("statement 4,", "lowr"), ("statement 5,", "trm"), ("statement 7,", " f ")];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    found.iter().zip(expected).for_each(|(found, (place, name))| assert_contains(found, &[place, name]));
    assert_eq!(Vec::from_iter(check(script).undeclared_tables), ["a", "b", "rates", "shop.orders"]);
}

fn a_secret_is_followed_through_variables_and_functions() {
    let engine = Engine::start(&[("db.password", "hunter2")]);
    let mut session = engine.session(
        "DECLARE copy STRING; DECLARE late STRING; DECLARE got STRING; DECLARE plain = 'public';
         CREATE TEMP VIEW early AS SELECT late AS x;
         DECLARE salt = '${db.password}'; SET VAR copy = upper(salt); SET VAR (late) = (SELECT copy);
         CREATE TEMPORARY FUNCTION pepper() RETURN '${db.password}';
         EXECUTE IMMEDIATE 'SELECT ?' INTO got USING salt",
    );
    for value in ["salt", "session.copy", "pepper()", "got", "(TABLE early)", "IDENTIFIER('sa' || 'lt')"] {
        let failed = error(&mut session, &format!("SELECT CAST({value} AS INT)"));
        let plan = text(&mut session, &format!("EXPLAIN SELECT * FROM range(3) WHERE string(id) <> {value}"));
        let names = run(&mut session, &format!("SELECT upper({value})")).unwrap().columns();
        assert_contains(&failed, &["cannot cast *********"]);
        assert!(!format!("{failed} {plan} {names:?}").to_lowercase().contains("hunter2"), "{plan} {names:?}");
    }
    assert_contains(&error(&mut session, "EXECUTE IMMEDIATE 'SELECT int(?)' USING salt"), &["cannot cast *********"]);
    assert_eq!(run(&mut session, "EXECUTE IMMEDIATE 'SELECT upper(?)' USING salt").unwrap().columns()[0].0, "upper(?)");
    assert_contains(&error(&mut session, "SELECT int(plain)"), &["cannot cast 'public'"]);
}

fn a_secret_cannot_become_a_name_or_a_statement() {
    let engine = Engine::start(&[("db.password", "hunter2")]);
    let mut session = engine.session("DECLARE salt = '${db.password}'; DECLARE col = 'id'");
    for script in [
        "SELECT 1 AS IDENTIFIER('${db.password}')",
        "SELECT * FROM IDENTIFIER(upper(salt))",
        "EXECUTE IMMEDIATE 'SELECT ${db.password}'",
        "EXECUTE IMMEDIATE 'SELECT ' || salt",
        "EXECUTE IMMEDIATE 'SELECT * FROM IDENTIFIER(?)' USING salt",
    ] {
        let failed = error(&mut session, script);
        assert!(failed.contains("a secret ") && !failed.to_lowercase().contains("hunter2"), "{failed}");
    }
    assert_eq!(
        text(&mut session, "SELECT IDENTIFIER(col) || salt || '${db.password}' FROM range(1)"),
        "0hunter2hunter2"
    );
}

fn a_computed_statement_cannot_name_a_setting() {
    let engine = Engine::start(&[("db.password", "hunter2")]);
    let script = r#"EXECUTE IMMEDIATE 'SELECT "$' || '{db.password}"'"#;
    assert_eq!(text(&mut engine.session(""), script), "${db.password}");
}

fn a_retry_tells_the_values_of_a_variable_apart() {
    for insert in [
        "INSERT INTO t SELECT * FROM v",
        "INSERT INTO t SELECT * FROM g()",
        "EXECUTE IMMEDIATE 'INSERT INTO t VALUES (?)' USING day",
    ] {
        let warehouse = Warehouse::new();
        warehouse.job("CREATE TABLE t (day INT) USING parquet");
        let attempt = |days: &[i32]| {
            let engine = warehouse.engine(&[("spark.firesteel.runId", "night-1")]);
            let mut session = engine.session(
                "DECLARE day INT; CREATE TEMPORARY FUNCTION f() RETURN day; CREATE TEMP VIEW v AS SELECT f() AS d;
                    CREATE TEMPORARY FUNCTION g() RETURNS TABLE (d INT) RETURN SELECT d FROM v",
            );
            let is_refused = |day: &i32| {
                text(&mut session, &format!("DECLARE OR REPLACE day = {day}"));
                run(&mut session, insert).is_err()
            };
            days.iter().map(is_refused).collect::<Vec<_>>()
        };

        assert_eq!(attempt(&[2]), [false]);
        assert_eq!(attempt(&[1]), [true], "{insert}");
        assert_eq!(attempt(&[2, 3]), [false, false], "{insert}");
        assert_eq!(warehouse.job("SELECT * FROM t ORDER BY day"), "2; 3");
    }
}

fn a_retry_skips_writes_whose_variable_holds_the_time() {
    let warehouse = Warehouse::new();
    warehouse.job("CREATE TABLE t (at TIMESTAMP) USING parquet");
    for _ in 0..2 {
        warehouse.engine(&[("spark.firesteel.runId", "night-1")]).session(
            "DECLARE started = current_timestamp();
             EXECUTE IMMEDIATE 'INSERT INTO t VALUES (?)' USING started;
             FROM range(1) INSERT INTO t SELECT started INSERT INTO t SELECT started",
        );
    }
    assert_eq!(warehouse.job("SELECT count(*), count(DISTINCT at) FROM t"), "3 1");
}

fn a_stored_view_cannot_use_what_only_the_session_has() {
    let warehouse = Warehouse::new();
    for query in ["SELECT n", "SELECT f()", "SELECT IDENTIFIER(name) FROM range(1)"] {
        let script = format!(
            "DECLARE n = 1; DECLARE name = 'id'; CREATE TEMPORARY FUNCTION f() RETURN 1; CREATE VIEW v (a) AS {query}"
        );
        assert_contains(&warehouse.failed_job(&script), &["cannot be stored"]);
    }
    warehouse.job("CREATE VIEW v AS SELECT 1 AS a; ALTER VIEW v AS FROM range(2) |> SELECT max(IDENTIFIER('id')) AS b");
    assert_eq!(warehouse.job("SELECT b FROM v"), "1");
}

fn what_doubles_at_each_level_is_refused() {
    let engine = Engine::start(&[]);
    let from = (0..60).fold("range(1)".to_owned(), |inner, _| format!("(FROM {inner} SELECT * SELECT *)"));
    assert_contains(&error(&mut engine.session(""), &format!("SELECT * FROM {from}")), &["which is the limit"]);

    let level = |n: usize| format!("CREATE TEMPORARY FUNCTION f{n}() RETURN left_of(f{0}(), f{0}());", n - 1);
    let script = format!(
        "CREATE TEMPORARY FUNCTION left_of(a INT, b INT) RETURN a; CREATE TEMPORARY FUNCTION f0() RETURN 1; {}",
        (1..60).map(level).collect::<String>()
    );
    assert_contains(&error(&mut engine.session(""), &script), &["20000 calls"]);
    let pipes = format!("FROM range(1){}", " |> SELECT id, id AS other".repeat(2000));
    assert_contains(&error(&mut engine.session(""), &pipes), &["more than 1000 operators"]);
}

fn a_recursion_runs_to_its_default_limit_and_not_to_be_explained() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("");
    let up_to = |end| {
        format!("WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < {end}) SELECT sum(n) FROM t")
    };
    assert_contains(&text(&mut session, &format!("EXPLAIN {}", up_to(101))), &["Stage 1"]);
    assert_eq!(engine.take_usage().jobs, 0);
    assert_eq!(text(&mut session, &up_to(100)), "5050");
    assert_contains(&error(&mut session, &up_to(101)), &["after 100 levels", "RECURSION_LEVEL_LIMIT_EXCEEDED"]);
}

fn a_random_argument_is_never_computed_twice() {
    let engine = Engine::start(&[]);
    let mut session = engine.session(
        "CREATE TEMPORARY FUNCTION half(x DOUBLE) RETURN x / 2; CREATE TEMPORARY FUNCTION zero(x DOUBLE) RETURN x - x",
    );
    assert_eq!(text(&mut session, "SELECT half(rand()) < 0.5"), "true");
    assert_contains(&error(&mut session, "SELECT zero(rand())"), &["would be computed twice"]);
}

fn a_lambda_in_a_function_captures_an_alias_of_a_sort() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("CREATE TEMPORARY FUNCTION f(n BIGINT) RETURN transform(array(1), x -> x - n)");
    assert_eq!(text(&mut session, "SELECT id + 1 AS z FROM range(3) ORDER BY f(z)"), "3; 2; 1");
}

fn a_function_is_described_by_its_signature() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("CREATE TEMPORARY FUNCTION f(a INT, b STRING) RETURN a + 1L");
    assert_eq!(
        text(&mut session, "DESCRIBE FUNCTION F"),
        "Function: f; Type:     SCALAR; Input:    a INT;           b STRING; Returns:  BIGINT"
    );
    assert_contains(&error(&mut session, "DESCRIBE FUNCTION g"), &["there is no function g"]);
}

fn a_clause_that_has_lost_its_rest_is_no_alias() {
    for script in ["SELECT * FROM t WHERE", "SELECT * FROM (SELECT * FROM t LIMIT)", "SELECT count(*) HAVING"] {
        assert_contains(&problems(script).concat(), &["expected an expression"]);
    }
}

fn a_field_whose_name_starts_with_an_underscore_can_follow_a_bracket() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("");
    let query = "SELECT 'é)._', named_struct('_a', 1)._a,\n array(named_struct('_1', 2))[0]._1";
    assert_eq!(text(&mut session, query), "é)._ 1 2");
    assert_contains(&error(&mut session, &format!("{query}, nothing")), &["line 2, column 38"]);
}

fn an_insert_cannot_change_the_source_of_the_next() {
    let script = "FROM shop.t INSERT OVERWRITE T SELECT 1 INSERT INTO u SELECT 2";
    assert_contains(&problems(script).concat(), &["write it last"]);
    assert_eq!(problems("FROM t INSERT INTO u SELECT 2 INSERT OVERWRITE t SELECT 1"), [""; 0]);
}

fn no_insert_is_published_if_a_later_one_is_refused() {
    for format in ["parquet", "delta"] {
        let warehouse = Warehouse::new();
        warehouse.job(&format!(
            "CREATE TABLE t USING {format} AS SELECT * FROM range(1, 3); CREATE TABLE u (id BIGINT) USING {format}"
        ));
        let engine = warehouse.engine(&[]);
        let mut session = engine.session("CREATE TEMP VIEW v AS SELECT * FROM t");
        for (rest, words) in [
            ("v INSERT OVERWRITE t SELECT id WHERE id = 1 INSERT INTO u SELECT id", "write it last"),
            ("range(5) INSERT OVERWRITE t SELECT id INSERT INTO u SELECT nothing", "nothing"),
            ("range(5) INSERT OVERWRITE t SELECT id INSERT INTO nowhere SELECT id", "nowhere"),
            ("range(5) INSERT OVERWRITE t SELECT id INSERT INTO u SELECT id, id", "columns"),
            (
                "(SELECT id, rand() AS r FROM range(5)) INSERT INTO t SELECT id WHERE r < 2 INSERT INTO u SELECT id",
                "is random",
            ),
        ] {
            assert_contains(&error(&mut session, &format!("FROM {rest}")), &[words]);
            assert_eq!(warehouse.job("SELECT * FROM t UNION ALL SELECT * FROM u ORDER BY id"), "1; 2", "{rest}");
        }
        text(&mut session, "FROM v INSERT INTO u SELECT id * 10 INSERT OVERWRITE t SELECT id WHERE id = 1");
        assert_eq!(warehouse.job("SELECT * FROM t UNION ALL SELECT * FROM u ORDER BY id"), "1; 10; 20");
    }
}

fn a_cached_view_follows_its_variables_and_functions() {
    let engine = Engine::start(&[]);
    let mut session = engine.session(
        "DECLARE n = 1; CREATE TEMPORARY FUNCTION f() RETURN 10; CREATE TEMP VIEW inner_view AS SELECT n + f() AS x;
         CREATE TEMP VIEW v AS SELECT * FROM inner_view; CACHE TABLE v",
    );
    assert_eq!(text(&mut session, "SELECT * FROM v"), "11");
    assert_eq!(text(&mut session, "SET VAR n = 2; SELECT * FROM v"), "12");
    assert_eq!(text(&mut session, "CREATE OR REPLACE TEMPORARY FUNCTION f() RETURN 20; SELECT * FROM v"), "22");
}

fn what_would_give_other_rows_than_spark_is_refused() {
    let engine = Engine::start(&[]);
    let mut session = engine.session(
        "DECLARE most = 2;
         CREATE TEMP VIEW visits AS SELECT id, session_window(timestamp_seconds(id), '1 minute') AS s FROM range(3)",
    );
    for (statement, words) in [
        ("SET most = 5", "write SET VAR"),
        ("SELECT s, count(*) FROM visits GROUP BY s", "call it in the GROUP BY"),
        ("SELECT DISTINCT s FROM visits", "call it in the GROUP BY"),
        ("FROM (SELECT rand() AS r) SELECT r WHERE r < 0.5 SELECT r WHERE r >= 0.5", "is random"),
        (
            "WITH RECURSIVE t(n) AS (WITH s AS (SELECT max(n) AS n FROM t) SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 3)
             SELECT * FROM t",
            "cannot read itself in an aggregate",
        ),
    ] {
        assert_contains(&error(&mut session, statement), &[words]);
    }
    let script = session.sql("BEGIN SELECT 1; END", Default::default(), Vec::new(), &Request::default());
    assert_contains(&script.err().unwrap().to_string(), &["not supported"]);
}

fn a_lateral_generator_takes_conditions_that_spark_refuses() {
    let engine = Engine::start(&[]);
    let mut session =
        engine.session("CREATE TEMP VIEW t AS VALUES (1, map('a', 1, 'b', 2)), (2, map('a', 1)) AS t(id, m)");
    let of_map = "SELECT id, key FROM t LEFT JOIN LATERAL explode(m) ON value > 1 ORDER BY id";
    assert_eq!(text(&mut session, of_map), "1 b; 2 NULL");
    let with_subquery = "SELECT id, col FROM (SELECT id, map_values(m) AS a FROM t)
        LEFT JOIN LATERAL explode(a) ON col IN (SELECT 2) ORDER BY id";
    assert_eq!(text(&mut session, with_subquery), "1 2; 2 NULL");
}

fn a_secret_in_a_variable_reaches_a_dataframe() {
    let engine = Engine::start(&[("db.password", "hunter2")]);
    let session = engine.session("DECLARE salt = '${db.password}'");
    let item = firesteel_syntax::parse_select_item("CAST(salt AS INT)").unwrap();
    let query = RelationKind::Select(Box::new(Select::new(RelationKind::OneRow.into(), vec![item])));
    let rows = session.run_command(Command::Query(Arc::new(query.into())), &Request::default());
    let failed = rows.map_err(|error| error.to_string()).and_then(read).unwrap_err();
    assert!(failed.contains("cannot cast *********") && !failed.contains("hunter2"), "{failed}");
}

fn the_manuals_examples_run() {
    let page = std::fs::read_to_string(crate_folder().join("../../docs/language.md")).unwrap();
    let engine = Engine::start(&[]);
    let examples = page.split("```sql").skip(1).map(|rest| rest.split("```").next().unwrap());
    let counts: Vec<_> = examples.map(|script| crate::harness::rows(&mut engine.session(""), script).len()).collect();
    assert_eq!(counts, [6, 1, 5, 5, 3]);
}
