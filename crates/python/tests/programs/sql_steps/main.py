"""A pipeline of SQL steps, each of which replaces the view that the last one made."""

import sys
from datetime import date

from pyspark.sql import SparkSession

cutoff = date.fromisoformat(sys.argv[1])
spark = SparkSession.builder.appName("stock").getOrCreate()
moves = spark.createDataFrame(
    [{"item": "ab"[n % 2] + str(n % 3), "day": date(2026, 1, n + 1), "change": n * 5 % 13 - 4} for n in range(24)]
)
moves.createOrReplaceTempView("stock")
untouched = spark.table("stock")

spark.sql("SELECT * FROM stock WHERE day <= :cutoff", args={"cutoff": cutoff}).createOrReplaceTempView("stock")
spark.sql("SELECT *, sum(change) OVER (PARTITION BY item ORDER BY day) AS level FROM stock").createOrReplaceTempView(
    "stock"
)
spark.sql("CACHE TABLE stock")
low = spark.sql(
    """
    WITH last AS (SELECT item, max_by(level, day) AS level FROM stock GROUP BY item)
    SELECT item, level, CASE WHEN level < (SELECT avg(level) FROM last) THEN 'reorder' ELSE 'ok' END AS action
    FROM last ORDER BY item
    """
)
low.show()
print(untouched.count(), spark.table("stock").count(), untouched.columns, spark.catalog.isCached("stock"))
spark.sql("SELECT count(*) AS n FROM {low} WHERE action = {action}", low=low, action="reorder").show()

low.createGlobalTempView("low")
other = spark.newSession()
print(other.sql("SELECT max(level) FROM global_temp.low").first()[0], other.catalog.tableExists("stock"))
spark.sql("SET spark.sql.shuffle.partitions=7")
print(spark.conf.get("spark.sql.shuffle.partitions"), spark.catalog.dropTempView("stock"), low.count())
