"""Totals of trips by zone and month. Usage: main.py INPUT OUTPUT [TRIPS]. It makes INPUT if that is missing."""

import sys

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F

source, target = sys.argv[1:3]
size = int(sys.argv[3]) if len(sys.argv) > 3 else 50_000
spark = SparkSession.builder.appName("trip-totals").getOrCreate()

path = spark._jvm.org.apache.hadoop.fs.Path(source)
if not path.getFileSystem(spark._jsc.hadoopConfiguration()).exists(path):
    spark.range(0, size, 1, 8).selectExpr(
        "id AS trip",
        "cast(id * 7919 % 13 AS int) AS zone",
        "date_add(date'2026-01-01', cast(id % 90 AS int)) AS day",
        "cast(id * 31 % 4000 / 100 + 2.5 AS decimal(7, 2)) AS fare",
    ).write.parquet(source)

trips = spark.read.parquet(source).dropDuplicates()
totals = (
    trips.groupBy("zone", F.date_format("day", "yyyy-MM").alias("month"))
    .agg(F.count("*").alias("trips"), F.sum("fare").alias("fares"))
    .withColumn("rank", F.dense_rank().over(Window.partitionBy("month").orderBy(F.desc("fares"))))
)
totals.write.mode("append").partitionBy("month").parquet(target)

written = spark.read.parquet(target)
written.where("rank <= 2").orderBy("month", "rank", "zone").show()
print("trips:", written.agg(F.sum("trips")).first()[0])
spark.stop()
