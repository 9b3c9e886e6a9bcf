//! Variants and XML that are damaged or hostile, which Spark's recorded answers cannot cover.

use firesteel_types::json::{Grammar, Tape};
use firesteel_types::time::Zone;
use firesteel_types::variant::{Encoded, Path, Variant};
use firesteel_types::{ErrorClass, Result};

use crate::harness::{Engine, assert_contains, error, rows, text};

trials![
    any_damage_to_a_variant_gives_an_error_or_another_variant,
    fields_that_overlap_cannot_stand_for_a_huge_variant,
    a_damaged_variant_in_a_file_fails_its_query,
    a_variant_with_types_that_spark_lacks_is_named,
    a_correlated_subquery_may_use_an_outer_variant,
    delta_and_text_refuse_a_variant_by_name,
    an_edit_cannot_make_a_variant_too_large_or_too_deep,
    xml_reads_nothing_outside_its_text,
    an_xpath_is_limited_in_depth_and_in_work,
];

const NO_KEYS: [u8; 3] = [1, 0, 0];

/// Does all that a function can do with some bytes.
fn as_json(value: &[u8], metadata: &[u8]) -> Result<String> {
    let encoded = Encoded::new(value, metadata)?;
    encoded.get(&Path::parse("$.list[2].name").unwrap())?;
    let variant = encoded.decode()?;
    variant.encode()?;
    variant.to_json(Zone::UTC)
}

fn any_damage_to_a_variant_gives_an_error_or_another_variant() {
    let document = r#"{"big":12345678901234567890.5,"list":[1,70000,{"name":"é"},1.0E10,null,true],"small":1.5}"#;
    let tape = &mut Tape::default();
    let encoded = Variant::from_json(Grammar::STANDARD.parse_first(document, tape).unwrap()).unwrap().encode().unwrap();
    let whole = [0, 1].map(|half| encoded.list()[half].bytes().to_vec());
    assert_eq!(as_json(&whole[0], &whole[1]).unwrap(), document);

    for (half, at) in (0..2).flat_map(|half| (0..whole[half].len()).map(move |at| (half, at))) {
        let mut cut = whole.clone();
        cut[half].truncate(at);
        assert!(as_json(&cut[0], &cut[1]).unwrap_err().is(ErrorClass::MalformedVariant), "half {half} cut at {at}");
        for byte in 0..=u8::MAX {
            let mut changed = whole.clone();
            changed[half][at] = byte;
            match as_json(&changed[0], &changed[1]) {
                Ok(json) => assert!(Grammar::STANDARD.parse_first(&json, tape).is_ok(), "{json}"),
                Err(error) => assert!(error.is_data_error(), "{error}"),
            }
        }
    }
}

fn fields_that_overlap_cannot_stand_for_a_huge_variant() {
    // Each of these arrays has two elements, which are both the next array.
    let value = [[3, 2, 0, 0, 0].repeat(200), vec![0]].concat();
    assert!(as_json(&value, &NO_KEYS).unwrap_err().is(ErrorClass::MalformedVariant));

    let value = [[3, 1, 0, 0].repeat(100_000), vec![0]].concat();
    assert_contains(&as_json(&value, &NO_KEYS).unwrap_err().message, &["nested more than 1000 levels"]);
}

fn a_damaged_variant_in_a_file_fails_its_query() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::start(&[]);
    let session = &mut engine.session(&format!("SET out={}", folder.path().display()));
    let view_of = |name: &str, value: &str| {
        format!(
            "INSERT OVERWRITE DIRECTORY '${{out}}/{name}' USING parquet SELECT {value} AS v;
             CREATE TEMP VIEW {name} (v VARIANT) USING parquet OPTIONS (path '${{out}}/{name}'); SELECT v FROM {name}"
        )
    };
    let bytes = |value: &str| format!("named_struct('value', X'{value}', 'metadata', X'010000')");

    assert_eq!(text(session, &view_of("sound", &bytes("0C07"))), "7");
    assert_contains(&error(session, &view_of("short", &bytes("0C"))), &["cannot read v", "MALFORMED_VARIANT"]);
    assert_contains(&error(session, &view_of("other", "named_struct('a', 1)")), &["struct<a:int>, and not variant"]);
    assert_contains(&error(session, &view_of("plain", "'7'")), &["string, and not variant"]);
}

fn a_variant_with_types_that_spark_lacks_is_named() {
    let uuid = [vec![20 << 2], (0..16).collect()].concat();
    assert_eq!(as_json(&uuid, &NO_KEYS).unwrap(), "\"00010203-0405-0607-0809-0a0b0c0d0e0f\"");

    let time_of_day = [vec![17 << 2], vec![0; 8]].concat();
    assert_contains(&as_json(&time_of_day, &NO_KEYS).unwrap_err().message, &["unknown type 17"]);
}

/// Spark refuses this form.
fn a_correlated_subquery_may_use_an_outer_variant() {
    let engine = Engine::start(&[]);
    let query = "SELECT n, below FROM (SELECT n, parse_json(j) AS v FROM VALUES (1, '[2]'), (2, '[2]'), (3, '[1]'), (4, NULL) AS t(n, j)),
        LATERAL (SELECT count(*) AS below FROM range(5) WHERE id < v:[0]::int) ORDER BY n";
    assert_eq!(text(&mut engine.session(""), query), "1 2; 2 2; 3 1; 4 0");
}

fn delta_and_text_refuse_a_variant_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::start(&[]);
    let session = &mut engine.session(&format!("SET out={}", folder.path().display()));
    for format in ["delta", "text", "textfile", "csv"] {
        let script = format!("CREATE TABLE t USING {format} LOCATION '${{out}}/t' AS SELECT parse_json('1') AS v");
        assert_contains(&error(session, &script), &["column v is variant"]);
    }
}

fn an_edit_cannot_make_a_variant_too_large_or_too_deep() {
    let engine = Engine::start(&[]);
    let session = &mut engine.session("");
    let padded = error(session, "SELECT try_variant_set(parse_json('[]'), '$[2000000000]', 1)");
    assert_contains(&padded, &["VARIANT needs more than"]);
    let deep = error(session, "SELECT variant_set(parse_json('{}'), '$' || repeat('.a', 100000), 1)");
    assert_contains(&deep, &["nested more than 1000 levels"]);
}

fn xml_reads_nothing_outside_its_text() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), "<!ENTITY e 'outside'>").unwrap();
    let engine = Engine::start(&[]);
    let session = &mut engine.session(&format!("SET file=file://{}", file.path().display()));

    let entity = r#"'<!DOCTYPE a [<!ENTITY e SYSTEM "${file}">]><a>&e;</a>'"#;
    for call in [format!("xpath_string({entity}, 'a')"), format!("from_xml({entity}, '_VALUE STRING')")] {
        assert_contains(&error(session, &format!("SELECT {call}")), &["XML that declares entities"]);
    }
    let definitions = r#"SELECT xpath_string('<!DOCTYPE a SYSTEM "${file}"><a>&e;</a>', 'a')"#;
    assert_contains(&error(session, definitions), &["is not XML", "unknown entity"]);
}

fn an_xpath_is_limited_in_depth_and_in_work() {
    let engine = Engine::start(&[]);
    let session = &mut engine.session("");
    let nested = |depth: usize| format!("SELECT xpath_int('<a/>', repeat('(', {depth}) || 1 || repeat(')', {depth}))");
    assert_eq!(rows(session, &nested(90)), [[Some("1".into())]]);
    assert_contains(&error(session, &nested(100_000)), &["nested more than 100 levels"]);

    let elements = "SELECT xpath_int(repeat('<a>', 100000) || repeat('</a>', 100000), 'a')";
    assert_contains(&error(session, elements), &["XML is nested more than 100 levels"]);
    let pairs = "SELECT xpath_boolean('<a>' || repeat('<b/>', 20000) || '</a>', '/a/b != /a/b')";
    assert_contains(&error(session, pairs), &["more than 100000000 steps"]);
}
