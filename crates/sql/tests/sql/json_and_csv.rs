//! The shortcuts in reading and writing JSON and CSV, each against the general way that it stands beside.

use firesteel_functions::random::{RandomBits, XorShift};
use firesteel_types::column::{Builder, Reader};
use firesteel_types::csv::{Dialect, Lines, Record};
use firesteel_types::formats::{TimeFormats, TimePatterns};
use firesteel_types::inference::merge;
use firesteel_types::json::{Decoder, Grammar, Inference, Tape};
use firesteel_types::time::{DAY, Zone};
use firesteel_types::{SparkError, SparkType, TimeParser, Value};

use crate::harness::{Engine, assert_contains, error, rows, text};

trials![
    plain_numbers_are_read_as_a_cast_reads_them,
    times_are_written_as_their_default_patterns_say,
    a_line_with_no_quote_is_cut_at_each_separator,
    a_covered_document_would_not_widen_its_type,
    what_does_not_fit_leaves_nothing_in_the_next_row,
    paths_that_share_a_document_find_what_each_finds_alone,
    a_document_that_no_branch_reaches_is_not_parsed,
];

struct Random(XorShift);

impl Random {
    fn new() -> Self {
        Self(XorShift::new(7))
    }

    fn below(&mut self, limit: usize) -> usize {
        (self.0.uniform() * limit as f64) as usize
    }

    fn one_of<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    fn digits(&mut self, most: usize) -> String {
        (0..self.below(most + 1)).map(|_| self.below(10).to_string()).collect()
    }

    /// A number of either sign, with up to so many bits.
    fn integer(&mut self, most_bits: usize) -> i64 {
        let bits = self.below(most_bits + 1);
        ((2.0 * self.0.uniform() - 1.0) * 2_f64.powi(bits as i32)) as i64
    }

    fn document(&mut self, depth: usize) -> String {
        let (kind, count) = (self.below(if depth == 0 { 1 } else { 3 }), self.below(3));
        let mut parts = Vec::new();
        for _ in 0..if kind == 0 { 0 } else { count } {
            let key = if kind == 1 { self.one_of(&["\"a\":", "\"b\":", "\"\\u0061\":"]) } else { "" };
            parts.push(format!("{key}{}", self.document(depth - 1)));
        }
        match kind {
            0 => self.one_of(&["null", "1", "1.50", "true", "\"\"", "\"x\\ud83d\"", "12345678901234567890"]).into(),
            1 => format!("{{{}}}", parts.join(",")),
            _ => format!("[{}]", parts.join(", ")),
        }
    }
}

fn plain_numbers_are_read_as_a_cast_reads_them() {
    let random = &mut Random::new();
    let (dialect, times) = (Dialect::default(), TimeFormats::new(Zone::UTC));
    let edges = ["127", "128", "-128", "32768", "-2147483649", "9223372036854775807", "-9223372036854775808", "-0"];
    let mut number = || {
        let (sign, mark) = (random.one_of(&["", "-", "+"]), random.one_of(&["", "", ".", ".", "e"]));
        format!("{sign}{}{mark}{}", random.digits(12), random.digits(if mark == "e" { 1 } else { 10 }))
    };
    let texts: Vec<_> = (0..20_000).map(|_| number()).chain(edges.map(String::from)).collect();
    for name in ["tinyint", "smallint", "int", "bigint", "float", "double", "decimal(9,2)", "decimal(38,20)"] {
        let ty: SparkType = name.parse().unwrap();
        let mut column = Builder::new(&ty.storage());
        for written in &texts {
            dialect.push(Some(written), &ty, &times, &mut column).unwrap();
        }
        let column = column.finish().unwrap();
        let values = Reader::new(&column).unwrap();
        for (row, written) in texts.iter().enumerate() {
            let cast = firesteel_types::text::parse(written, &ty, Zone::UTC).unwrap_or_default();
            // As text, so that the sign of a zero counts.
            assert_eq!(format!("{:?}", values.get(row)), format!("{cast:?}"), "{written} as {ty}");
        }
    }
}

fn times_are_written_as_their_default_patterns_say() {
    let random = &mut Random::new();
    let patterns = TimePatterns {
        date: Some("yyyy-MM-dd"),
        timestamp: Some("yyyy-MM-dd'T'HH:mm:ss.SSSXXXXX"),
        timestamp_ntz: Some("yyyy-MM-dd'T'HH:mm:ss.SSS"),
    };
    for zone in ["UTC", "America/St_Johns", "Asia/Kolkata"].map(|name| Zone::named(name).unwrap()) {
        let by_pattern = TimeFormats::for_files(zone, patterns, TimeParser::Corrected).unwrap();
        for _ in 0..5000 {
            let days = random.integer(22);
            let instant = days * DAY + random.integer(36);
            for (time, ty) in
                [(days, SparkType::Date), (instant, SparkType::Timestamp), (instant, SparkType::TimestampNtz)]
            {
                let value = Value::Int(time);
                assert_eq!(TimeFormats::new(zone).show(&value, &ty).unwrap(), by_pattern.show(&value, &ty).unwrap());
            }
        }
    }
}

struct OneLine;

impl Lines for OneLine {
    type Error = SparkError;

    fn is_multi_line(&self) -> bool {
        false
    }

    fn continue_record(&mut self, _: &mut Record) -> Result<bool, SparkError> {
        Ok(false)
    }

    fn place(&self) -> String {
        String::new()
    }
}

fn a_line_with_no_quote_is_cut_at_each_separator() {
    let random = &mut Random::new();
    // These lines have no spaces, but trimming them takes the general way.
    let mut trimming = Dialect::default();
    trimming.trims_end = Some(true);
    for _ in 0..2000 {
        // `-` is one more than a comma, and the last byte of `¬` is a comma with its high bit set.
        let line: String = (0..random.below(150)).map(|_| random.one_of(&[",", "-", "a", "¬", "\\"])).collect();
        for dialect in [&Dialect::default(), &trimming] {
            let mut record = Record::default();
            record.raw.push_str(&line);
            record.cut(dialect, &mut OneLine).unwrap();
            let fields: Vec<_> = (0..record.width()).map(|at| record.field(at).unwrap_or_default()).collect();
            assert_eq!(fields, line.split(',').collect::<Vec<_>>());
        }
    }
}

fn a_covered_document_would_not_widen_its_type() {
    let random = &mut Random::new();
    let (inference, times) = (Inference::default(), TimeFormats::new(Zone::UTC));
    let tape = &mut Tape::default();
    let mut covered = 0;
    for _ in 0..3000 {
        let mut known = SparkType::Void;
        for _ in 0..5 {
            let written = format!("{{\"a\":{}}}", random.document(3));
            let document = Grammar::FILE.parse_first(&written, tape).unwrap();
            let merged = merge(&known, &inference.type_of(document, &times));
            if inference.is_covered(document, &Decoder::new(&known), &times) {
                assert_eq!(merged, known, "{written}");
                covered += 1;
            }
            known = merged;
        }
    }
    assert!(covered > 1000, "only {covered} are covered");
}

fn what_does_not_fit_leaves_nothing_in_the_next_row() {
    let folder = tempfile::tempdir().unwrap();
    let lines = [
        r#"{"s":"a","l":[["b"],["c"],1],"m":{"d":[1],"e":[2,"f"]}}"#,
        r#"{"s":"g","l":[["h"]],"m":{"i":[3]}}"#,
        r#"{"s":"j","l":[["k"]],"l":[["m"],2]}"#,
    ];
    std::fs::write(folder.path().join("t.json"), lines.join("\n")).unwrap();
    let engine = Engine::start(&[]);
    let session = &mut engine.session(&format!("SET file={}/t.json", folder.path().display()));
    let columns = "s STRING, l ARRAY<ARRAY<STRING>>, m MAP<STRING, ARRAY<INT>>";
    let file = |mode: &str| {
        format!(
            "CREATE TEMP VIEW {mode} ({columns}) USING json OPTIONS (path '${{file}}', mode '{mode}'); FROM {mode} SELECT *"
        )
    };

    assert_eq!(text(session, &file("permissive")), "a NULL NULL; g [[h]] {i -> [3]}; j NULL NULL");
    assert_eq!(text(session, &file("dropmalformed")), "g [[h]] {i -> [3]}");
    let function = format!("SELECT from_json(value, '{columns}') FROM text.`${{file}}`");
    assert_eq!(text(session, &function), "{a, null, null}; {g, [[h]], {i -> [3]}}; {j, [[k]], null}");
}

fn paths_that_share_a_document_find_what_each_finds_alone() {
    let random = &mut Random::new();
    let mut lines = String::new();
    for _ in 0..2000 {
        let document = format!("{{\"a\":{},\"b\":{}}}", random.document(3), random.document(2));
        let end = if random.below(5) == 0 { random.below(document.len()) } else { document.len() };
        lines.extend([&document[..end], random.one_of(&["\n", " x\n"])]);
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t"), lines).unwrap();
    let view = format!("CREATE TEMP VIEW t AS SELECT nullif(value, '') AS j FROM text.`{}/t`", folder.path().display());
    let engine = Engine::start(&[]);
    let session = &mut engine.session(&view);

    let get = |path: &str| format!("get_json_object(j, '{path}')");
    let calls = ["$", "$.a", "$.a.b", "$.a[0]", "$.b[*]", "$.a[*][*].a", "no path"].map(get).join(", ");
    for query in [
        format!("SELECT {calls}, if(length(j) > 40, {}, j) FROM t", get("$.b")),
        format!("SELECT j FROM t WHERE {} = '1' OR {} IS NULL ORDER BY j", get("$.a"), get("$.b")),
        format!("SELECT {}, max({}) FROM t GROUP BY 1 ORDER BY 1", get("$.b"), get("$.a")),
    ] {
        // A path that is not a constant is followed alone.
        let apart = query.replace("(j, '$", "(j, left(j, 0) || '$");
        assert_eq!(rows(session, &query), rows(session, &apart), "{query}");
        for (query, parses) in [(query, 1), (apart, 0)] {
            let plan = text(session, &format!("EXPLAIN {query}"));
            assert_eq!(plan.matches("json_paths(").count(), parses, "{plan}");
        }
    }
}

fn a_document_that_no_branch_reaches_is_not_parsed() {
    let engine = Engine::start(&[("spark.master", "local[1]"), ("spark.driver.memory", "64m")]);
    let session = &mut engine.session("");
    let query = |condition: &str| {
        format!(
            "SELECT if({condition}, get_json_object(j, '$[0]') || get_json_object(j, '$[1]'), 'large')
             FROM (SELECT '[' || repeat('1,', 1000000 * id) || '2, 3]' AS j FROM range(2))"
        )
    };
    assert_eq!(text(session, &query("length(j) < 100")), "23; large");
    assert_contains(&error(session, &query("length(j) > 0")), &["get_json_object needs more than"]);
}
