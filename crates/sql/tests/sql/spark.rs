//! The cases in `tests/spark`, against the answers that Apache Spark gave. The README there describes them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use firesteel_sql::Session;
use libtest_mimic::Trial;
use serde_json::Value;

use crate::harness::{Engine, NO_BROADCAST, SCATTERED, Table, agree, crate_folder, difference, read, rows, run, trial};

/// Classes of Spark's errors, with what our message for the same cause says.
const REASONS: [(&str, &str); 10] = [
    ("ARITHMETIC_OVERFLOW", "overflow"),
    ("BINARY_ARITHMETIC_OVERFLOW", "overflow"),
    ("CANNOT_PARSE_TIMESTAMP", "does not fit the pattern"),
    ("CAST_INVALID_INPUT", "cannot cast"),
    ("CAST_OVERFLOW", "overflow"),
    ("DIVIDE_BY_ZERO", "division by zero"),
    ("DUPLICATED_MAP_KEY", "twice"),
    ("INVALID_ARRAY_INDEX", "out of bounds"),
    ("NULL_MAP_KEY", "cannot be NULL"),
    ("REMAINDER_BY_ZERO", "division by zero"),
];

fn files(kind: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(crate_folder().join("tests/spark").join(kind)).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|end| end == "sql")).collect()
}

pub fn trials() -> Vec<Trial> {
    let name = |kind: &str, path: &Path| format!("spark::{kind}::{}", path.file_stem().unwrap().display());
    let mut trials = vec![trial("spark::every_function_has_been_compared".into(), every_function_has_been_compared)];
    trials.extend(
        files("expressions").into_iter().map(|path| trial(name("expressions", &path), move || expressions(&path))),
    );
    for path in files("scripts") {
        let scattered = format!("{SCATTERED}{NO_BROADCAST}");
        for (kind, setup, path) in [("scripts", String::new(), path.clone()), ("scattered_scripts", scattered, path)] {
            trials.push(trial(name(kind, &path), move || scripts(&path, &setup)));
        }
    }
    trials
}

/// Spark's answers, which must be to exactly these cases.
fn answers<'a>(path: &Path, cases: impl Iterator<Item = &'a str>) -> Vec<Value> {
    let answers: Vec<Value> = fs::read_to_string(path.with_extension("jsonl"))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(
        answers.iter().map(|answer| answer["case"].as_str().unwrap()).eq(cases),
        "the cases have changed: run scripts/record-spark"
    );
    answers
}

fn report(failures: &[String]) {
    assert!(failures.is_empty(), "{} differ from Spark:\n{}", failures.len(), failures.join("\n"));
}

fn is_expression(line: &&str) -> bool {
    !line.is_empty() && !["SET ", "FROM ", "--"].iter().any(|start| line.starts_with(start))
}

fn expressions(path: &Path) {
    let (text, engine) = (fs::read_to_string(path).unwrap(), Engine::start(&[]));
    let mut answers =
        answers(path, text.lines().filter(is_expression).map(|line| line.split(" -- ").next().unwrap())).into_iter();
    let (mut session, mut source, mut failures) = (engine.session(""), "", Vec::new());
    for line in text.lines() {
        if line.starts_with("SET ") {
            rows(&mut session, line);
        } else if line.starts_with("FROM ") {
            source = line;
        } else if is_expression(&line) {
            let answer = answers.next().unwrap();
            let query = format!("SELECT {} {source}", answer["case"].as_str().unwrap());
            let failure = match line.ends_with(" -- refused") {
                true => run(&mut session, &query).is_ok().then(|| "it was not refused".into()),
                false => compare_expression(&mut session, &query, &answer),
            };
            failures.extend(failure.map(|failure| format!("{line}: {failure}")));
        }
    }
    report(&failures);
}

/// Where any row failed in Spark, each row is asked for by itself.
fn compare_expression(session: &mut Session, query: &str, answer: &Value) -> Option<String> {
    let (values, ty) = (answer["values"].as_array().unwrap(), answer["type"].as_str().unwrap_or_default());
    let mut compare = |query: &str, first: usize, expected: &[Value]| {
        let outcome = run(session, query).and_then(|rows| Ok((rows.columns().remove(0).1, read(rows)?)));
        match (outcome, expected[0]["error"].as_str()) {
            (Err(error), Some(class)) => {
                let reason = REASONS
                    .iter()
                    .find(|reason| class.split('.').next() == Some(reason.0))
                    .map_or("", |reason| reason.1);
                (!error.contains(reason) || error.contains("panicked"))
                    .then(|| format!("row {first} should fail with {class}, but: {error}"))
            }
            (Err(error), None) => Some(format!("row {first} should be {}, but: {error}", expected[0])),
            (Ok((_, rows)), Some(class)) => {
                Some(format!("row {first} is {:?}, and should fail with {class}", rows[0][0]))
            }
            (Ok((found, _)), None) if found != ty => Some(format!("the type is {found}, and should be {ty}")),
            (Ok((_, rows)), None) if rows.len() != expected.len() => Some(format!("there are {} rows", rows.len())),
            (Ok((_, rows)), None) => (first..).zip(rows.iter().zip(expected)).find_map(|(number, (row, value))| {
                (!agree(row[0].as_deref(), value.as_str(), ty))
                    .then(|| format!("row {number} is {:?}, and should be {value}", row[0]))
            }),
        }
    };
    if !values.iter().any(Value::is_object) {
        return compare(query, 1, values);
    }
    let failures: Vec<_> = (1..)
        .zip(values)
        .filter_map(|(n, value)| compare(&format!("{query} WHERE n = {n}"), n, std::slice::from_ref(value)))
        .collect();
    failures.into_iter().next()
}

fn scripts(path: &Path, setup: &str) {
    let (text, engine) = (fs::read_to_string(path).unwrap(), Engine::start(&[]));
    let cases: Vec<_> = text.split("-- case: ").skip(1).map(|case| case.split_once('\n').unwrap()).collect();
    let mut failures = Vec::new();
    for (&(name, script), answer) in cases.iter().zip(answers(path, cases.iter().map(|case| case.0))) {
        let (out, data) = (tempfile::tempdir().unwrap(), crate_folder().join("tests/spark/data"));
        let mut session =
            engine.session(&format!("{setup} SET data={}; SET out={}", data.display(), out.path().display()));
        let outcome = run(&mut session, script).and_then(|rows| Ok((rows.columns(), read(rows)?)));
        let said = |mark: &str| script.lines().find_map(|line| line.strip_prefix(mark));
        let failure = match (outcome, said("-- error: ").or(said("-- refused: "))) {
            _ if said("-- error: ").is_some() != answer["error"].is_string() => {
                Some(format!("Spark's answer is {answer}"))
            }
            (Err(error), Some(reason)) if error.contains(reason) => None,
            (Err(error), _) => Some(error),
            (Ok(_), Some(_)) => Some("it should have failed".into()),
            (Ok((columns, rows)), None) => {
                let wanted: Vec<(String, String)> = serde_json::from_value(answer["columns"].clone()).unwrap();
                let expected: Table = serde_json::from_value(answer["rows"].clone()).unwrap();
                if columns == wanted {
                    difference(&rows, &expected, &columns)
                } else {
                    Some(format!("the columns are {columns:?}, and should be {wanted:?}"))
                }
            }
        };
        failures.extend(failure.map(|failure| format!("{name}: {failure}")));
    }
    report(&failures);
}

fn every_function_has_been_compared() {
    let texts: Vec<_> = [files("expressions"), files("scripts")]
        .concat()
        .iter()
        .map(|path| fs::read_to_string(path).unwrap().to_lowercase())
        .collect();
    let before_brackets =
        texts.iter().flat_map(|text| text.split_inclusive('(')).filter_map(|piece| piece.strip_suffix('('));
    let called: BTreeSet<_> =
        before_brackets.filter_map(|piece| piece.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()).collect();
    let families = firesteel_dialect::function_names();
    let missing: Vec<_> =
        families.iter().flat_map(|(_, names)| names).filter(|name| !called.contains(**name)).collect();
    assert!(missing.is_empty(), "no case calls {missing:?}");
}
