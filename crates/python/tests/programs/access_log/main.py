"""Parses the web server's compressed logs."""

import gzip
import os

from pyspark.sql import SparkSession
from pyspark.sql.functions import *

os.makedirs("logs")
for host in ["web1", "web2"]:
    with gzip.open(f"logs/{host}.log.gz", "wt") as f:
        for n in range(60):
            status = [200, 200, 200, 404, 500][(n + len(host)) * int(host[-1]) % 5]
            f.write(
                f'10.0.{n % 3}.{n % 7} - - [31/Jan/2026:{n % 24:02}:{n:02}:00 +0000] "GET /shop/{"abc"[n % 3]}?q=red+shoes+{n % 4} HTTP/1.1" {status} {n * 91}\n'
            )
        f.write("truncated line\n")

spark = SparkSession.builder.appName("access-log").getOrCreate()
LINE = r'^(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+)$'
lines = spark.read.text("logs/*.log.gz").withColumn("host", regexp_extract(input_file_name(), r"(\w+)\.log", 1))
print("unparsed:", lines.filter(~col("value").rlike(LINE)).count())
hits = lines.filter(col("value").rlike(LINE)).select(
    "host",
    regexp_extract("value", LINE, 1).alias("ip"),
    to_timestamp(regexp_extract("value", LINE, 2), "dd/MMM/yyyy:HH:mm:ss Z").alias("at"),
    regexp_extract("value", LINE, 4).alias("url"),
    regexp_extract("value", LINE, 5).cast("int").alias("status"),
    regexp_extract("value", LINE, 6).cast("long").alias("bytes"),
)
hits.orderBy("at", "host").show(3)
hits.cube("host", "status").agg(count(lit(1)), sum("bytes")).orderBy("host", "status").show()
words = hits.select(explode(split(substring_index("url", "q=", -1), r"\+")).alias("word")).groupBy("word").count()
for row in words.orderBy(desc("count"), asc("word")).limit(4).toLocalIterator():
    print(f"{row.word:>8} {row['count']}")
errors = hits.where("status >= 500").select(format_string("%s %s %02d", "host", "ip", hour("at")).alias("line"))
errors.write.text("errors")
print(sorted(row.value for row in spark.read.text("errors").collect())[:3])
