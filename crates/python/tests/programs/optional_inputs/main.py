"""Loads whichever feeds arrived, and ends with code 3 if a required one did not."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql.functions import lit
from pyspark.sql.types import LongType, StringType, StructField, StructType
from pyspark.sql.utils import AnalysisException, ParseException

spark = SparkSession.builder.master("local").getOrCreate()
SCHEMA = StructType([StructField("id", LongType(), False), StructField("source", StringType())])
spark.createDataFrame([(1, "web"), (2, "web")], SCHEMA).write.parquet("feeds/web")
spark.createDataFrame([(7, "shop", "DE")], "id long, source string, country string").write.parquet("feeds/shop")


def has_column(df, name):
    try:
        df[name]
        return True
    except AnalysisException:
        return False


combined = spark.createDataFrame(spark.sparkContext.emptyRDD(), SCHEMA)
print("empty at first:", combined.rdd.isEmpty())
missing = []
for feed in ["web", "phone", "shop"]:
    try:
        df = spark.read.parquet("feeds/" + feed)
    except AnalysisException as e:
        print(feed, "skipped:", e.getCondition(), "Path does not exist" in str(e))
        missing.append(feed)
        continue
    print(feed, has_column(df, "country"), hasattr(df, "country"))
    if not has_column(df, "country"):
        df = df.withColumn("country", lit(None).cast("string"))
    combined = combined.unionByName(df, allowMissingColumns=True)
combined.orderBy("id").show()

for attempt in [lambda: combined.select("amount"), lambda: spark.table("rates"), lambda: spark.sql("SELEC 1")]:
    try:
        attempt()
    except ParseException as e:
        print("bad SQL:", e.getSqlState())
    except AnalysisException as e:
        print(type(e).__name__, e.getCondition())
sys.exit(3 if "phone" in missing else 0)
