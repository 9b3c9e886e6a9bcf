"""Files as Hive's own code writes and reads them, which Spark calls for these tables."""

import gzip
import zlib

import pytest
from test_scripts import ALL, ALL_VALUES

# For each type, fields that Hive reads in ways of its own. `|` is between items and `:` after a key.
FIELDS = {
    "INT": ["1", "+2", " 3", "4 ", "5.9", "-6.", ".5", "-.5", ".", "1e3", "2147483648", "x", "", "\\N", "NULL", "007"],
    "TINYINT": ["127", "128", "-1.5"],
    "DOUBLE": ["1", " 1.5 ", "1e3", "-.5", "NaN", "Infinity", "-Infinity", "inf", "nan", "1.5d", "1,5", ""],
    "DECIMAL(4, 1)": ["1", "1.25", "-1.35", "999.96", "1000", "1e2", " 2 ", ".5", ""],
    "BOOLEAN": ["true", "FALSE", "1", "t", " true", ""],
    "STRING": ["", " a ", "\\N", "\\n", '"q"', "NULL"],
    "VARCHAR(3)": ["ab", "a  ", "äöü"],
    "CHAR(3)": ["a", "abc", ""],
    "BINARY": ["AP8Q", "YQ==", "YQ", "YR", "hello", "a b-_", "Y", "no base64!", ""],
    "DATE": ["2026-01-02", "2026-1-2", "2026", "2026-01", "2026-01-02 03:04:05", "20260102", "0001-01-01", ""],
    "TIMESTAMP": ["2026-01-02 03:04:05", "2026-07-02 03:04:05.123456789", "2026-01-02", "2026-01-02T03:04:05", ""],
    "ARRAY<INT>": ["1|2", "", "|", "1|\\N|x", "\\N"],
    "MAP<STRING, INT>": ["a:1|b", "a:1|a:2", "\\N:1", "a:1:2", ":1", "a:1|", ""],
    "STRUCT<a: INT, b: STRING>": ["1|x", "1", "1|x|y", "", "|", "\\N"],
}
DELIMITED = (
    "ROW FORMAT DELIMITED FIELDS TERMINATED BY ';' COLLECTION ITEMS TERMINATED BY '|' MAP KEYS TERMINATED BY ':'"
)


@pytest.mark.parametrize("kind", FIELDS)
def test_fields_of_text(kind, spark, ours, database, tmp_path):
    lines = "".join(f"{number};{field}\n" for number, field in enumerate(FIELDS[kind], 10))
    (tmp_path / "000000_0").write_text(lines, "utf-8")
    spark.sql(f"CREATE TABLE t (n INT, field {kind}) {DELIMITED} LOCATION '{tmp_path}'")

    assert ours.observe("t") == spark.observe("t")


def test_a_string_longer_than_its_type_is_kept_whole_though_spark_cuts_it(spark, ours, database, tmp_path):
    (tmp_path / "000000_0").write_text("abcd;efgh\n")
    spark.sql(f"CREATE TABLE t (a CHAR(3), b VARCHAR(3)) {DELIMITED} LOCATION '{tmp_path}'")

    assert (ours.rows("t"), spark.rows("t")) == ([("abcd", "efgh")], [("abc", "efg")])


def test_a_null_partition_is_null_though_spark_gives_its_folders_name(spark, ours, database):
    spark.sql("CREATE TABLE t STORED AS TEXTFILE PARTITIONED BY (p) AS VALUES (1, NULL), (2, 'a/b %') AS given(n, p)")

    ours.sql("INSERT INTO t VALUES (3, NULL), (4, 'a/b %'), (5, 'c=d')")

    assert ours.rows("t") == [(1, None), (2, "a/b %"), (3, None), (4, "a/b %"), (5, "c=d")]
    assert spark.rows("t") == [(n, p or "__HIVE_DEFAULT_PARTITION__") for n, p in ours.rows("t")]


def test_a_header_is_skipped_as_in_hive(spark, ours, database, tmp_path):
    (tmp_path / "000000_0").write_text("name\na\n")
    spark.sql(f"CREATE TABLE t (s STRING) {DELIMITED} LOCATION '{tmp_path}' TBLPROPERTIES (skip.header.line.count = 1)")

    ours.sql("INSERT INTO t VALUES ('b')")

    assert ours.rows("t") == [("a",), ("b",)]


def test_failfast_makes_an_error_of_a_field_that_would_be_null(spark, ours, database, tmp_path):
    (tmp_path / "000000_0").write_text("02/01/2026\n")
    spark.sql(f"CREATE TABLE t (day DATE) {DELIMITED} LOCATION '{tmp_path}'")

    ours.sql("ALTER TABLE t SET TBLPROPERTIES (mode = 'FAILFAST')")

    assert "its day is not a valid date" in ours.refusal("SELECT * FROM t")


def test_a_codec_that_we_lack_is_refused(spark, ours, database, tmp_path):
    (tmp_path / "000000_0.deflate").write_bytes(zlib.compress(b"a\n"))
    spark.sql(f"CREATE TABLE t (s STRING) {DELIMITED} LOCATION '{tmp_path}'")

    assert "000000_0.deflate" in ours.refusal("SELECT * FROM t")


def test_lines_of_text(spark, ours, database, tmp_path):
    (tmp_path / "000000_0").write_bytes(b"1;a\r\n2\n\n3;b;extra\r4;c")
    (tmp_path / "000001_0.gz").write_bytes(gzip.compress(b"5;d\n"))
    (tmp_path / "_SUCCESS").write_bytes(b"6;e\n")
    spark.sql(f"CREATE TABLE t (n INT, s STRING) {DELIMITED} LOCATION '{tmp_path}'")

    assert ours.rows("t") == spark.rows("t")


@pytest.mark.parametrize(
    "stored",
    [
        "ROW FORMAT DELIMITED FIELDS TERMINATED BY '9'",
        "ROW FORMAT DELIMITED FIELDS TERMINATED BY ';;'",
        "ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' NULL DEFINED AS ''",
        "ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' NULL DEFINED AS 'false'",
        "STORED AS TEXTFILE TBLPROPERTIES ('serialization.null.format' = 'nil')",
    ],
)
def test_options_of_text(stored, spark, ours, new_database):
    for maker in [spark, ours]:
        new_database(maker)
        maker.sql(f"CREATE TABLE t {stored} AS VALUES (NULL, 1), ('a', NULL)")
        assert ours.rows("t") == spark.rows("t") == [("a", None), (None, 1)]


def test_escaped_text(spark, ours, new_database):
    values = r"('a,b\\c', array('x|y', '\\'), map('k:', ':v')), ('\\N', NULL, NULL), (NULL, array(NULL), map())"
    found = []
    for maker in [spark, ours]:
        new_database(maker)
        maker.sql(
            r"""CREATE TABLE t (s STRING, a ARRAY<STRING>, m MAP<STRING, STRING>) ROW FORMAT DELIMITED
            FIELDS TERMINATED BY ',' ESCAPED BY '\\' COLLECTION ITEMS TERMINATED BY '|' MAP KEYS TERMINATED BY ':'"""
        )
        maker.sql(f"INSERT INTO t VALUES {values}")
        found += [spark.rows("t"), ours.rows("t")]
    assert found == [found[0]] * 4


def test_escaped_line_breaks(spark, ours, database):
    spark.sql(
        r"""CREATE TABLE t (s STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\'
        TBLPROPERTIES (serialization.escape.crlf = true)"""
    )
    for writer in [spark, ours]:
        writer.sql(r"INSERT INTO t VALUES ('a\r\nb\\n')")

    assert ours.rows("t") == spark.rows("t") == [("a\r\nb\\n",)] * 2


@pytest.mark.parametrize("value", ["'a;b'", r"'a\nb'"])
def test_a_value_that_would_be_read_as_several_is_refused(value, spark, ours, database):
    ours.sql(f"CREATE TABLE t (s STRING) {DELIMITED}")

    assert "a line break or a separator" in ours.refusal(f"INSERT INTO t VALUES ({value})")
    assert spark.rows("t") == []


def test_parquet_from_hives_own_writer(spark, ours, database):
    spark.sql("SET spark.sql.hive.convertMetastoreParquet = false")
    try:
        spark.sql(f"CREATE TABLE t ({ALL}) STORED AS PARQUET")
        spark.sql(f"INSERT INTO t VALUES ({ALL_VALUES})")
    finally:
        spark.sql("RESET spark.sql.hive.convertMetastoreParquet")

    assert ours.observe("t") == spark.observe("t")
