"""What only a DataFrame's reader or writer can ask for."""

import bz2
import random
from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import orc
from pyspark.sql import SparkSession


def test_a_file_that_is_given_twice_is_read_twice(spark: SparkSession, tmp_path: Path) -> None:
    (tmp_path / "a").write_text("a\n")
    (tmp_path / "b").write_text("b\n")

    rows = spark.read.text([str(tmp_path / "a"), str(tmp_path)]).collect()

    assert sorted(row.value for row in rows) == ["a", "a", "b"]


def test_the_default_format_is_the_sessions(spark: SparkSession, tmp_path: Path) -> None:
    spark.conf.set("spark.sql.sources.default", "json")

    spark.range(1).coalesce(1).write.save(str(tmp_path / "out"))

    assert [path.read_text() for path in (tmp_path / "out").glob("*.json")] == ['{"id":0}\n']
    assert spark.read.load(str(tmp_path / "out")).collect() == [(0,)]


def test_an_rdd_reads_and_writes_bzip2(spark: SparkSession, tmp_path: Path) -> None:
    (tmp_path / "in.bz2").write_bytes(bz2.compress(b"a\n") + bz2.compress(b"b\n"))

    lines = spark.sparkContext.textFile(str(tmp_path / "in.bz2"))
    lines.saveAsTextFile(str(tmp_path / "out"), "org.apache.hadoop.io.compress.BZip2Codec")

    assert b"".join(bz2.decompress(path.read_bytes()) for path in (tmp_path / "out").glob("*.bz2")) == b"a\nb\n"


def test_orc_with_integers_in_every_encoding(spark: SparkSession, tmp_path: Path) -> None:
    draw = random.Random(1)

    def runs(bits: int) -> list[int | None]:
        """Repeats, steps, and small numbers with a few large ones among them."""
        most = 2 ** (bits - 1) - 1
        values: list[int | None] = []
        while len(values) < 20_000:
            length = draw.randint(1, min(most - 9, 600))
            highest = most - length - 9
            base = draw.choice([-most - 1, highest, 0, draw.randint(-most, highest)])
            choices: list[list[int | None]] = [
                [base] * length,
                [*range(base, base + length)],
                [
                    draw.randint(-most, most) if draw.random() < 0.03 else base + draw.randint(0, 9)
                    for _ in range(length)
                ],
                [draw.choice([None, draw.randint(-most - 1, most)]) for _ in range(length)],
            ]
            values += draw.choice(choices)
        return values[:20_000]

    table = pa.table({f"n{bits}": pa.array(runs(bits), f"int{bits}") for bits in [8, 16, 32, 64]})
    orc.write_table(table, tmp_path / "f", stripe_size=1 << 16, compression="zstd")

    assert spark.read.orc(str(tmp_path / "f")).toArrow().to_pydict() == table.to_pydict()


@pytest.mark.parametrize("version", ["0.11", "0.12"])
def test_orc_with_lists_and_fractions_in_every_encoding(spark: SparkSession, tmp_path: Path, version: str) -> None:
    draw = random.Random(2)
    rising = sorted(draw.sample(range(900), 600))
    spiky = [900 if draw.random() < 0.01 else draw.randint(3, 6) for _ in range(2000)]
    sizes = [*[2] * 5, *[0] * 600, *range(600), *rising, *reversed(rising), *spiky, *draw.choices(range(99), k=600)]
    times = pa.array([size * 1001 for size in sizes], pa.timestamp("us", "UTC"))
    table = pa.table({"list": [[True] * size for size in sizes], "at": times})
    orc.write_table(table, tmp_path / "f", file_version=version)

    rows = spark.read.orc(str(tmp_path / "f")).selectExpr("size(list)", "unix_micros(at)").collect()

    assert rows == [(size, size * 1001) for size in sizes]


def test_orc_with_many_columns_and_with_large_values(spark: SparkSession, tmp_path: Path) -> None:
    orc.write_table(pa.table({f"c{at}": [at, None] for at in range(2000)}), tmp_path / "wide")
    orc.write_table(pa.table({"s": [str(at) * 5_000_000 for at in range(9)]}), tmp_path / "large", compression="zstd")

    assert spark.read.orc(str(tmp_path / "wide")).first() == tuple(range(2000))
    assert spark.read.orc(str(tmp_path / "large")).selectExpr("sum(length(s))").collect() == [(45_000_000,)]


def test_old_dates_in_orc_from_pyarrow_are_read_as_written(spark: SparkSession, tmp_path: Path) -> None:
    days = [date(1, 1, 1), date(1000, 3, 1), date(1582, 10, 10), date(2026, 1, 31)]
    orc.write_table(pa.table({"day": days}), tmp_path / "f")

    frame = spark.read.orc(str(tmp_path / "f"))

    assert [row.day for row in frame.collect()] == days
    assert frame.where("day = DATE'0001-01-01'").count() == 1


def test_orc_with_a_string_that_is_not_utf8_is_not_skipped_as_corrupt(spark: SparkSession, tmp_path: Path) -> None:
    latin1 = pa.array(["café".encode("latin1")]).view(pa.string())
    orc.write_table(pa.table({"s": latin1}), tmp_path / "f")

    with pytest.raises(Exception, match="cannot read .* as ORC"):
        spark.read.option("ignoreCorruptFiles", True).orc(str(tmp_path / "f")).collect()
