"""Fits a line to each sensor's readings, and matches them with its calibrations."""

import numpy
import pandas
import pyarrow
import pyarrow.compute
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
readings = spark.range(0, 40_000, 1, 3).selectExpr(
    "CASE WHEN id % 10 < 7 THEN 'hot' WHEN id % 10 < 9 THEN 's' || id % 4 END AS sensor",
    "TIMESTAMP'2026-01-01' + make_dt_interval(0, 0, CAST(id AS INT)) AS at",
    "id AS tick",
    "id * 2 + 5 AS level",
)


def fit(key, rows):
    slope, _ = numpy.polyfit(rows.tick, rows.level, 1)
    return pandas.DataFrame({"n": [len(rows)], "sensor": key[0], "slope": round(slope, 3), "last": rows["at"].max()})


readings.groupBy("sensor").applyInPandas(fit, "sensor string, n int, slope double, last timestamp").orderBy(
    "sensor"
).show()
centred = readings.groupBy(F.col("tick") % 2000).applyInPandas(
    lambda rows: rows.assign(level=rows.level - rows.level.min()), readings.schema
)
print(centred.agg(F.count("*"), F.sum("level"), F.max("at")).first())
readings.groupBy().applyInPandas(
    lambda rows: pandas.DataFrame([[len(rows), str(list(rows.dtypes))]]), "n long, types string"
).show(truncate=False)
print(readings.groupBy("sensor").applyInPandas(lambda rows: pandas.DataFrame(), "x int").count())
print(readings.where("tick < 0").groupBy("sensor").applyInPandas(lambda rows: rows, readings.schema).count())

zeros = spark.createDataFrame([(0.0, 1), (-0.0, 2), (float("nan"), 3), (float("nan"), 4), (None, 5)], "k double, v int")
print(
    sorted(zeros.groupBy("k").applyInPandas(lambda rows: pandas.DataFrame({"v": [rows.v.sum()]}), "v long").collect())
)


def largest(key, table):
    return pyarrow.table(
        {"top": [pyarrow.compute.max(table["level"]).as_py()], "sensor": pyarrow.array([key[0].as_py()], "string")}
    )


readings.groupBy("sensor").applyInArrow(largest, "sensor string, top long").orderBy("top").show()

calibrations = spark.createDataFrame(
    [("hot", 0, 1.0), ("hot", 20_000, 1.5), ("s1", 0, 2.0), ("gone", 0, 9.0), (None, 9, 3.0)],
    "name string, tick long, factor double",
)


def calibrate(key, left, right):
    both = pandas.merge_asof(left.sort_values("tick"), right.sort_values("tick"), on="tick")
    return pandas.DataFrame([(key[0], len(left), len(right), both.factor.sum())])


sides = readings.groupBy("sensor").cogroup(calibrations.groupBy("name"))
sides.applyInPandas(calibrate, "sensor string, l int, r int, factors double").orderBy("sensor").show()
sides.applyInArrow(lambda left, right: pyarrow.table({"n": [left.num_rows - right.num_rows]}), "n long").orderBy(
    "n"
).show()

for function in (lambda rows: rows.level, lambda rows: rows[["tick"]], lambda rows: rows[["level", "tick"]]):
    try:
        readings.groupBy("sensor").applyInPandas(function, "level long").collect()
    except Exception as error:
        print(type(error).__name__)
