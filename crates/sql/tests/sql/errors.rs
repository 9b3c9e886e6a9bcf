//! What a caller learns of an error: its class, its parameters and its place.

use firesteel_runtime::Error;
use firesteel_sql::Session;

use crate::harness::{Engine, assert_contains};

trials! {
    an_error_of_analysis_has_its_class_and_a_caret,
    an_error_in_another_process_keeps_its_class_parameters_and_place,
    a_place_is_the_one_before_variables_were_replaced,
    an_error_that_the_older_mode_would_avoid_says_so,
    a_secret_is_in_no_parameter,
    a_typo_is_a_syntax_error_and_a_missing_feature_is_not,
}

fn failure(session: &mut Session, script: &str) -> Error {
    session.run(script, |_| Ok(())).err().expect(script)
}

fn an_error_of_analysis_has_its_class_and_a_caret() {
    let error =
        failure(&mut Engine::start(&[]).session(""), "SELECT 1;\nSELECT id,\n  nmae FROM VALUES (1, 'a') t(id, name)");
    let expected = "statement 2, line 3, column 3: there is no column nmae in the select list; did you mean name?
  3 |   nmae FROM VALUES (1, 'a') t(id, name)
    |   ^
  [UNRESOLVED_COLUMN.WITH_SUGGESTION] SQLSTATE: 42703";
    assert_eq!(error.to_string(), expected);
    assert_eq!((error.class(), error.sql_state()), (Some("UNRESOLVED_COLUMN.WITH_SUGGESTION"), Some("42703")));
    assert_eq!(error.parameter("objectName"), Some("nmae"));
}

fn an_error_in_another_process_keeps_its_class_parameters_and_place() {
    let engine = Engine::start(&[("spark.master", "local-cluster[1,1,256]")]);
    let script = "SELECT sum(1 + int(price)) FROM (SELECT if(id = 7, 'n/a', '1') AS price FROM range(0, 9, 1, 3))";
    let error = failure(&mut engine.session(""), script);
    assert_contains(
        &error.to_string(),
        &["line 1, column 16: cannot cast 'n/a' to int", "(the value is from the column price)", "ansi.enabled=false"],
    );
    assert_eq!(error.to_string().matches("cannot cast").count(), 1);
    assert_eq!((error.class(), error.sql_state()), (Some("CAST_INVALID_INPUT"), Some("22018")));
    let parameters = ["expression", "targetType", "columnName"].map(|name| error.parameter(name));
    assert_eq!(parameters, [Some("'n/a'"), Some("INT"), Some("price")]);
}

fn a_place_is_the_one_before_variables_were_replaced() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("SET columns=id,\n  id + 1,\n  id + 2");
    for (script, place) in [
        ("SELECT ${columns}, 1 / id FROM range(1)", "line 1, column 20"),
        ("SELECT ${columns}, nope FROM range(1)", "line 1, column 20"),
        ("SELECT ${columns}, nope(id) FROM range(1)", "line 1, column 20"),
        ("SELECT 1, ${columns} FROM VALUES (1) t(n)", "line 1, column 11"),
    ] {
        assert_contains(&failure(&mut session, script).to_string(), &[place, &format!("1 | {script}")]);
    }
}

fn an_error_that_the_older_mode_would_avoid_says_so() {
    let engine = Engine::start(&[]);
    let mut ansi = engine.session("");
    let mut legacy = engine.session("SET spark.sql.ansi.enabled=false");
    for expression in [
        "1 / id",
        "id + 9223372036854775807 + 1",
        "array(1)[id + 5]",
        "to_date('x', 'yyyy')",
        "id = true",
        "'1' + '2'",
        "CAST(current_date AS INT)",
        "element_at(array(1), 0)",
        "INTERVAL 1 DAY / id",
        "CAST(array(1) AS INT)",
        "map(1, 2, 1, 3)",
    ] {
        let query = format!("SELECT {expression} FROM range(1)");
        let says_so = failure(&mut ansi, &query).to_string().contains("spark.sql.ansi.enabled=false");
        assert_eq!(says_so, legacy.run(&query, |_| Ok(())).is_ok(), "{expression}");
    }
}

fn a_secret_is_in_no_parameter() {
    let engine = Engine::start(&[("db.password", "hunter2")]);
    for (script, class, parameter) in [
        ("SELECT int(concat('${db.password}', id)) FROM range(1)", "CAST_INVALID_INPUT", "expression"),
        ("SELECT ${db.password} FROM range(1)", "UNRESOLVED_COLUMN.WITH_SUGGESTION", "objectName"),
        ("SELECT ${db.password}(1)", "UNRESOLVED_ROUTINE", "routineName"),
    ] {
        let error = failure(&mut engine.session(""), script);
        assert_eq!((error.class(), error.parameter(parameter)), (Some(class), None));
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}

fn a_typo_is_a_syntax_error_and_a_missing_feature_is_not() {
    let engine = Engine::start(&[]);
    for (script, class, words) in [
        ("SELEC 1", "PARSE_SYNTAX_ERROR", "SELEC was not expected here; did you mean SELECT?"),
        ("DROP TABEL t", "PARSE_SYNTAX_ERROR", "did you mean TABLE?"),
        ("CREATE TABLE t (a INT) USING csv LOCATON '/x'", "PARSE_SYNTAX_ERROR", "did you mean LOCATION?"),
        ("INSERT INOT t SELECT 1", "PARSE_SYNTAX_ERROR", "did you mean INTO?"),
        ("LOAD DATA INPATH 'x' INTO TABLE t", "FIRESTEEL_UNSUPPORTED", "LOAD DATA ... is not supported"),
        ("ALTER TABLE t DROP COLUMN a", "FIRESTEEL_UNSUPPORTED", "ALTER ... DROP COLUMN ... is not supported"),
        ("CREATE TABLE t (a INT GENERATED ALWAYS AS (1))", "FIRESTEEL_UNSUPPORTED", "GENERATED for a column"),
        ("CREATE TABLE t (a INT) CLUSTERED BY (a) INTO 2 BUCKETS", "FIRESTEEL_UNSUPPORTED", "CLUSTERED BY ..."),
    ] {
        let error = failure(&mut engine.session(""), script);
        assert_eq!(error.class(), Some(class), "{error}");
        assert_contains(&error.to_string(), &[words]);
    }
}
