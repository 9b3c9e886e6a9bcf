"""Goes from DataFrames to RDDs and back, with every type."""

import collections
import datetime
import decimal

from pyspark.sql import Row, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import IntegerType, StringType, StructField, StructType

spark = SparkSession.builder.getOrCreate()
sc = spark.sparkContext
every = spark.sql("""
    SELECT id, id / 2 AS half, CAST(id AS FLOAT) AS small, id > 0 AS flag, nullif('x' || id, 'x1') AS text, X'00ff' AS raw,
           DATE'2026-03-29' + CAST(id AS INT) AS day, TIMESTAMP'2026-03-29 03:30:00' AS at, TIMESTAMP_NTZ'2026-03-29 02:30:00' AS wall,
           CAST(id / 3 AS DECIMAL(9, 2)) AS price, array(id, NULL) AS list, map('k', array(id)) AS lookup,
           named_struct('a', id, 'b', array(named_struct('c', DATE'2020-01-01'))) AS nested, INTERVAL 90 MINUTES AS span
    FROM range(0, 2, 1, 2)
""")
for row in every.rdd.map(lambda row: row.asDict(True)).collect():
    print(row)
print(every.rdd.collect() == every.collect(), every.rdd is every.rdd, every.rdd.getNumPartitions())
again = spark.createDataFrame(every.rdd.map(lambda row: row), every.schema)
print(again.schema == every.schema, again.collect() == every.collect())
every.rdd.toDF().printSchema()
print(every.drop("span").toJSON().first())

Order = collections.namedtuple("Order", "customer amount")
orders = sc.parallelize([Order("ada", 3), Order("bo", None), Order("ada", 4)], 2)
orders.toDF().groupBy("customer").sum().orderBy("customer").show()
orders.toDF(["who", "sum"]).where("sum > 3").show()
orders.toDF("who string, total int").printSchema()
sc.parallelize([Row(a=None, b=1.5), Row(a="late", b=2.5)]).toDF().show()
sc.parallelize([{"b": 1, "a": [1]}, {"b": 2, "a": []}]).toDF().show()
sc.parallelize([(1,), (None,)]).toDF(sampleRatio=1.0).printSchema()
spark.createDataFrame(sc.range(3), IntegerType()).show()
spark.createDataFrame(sc.parallelize([(1, "x"), (2.5, 7)]), ["n", "s"]).show()
prices = sc.parallelize([(decimal.Decimal("1.005"), datetime.date(2026, 1, 2))])
prices.toDF("price decimal(5, 2), day date").show()

schema = StructType([StructField("name", StringType(), False)])
nothing = spark.createDataFrame(sc.emptyRDD(), schema)
print(
    nothing.count(),
    nothing.schema,
    nothing.rdd.isEmpty(),
    nothing.union(spark.createDataFrame([("x",)], schema)).count(),
)
for bad in (
    lambda: spark.createDataFrame(sc.parallelize([(None,)]), schema).collect(),
    lambda: sc.parallelize([("a", 1), ("b",)]).toDF().collect(),
    lambda: sc.parallelize([1, 2]).toDF(),
    lambda: sc.emptyRDD().toDF(),
):
    try:
        bad()
    except Exception:
        print("refused")

# Row numbers, as programs make them, around shuffles on both sides.
ranked = spark.range(0, 50_000, 1, 3).groupBy((F.col("id") % 7).alias("k")).count().orderBy("k")
numbered = ranked.rdd.zipWithIndex().map(lambda pair: (*pair[0], pair[1])).toDF(["k", "n", "position"])
totals = numbered.join(spark.range(5).withColumnRenamed("id", "k"), "k").rdd.map(
    lambda row: (row.k % 2, row.n * row.position)
)
totals.reduceByKey(lambda a, b: a + b).toDF(["odd", "total"]).orderBy("odd").show()
print(spark.range(0, 20, 1, 4).rdd.toDF().select(F.spark_partition_id()).distinct().count())
print(spark.range(3).select().rdd.count(), spark.range(9).rdd.flatMap(lambda row: row).zip(spark.range(9).rdd).take(2))
print(spark.sql("SELECT named_struct('v', 1, 'v', 2) AS s, IF(true, NULL, struct(1)) AS t").rdd.collect())
print(ascii(sc.parallelize([("a\ud800b",)]).toDF().first()[0]))
spark.conf.set("spark.sql.execution.pyspark.binaryAsBytes", False)
print(spark.sql("SELECT X'01'").rdd.map(lambda row: type(row[0]).__name__).first())
