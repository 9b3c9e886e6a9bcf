"""What is pushed to the server, and how rows stream."""

import pytest
from conftest import run_sql, sql_options

FILTERS = {
    "n > 1 AND n <= 3": "n> ",
    "n IN (1, 3, 5, 7, 9) OR n IS NULL": "nIN",
    "m = 1.50": "m= ",
    "d >= DATE'2024-01-02'": "d>= ",
    "s = 'a'": "s= ",
    "s IN ('A', 'a ', 'x\\' OR 1=1 --', 'y', 'z')": "sIN",
    "s = 'a' AND s < 'b'": "s= ",
    # The clocks went back at 01:00 UTC, and jumped forward at 01:00 UTC.
    "t > TIMESTAMP'2024-10-27 00:45:00Z'": "t>= ",
    "t = TIMESTAMP'2024-03-31 01:30:00Z'": "t>= ",
    "s != 'a'": None,
    "s > 'B'": None,
    "s = '日本'": None,
    "n = 1 OR s > 'B'": None,
}


def test_filters_are_pushed_only_where_they_cannot_lose_a_row(ours, server, table):
    text, clock = ('text COLLATE "und-x-icu"', "timestamp")
    if server.name == "mysql":
        text, clock = "varchar(9) CHARACTER SET latin1", "datetime"
    server.sql(f"""CREATE TABLE {table} (n int, m decimal(5,2), d date, s {text}, t {clock}); INSERT INTO {table} VALUES
        (1, 1.5, '2024-01-01', 'a', '2024-10-27 02:30'), (2, 1.51, '2024-01-02', 'A', '2024-03-31 02:30'),
        (3, 2, '2024-01-03', 'a ', '2024-03-31 03:30'), (NULL, NULL, NULL, NULL, NULL)""")
    for condition, pushed in FILTERS.items():
        filtered = "read(o).where(c).select('n')"
        expected = ours(f"rows({filtered})", o=server.options(dbtable=table, pushDownPredicate="false"), c=condition)
        found, plan = ours(f"rows({filtered}), plan({filtered})", o=server.options(dbtable=table), c=condition)
        assert found == expected and (found or "日本" in condition), condition
        scan = next(line for line in plan.splitlines() if "Scan " in line).replace('" ', "").replace("` ", "")
        assert (pushed in scan and "s<" not in scan) if pushed else "WHERE" not in scan, f"{condition}: {scan}"


def test_a_decimal_of_more_than_38_digits_is_rounded_only_to_a_type_that_was_chosen(ours, server, table):
    server.sql(f"CREATE TABLE {table} (n int, m decimal(50,10)); INSERT INTO {table} VALUES (1, 2), (2, 1.25)")
    options = server.options(dbtable=table)

    assert "DECIMAL(38,0), would round" in ours.refusal("rows(read(o))", o=options).replace("decimal", "DECIMAL")
    assert ours("rows(read(o).where('n = 1'))", o=options) == [(1, 2)]
    assert ours("rows(read(o))", o=options | {"customSchema": "m decimal(38,10)"}) == [(1, 2), (2, 1.25)]
    assert ours("rows(read(o))", o=options | {"customSchema": "m decimal(38,0)"}) == [(1, 2), (2, 1)]


def test_the_server_computes_only_the_rows_and_columns_that_are_needed(ours, postgres):
    o = postgres.options(query="SELECT n, 6 / n AS share FROM generate_series(0, 2) n")
    assert "division by zero" in ours.refusal("rows(read(o))", o=o)
    assert ours("rows(read(o).select('n')), read(o).count()", o=o) == ([(0,), (1,), (2,)], 3)
    assert ours("rows(read(o).where('n > 1'))", o=o) == [(2, 3)]
    assert " LIMIT 2 " in ours("plan(read(o).limit(2))", o=o)


def endless(server):
    """A query whose rows could never all be read."""
    if server.name == "mysql":
        return "SELECT seq AS n FROM seq_1_to_100000000000"
    return "SELECT generate_series(1, 100000000000) AS n"


def test_rows_stream(ours, server):
    o = server.options(query=endless(server), pushDownLimit="false")
    assert ours("rows(read(o).limit(2))", o=o) == [(1,), (2,)]


def test_wide_rows_are_read_and_written_in_little_memory(server, table):
    numbers = "seq_1_to_400" if server.name == "mysql" else "generate_series(1, 400) seq"
    source = server.options(query=f'SELECT repeat("x", 500000) AS s FROM {numbers}'.replace('"', "\\'"))
    ended = run_sql(
        f"""CREATE TEMPORARY VIEW wide USING jdbc {sql_options(source)};
        CREATE TABLE copy USING jdbc {sql_options(server.options(dbtable=table))} AS SELECT * FROM wide LIMIT 50;
        SELECT sum(length(s)) AS total FROM (SELECT s FROM wide UNION ALL SELECT s FROM copy)""",
        "--master=local-cluster[1,1,256]",
    )
    assert ended.stdout == "total\n225000000\n", ended.stderr


def test_each_reading_session_is_prepared(ours, server):
    statement, query = "SET @shop = 'north'", "SELECT concat(CAST(@shop AS char), n) AS s FROM one"
    if server.name == "postgresql":
        statement, query = "SET app.shop = 'north'", "SELECT current_setting('app.shop') || n AS s FROM one;"
    o = server.options(
        query=query, sessionInitStatement=statement, prepareQuery="WITH one AS (SELECT 1 AS n)", fetchsize=5
    )
    assert ours("rows(read(o))", o=o) == [("north1",)]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"dbtable": "absent"}, "a table is missing in"),
        ({"query": "SELECT 1 AS a", "password": "wrong"}, "refused the login"),
        ({"query": "SELECT 300 AS a", "customSchema": "a tinyint"}, "the column a does not fit tinyint"),
        (
            {
                "dbtable": "(SELECT 'x' AS s) q",
                "partitionColumn": "s",
                "lowerBound": 1,
                "upperBound": 2,
                "numPartitions": 2,
            },
            "must be a number, a date or a timestamp",
        ),
    ],
)
def test_a_read_that_fails_says_why(ours, server, more, words):
    assert words in ours.refusal("rows(read(o))", o=server.options(**more))
