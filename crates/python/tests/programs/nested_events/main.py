"""Flattens an API's nested JSON."""

import json

from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StructType

with open("events.json", "w") as f:
    for n in range(4):
        items = [{"sku": f"s{k}", "qty": k + n} for k in range(n)]
        user = {"id": n, "geo": {"city": ["Oslo", "Köln"][n % 2], "lat": 50.5 + n}}
        print(
            json.dumps({"user": user, "items": items, "payload": json.dumps({"ab": "AB"[n % 2], "ms": n * 40})}), file=f
        )

spark = SparkSession.builder.appName("flatten").getOrCreate()
events = spark.read.json("events.json")
events.printSchema()


def flatten(df):
    while nested := [f for f in df.schema.fields if isinstance(f.dataType, (StructType, ArrayType))]:
        field = nested[0]
        if isinstance(field.dataType, ArrayType):
            df = df.withColumn(field.name, F.explode_outer(field.name))
        else:
            inner = [F.col(f"{field.name}.{name}").alias(f"{field.name}_{name}") for name in field.dataType.names]
            df = df.select("*", *inner).drop(field.name)
    return df


flatten(events.withColumn("payload", F.from_json("payload", "ab string, ms int"))).orderBy(
    "user_id", "items_sku"
).show()
shaped = events.select(
    events["user"]["id"].alias("id"),
    F.get_json_object("payload", "$.ab").alias("arm"),
    F.aggregate(F.transform("items", lambda item: item.qty), F.lit(0).cast("long"), lambda a, b: a + b).alias("units"),
    F.create_map(F.lit("city"), F.col("user.geo.city")).alias("tags"),
    F.to_json(F.col("user").withField("geo.lat", F.lit(0))).alias("masked"),
).orderBy("id")
shaped.show(2, truncate=False, vertical=True)
print(shaped.tail(1)[0].asDict(recursive=True))
print(events.select("user.*").orderBy("id").head())
