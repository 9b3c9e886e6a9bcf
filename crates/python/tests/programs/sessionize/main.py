"""Cuts a clickstream into visits that end after thirty idle minutes."""

from datetime import datetime, timedelta

import pyspark.sql.functions as F
from pyspark.sql import SparkSession, Window

spark = SparkSession.builder.appName("sessionize").getOrCreate()
print("shuffle partitions:", spark.conf.get("spark.sql.shuffle.partitions"))

start = datetime(2026, 3, 28, 22, 0)
clicks = spark.createDataFrame(
    [(f"u{n % 3}", start + timedelta(minutes=n * n % 211), f"/page/{n % 5}") for n in range(40)],
    ["user", "ts", "url"],
)
by_user = Window.partitionBy("user").orderBy("ts", "url")
visits = (
    clicks.withColumn("previous", F.lag("ts").over(by_user))
    .withColumn("gap", F.unix_timestamp("ts") - F.unix_timestamp("previous"))
    .withColumn("is_new", F.when(F.col("gap").isNull() | (F.col("gap") > 1800), 1).otherwise(0))
    .withColumn("visit", F.sum("is_new").over(by_user.rowsBetween(Window.unboundedPreceding, Window.currentRow)))
)
report = visits.groupBy("user", "visit").agg(
    F.min("ts").alias("began"),
    (F.max("ts").cast("long") - F.min("ts").cast("long")).alias("seconds"),
    F.sort_array(F.collect_set("url")).alias("pages"),
)
report.orderBy("user", "visit").show(50, truncate=False)
hourly = clicks.groupBy(F.window("ts", "1 hour")).count().select("window.start", "window.end", "count")
for row in hourly.orderBy("start").collect():
    print(row.start.isoformat(), row["end"], row["count"])
