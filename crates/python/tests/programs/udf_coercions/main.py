"""What becomes of a UDF's result that is not of the declared type, with pickles and with Arrow."""

import datetime
import logging
from decimal import Decimal

from pyspark.sql import Row, SparkSession
from pyspark.sql import functions as F

logging.disable(logging.CRITICAL)
spark = SparkSession.builder.master("local[1]").getOrCreate()
spark.sparkContext.setLogLevel("OFF")
day = datetime.date(2026, 3, 29)
moment = datetime.datetime(2026, 3, 29, 3, 30, 0, 7)
numbers = [None, True, 1, 300, 2**31, 2**70, 1.5, "1", Decimal("1.255")]

RESULTS = {
    "boolean": [True, 1, "true"],
    "tinyint": numbers,
    "int": numbers,
    "bigint": numbers,
    "float": [1, 0.1, 1e300],
    "double": [*numbers, float("nan")],
    "decimal(5,2)": [1, 1.5, Decimal("1.245"), Decimal("12345.6")],
    "string": [*numbers, 1e20, 1.5e-7, 100.0, -1e7, float("-inf"), [1, "a", None]],
    "binary": [b"ab", bytearray(b"c"), "d", 1],
    "date": [day, moment, "2026-03-29"],
    "timestamp": [moment, moment.replace(tzinfo=datetime.timezone.utc), "2026-03-29"],
    "timestamp_ntz": [moment],
    "interval day to second": [datetime.timedelta(hours=-25)],
    "array<int>": [[1, None], (1, 2), [1.5], 1, []],
    "array<date>": [[day, None]],
    "map<string,int>": [{"a": 1, "b": None}, {1: 1}, {}, 1],
    "struct<a:int,b:string>": [(1, "x"), [1, 2], {"b": "x"}, Row(b=2, a=1), (1,), 1],
    "array<struct<at:timestamp,m:map<int,array<string>>>>": [[(moment, {1: ["a"]}), None]],
}

for declared, results in RESULTS.items():
    for result in results:
        outcomes = []
        for uses_arrow in (False, True):
            give = F.udf(lambda _: result, declared, useArrow=uses_arrow)  # noqa: B023
            try:
                outcomes.append(repr(spark.range(1).select(give("id")).first()[0]))
            except Exception:
                outcomes.append("error")
        print(f"{result!r} as {declared}:", " | ".join(outcomes))
