"""Cleans the customer list by the rules that ship with the job."""

import json

import cleaning
from pyspark import SparkFiles
from pyspark.sql import SparkSession


def main():
    spark = SparkSession.builder.getOrCreate()
    with open(SparkFiles.get("rules.json")) as f:
        rules = spark.sparkContext.broadcast(json.load(f))
    raw = spark.createDataFrame(
        [
            (1, "  ada LOVELACE ", "Ada@Example.COM", "+44 (20) 7946-0958", "UK"),
            (2, "grace hopper", "grace at navy", "212.555.0100", "USA"),
            (3, None, "x@y.org", None, "N/A"),
            (2, "grace hopper", "grace at navy", "212.555.0100", "USA"),
        ],
        ["Id", "Full Name", "Email", "Phone", "Country"],
    )
    clean = raw.transform(cleaning.snake_case).transform(cleaning.normalize, rules.value).dropDuplicates()
    print(spark.sparkContext.appName, clean.columns)
    clean.sort("id").show(truncate=False)


if __name__ == "__main__":
    main()
