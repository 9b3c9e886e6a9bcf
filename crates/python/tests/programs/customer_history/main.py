"""Keeps a type 2 history of customers' addresses."""

from datetime import date

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.appName("scd2").config("spark.sql.autoBroadcastJoinThreshold", -1).getOrCreate()
TODAY = date(2026, 2, 1)
history = spark.createDataFrame(
    [
        (1, "Elm St", date(2024, 1, 1), None),
        (2, "Oak Rd", date(2023, 5, 1), date(2025, 1, 1)),
        (2, "Ash Ln", date(2025, 1, 1), None),
        (3, None, date(2025, 6, 1), None),
    ],
    "id int, address string, valid_from date, valid_to date",
)
feed = spark.createDataFrame([(1, "Elm St"), (2, "Fir Ave"), (3, None), (4, "Yew Ct")], "id int, address string")

current = history.filter(history.valid_to.isNull())
both = current.join(feed, current.id == feed.id, "full_outer")
changed = both.where(current.id.isNull() | ~current.address.eqNullSafe(feed.address))
changed.select(feed.id, current.address, feed.address).orderBy(feed.id).show()

closed = changed.where(current.id.isNotNull()).select(current["*"]).withColumn("valid_to", F.lit(TODAY))
opened = changed.select(
    feed.id, feed.address, F.lit(TODAY).alias("valid_from"), F.lit(None).cast("date").alias("valid_to")
)
kept = history.alias("h").join(
    closed.alias("c"), [F.col("h.id") == F.col("c.id"), F.col("h.valid_from") == F.col("c.valid_from")], "left_anti"
)
result = kept.unionByName(closed).unionByName(opened)
result.withColumn("days", F.datediff(F.coalesce("valid_to", F.lit(TODAY)), "valid_from")).orderBy(
    "id", "valid_from"
).show()
print(
    "new rows:",
    result.exceptAll(history).count(),
    "same:",
    result.intersect(history).count(),
    "gone:",
    history.subtract(result).count(),
)
