"""Firesteel and deltalake take turns to change a table at random. Both of them, and DuckDB, must read what a model has.

firesteel python random_series.py SEED STEPS
"""

from __future__ import annotations

import math
import operator
import os
import random
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import deltalake
import duckdb
import duckdb_extension_delta
import pyarrow as pa
from delta import DeltaTable
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

Row = dict[str, Any]
# A method that changes the table, and the programs from which one is drawn to do it.
Change = tuple[Callable[[str], None], list[str]]

FIRESTEEL, DELTALAKE, DUCKDB = "Firesteel", "deltalake", "DuckDB"
TIMESTAMP = pa.timestamp("us", "UTC")
# Statistics keep only the start of a long string, and the milliseconds of a time.
LONG_STRINGS = ["", "a", "é", "k" * 32, "k" * 33, "k" * 80 + "a", "k" * 80 + "z", "k" * 31 + "😀😀", "\U0010ffff" * 70]
TIMES = [
    datetime(1969, 12, 31, 23, 59, 59, 999_500, UTC),
    datetime(2024, 3, 31, 1, 30, 0, 0, UTC),
    datetime(2024, 3, 31, 1, 30, 0, 1, UTC),
    datetime(2024, 3, 31, 1, 30, 0, 999, UTC),
    datetime(2024, 10, 27, 0, 30, 0, 123_456, UTC),
]
DAYS = [date(1900, 1, 1), date(1969, 12, 31), date(2024, 2, 29), date(9999, 12, 31)]
# A double cannot tell the large ones apart.
AMOUNTS = [Decimal(text) for text in ["-0.01", "0.00", "1.10", "12345678901234567890.01", "12345678901234567890.02"]]

# Each column's type, and the values that it takes besides NULL.
COLUMNS: dict[str, tuple[Any, list[Any]]] = {
    "place": (pa.string(), ["plain", "a b", "a/b=c", "100%", "%20", "x+y:z", "it's", "Zürich #1?", "null"]),
    "day": (pa.date32(), DAYS),
    "n": (pa.int32(), [-(2**31), -1, 0, 7, 2**31 - 1]),
    "flag": (pa.bool_(), [False, True]),
    "moment": (TIMESTAMP, TIMES),
    "price": (pa.decimal128(5, 2), [Decimal("0.00"), Decimal("1.10"), Decimal("999.99")]),
    "amount": (pa.decimal128(30, 2), AMOUNTS),
    "ratio": (pa.float64(), [-1e300, -0.5, 0.1, 2.0, math.inf]),
    "note": (pa.string(), LONG_STRINGS),
    "bytes": (pa.binary(), [b"", b"\x00\xff"]),
    "info": (
        pa.struct([("size", pa.int64()), ("word", pa.string())]),
        [{"size": size, "word": word} for size in [None, 1, 2**53 + 1] for word in [None, "w"]],
    ),
    "tags": (pa.list_(pa.string()), [[], [None], ["a", "b"]]),
    "counts": (pa.map_(pa.string(), pa.int32()), [[], [("a", None)], [("a", 1), ("b", 2)]]),
}
PARTITIONINGS = [["place"], ["day", "flag"], [], ["moment"], ["n", "place"], ["price"]]
COMPARABLE = ["place", "day", "n", "flag", "moment", "price", "amount", "ratio", "note"]
COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
IDS = 60


def literal(value: Any, program: str) -> str:
    match value:
        case None:
            return "NULL"
        case str():
            return "'" + value.replace("'", "\\'" if program == FIRESTEEL else "''") + "'"
        case datetime() if program == DELTALAKE:
            return f"'{value.isoformat()}'"
        case datetime():
            return f"{'TIMESTAMPTZ' if program == DUCKDB else 'TIMESTAMP'} '{value.isoformat()}'"
        case date():
            return f"DATE '{value}'"
        case Decimal():
            return f"CAST('{value}' AS DECIMAL(30, 2))"
        case float():
            return f"CAST('{value}' AS DOUBLE)"
    return str(value)


@dataclass
class Condition:
    """`sql` takes the program that will read it, and what to put before a column. `holds` gives None for NULL."""

    sql: Callable[[str, str], str]
    holds: Callable[[Row], bool | None]


ALWAYS = Condition(lambda program, prefix: "true", lambda row: True)


def field_of(row: Row, column: str) -> Any:
    name, _, inner = column.partition(".")
    return row[name][inner] if inner and row[name] else row[name]


def comparison(column: str, sign: str, value: Any) -> Condition:
    return Condition(
        lambda program, prefix: f"{prefix}{column} {sign} {literal(value, program)}",
        lambda row: None if field_of(row, column) is None else COMPARISONS[sign](field_of(row, column), value),
    )


def is_null(column: str) -> Condition:
    return Condition(lambda program, prefix: f"{prefix}{column} IS NULL", lambda row: field_of(row, column) is None)


def negation(inner: Condition) -> Condition:
    return Condition(
        lambda program, prefix: f"NOT ({inner.sql(program, prefix)})",
        lambda row: None if inner.holds(row) is None else not inner.holds(row),
    )


def junction(word: str, left: Condition, right: Condition) -> Condition:
    decisive = word == "OR"

    def holds(row: Row) -> bool | None:
        sides = [left.holds(row), right.holds(row)]
        if decisive in sides:
            return decisive
        return None if None in sides else not decisive

    return Condition(
        lambda program, prefix: f"({left.sql(program, prefix)}) {word} ({right.sql(program, prefix)})", holds
    )


@dataclass
class Clause:
    """One WHEN of a MERGE. Its condition is about the source's row, or about the target's if there is none."""

    rows: str
    action: str
    condition: Condition
    # The columns that it takes from the source, with None for all of them.
    columns: list[str] | None = None


@dataclass
class Version:
    schema: Any
    rows: list[Row]


def assert_same(what: str, found: Any, expected: list[Row], columns: list[str]) -> None:
    """`found` is an Arrow table."""
    assert found.column_names == columns, f"{what} has the columns {found.column_names}, and not {columns}"
    # Python prints equal times differently if their zones differ.
    types = [field.with_type(TIMESTAMP) if pa.types.is_timestamp(field.type) else field for field in found.schema]
    texts = Counter(str(row) for row in found.cast(pa.schema(types)).to_pylist())
    whole = pa.Table.from_pylist(expected, pa.schema(types))
    wanted = Counter(str(row) for row in whole.to_pylist())
    lines = [f"lacks {row}" for row in wanted - texts] + [f"has too {row}" for row in texts - wanted]
    assert not lines, "\n".join([f"{what} differs from the model:", *lines])


class Series:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.path = os.path.abspath(f"table {seed}")
        self.name = f"delta.`{self.path}`"
        self.partitioned_by = PARTITIONINGS[seed % len(PARTITIONINGS)]
        self.schema = pa.schema([("id", pa.int64()), *((name, kind) for name, (kind, _) in COLUMNS.items())])
        self.rows: list[Row] = []
        # The versions whose files have not been vacuumed.
        self.versions: dict[int, Version] = {}

        self.spark = SparkSession.builder.getOrCreate()
        self.spark.conf.set("spark.sql.session.timeZone", self.random.choice(["UTC", "Europe/Berlin"]))
        self.spark.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
        self.duckdb = duckdb.connect(config={"autoinstall_known_extensions": False})
        [extension] = Path(duckdb_extension_delta.__path__[0]).rglob("delta.duckdb_extension")
        self.duckdb.load_extension(str(extension))

    def value(self, column: str) -> Any:
        values = COLUMNS[column][1] if column in COLUMNS else [1, 2, 3]
        return self.random.choice([None, *values])

    def new_rows(self, most: int = 8) -> list[Row]:
        """Their ids differ from each other, but may be in the table."""
        ids = self.random.sample(range(IDS), self.random.randint(1, most))
        return [{"id": id} | {column: self.value(column) for column in self.schema.names[1:]} for id in ids]

    def condition(self, columns: list[str], depth: int = 2) -> Condition:
        column = self.random.choice(columns)
        dice = self.random.random()
        if depth and dice < 0.3:
            sides = [self.condition(columns, depth - 1) for _ in range(2)]
            return junction(self.random.choice(["AND", "OR"]), *sides)
        if depth and dice < 0.4:
            return negation(self.condition(columns, depth - 1))
        if dice < 0.5:
            return is_null(column)
        others = {"id": list(range(IDS)), "info.size": [1, 2**53, 2**53 + 1]}
        values = COLUMNS[column][1] if column in COLUMNS else others.get(column, [1, 2, 3])
        return comparison(column, self.random.choice(list(COMPARISONS)), self.random.choice(values))

    def any_condition(self, program: str) -> Condition:
        added = self.schema.names[1 + len(COLUMNS) :]
        # deltalake cannot overwrite by a nested field.
        nested = [] if program == DELTALAKE else ["info.size"]
        return self.condition(["id", *COMPARABLE, *nested, *added])

    def arrow(self, rows: list[Row]) -> Any:
        return pa.Table.from_pylist(rows, self.schema)

    def frame(self, rows: list[Row]) -> Any:
        return self.spark.createDataFrame(self.arrow(rows), from_arrow_schema(self.schema))

    def writer(self, rows: list[Row]) -> Any:
        return self.frame(rows).write.format("delta")

    def peer(self) -> Any:
        return deltalake.DeltaTable(self.path)

    def sql(self, statement: str) -> None:
        print(f"  {statement}")
        self.spark.sql(statement)

    def create(self, program: str) -> None:
        self.rows = self.new_rows()
        properties = {"delta.checkpointInterval": "4"}
        if program == FIRESTEEL:
            self.writer(self.rows).partitionBy(*self.partitioned_by).options(**properties).save(self.path)
        else:
            rows = self.arrow(self.rows)
            deltalake.write_deltalake(self.path, rows, partition_by=self.partitioned_by, configuration=properties)

    def append(self, program: str) -> None:
        rows = self.new_rows()
        if program == FIRESTEEL:
            self.writer(rows).mode("append").save(self.path)
        else:
            deltalake.write_deltalake(self.path, self.arrow(rows), mode="append")
        self.rows = self.rows + rows

    def overwrite(self, program: str) -> None:
        self.rows = self.new_rows(20)
        if program == FIRESTEEL:
            self.writer(self.rows).mode("overwrite").save(self.path)
        else:
            deltalake.write_deltalake(self.path, self.arrow(self.rows), mode="overwrite")

    def replace_where(self, program: str) -> None:
        condition = self.any_condition(program)
        text = condition.sql(program, "")
        print(f"  {text}")
        rows = [row for row in self.new_rows(12) if condition.holds(row)]
        if program == FIRESTEEL:
            self.writer(rows).mode("overwrite").option("replaceWhere", text).save(self.path)
        else:
            deltalake.write_deltalake(self.path, self.arrow(rows), mode="overwrite", predicate=text)
        self.rows = [row for row in self.rows if not condition.holds(row)] + rows

    def overwrite_partitions(self, program: str) -> None:
        def partition(row: Row) -> list[Any]:
            return [row[column] for column in self.partitioned_by]

        rows = self.new_rows(4)
        self.writer(rows).mode("overwrite").option("partitionOverwriteMode", "dynamic").save(self.path)
        self.rows = [row for row in self.rows if partition(row) not in map(partition, rows)] + rows

    def delete(self, program: str) -> None:
        condition = junction("AND", self.any_condition(program), self.any_condition(program))
        text = condition.sql(program, "")
        print(f"  {text}")
        if program == DELTALAKE:
            self.peer().delete(text)
        elif self.random.random() < 0.5:
            DeltaTable.forPath(self.spark, self.path).delete(text)
        else:
            self.spark.sql(f"DELETE FROM {self.name} WHERE {text}")
        self.rows = [row for row in self.rows if not condition.holds(row)]

    def update(self, program: str) -> None:
        condition = self.any_condition(program)
        text = condition.sql(program, "")
        values = {column: self.value(column) for column in self.random.sample(COMPARABLE, 2)}
        assignments = {column: literal(value, program) for column, value in values.items()}
        assignments["id"] = f"(id + 1) % {IDS}"
        print(f"  {assignments} where {text}")
        if program == DELTALAKE:
            self.peer().update(assignments, predicate=text)
        elif self.random.random() < 0.5:
            DeltaTable.forPath(self.spark, self.path).update(text, assignments)
        else:
            pairs = ", ".join(f"{column} = {value}" for column, value in assignments.items())
            self.spark.sql(f"UPDATE {self.name} SET {pairs} WHERE {text}")
        self.rows = [row | values | {"id": (row["id"] + 1) % IDS} if condition.holds(row) else row for row in self.rows]

    def clauses(self, program: str) -> list[Clause]:
        kinds = {
            "MATCHED": ["UPDATE", "DELETE"],
            "NOT MATCHED": ["INSERT", "INSERT"],
            "NOT MATCHED BY SOURCE": ["UPDATE", "DELETE"],
        }
        clauses: list[Clause] = []
        while not clauses:
            for rows, actions in kinds.items():
                chosen = self.random.sample(actions, self.random.randint(0, 2))
                for action in chosen:
                    some = ["id", *self.random.sample(self.schema.names[1:], 3)]
                    clauses.append(Clause(rows, action, self.any_condition(program), self.random.choice([None, some])))
                if chosen and rows != "NOT MATCHED BY SOURCE" and self.random.random() < 0.6:
                    clauses[-1].condition = ALWAYS
        return clauses

    def merge(self, program: str) -> None:
        source = self.new_rows(20)
        clauses = self.clauses(program)
        # A condition on the target alone lets files be skipped.
        narrowing = self.random.choice([ALWAYS, self.any_condition(program)])
        on = f"t.id = s.id AND ({narrowing.sql(program, 't.')})"
        if program == FIRESTEEL:
            self.frame(source).createOrReplaceTempView("source")
            self.sql(f"MERGE INTO {self.name} t USING source s ON {on} {' '.join(map(clause_sql, clauses))}")
        else:
            print(f"  {on} {' '.join(map(clause_sql, clauses))}")
            merger = self.peer().merge(self.arrow(source), on, source_alias="s", target_alias="t")
            for clause in clauses:
                add_clause(merger, clause)
            merger.execute()
        self.rows = merged(self.rows, source, narrowing, clauses)

    def add_column(self, program: str) -> None:
        column = f"added{len(self.schema)}"
        self.schema = self.schema.append(pa.field(column, pa.int64()))
        rows = self.new_rows()
        if program == DELTALAKE:
            self.peer().alter.add_columns(deltalake.Field(column, "long"))
            rows = []
        elif self.random.random() < 0.5:
            self.writer(rows).mode("append").option("mergeSchema", True).save(self.path)
        else:
            self.sql(f"ALTER TABLE {self.name} ADD COLUMN {column} BIGINT")
            rows = []
        self.rows = [row | {column: None} for row in self.rows] + rows

    def optimize(self, program: str) -> None:
        if program == FIRESTEEL:
            self.sql(f"OPTIMIZE {self.name}{self.random.choice(['', ' ZORDER BY (id, note)'])}")
        else:
            self.peer().optimize.compact()

    def restore(self, program: str) -> None:
        # deltalake does not restore the columns.
        candidates = [
            number
            for number, version in list(self.versions.items())[:-1]
            if program == FIRESTEEL or version.schema == self.schema
        ]
        if not candidates:
            return
        number = self.random.choice(candidates)
        if program == FIRESTEEL:
            self.sql(f"RESTORE TABLE {self.name} TO VERSION AS OF {number}")
        else:
            self.peer().restore(number)
        self.schema, self.rows = self.versions[number].schema, self.versions[number].rows

    def vacuum(self, program: str) -> None:
        self.versions.clear()
        if program == DELTALAKE:
            self.peer().vacuum(0, dry_run=False, enforce_retention_duration=False)
            return
        self.sql(f"VACUUM {self.name} RETAIN 0 HOURS")
        left = [file for file in Path(self.path).rglob("*.parquet") if file.parent.name != "_delta_log"]
        assert len(left) == len(self.peer().file_uris()), left

    def checkpoint(self, program: str) -> None:
        self.peer().create_checkpoint()

    def read(self, program: str, number: int | None, condition: Condition) -> Any:
        where = condition.sql(program, "")
        if program == FIRESTEEL:
            travel = "" if number is None else f"VERSION AS OF {number}"
            return self.spark.sql(f"SELECT * FROM {self.name} {travel} WHERE {where}").toArrow()
        if program == DELTALAKE:
            query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(self.path, number))
            return pa.table(query.execute(f"SELECT * FROM t WHERE {where}").read_all())
        return self.duckdb.execute(f"SELECT * FROM delta_scan(?) WHERE {where}", [self.path]).to_arrow_table()

    def check(self) -> None:
        self.versions[self.peer().version()] = Version(self.schema, self.rows)
        for program in [FIRESTEEL, DELTALAKE, DUCKDB]:
            for condition in [ALWAYS, *(self.any_condition(program) for _ in range(3))]:
                rows = [row for row in self.rows if condition.holds(row)]
                what = f"what {program} reads where {condition.sql(program, '')}"
                assert_same(what, self.read(program, None, condition), rows, self.schema.names)
        assert self.spark.read.format("delta").load(self.path).count() == len(self.rows)

        number, version = self.random.choice(list(self.versions.items()))
        for program in [FIRESTEEL, DELTALAKE]:
            what = f"what {program} reads of version {number}"
            assert_same(what, self.read(program, number, ALWAYS), version.rows, version.schema.names)

    def run(self, steps: int) -> None:
        either = [FIRESTEEL, FIRESTEEL, DELTALAKE]
        changes: list[Change] = [
            *[(self.append, either), (self.merge, either)] * 3,
            *[(self.update, either), (self.delete, either), (self.replace_where, either)] * 2,
            (self.overwrite, either),
            (self.overwrite_partitions, [FIRESTEEL]),
            (self.add_column, either),
            (self.optimize, either),
            (self.restore, either),
            (self.vacuum, either),
            (self.checkpoint, [DELTALAKE]),
        ]
        # Each round has every kind of change.
        plan: list[Change] = [(self.create, either)]
        while len(plan) < steps:
            plan += self.random.sample(changes, len(changes))
        for step, (change, programs) in enumerate(plan[:steps]):
            program = self.random.choice(programs)
            print(f"{step}: {change.__name__} by {program}")
            change(program)
            self.check()
        assert list(Path(self.path).glob("_delta_log/*.checkpoint.parquet"))
        print(f"{steps} steps agree, up to version {max(self.versions)}")


def side_of(clause: Clause) -> str:
    return "t." if clause.rows == "NOT MATCHED BY SOURCE" else "s."


def assignments_of(clause: Clause) -> dict[str, str] | None:
    if clause.rows == "NOT MATCHED BY SOURCE":
        return {"note": "t.place", "place": "'left over'"}
    return None if clause.columns is None else {column: f"s.{column}" for column in clause.columns}


def clause_sql(clause: Clause) -> str:
    condition = "" if clause.condition is ALWAYS else f" AND ({clause.condition.sql(FIRESTEEL, side_of(clause))})"
    values = assignments_of(clause)
    if clause.action == "DELETE":
        action = "DELETE"
    elif values is None:
        action = "INSERT *" if clause.action == "INSERT" else "UPDATE SET *"
    elif clause.action == "INSERT":
        action = f"INSERT ({', '.join(values)}) VALUES ({', '.join(values.values())})"
    else:
        action = "UPDATE SET " + ", ".join(f"{column} = {value}" for column, value in values.items())
    return f"WHEN {clause.rows}{condition} THEN {action}"


def add_clause(merger: Any, clause: Clause) -> None:
    method = f"when {clause.rows} {clause.action}".lower().replace(" ", "_")
    predicate = None if clause.condition is ALWAYS else clause.condition.sql(DELTALAKE, side_of(clause))
    values = assignments_of(clause)
    if clause.action == "DELETE":
        getattr(merger, method)(predicate=predicate)
    elif values is None:
        getattr(merger, f"{method}_all")(predicate=predicate)
    else:
        getattr(merger, method)(values, predicate=predicate)


def merged(target: list[Row], source: list[Row], narrowing: Condition, clauses: list[Clause]) -> list[Row]:
    def first(rows: str, row: Row) -> Clause | None:
        return next((clause for clause in clauses if clause.rows == rows and clause.condition.holds(row)), None)

    def taken(clause: Clause, row: Row) -> Row:
        return {column: row[column] for column in clause.columns or row}

    by_id = {row["id"]: row for row in source}
    matched_ids = set()
    result = []
    for old in target:
        new = by_id.get(old["id"]) if narrowing.holds(old) else None
        if new:
            matched_ids.add(new["id"])
        clause = first("MATCHED", new) if new else first("NOT MATCHED BY SOURCE", old)
        if clause is None:
            result.append(old)
        elif clause.action == "UPDATE":
            result.append(old | (taken(clause, new) if new else {"note": old["place"], "place": "left over"}))
    for new in source:
        if new["id"] not in matched_ids and (clause := first("NOT MATCHED", new)):
            result.append(dict.fromkeys(new) | taken(clause, new))
    return result


if __name__ == "__main__":
    Series(int(sys.argv[1])).run(int(sys.argv[2]))
