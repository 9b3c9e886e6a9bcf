"""Rolls sensor readings up into overlapping windows, and leaves a note for each site."""

from datetime import date, datetime, timedelta

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
start = datetime(2026, 1, 31, 23, 20)
readings = spark.createDataFrame(
    [("ab"[n % 2], start + timedelta(minutes=9 * n) if n else None, n * 0.1, n % 3, n * n, 50 - n) for n in range(12)],
    "site string, at timestamp, heat double, errors int, load long, volts int",
)
sliding = readings.groupBy(F.window("at", "1 hour", "25 minutes", "5 minutes").alias("span")).agg(F.sum("load"))
sliding.printSchema()
sliding.orderBy("span").show(truncate=False)
readings.select("site", F.window(F.col("at").cast("timestamp_ntz"), "1 day")).distinct().sort("site", "window").show(
    9, False
)

readings.groupBy("site").agg({"volts": "min", "heat": "mean", "*": "count"}).orderBy("site").show()
readings.agg({"volts": "min", "heat": "std", "errors": "sum", "load": "max", "site": "count", "at": "max"}).show()
by_day = readings.withColumn("day", F.to_date("at")).groupBy("site")
by_day.pivot("day", [date(2026, 2, 1), date(2026, 1, 31)]).count().orderBy("site").show()
worst = readings.toPandas()["load"].max()
print(readings.where(readings.load >= worst).count(), readings.dropDuplicates(["site", "errors"]).count())
readings.select("volts").summary(["mean", "stddev"]).show()
print(readings.select("errors").replace(0, None).fillna({"errors": "7"}).groupBy().sum().first())

known = spark.createDataFrame([(0,), (2,)], ["code"]).where(F.col("code") == F.col("errors").outer())
print(readings.where(known.exists()).count(), readings.select("site", "errors").limit(1).toJSON().first())

notes = readings.where("errors = 2").select(
    F.when(F.col("load") > 4, F.concat("site", F.lit(" é"))).alias("note"), "site"
)
notes.coalesce(1).write.mode("default").partitionBy("site").text("notes", compression="gzip")
print(sorted(spark.read.text("notes").collect()))
print(sorted(spark.read.text("notes", wholetext=True).collect()))
try:
    readings.select("load").write.text("numbers")
except AnalysisException as e:
    print(e.getCondition())
spark.read.json(spark.sparkContext.parallelize(['{"site": "a", "limits": {"heat": 1.5}}', '{"site": "b"}'])).show()
