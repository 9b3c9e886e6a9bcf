"""Writes one CSV file with a fixed name for a partner, and prunes old drops."""

import os

from pyspark.sql import SparkSession

spark = SparkSession.builder.appName("partner-drop").master("local[2]").getOrCreate()
sc = spark.sparkContext
log = sc._jvm.org.apache.log4j.LogManager.getLogger("partner-drop")
sc._jsc.hadoopConfiguration().set("fs.s3a.connection.maximum", "64")
Path = sc._gateway.jvm.org.apache.hadoop.fs.Path
fs = spark._jvm.org.apache.hadoop.fs.FileSystem.get(spark._jsc.hadoopConfiguration())

base = os.path.abspath("drops")
for day in ["2026-01-28", "2026-01-29", "2026-01-30"]:
    log.info("exporting " + day)
    staging = f"{base}/_staging"
    rows = spark.range(5).selectExpr("id", f"date'{day}' as day", "concat('item, ', id * id) as label")
    rows.repartition(1).sortWithinPartitions("id").write.csv(staging, header=True, mode="overwrite")
    part = fs.globStatus(Path(staging + "/part-*.csv"))[0].getPath()
    fs.mkdirs(Path(base, day))
    print(day, fs.rename(part, Path(f"{base}/{day}/export.csv")), fs.delete(Path(staging), True))
    marker = fs.create(Path(f"{base}/{day}/READY"))
    marker.write(bytearray(b"5 rows\n"))
    marker.close()

days = sorted(status.getPath().getName() for status in fs.listStatus(Path(base)) if status.isDirectory())
for old in days[:-2]:
    log.warn("removing " + old)
    fs.delete(Path(base + "/" + old), True)
print([fs.exists(Path(base, day)) for day in days])
files = fs.listFiles(Path(base), True)
found = []
while files.hasNext():
    status = files.next()
    found.append((status.getPath().getParent().getName(), status.getPath().getName(), status.getLen()))
print(sorted(found))
print(open(f"{base}/{days[-1]}/export.csv").read())
