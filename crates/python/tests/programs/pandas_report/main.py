"""Joins a pandas sheet of targets to the sales, and formats the result in pandas."""

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = (
    SparkSession.builder.appName("targets")
    .config("spark.sql.execution.arrow.pyspark.enabled", "true")
    .config("spark.sql.session.timeZone", "America/New_York")
    .getOrCreate()
)
targets = pd.DataFrame(
    {
        "store": [0, 1, 2, 3],
        "target": [900.0, 1200.5, None, 400.0],
        "opened": pd.to_datetime(["2020-01-05 08:00", "2021-06-30 09:30", "2019-11-11 10:00", "2025-12-01 00:00"]),
    }
)
sales = spark.range(120).select(
    (F.col("id") % 3).alias("store"),
    (F.col("id") * 37 % 50 + 0.5).cast("decimal(8,2)").alias("amount"),
    F.date_add(F.lit("2026-01-01").cast("date"), (F.col("id") % 28).cast("int")).alias("day"),
)
totals = sales.groupby("store").agg(
    F.sum("amount").alias("sold"), F.avg("amount").alias("mean"), F.max("day").alias("last")
)
report = (
    spark.createDataFrame(targets).join(totals, "store", "left").withColumn("met", F.col("sold") >= F.col("target"))
)
report.printSchema()
pdf = report.orderBy("store").toPandas()
print(pdf.dtypes)
print(pdf.to_string(index=False))
print(pdf.set_index("store")["opened"].dt.year.to_dict())
sales.describe("store", "amount").show()
