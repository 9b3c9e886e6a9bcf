"""Cleans orders with a module, a file and a broadcast, on executors of their own."""

import cleaning
import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

spark = SparkSession.builder.appName("enrichment").config("spark.sql.shuffle.partitions", 3).getOrCreate()
regions = spark.sparkContext.broadcast({"EUR": "Europe", "USD": "Americas"})


@F.pandas_udf("long")
def cents(amount: pd.Series, currency: pd.Series) -> pd.Series:
    return (amount * currency.map(cleaning.rates()) * 100).round()


orders = spark.range(0, 60_000, 1, 4).selectExpr(
    "id % 977 AS amount",
    "element_at(array('EUR', 'USD', 'JPY', 'XXX'), int(id % 4) + 1) AS currency",
    "if(id % 7 = 0, NULL, concat('(49) ', id * 13)) AS phone",
)
enriched = (
    orders.withColumn("phone", F.udf(cleaning.phone, StringType())("phone"))
    .withColumn("region", F.udf(lambda currency: regions.value.get(currency, "Other"))("currency"))
    .withColumn("cents", cents("amount", "currency"))
)
enriched.write.partitionBy("region").parquet("orders")
totals = [F.count("*"), F.count("cents"), F.sum("cents"), F.count("phone"), F.max("phone")]
spark.read.parquet("orders").groupBy("region").agg(*totals).orderBy("region").show()
