"""Evaluates each line of cases.txt, and prints what it gives: a DataFrame's schema and rows, a value, or an error."""

import datetime as dt
import functools
import logging
from decimal import Decimal

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Observation, Row, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

logging.disable(logging.CRITICAL)
spark = SparkSession.builder.master("local[2]").config("spark.sql.shuffle.partitions", 2).getOrCreate()
spark.sparkContext.setLogLevel("OFF")
col, lit = F.col, F.lit
nan = float("nan")

a = spark.createDataFrame(
    [(1, "x", 1.5), (2, "y", None), (3, None, nan), (3, "x", -2.0)], "id int, tag string, v double"
)
c = spark.createDataFrame([(1, "one"), (3, "three"), (4, "four"), (None, "none")], "id int, word string")
n = spark.createDataFrame(
    [(1, (1, ("p", 2)), [(1, "a"), None], {"k": 1}), (2, None, None, None), (3, (None, None), [], {})],
    "id int, s struct<x:int,t:struct<y:string,z:int>>, items array<struct<q:int,r:string>>, m map<string,int>",
)
odd = spark.createDataFrame([(1, 2, 3)], ["a.b", "c d", "e`f"])


def text(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {text(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, (list, tuple)):
        return "(" + ", ".join(map(text, value)) + ")"
    return repr(value)


def observed(frame, action, *metrics):
    observation = Observation()
    action(frame.observe(observation, *metrics))
    return observation.get


def fails(action):
    try:
        action()
    except Exception:
        return True
    return False


def is_steady(frame):
    return frame.collect() == frame.select("*").collect()


def report(case):
    value = eval(case)
    if not isinstance(value, DataFrame):
        return text(value)
    columns = ", ".join(f"{f.name}: {f.dataType.simpleString()}{'' if f.nullable else '!'}" for f in value.schema)
    rows = [text(row) for row in value.collect()]
    return f"{columns}\n  " + " ".join(rows if "orderBy" in case or "sort(" in case else sorted(rows))


with open("cases.txt", encoding="utf-8") as cases:
    for case in cases.read().splitlines():
        if not case or case.startswith("#"):
            continue
        print(case)
        try:
            if case.startswith("do "):
                exec(case[3:])
            else:
                print(" ", report(case))
        except PySparkException as error:
            print(" ", type(error).__name__, (error.getCondition() or "").split(".")[0])
