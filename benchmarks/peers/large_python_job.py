"""Python functions on a folder of 2 GB of text. It prints whether its answer is right, and its executors' peak memory.

large_python_job.py udf|groups|group_by_key|hot_group_by_key FOLDER
"""

import pathlib
import sys
import time
import zlib
from typing import Any

import pandas
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

FILES = 16
LINES_IN_FILE = 1_250_000
LINES = FILES * LINES_IN_FILE
KEYS = 200_000


def line(n: int) -> str:
    """A key of 8 characters, and 91 more that do not compress to nothing."""
    return f"{n % KEYS:08}" + (f"{n * 0x9E3779B97F4A7C15:x}" * 6).ljust(91, "0")[:91]


def udf(spark: Any, folder: str) -> bool:
    swapped = spark.read.text(folder).select(F.udf(str.swapcase)("value").alias("text"))
    return bool(swapped.orderBy("text").rdd.map(lambda row: len(row.text)).sum() == 99 * LINES)


def groups(spark: Any, folder: str) -> bool:
    def count(rows: Any) -> Any:
        return pandas.DataFrame({"lines": [len(rows)]})

    counts = spark.read.text(folder).groupBy(F.substring("value", 1, 6)).applyInPandas(count, "lines long")
    return bool(counts.distinct().collect() == [(LINES // (KEYS // 100),)])


def group_by_key(spark: Any, folder: str) -> bool:
    grouped = spark.sparkContext.textFile(folder).keyBy(lambda text: text[:8]).groupByKey()
    return bool(grouped.values().map(lambda texts: sum(map(len, texts))).countByValue() == {99 * LINES // KEYS: KEYS})


def hot_group_by_key(spark: Any, folder: str) -> bool:
    """Seven eighths of the lines have one key."""
    lines = spark.sparkContext.textFile(folder)
    grouped = lines.keyBy(lambda text: text[:8] if zlib.crc32(text.encode()) % 8 == 0 else "hot").groupByKey()
    return bool(grouped.values().map(lambda texts: sum(map(len, texts))).sum() == 99 * LINES)


def resident_mib(_: int) -> int:
    """The sum of the peaks of the pod's processes. What a worker shares with its parent counts for both."""
    time.sleep(1)
    statuses = (path.read_text() for path in pathlib.Path("/proc").glob("[0-9]*/status"))
    return sum(int(text.split("VmHWM:")[1].split()[0]) for text in statuses if "VmHWM:" in text) >> 10


if __name__ == "__main__":
    session = SparkSession.builder.getOrCreate()
    context = session.sparkContext
    name, path = sys.argv[1:]
    if not pathlib.Path(path).exists():
        context.range(LINES, numSlices=FILES).map(line).saveAsTextFile(path)
    is_right = globals()[name](session, path)
    print("right" if is_right else "wrong", context.range(4, numSlices=4).map(resident_mib).max())
