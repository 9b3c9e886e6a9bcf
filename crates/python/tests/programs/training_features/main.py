"""Builds many features in a loop, follows a referral tree to its roots, and splits the result for training."""

from functools import reduce

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

spark = SparkSession.builder.master("local[2]").config("spark.sql.shuffle.partitions", "2").getOrCreate()
users = spark.range(1, 201, numPartitions=2).withColumn("spend", F.col("id") * 53 % 101)

features = users
for n in range(120):
    features = features.withColumn(f"over_{n}", (F.col("spend") > n).cast("int"))
features = features.withColumn("score", reduce(lambda a, b: a + b, [F.col(f"over_{n}") for n in range(0, 120, 2)]))
print(len(features.columns), features.agg(F.sum("score")).first()[0])

parents = users.select("id", F.when(F.col("id") > 3, F.floor(F.col("id") / 4)).alias("parent"))
levels = [parents.where("parent is null").select("id", F.col("id").alias("root"), F.lit(0).alias("depth"))]
while levels[-1].head(1):
    last = levels[-1].withColumnRenamed("id", "parent")
    levels.append(parents.join(last, "parent").select("id", "root", (last.depth + 1).alias("depth")).localCheckpoint())
tree = reduce(DataFrame.unionAll, levels)
tree.groupBy("root").agg(F.count("id"), F.max("depth")).orderBy("root").show()

by_spend = Window.orderBy("spend", "id")
ranked = users.select(
    "*", F.ntile(4).over(by_spend).alias("quartile"), F.round(F.percent_rank().over(by_spend), 3).alias("rank")
)
ranked.orderBy("id").show(4)
train, test = users.randomSplit([0.8, 0.2], seed=42)
print(train.count(), test.count(), users.sample(fraction=0.1, seed=7).count())
users.select("id", F.round(F.rand(1), 4).alias("noise"), F.monotonically_increasing_id().alias("row")).where(
    "id in (1, 2, 200)"
).show()
