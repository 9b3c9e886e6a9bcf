"""A PySpark program that the benchmarks give to Firesteel and to classic Spark alike.

dataframe_job.py small FOLDER    a small job, which prints its rows
dataframe_job.py serve TABLES    runs what each line of standard input names, and prints its time and its answer
"""

import json
import sys
import time
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

REVENUE = """
    SELECT o_orderpriority, l_returnflag, sum(l_extendedprice * (1 - l_discount)) AS revenue, count(*) AS items
    FROM lineitem JOIN orders ON l_orderkey = o_orderkey WHERE l_shipdate > DATE '1995-03-15'
    GROUP BY o_orderpriority, l_returnflag ORDER BY o_orderpriority, l_returnflag"""


def small_job(spark: Any, folder: str) -> Any:
    orders = spark.createDataFrame([(n, f"shop {n % 7}", n * 1.5) for n in range(1000)], ["id", "shop", "amount"])
    orders.where("id % 3 > 0").groupBy("shop").agg(F.sum("amount").alias("total")).write.parquet(folder, "overwrite")
    return spark.read.parquet(folder).orderBy("shop").collect()


def revenue(spark: Any) -> Any:
    items, orders = spark.table("lineitem"), spark.table("orders")
    return (
        items.join(orders, items.l_orderkey == orders.o_orderkey)
        .where(items.l_shipdate > F.lit("1995-03-15").cast("date"))
        .groupBy("o_orderpriority", "l_returnflag")
        .agg(F.sum(items.l_extendedprice * (1 - items.l_discount)).alias("revenue"), F.count("*").alias("items"))
        .orderBy("o_orderpriority", "l_returnflag")
        .collect()
    )


def small_actions(spark: Any, count: int) -> Any:
    """Each is a new query, as in a loop over days or a test suite."""
    rows = spark.createDataFrame([(n, n % 7) for n in range(100)], ["id", "day"])
    actions = [
        lambda n: rows.where(rows.id > n % 100).count(),
        lambda n: rows.where(rows.id == n % 100).select("day").collect(),
        lambda n: rows.agg(F.sum(rows.id + n)).first(),
        lambda n: rows.groupBy("day").agg(F.max(rows.id * n)).orderBy("day").take(2),
    ]
    return [actions[n % len(actions)](n) for n in range(count)]


def serve(spark: Any, tables: str) -> None:
    for table in ("lineitem", "orders"):
        spark.read.parquet(f"{tables}/{table}.parquet").createTempView(table)
    for request in map(str.strip, sys.stdin):
        start = time.perf_counter()
        if request == "sql":
            answer = spark.sql(REVENUE).collect()
        elif request == "dataframe":
            answer = revenue(spark)
        else:
            answer = small_actions(spark, int(request))
        print(json.dumps({"seconds": time.perf_counter() - start, "answer": answer}, default=str), flush=True)


if __name__ == "__main__":
    # With its defaults, which are for a large cluster, Spark would be slower here.
    settings = {"spark.sql.shuffle.partitions": 2, "spark.ui.enabled": False, "spark.driver.memory": "2g"}
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    if sys.argv[1] == "small":
        print(json.dumps(small_job(session, sys.argv[2])))
    else:
        serve(session, sys.argv[2])
    session.stop()
