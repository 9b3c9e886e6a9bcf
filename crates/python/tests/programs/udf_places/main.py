"""Plain and pandas UDFs in each place where an expression can stand, and with arguments of each type."""

import logging
import uuid

import pandas as pd
from pyspark import TaskContext
from pyspark.errors import PythonException
from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F

early = F.udf(lambda text: text and text.upper())

logging.disable(logging.CRITICAL)
spark = SparkSession.builder.master("local[2]").config("spark.sql.shuffle.partitions", 2).getOrCreate()
spark.sparkContext.setLogLevel("OFF")
a = spark.createDataFrame([(1, "x"), (2, "y"), (3, None), (4, "x")], "id int, tag string")
b = spark.createDataFrame([(2, "two"), (4, "four"), (5, "five")], "n int, word string")


def show(title, frame):
    print(
        title, frame.dtypes, [field.nullable for field in frame.schema], sorted(map(repr, map(tuple, frame.collect())))
    )


@F.udf("int")
def double(n):
    return None if n is None else 2 * n


@F.udf("boolean")
def is_less(left, right):
    return left < right


@F.pandas_udf("double")
def half(values: pd.Series) -> pd.Series:
    return values / 2


@F.pandas_udf("first string, size int")
def summary(words: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"size": words.str.len(), "first": words.str[0]})


show("select", a.select(early("tag"), double("id"), double(double(a.id + 1)), half("id"), half(double("id"))))
show("filter", a.where(double("id") > 4))
show("after a guard", a.where("tag IS NOT NULL").where(F.udf(len, "int")("tag") == 1))
show("join key", a.join(b, double(a.id) == b.n, "left"))
show("join condition", a.join(b, is_less(b.n, a.id)))
show("group key", a.groupBy(early("tag")).agg(F.sum(double("id")), double(F.max("id"))))
show("window", a.select("id", F.sum(double("id")).over(Window.partitionBy(early("tag")).orderBy(double("id")))))
show("generator", a.select(F.explode(F.udf(lambda n: list(range(n)), "array<int>")("id"))).distinct())
show("when", a.select(F.when(a.id > 2, double("id")).otherwise(0)))
show("struct", b.select(summary("word").alias("s")).select("s.*"))
show("cached", a.withColumn("d", double("id")).cache().where("d > 2"))
show("no rows", a.where("id < 0").select(double("id"), half("id")))
print("sort", [row.id for row in a.orderBy(double(-a.id)).limit(3).collect()])

show("closures", a.select([F.udf(lambda n: n + step, "int")("id").alias(f"plus{step}") for step in range(3)]))  # noqa: B023
keyed = spark.createDataFrame([(2,), (None,), (4,)], "k int").join(b, F.col("k") == b.n)
show("after a join", keyed.where(F.udf(lambda k: k + 1, "int")("k") > 3))
show("named after a join", keyed.withColumn("z", F.udf(lambda k: k + 1, "int")("k")).where("z = 3"))

token = F.udf(lambda *_: uuid.uuid4().hex)
many = spark.range(50).withColumn("same", F.lit(1))
print("each row", [many.select(call).distinct().count() for call in (token(), token(F.lit(1)), token("same"))])
print("two calls", many.select(token.asNondeterministic()() == token.asNondeterministic()()).distinct().first()[0])
drawn = many.withColumn("t", token.asNondeterministic()()).withColumn("u", F.col("t"))
print("once a row", drawn.where("t = u").count(), drawn.where("t < '8'").where("u >= '8'").count())
show("task", spark.range(0, 4, 1, 2).select("id", F.udf(lambda: TaskContext.get().partitionId(), "int")()))

a.write.partitionBy("id").parquet("parts")
show("partition filter", spark.read.parquet("parts").where(double("id") == 4).where(early("tag") == "Y"))

a.createOrReplaceTempView("a")
spark.udf.register("twice", double)
spark.udf.register("Halve", half)
spark.udf.register("shout", lambda text: f"{text}!")
show("sql", spark.sql("SELECT twice(id), halve(id) AS h, shout(tag) FROM a WHERE TWICE(id) IN (SELECT twice(2))"))
show("sql group", spark.sql("SELECT shout(tag), count(*) FROM a GROUP BY shout(tag) HAVING twice(max(id)) > 4"))
show("sql constant", spark.sql("SELECT twice(21), shout(NULL)"))
earlier = [spark.sql("SELECT shout(tag) AS s FROM a"), a.selectExpr("shout(tag) AS s")]
spark.udf.register("shout", lambda text: f"{text}?")
for frame in [*earlier, a.select(F.call_udf("shout", "tag"))]:
    show("registered again", frame)
spark.udf.register("upper", lambda text: "mine")
show("built-in first", spark.sql("SELECT upper('a') AS u"))

VALUES = [
    *("1Y", "1L", "1.5F", "double('NaN')", "1.50BD", "true", "'é'", "X'01'", "NULL", "int(NULL)"),
    *("DATE '2026-03-29'", "TIMESTAMP '2026-03-29 03:30:00'", "TIMESTAMP_NTZ '2026-03-29 02:30:00'"),
    *(
        "INTERVAL 25 HOURS",
        "array(1, NULL)",
        "map('k', array(1.5D))",
        "named_struct('a', 1, 'b', array(struct(2 AS c)))",
    ),
]
describers = [F.udf(repr, useArrow=False), F.udf(repr, useArrow=True)]
describers.append(F.pandas_udf(lambda given: pd.Series([f"{given.dtypes} {given.values.tolist()}"]), "string"))
for value in VALUES:
    print(value, *spark.range(1).select([describe(F.expr(value)) for describe in describers]).first(), sep=" | ")
moments = spark.sql("SELECT TIMESTAMP '2026-03-29 01:30:00' AS at")
show("pandas time", moments.select(F.pandas_udf(lambda at: at + pd.Timedelta(hours=3), "timestamp")("at").alias("t")))

FAULTY = {
    "ZeroDivisionError": F.udf(lambda n: 1 / (n - 3)),
    "ValueError: invalid": F.udf(lambda n: int("x" * 150 + "y" * 5000)),
    "StopIteration": F.udf(lambda n: next(iter([]))),
    "": F.pandas_udf(lambda values: values[:0], "int"),
}
for words, function in FAULTY.items():
    try:
        a.select(function("id")).collect()
    except PythonException as error:
        print("raised", words in str(error))
show("afterwards", a.select(double("id")))
