"""Scores rows with a model that is loaded once for each partition."""

from collections.abc import Iterator

import pandas
import pyarrow
import pyarrow.compute
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
loads = spark.sparkContext.accumulator(0)
rows = spark.range(0, 60_000, 1, 3).select("id", (F.col("id") % 7).alias("x"), F.concat(F.lit("r"), "id").alias("name"))


@F.pandas_udf("long")
def score(batches: Iterator[pandas.Series]) -> Iterator[pandas.Series]:
    loads.add(1)
    for values in batches:
        yield values * 3


@F.pandas_udf("long")
def above_least(batches: Iterator[tuple[pandas.Series, pandas.Series]]) -> Iterator[pandas.Series]:
    """It reads its whole partition before it gives anything."""
    sums = pandas.concat([a + b for a, b in batches])
    yield sums - sums.min()


@F.arrow_udf("string")
def shout(names: pyarrow.Array) -> pyarrow.Array:
    return pyarrow.compute.utf8_upper(names)


print(rows.select(F.sum(score("x"))).first()[0], loads.value)
shifted = rows.withColumn("shifted", above_least("id", score("x")) + 1)
print(shifted.agg(F.max("shifted"), F.min("shifted")).first())
shifted.where("id % 19999 = 0").withColumn("loud", shout("name")).orderBy("id").show()
print(rows.where(score("x") > 15).groupBy(score("x").alias("s")).count().collect())
print(rows.alias("a").join(spark.range(4).alias("b"), score(F.col("a.id")) == F.col("b.id")).count())


def adults(frames):
    for frame in frames:
        yield frame[frame.x > 5].assign(tags=lambda kept: kept.name.map(list))


mapped = rows.mapInPandas(adults, "id long, x long, name string, tags array<string>")
mapped.printSchema()
print(mapped.count(), mapped.where("id > 59990").collect(), mapped.limit(2).collect())


def sizes(batches):
    yield pyarrow.RecordBatch.from_pydict({"n": [sum(batch.num_rows for batch in batches)]})


print(rows.mapInArrow(sizes, "n long").collect(), rows.mapInArrow(sizes, "n long").where("n < 5").collect())
nested = spark.sql(
    "SELECT named_struct('a', 1, 'b', array(DATE'2026-01-01')) AS s, map('k', 1.5D) AS m, CAST(1.5 AS DECIMAL(4, 2)) AS d"
)
print(nested.mapInPandas(lambda frames: frames, nested.schema).collect() == nested.collect())


@F.pandas_udf("long")
def short(batches: Iterator[pandas.Series]) -> Iterator[pandas.Series]:
    yield next(batches)


try:
    rows.select(short("x")).collect()
except Exception as error:
    print(type(error).__name__)


@F.arrow_udf("long")
def hour(times: pyarrow.Array) -> pyarrow.Array:
    return pyarrow.compute.hour(times)


def zones(batches):
    for batch in batches:
        yield pyarrow.RecordBatch.from_pydict({"zone": [batch.column("s").type[0].type.value_type.tz]})


spark.conf.set("spark.sql.session.timeZone", "America/New_York")
late = spark.sql(
    "SELECT at, named_struct('times', array(at)) AS s FROM VALUES (TIMESTAMP'2026-01-01 22:00:00') AS t(at)"
)
print(late.select(hour("at")).first(), late.mapInArrow(zones, "zone string").first())

spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 7)
twenty = spark.range(0, 20, 1, 1)
print(twenty.mapInPandas(lambda frames: (pandas.DataFrame([len(frame)]) for frame in frames), "n int").collect())
print(twenty.select(F.max(F.pandas_udf(lambda ids: ids * 0 + len(ids), "long")("id").alias("n"))).first()[0])
spark.conf.set("spark.sql.execution.pandas.convertToArrowArraySafely", False)
print(twenty.select(F.pandas_udf(lambda ids: ids + 1.7, "int")("id")).first()[0])
spark.conf.set("spark.sql.legacy.execution.pandas.groupedMap.assignColumnsByName", False)
print(twenty.groupBy().applyInPandas(lambda _: pandas.DataFrame({"b": [1], "a": [2]}), "a int, b int").first())
