"""Loads three days into a partitioned folder, and then reloads one of them."""

import os

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
from pyspark.sql.functions import col, lit

spark = SparkSession.builder.master("local[2]").getOrCreate()
TARGET = "lake/readings"


def batch(day, rows):
    return spark.range(rows).select(col("id").alias("sensor"), (col("id") * 1.5).alias("value"), lit(day).alias("day"))


def state(title):
    counts = spark.read.parquet(TARGET).groupBy("day").count().orderBy("day").collect()
    print(title, [(str(day), n) for day, n in counts])


batch("2026-02-01", 4).write.partitionBy("day").parquet(TARGET)
state("first")
try:
    batch("2026-02-01", 9).write.mode("errorifexists").partitionBy("day").parquet(TARGET)
except AnalysisException as e:
    print("refused:", e.getCondition())
batch("2026-02-01", 9).write.mode("ignore").partitionBy("day").parquet(TARGET)
state("ignore")
batch("2026-02-02", 5).union(batch("2026-02-03", 6)).write.save(
    TARGET, format="parquet", mode="append", partitionBy="day"
)
state("append")
spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
batch("2026-02-02", 2).write.mode("overwrite").partitionBy("day").parquet(TARGET)
state("dynamic")
print(sorted(name for name in os.listdir(TARGET) if name.startswith("day=")))
spark.conf.set("spark.sql.sources.partitionOverwriteMode", "static")
batch("2026-02-04", 3).repartition(3).write.mode("overwrite").partitionBy("day").option("compression", "gzip").parquet(
    TARGET
)
state("static")
print(spark.read.parquet(TARGET).schema.simpleString())

batch("2026-02-05", 3).write.saveAsTable("latest")
batch("2026-02-06", 2).write.insertInto("latest")
batch("2026-02-07", 1).write.mode("append").saveAsTable("latest")
print(spark.catalog.tableExists("latest"), spark.table("latest").count())
spark.sql("DROP TABLE latest")
