"""Rebuilds each market's calendar in a session of its own, with that market's time zone."""

import sys

from pyspark import SparkConf
from pyspark.sql import SparkSession
from pyspark.sql import functions as F


class Job:
    def __init__(self, zone):
        conf = SparkConf().setAll([("spark.sql.session.timeZone", zone), ("spark.app.name", "backfill " + zone)])
        self.spark = SparkSession.builder.config(conf=conf).master("local[2]").getOrCreate()

    def run(self):
        spark = self.spark
        print(spark.sparkContext.appName, spark.version, spark.catalog.tableExists("calendar"))
        days = spark.sql(
            "SELECT explode(sequence(to_date('2026-03-27'), to_date('2026-03-31'), interval 1 day)) AS day"
        )
        days.createTempView("calendar")
        days.select(
            "day",
            F.date_format("day", "EEE").alias("name"),
            F.weekofyear("day"),
            F.last_day("day"),
            F.add_months("day", -1),
            F.unix_timestamp(F.col("day").cast("timestamp")).alias("midnight"),
            F.from_unixtime(F.lit(1774742400) + F.dayofmonth("day") * 3600).alias("local"),
            (F.col("day") + F.expr("INTERVAL 36 HOURS")).alias("due"),
            F.trunc("day", "month"),
        ).show()


for zone in sys.argv[1:]:
    job = Job(zone)
    try:
        job.run()
    finally:
        job.spark.stop()
    print("active:", SparkSession.getActiveSession())
