"""Revenue by region for one day, from the order export."""

import argparse

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

parser = argparse.ArgumentParser()
parser.add_argument("--date", required=True)
args = parser.parse_args()

with open("orders.csv", "w") as f:
    f.write("order_id,region,product,quantity,unit_price,ordered_at\n")
    for i in range(1, 301):
        region = ["north", "south", "east", "west"][i * 7 % 4]
        f.write(f"{i},{region},p{i % 9},{i % 5 + 1},{i % 23 + 0.25},2026-01-{29 + i % 3} {i % 24:02}:15:00\n")

spark = SparkSession.builder.master("local[2]").appName("daily-revenue").getOrCreate()
spark.sparkContext.setLogLevel("ERROR")

orders = spark.read.option("header", True).option("inferSchema", True).csv("orders.csv")
orders.printSchema()
day = orders.where(F.to_date("ordered_at") == args.date).withColumn("amount", orders.quantity * orders.unit_price)
summary = day.groupBy("region").agg(
    F.count("*").alias("orders"),
    F.round(F.sum("amount"), 2).alias("revenue"),
    F.countDistinct("product"),
    F.max("ordered_at"),
)
summary.orderBy(F.desc("revenue")).show()
summary.coalesce(1).write.mode("overwrite").option("header", "true").csv(f"out/revenue/{args.date}")
print("regions written:", spark.read.csv(f"out/revenue/{args.date}", header=True).count())
print(day.agg({"amount": "max"}).first())
spark.stop()
