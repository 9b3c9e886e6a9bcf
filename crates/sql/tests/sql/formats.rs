//! What Spark's recorded answers cannot show of the file formats: warnings, damaged files, and what is not read.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use firesteel_sql::Session;
use parquet::basic::Compression;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use tempfile::TempDir;

use crate::harness::{Engine, assert_contains, crate_folder, error, text};

trials! {
    brotli_is_read_and_written,
    misleading_bounds_drop_no_rows,
    a_flipped_bit_in_a_page_is_an_error_that_names_the_file,
    nanoseconds_are_read_if_none_are_lost,
    sound_bounds_still_rule_out_row_groups,
    written_lists_and_maps_have_the_standard_names,
    writing_an_old_date_can_be_an_exception,
    a_julian_file_names_its_calendar_and_its_zone,
    a_misread_file_gets_one_warning_that_names_the_option,
    the_advice_on_an_empty_name_depends_on_its_place,
    a_misreading_is_named_once_however_the_file_is_split,
    a_misreading_explains_the_error_that_it_causes,
    a_misreading_alone_does_not_stop_failfast,
    a_misreading_does_not_hide_bad_records,
    clean_files_get_no_warning,
    what_is_lost_within_a_line_is_named,
    a_line_feed_outside_quotes_always_ends_a_record,
}

struct Bench {
    session: Session,
    folder: TempDir,
    _engine: Engine,
}

impl Bench {
    fn new() -> Self {
        let engine = Engine::start(&[]);
        let folder = tempfile::tempdir().unwrap();
        let session = engine.session(&format!("SET dir={}; SET data={}", folder.path().display(), data("").display()));
        Self { session, folder, _engine: engine }
    }

    /// A bench with the file `${dir}/in/a`.
    fn with_file(content: impl AsRef<[u8]>) -> Self {
        let bench = Self::new();
        fs::create_dir(bench.folder.path().join("in")).unwrap();
        fs::write(bench.folder.path().join("in/a"), content).unwrap();
        bench
    }

    /// The footer of a Parquet file in `${dir}/out`.
    fn written_footer(&self) -> ParquetMetaData {
        let mut files = fs::read_dir(self.folder.path().join("out")).unwrap().map(|entry| entry.unwrap().path());
        footer(&files.find(|path| path.extension().is_some_and(|end| end == "parquet")).unwrap())
    }

    #[track_caller]
    fn assert_one_warning(&self, pieces: &[&str]) {
        assert_eq!(self.session.warnings().len(), 1, "{pieces:?} in {:?}", self.session.warnings());
        assert_contains(&self.session.warnings()[0], pieces);
    }
}

fn data(name: &str) -> PathBuf {
    crate_folder().join("tests/spark/data").join(name)
}

fn footer(path: &Path) -> ParquetMetaData {
    ParquetMetaDataReader::new().parse_and_finish(&File::open(path).unwrap()).unwrap()
}

/// A file of `data`, with one bit flipped in the last page of its first column.
fn damaged(name: &str) -> Vec<u8> {
    let (start, length) = footer(&data(name)).row_group(0).column(0).byte_range();
    let mut bytes = fs::read(data(name)).unwrap();
    bytes[(start + length - 1) as usize] ^= 1;
    bytes
}

/// Makes the view `f` of `${dir}/in`.
fn view(columns: &str, format: &str, options: &str) -> String {
    format!("CREATE TEMP VIEW f {columns} USING {format} OPTIONS (path '${{dir}}/in', {options});")
}

fn brotli_is_read_and_written() {
    let (mut bench, query) = (Bench::new(), "SELECT * FROM parquet.`${data}/odd/brotli.parquet`");
    assert_eq!(text(&mut bench.session, query), "1 one; 2 two; 3 NULL");
    let copy = "CREATE TABLE t USING parquet OPTIONS (compression 'brotli') LOCATION '${dir}/out' AS";
    assert_eq!(text(&mut bench.session, &format!("{copy} {query}; SELECT * FROM t")), "1 one; 2 two; 3 NULL");
    assert!(matches!(bench.written_footer().row_group(0).column(0).compression(), Compression::BROTLI(_)));
}

/// Spark goes by some of these bounds, and so loses rows.
fn misleading_bounds_drop_no_rows() {
    let mut bench = Bench::new();
    for (file, filter, count) in [
        ("no_column_order", "name = 'Adam'", "1"),
        ("no_column_order", "name > 'Zz'", "1"),
        ("no_column_order", "bytes = X'01'", "1"),
        ("no_column_order", "price = 0.05", "1"),
        ("no_column_order", "price > 1.5", "1"),
        ("no_column_order", "u32 = 1", "1"),
        ("no_column_order", "u64 > 7", "1"),
        ("cut_bounds", "a = 'éé'", "1"),
        ("cut_bounds", "b = 'czzz'", "1"),
        ("cut_bounds", "b != 'aa'", "3"),
        ("cut_bounds", "b LIKE 'cz%'", "1"),
        ("cut_bounds", "empty = 2", "1"),
        ("cut_bounds", "long = 2", "1"),
        ("nan", "x > 5", "1"),
        ("nan", "x = double('NaN')", "1"),
        ("nan", "f > 5", "1"),
        ("nan", "x IS NULL", "1"),
    ] {
        let query = format!("SELECT count(*) FROM parquet.`${{data}}/odd/{file}.parquet` WHERE {filter}");
        assert_eq!(text(&mut bench.session, &query), count, "{query}");
    }
}

fn a_flipped_bit_in_a_page_is_an_error_that_names_the_file() {
    // Spark wrote the first, and pyarrow the second.
    for name in ["odd/legacy_micros.parquet", "odd/brotli.parquet"] {
        let message = error(&mut Bench::with_file(damaged(name)).session, "SELECT * FROM parquet.`${dir}/in`");
        assert_contains(&message, &["in/a as Parquet", "checksum"]);
    }
}

fn nanoseconds_are_read_if_none_are_lost() {
    let query = "SELECT unix_micros(whole) FROM parquet.`${data}/odd/nanoseconds.parquet`";
    assert_eq!(text(&mut Bench::new().session, query), "-1; 1");
}

fn sound_bounds_still_rule_out_row_groups() {
    let mut bench = Bench::with_file(damaged("odd/brotli.parquet"));
    let query = |filter: &str| format!("SELECT count(id) FROM parquet.`${{dir}}/in` WHERE {filter}");
    assert_eq!(text(&mut bench.session, &query("word > 'two' OR id > 3")), "0");
    assert_contains(&error(&mut bench.session, &query("word >= 'two'")), &["checksum"]);
}

fn writing_an_old_date_can_be_an_exception() {
    for (mode, oldest, too_old) in [
        ("datetimeRebaseModeInWrite", "DATE '1582-10-15'", "DATE '1582-10-14'"),
        ("int96RebaseModeInWrite", "TIMESTAMP '1900-01-01 00:00:00'", "TIMESTAMP '1899-12-31 23:59:59'"),
    ] {
        let mut bench = Bench::new();
        let write = |value: &str| {
            format!(
                "SET spark.sql.parquet.{mode}=EXCEPTION;
                 INSERT OVERWRITE DIRECTORY '${{dir}}/out' USING parquet SELECT map(1, array(named_struct('a', {value}))) AS m"
            )
        };
        text(&mut bench.session, &write(oldest));
        assert_contains(&error(&mut bench.session, &write(too_old)), &[mode, "WRITE_ANCIENT_DATETIME"]);
    }
}

/// The stored numbers are those that Spark stores for the same values.
fn a_julian_file_names_its_calendar_and_its_zone() {
    let mut bench = Bench::new();
    let script = "SET spark.sql.parquet.datetimeRebaseModeInWrite=LEGACY;
        SET TIME ZONE 'America/Los_Angeles';
        INSERT OVERWRITE DIRECTORY '${dir}/out' USING parquet
        SELECT DATE '1000-01-01' AS d, TIMESTAMP '1000-01-01 01:02:03' AS ts, TIMESTAMP_NTZ '1000-01-01 01:02:03' AS ntz;
        SELECT * FROM parquet.`${dir}/out`";
    assert_eq!(text(&mut bench.session, script), "1000-01-01 1000-01-01 01:02:03 1000-01-01 01:02:03");

    let stored = "CREATE TEMPORARY VIEW v (d INT, ts BIGINT, ntz BIGINT) USING parquet OPTIONS (path '${dir}/out'); SELECT * FROM v";
    assert_eq!(text(&mut bench.session, stored), "-354280 -30609759477000000 -30610220277000000");
    let footer = bench.written_footer();
    let properties = footer.file_metadata().key_value_metadata().unwrap();
    let property = |key: &str| properties.iter().find(|property| property.key == key)?.value.as_deref();
    assert_eq!(property("org.apache.spark.legacyDateTime"), Some(""));
    assert_eq!(property("org.apache.spark.timeZone"), Some("America/Los_Angeles"));

    // In a zone that is an offset, Spark goes by the date in UTC, which here is still in February.
    let script = "SET TIME ZONE '+05:30';
        INSERT OVERWRITE DIRECTORY '${dir}/out' USING parquet SELECT TIMESTAMP '1500-03-01 01:02:03' AS ts;
        SELECT ts FROM v";
    assert_eq!(text(&mut bench.session, script), "-14825910477000000");
}

fn written_lists_and_maps_have_the_standard_names() {
    let mut bench = Bench::new();
    let script = "INSERT OVERWRITE DIRECTORY '${dir}/out' USING parquet SELECT array(1) AS a, map(1, array(2)) AS m";
    text(&mut bench.session, script);
    let footer = bench.written_footer();
    let leaves: Vec<_> =
        footer.file_metadata().schema_descr().columns().iter().map(|leaf| leaf.path().string()).collect();
    assert_eq!(leaves, ["a.list.element", "m.key_value.key", "m.key_value.value.list.element"]);
}

const COLUMNS: &str = "(id INT, name STRING)";
const HEADER: &str = "header true, inferSchema true";
const LINES: &str = "multiLine false";
const PRETTY: &str = "{\n  \"id\": 1,\n  \"name\": \"a\"\n}\n";

fn a_misread_file_gets_one_warning_that_names_the_option() {
    for (format, options, content, advice) in [
        ("csv", HEADER, "id;name\n1;a\n2;b\n", "sep to ';'"),
        ("csv", HEADER, "id;name\n", "sep to ';'"),
        ("csv", HEADER, "\"id\";\"name\"\n\"1\";\"a\"\n", "sep to ';'"),
        ("csv", HEADER, "id;price\n1;2,5\n2;3,5\n", "sep to ';'"),
        ("csv", HEADER, "id;price, net;a;b\n1;2;3;4\n", "sep to ';'"),
        ("csv", HEADER, "id\tname\n1\ta\n", "sep to '\\t'"),
        ("csv", HEADER, "id|name\n1|a\n", "sep to '|'"),
        ("csv", "header true, sep ';'", "id,name\n1,a\n", "sep to ','"),
        ("csv", "header false", "1;a\n2;b\n", "sep to ';'"),
        ("csv", HEADER, "Sales,\nid,name\n1,a\n", "option comment"),
        ("csv", HEADER, "Sales\n\nid,name\n1,a\n", "option comment"),
        ("csv", HEADER, "Sales, final\nid,name\n1,a\n", "option comment"),
        ("csv", HEADER, ",\nid,name\n1,a\n", "empty names"),
        ("csv", HEADER, "id,\n1,\n", "a separator ends the line; ignore or name that column"),
        ("csv", HEADER, "id,\u{a0}name\n1,a\n", "no-break"),
        ("csv", HEADER, "id\u{202f} ,name\n1,a\n", "no-break"),
        ("csv", HEADER, "id, name\n1, a\n", "ignoreLeadingWhiteSpace"),
        ("csv", HEADER, "id ,name\n1 ,a\n", "ignoreTrailingWhiteSpace"),
        ("json", LINES, PRETTY, "multiLine to true"),
        ("json", LINES, &PRETTY.repeat(2), "multiLine to true"),
        ("json", LINES, "[\n{\"id\": 1},\n{\"id\": 2}\n]\n", "multiLine to true"),
        ("json", LINES, "\n[{\"id\": 1,\n  \"name\": \"a\"}]", "multiLine to true"),
        ("json", "multiLine true", "{\"id\": 1}\n{\"id\": 2}\n", "multiLine to false"),
        ("json", "multiLine true", "[{\"id\": 1}][{\"id\": 2}]", "further JSON documents"),
        ("json", "multiLine true", "{\"id\": 1}\n---\n{\"id\": 2}\n", "further JSON documents"),
        ("json", "multiLine true", &PRETTY.repeat(2), "further JSON documents"),
    ] {
        for columns in ["", COLUMNS] {
            let mut bench = Bench::with_file(content);
            text(&mut bench.session, &(view(columns, format, options) + "SELECT * FROM f; SELECT count(*) FROM f"));
            bench.assert_one_warning(&["in/a may be misread", advice]);
        }
    }
}

fn the_advice_on_an_empty_name_depends_on_its_place() {
    for (content, advice) in [
        (",id,name\n0,1,a\n", "pandas writes its index; name that column"),
        ("id,name,\n1,a,x\n", "a separator ends the line; ignore or name that column"),
        ("id,,name\n1,,a\n", "a separator starts or ends the line or follows another; if that line is a title"),
    ] {
        let mut bench = Bench::with_file(content);
        text(&mut bench.session, &(view("", "csv", HEADER) + "SELECT * FROM f"));
        bench.assert_one_warning(&[advice]);
    }
}

fn a_misreading_is_named_once_however_the_file_is_split() {
    for (format, options, content, advice) in
        [("csv", HEADER, "id;name\n1;a\n2;b\n", "sep to ';'"), ("json", LINES, PRETTY, "multiLine to true")]
    {
        let mut bench = Bench::with_file(content);
        fs::write(bench.folder.path().join("in/b"), content).unwrap();
        let view = view(COLUMNS, format, options);
        text(&mut bench.session, &format!("SET spark.sql.files.maxPartitionBytes=3; {view} SELECT * FROM f"));
        bench.assert_one_warning(&[advice]);
    }
}

fn a_misreading_explains_the_error_that_it_causes() {
    let mut bench = Bench::with_file(PRETTY);
    assert_contains(&error(&mut bench.session, "SELECT name FROM json.`${dir}/in`"), &["name"]);
    bench.assert_one_warning(&["multiLine to true"]);

    for (format, options, content, advice) in [
        ("csv", "header true, mode 'FAILFAST'", "id;name\n1;a\n", "sep to ';'"),
        ("json", "mode 'FAILFAST'", "{\"id\": 1,\n \"name\": \"a\"}", "multiLine to true"),
    ] {
        let script = view(COLUMNS, format, options) + "SELECT * FROM f";
        assert_contains(&error(&mut Bench::with_file(content).session, &script), &["is malformed", advice]);
    }
}

fn a_misreading_alone_does_not_stop_failfast() {
    let mut bench = Bench::with_file(",name\n0,a\n");
    let script = view(COLUMNS, "csv", "header true, mode 'FAILFAST'") + "SELECT * FROM f";
    assert_eq!(text(&mut bench.session, &script), "0 a");
    bench.assert_one_warning(&["starts with an empty name"]);
}

fn a_misreading_does_not_hide_bad_records() {
    let mut bench = Bench::with_file("id;name\n1;a\n");
    fs::write(bench.folder.path().join("in/b"), "id,name\none,a\n").unwrap();
    text(&mut bench.session, &(view(COLUMNS, "csv", HEADER) + "SELECT * FROM f"));
    bench.assert_one_warning(&["sep to ';'", "1 record is malformed", "in/b, line 2"]);
}

fn clean_files_get_no_warning() {
    const ONE: &str = "(line STRING)";
    let trimmed = "header true, ignoreLeadingWhiteSpace true, ignoreTrailingWhiteSpace true";
    for (format, options, content, declared) in [
        ("csv", HEADER, "id,full name\n1,a;b;c\n2,\n", COLUMNS),
        ("csv", HEADER, "tags\na;b\nc;d\n", ONE),
        ("csv", HEADER, "\"a;b\"\n1;2\n", ONE),
        ("csv", HEADER, "price; net\n1\n2\n", ONE),
        ("csv", "header false", "1,\n2, b\n", COLUMNS),
        ("csv", "header false, sep '\\u0001'", "1;a\n2;b\n", ONE),
        ("csv", "header true, sep ';'", "id;name, full\n1;a, b\n", COLUMNS),
        ("csv", "header true, comment '#'", "#Sales,\nid,name\n1,a\n", COLUMNS),
        ("csv", trimmed, "id , name\n1 , a\n", COLUMNS),
        ("csv", "header true, multiLine true", "id,name\r\n1,\"a\r\nb\rc\"\r\n", COLUMNS),
        ("json", LINES, "\n{\"id\": 1, \"name\": \"}{\", \"xs\": [{}, {}]}\n[{\"id\": 2}, {\"id\": 3}]\n", COLUMNS),
        ("json", "multiLine true", "[\n{\"id\": 1},\n{\"id\": 2}\n]\n\n", COLUMNS),
        ("json", "multiLine true", PRETTY, COLUMNS),
    ] {
        for columns in ["", declared] {
            let mut bench = Bench::with_file(content);
            text(&mut bench.session, &(view(columns, format, options) + "SELECT * FROM f"));
            assert_eq!(bench.session.warnings(), [""; 0], "{content:?} as {columns:?}");
        }
    }
}

fn what_is_lost_within_a_line_is_named() {
    for (format, options, content, named) in [
        ("json", LINES, "{\"id\": 1}\n{\"id\": 2}{\"id\": 3}\n", "line 2: it has further JSON documents"),
        ("json", LINES, "{\"id\": 1,\n{\"id\": 2}\n", "line 1: it is not JSON"),
        ("csv", "header true, multiLine true", "id,name\n1,a\r\n", "line 2: a carriage return is kept"),
    ] {
        let mut bench = Bench::with_file(content);
        text(&mut bench.session, &(view(COLUMNS, format, options) + "SELECT * FROM f"));
        bench.assert_one_warning(&[named]);
    }
}

/// Spark would join the two records, and lose the second's values.
fn a_line_feed_outside_quotes_always_ends_a_record() {
    let mut bench = Bench::with_file("id,name\r\n1,a\n2,b\r\n");
    let script = view(COLUMNS, "csv", "header true, multiLine true") + "SELECT * FROM f";
    assert_eq!(text(&mut bench.session, &script), "1 a; 2 b");
}
