"""Several measures over one cached set of events."""

from pyspark import StorageLevel
from pyspark.sql import SparkSession
from pyspark.sql.functions import broadcast, col, count, expr, sum as sum_, when

spark = SparkSession.builder.master("local[2]").config("spark.sql.adaptive.enabled", "true").getOrCreate()
spark.sparkContext.setCheckpointDir("checkpoints")
events = (
    spark.range(0, 20000, numPartitions=4)
    .select(
        (col("id") % 1500).alias("user"),
        expr("element_at(array('view','view','view','cart','cart','buy','quit'), cast(id % 7 + 1 as int))").alias(
            "step"
        ),
    )
    .filter("user % 11 != 0 or step = 'view'")
    .persist(StorageLevel.MEMORY_AND_DISK)
)
print(events.count(), events.is_cached, events.storageLevel, events.rdd.getNumPartitions())

steps = spark.createDataFrame([("view", 1), ("cart", 2), ("buy", 3)], ["step", "position"])
funnel = (
    events.join(broadcast(steps), on="step").groupBy("position", "step").agg(expr("count(distinct user) users")).cache()
)
funnel.orderBy("position").show()
buyers = events.where(col("step") == "buy").select("user").distinct().checkpoint()
print("never bought:", events.join(buyers, ["user"], "left_anti").select("user").distinct().count())
events.agg(count(when(col("step") == "buy", True)).alias("buys"), sum_((col("step") == "cart").cast("int"))).show()
print(events.repartition(6, "user").rdd.getNumPartitions(), events.coalesce(2).rdd.getNumPartitions())
events.unpersist()
print(events.is_cached, funnel.count())
spark.catalog.clearCache()
