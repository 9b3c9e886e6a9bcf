"""Exports several tables at once, from a pool of threads."""

from concurrent.futures import ThreadPoolExecutor

from pyspark import InheritableThread
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.appName("exports").getOrCreate()
sc = spark.sparkContext
TABLES = {"accounts": 1000, "cards": 2500, "loans": 40, "branches": 7, "audits": 0}


def export(name):
    sc.setLocalProperty("spark.scheduler.pool", name)
    sc.setJobGroup(name, f"export of {name}")
    df = spark.range(TABLES[name]).withColumn("bucket", F.pmod(F.hash("id"), F.lit(4))).withColumn("table", F.lit(name))
    df.write.mode("overwrite").parquet(f"exports/{name}")
    back = SparkSession.builder.getOrCreate().read.parquet(f"exports/{name}")
    return name, sc.getLocalProperty("spark.jobGroup.id"), back.count(), back.agg(F.sum("bucket")).collect()[0][0]


with ThreadPoolExecutor(max_workers=4) as pool:
    for line in pool.map(export, TABLES):
        print(*line)


def audit():
    print("audit in group", sc.getLocalProperty("spark.jobGroup.id"))
    spark.read.parquet("exports/*").groupBy("table").count().orderBy("table").show()


sc.setJobGroup("audit", "final audit")
thread = InheritableThread(target=audit)
thread.start()
thread.join()
