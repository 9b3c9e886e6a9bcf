"""Imports a vendor's dirty file, with Spark 3's rules for bad values."""

from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import *

with open("vendor.txt", "w") as f:
    f.write(
        'sku|qty|price|shipped\nA1|3|9.99|31/01/2026\nA2|many|4,50|2026-02-01\nA3|0|12|01/02/2026\n"A|4"|NULL| 7.5 |\nA5|2\n'
    )

spark = SparkSession.builder.getOrCreate()
print(
    spark.conf.get("spark.sql.ansi.enabled"),
    spark.conf.get("spark.vendor.name"),
    spark.conf.get("spark.vendor.tier", "none"),
)
raw = spark.read.options(header=True, sep="|", nullValue="NULL").csv("vendor.txt")
typed = raw.select(
    "sku",
    raw.qty.cast(IntegerType()),
    F.col("price").cast(DoubleType()).alias("price"),
    F.coalesce(F.to_date("shipped", "dd/MM/yyyy"), F.to_date("shipped")).alias("shipped"),
)
typed.withColumn("each", F.round(typed.price / typed.qty, 2)).withColumn("second", F.split("sku", r"\|")[1]).show()
typed.select([F.count(F.when(F.col(c).isNull(), c)).alias(c) for c in typed.columns]).show()
print(typed.dropna().count(), typed.dropna(thresh=3).count(), typed.na.drop(subset=["price"]).count())

schema = (
    StructType()
    .add("sku", "string")
    .add("qty", "integer")
    .add("price", "double")
    .add("shipped", "string")
    .add("_corrupt_record", "string")
)
checked = spark.read.csv("vendor.txt", schema=schema, sep="|", header=True, nullValue="NULL", mode="PERMISSIVE").cache()
checked.filter(checked["_corrupt_record"].isNotNull()).select("_corrupt_record").show(truncate=False)

spark.conf.set("spark.sql.ansi.enabled", True)
try:
    raw.select(raw.qty.cast("int")).collect()
except Exception as e:
    print(type(e).__name__, e.getCondition())
