"""Counts bad records with accumulators while it looks others up in broadcasts."""

import pandas
from pyspark import AccumulatorParam, SparkFiles, TaskContext
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
sc = spark.sparkContext


class Tally(AccumulatorParam):
    def zero(self, value):
        return {}

    def addInPlace(self, tally, more):
        for key, count in more.items():
            tally[key] = tally.get(key, 0) + count
        return tally


names = sc.broadcast({n: f"shop {n}" for n in range(0, 100_000, 2)})
unknown = sc.accumulator(0)
reasons = sc.accumulator({}, Tally())


def name_of(n):
    if n not in names.value:
        unknown.add(1)
        reasons.add({n % 3: 1})
    return names.value.get(n)


shops = sc.range(30_000, numSlices=4).map(name_of)
print(unknown.value, shops.count(), unknown.value, sorted(reasons.value.items()))
print(shops.count(), unknown, repr(unknown).split()[1])
unknown.value = 0
print(shops.cache().count(), shops.count(), unknown.value)

unknown.value = 0
by_name = sc.range(100, numSlices=2).map(lambda n: (name_of(n), 1)).reduceByKey(lambda a, b: a + b)
print(by_name.count(), by_name.lookup(None), unknown.value)

unknown.value = 0
print(spark.range(30_000).select(F.udf(name_of)("id").alias("shop")).agg(F.max("shop")).first(), unknown.value)
seen = sc.accumulator(0.0)


@F.pandas_udf("long")
def counted(values: pandas.Series) -> pandas.Series:
    seen.add(len(values))
    return values


print(spark.range(30_000).select(F.sum(counted("id"))).first()[0], seen.value)

unknown.value = 0
print(len(sc.range(50_000, numSlices=2).map(name_of).pipe("/bin/cat").collect()), unknown.value)


def turn(n):
    turns[0] += 1
    return turns[0]


turns = [0]
numbered = spark.range(0, 20, 1, 2).withColumn("turn", F.udf(turn, "int").asNondeterministic()("id"))
print(numbered.where("id IN (5, 15)").collect())

large = list(range(500_000))
print(sc.parallelize([7, 499_999]).map(lambda n: large[n]).collect())
nested = sc.broadcast([names])
print(sc.parallelize([4]).map(lambda n: nested.value[0].value[n]).collect())
names.unpersist()
print(sc.parallelize([6]).map(name_of).collect())
names.destroy()
try:
    sc.parallelize([6]).map(name_of).collect()
except Exception:
    print("destroyed")

with open("limit.txt", "w") as file:
    file.write("42")
sc.addFile("limit.txt")
sc.setLocalProperty("team", "sales")


def about(_):
    task = TaskContext.get()
    return (
        task.partitionId(),
        task.attemptNumber(),
        task.getLocalProperty("team"),
        open(SparkFiles.get("limit.txt")).read(),
    )


print(sc.range(2, numSlices=2).map(about).collect())
sc.range(5).foreach(lambda n: seen.add(0.5))
spark.stop()
print(seen.value)
