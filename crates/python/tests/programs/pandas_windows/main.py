"""Aggregates with pandas, in groups and over windows."""

import numpy
import pandas
import pyarrow
import pyarrow.compute
from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
sales = spark.createDataFrame(
    [("a", 1, 10.0, 1), ("a", 2, None, 2), ("a", 4, 30.0, 1), ("a", 4, 30.0, 4), ("b", 1, 5.0, 3), (None, 9, None, 1)],
    "shop string, day int, price double, units long",
)


@F.pandas_udf("double")
def weighted(prices: pandas.Series, weights: pandas.Series) -> float:
    return numpy.average(prices.fillna(0), weights=weights)


@F.pandas_udf("array<int>")
def listed(values: pandas.Series) -> list:
    return values.tolist()


@F.pandas_udf("double")
def middle(values: pandas.Series) -> float:
    return values.median()


@F.arrow_udf("long")
def total(values: pyarrow.Array) -> int:
    return pyarrow.compute.sum(values)


sales.groupBy("shop").agg(weighted("price", "units"), middle("price") + 1).orderBy("shop").show()
sales.groupBy("shop").agg(total("units").alias("n")).orderBy("shop").show()
sales.agg(weighted(weights="units", prices=F.col("day") * 2)).show()
spark.udf.register("middle", middle)
sales.createOrReplaceTempView("sales")
spark.sql("SELECT shop, middle(units) AS m FROM sales GROUP BY shop HAVING middle(day) > 1 ORDER BY 1").show()

by_day = Window.partitionBy("shop").orderBy("day", "units")
sales.select(
    "shop",
    "day",
    middle("price").over(Window.partitionBy("shop")).alias("whole"),
    listed("day").over(by_day).alias("running"),
    listed("day").over(by_day.rowsBetween(-1, 1)).alias("around"),
    listed("day").over(by_day.rowsBetween(1, 2)).alias("ahead"),
    weighted("price", "units").over(by_day).alias("weighted"),
).orderBy("shop", "day", "running").show()

sales.select(
    "shop", "day", total("units").over(Window.partitionBy("shop").orderBy("day").rangeBetween(-1, 0)).alias("recent")
).orderBy("shop", "day").show()

print(sales.select(middle("price").over(by_day)).columns)
many = spark.range(0, 200_000, 1, 3).select((F.col("id") % 2).alias("k"), "id")
print(many.select(middle("id").over(Window.partitionBy("k")).alias("m")).distinct().orderBy("m").collect())
print(many.groupBy(F.col("id") % 3000).agg(middle("id").alias("m")).agg(F.sum("m")).first())
try:
    sales.where(middle("price") > 1).collect()
except Exception as error:
    print(type(error).__name__)
