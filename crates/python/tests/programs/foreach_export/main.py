"""Sends rows to a store of its own, with a connection for each partition."""

import glob
import os
import sqlite3

from pyspark import TaskContext
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
folder = os.getcwd()
orders = spark.range(0, 25_000, 1, 3).select(
    "id", F.date_add(F.lit("2026-01-01").cast("date"), (F.col("id") % 3).cast("int")).alias("day")
)


def export(rows):
    with sqlite3.connect(f"{folder}/part{TaskContext.get().partitionId()}.db") as store:
        store.execute("CREATE TABLE orders (id, day)")
        store.executemany("INSERT INTO orders VALUES (?, ?)", ((row.id, row["day"].isoformat()) for row in rows))


orders.foreachPartition(export)
for path in sorted(glob.glob("*.db")):
    print(path, sqlite3.connect(path).execute("SELECT count(*), min(id), max(day) FROM orders").fetchall())

total = spark.sparkContext.accumulator(0)
orders.where("id % 1000 = 0").foreach(lambda row: total.add(row.id))
print(total.value)
partitions = spark.sparkContext.accumulator(0)
orders.repartition(5).where("id % 20000 = 1").foreachPartition(lambda rows: partitions.add(1))
print(partitions.value)
