"""Parses JSON and CSV that an RDD holds."""

import json

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
sc = spark.sparkContext
with open("app.log", "w") as file:
    for n in range(3000):
        event = {"id": n, "user": {"name": f"u{n % 3}"}} | ({"tags": ["slow"], "ms": n / 4} if n % 1000 == 999 else {})
        print(f"INFO {json.dumps(event)}" if n != 5 else "INFO {broken", file=file)

bodies = sc.textFile("app.log", 3).map(lambda line: line.split(" ", 1)[1])
events = spark.read.json(bodies)
events.printSchema()
events.groupBy("user.name").count().orderBy("name").show()
events.where("ms IS NOT NULL").select("id", "tags", "ms").orderBy("id").show()
print(spark.read.schema("id long").option("mode", "DROPMALFORMED").json(bodies).agg({"id": "count"}).first())
spark.read.json(bodies, "ms string, id int").where("id = 999").show()

answer = json.dumps([{"city": "Oslo", "rain": 1}, {"city": "Lima", "rain": None}], indent=2)
spark.read.option("multiLine", True).json(sc.parallelize([answer])).show()
spark.read.json(sc.parallelize([{"a": 1}, {"a": 2, "b": "x"}])).show()
spark.read.json(spark.range(2).selectExpr("id", "array(id) AS ids").toJSON()).show()

sheet = sc.parallelize(["name;score", "ada;1.5", "", "name;score", 'bo;"2"', '"c;d";'], 3)
scores = spark.read.csv(sheet, sep=";", header=True, inferSchema=True)
scores.printSchema()
scores.show()
spark.read.csv(sc.parallelize(["1,x", "2,y"], 4)).show()

nothing = spark.read.json(bodies.filter(lambda body: "ERROR" in body))
print(nothing.schema, nothing.count())
print(spark.read.json(sc.parallelize(['{"a": "two\nlines"}', '{"a":\n"fine"}'])).select("a").collect())
