"""Splits texts into words with table functions, from DataFrames and from SQL."""

from pyspark.sql import Row, SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()


class Words:
    def eval(self, text, least=1):
        for position, word in enumerate((text or "").split()):
            if len(word) >= least:
                yield position, word


@F.udtf(returnType="total: long, last: boolean", useArrow=False)
class Running:
    def __init__(self):
        self.total = 0

    def eval(self, n):
        self.total += n
        yield Row(total=self.total, last=False)

    def terminate(self):
        yield self.total, True


@F.udtf(returnType="n: int")
class Count:
    def eval(self, end):
        return ((n,) for n in range(end))


words = F.udtf(Words, returnType="position: int, word: string")
words(F.lit("to be or not"), least=F.lit(3)).show()
words(F.lit("")).printSchema()
for name, function in {"words": words, "running": Running, "count_to": Count}.items():
    spark.udtf.register(name, function)
notes = spark.createDataFrame([(1, "a bb"), (2, None), (3, "ccc")], "id int, body string")
notes.createOrReplaceTempView("notes")

spark.sql("SELECT * FROM words('x yy', least => 2)").show()
spark.sql("SELECT n.id, w.* FROM notes n, LATERAL words(n.body) w ORDER BY 1, 2").show()
spark.sql("SELECT id, b FROM notes JOIN LATERAL words(upper(body), 2) AS w(a, b) ORDER BY 1").show()
notes.lateralJoin(words(F.col("body").outer())).where("position = 0").orderBy("id").show()
notes.lateralJoin(words(F.col("body").outer()).alias("w"), F.col("id") == 1).select("w.word").orderBy("word").show()
spark.sql("SELECT * FROM range(1, 4, 1, 1), LATERAL running(id)").show()
print(spark.sql("SELECT count(*), sum(id * n) FROM range(0, 30000, 1, 2), LATERAL count_to(id % 4)").first())
print(Count(F.lit(100_000)).agg(F.sum("n")).first(), Count(F.lit(100_000)).limit(2).collect())

try:
    F.udtf(Count.func, returnType="n: int, m: int")(F.lit(2)).collect()
except Exception as error:
    print(type(error).__name__)

subtract = spark.udf.register("subtract", lambda a, b: a - b, "long")
spark.sql("SELECT subtract(b => id, a => 10) FROM range(2)").show()
spark.range(2).select(subtract(F.lit(5), b="id")).show()
