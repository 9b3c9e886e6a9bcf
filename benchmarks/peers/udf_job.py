"""Python functions over some million strings. Each line of standard input names one, and gets its time and its answer.

udf_job.py generate FOLDER ROWS    writes the strings, as Parquet and as text
udf_job.py classic FOLDER          on whatever is behind pyspark
udf_job.py sail FOLDER
udf_job.py with-loop FOLDER        as classic, but `loop NAME` runs a function in plain loops of two processes, over
                                   Arrow batches that they hold already
"""

import json
import multiprocessing
import operator
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas
import pyarrow
import pyarrow.compute
import pyarrow.parquet

BATCH_ROWS = 8192
FILES = 2


def clean(text: str) -> str:
    return " ".join(word.capitalize() for word in text.split()[:2])


def clean_all(texts: pandas.Series) -> pandas.Series:
    return texts.str.strip().str.title().str.replace(" ", "-")


def generate(folder: Path, rows: int) -> None:
    for kind in ("parquet", "text"):
        (folder / kind).mkdir(parents=True)
    for part in range(FILES):
        texts = [f" order {n % 997} for shop{n * 7919 % 50_021} " for n in range(part, rows, FILES)]
        pyarrow.parquet.write_table(pyarrow.table({"text": texts}), folder / f"parquet/{part}.parquet")
        (folder / f"text/{part}.txt").write_text("\n".join(texts))


def through_spark(spark: Any, folder: Path) -> Callable[[str], Any]:
    from pyspark.sql import functions as F

    functions = {"plain": F.udf(clean, "string"), "pandas": F.pandas_udf(clean_all, "string")}

    def run(request: str) -> Any:
        if request == "words":
            words = spark.sparkContext.textFile(str(folder / "text")).flatMap(str.split).map(lambda word: (word, 1))
            counts = words.reduceByKey(operator.add).collect()
            return [len(counts), sum(count for _, count in counts)]
        texts = spark.read.parquet(str(folder / "parquet"))
        return texts.select(F.sum(F.length(functions[request]("text")))).first()[0]

    return run


def classic(folder: Path) -> Callable[[str], Any]:
    from pyspark.sql import SparkSession

    settings = {"spark.ui.enabled": False, "spark.driver.memory": "2g", "spark.sql.shuffle.partitions": 2}
    return through_spark(SparkSession.builder.master("local[2]").config(map=settings).getOrCreate(), folder)


def sail(folder: Path) -> Callable[[str], Any]:
    from sql_peer import sail_session

    return through_spark(sail_session("local"), folder)


_batches: list[list[Any]] = []


def _loop(request: str, part: int) -> int:
    total = 0
    for texts in _batches[part]:
        if request == "plain":
            results = [clean(text) for text in texts.to_numpy(zero_copy_only=False).tolist()]
        else:
            results = clean_all(texts.to_pandas())
        total += pyarrow.compute.sum(pyarrow.compute.utf8_length(pyarrow.array(results, "string"))).as_py()
    return total


def with_loop(folder: Path) -> Callable[[str], Any]:
    for path in sorted((folder / "parquet").iterdir()):
        _batches.append([batch.column(0) for batch in pyarrow.parquet.ParquetFile(path).iter_batches(BATCH_ROWS)])
    pool = multiprocessing.get_context("fork").Pool(FILES)
    in_spark = classic(folder)

    def run(request: str) -> Any:
        if not request.startswith("loop "):
            return in_spark(request)
        return sum(pool.starmap(_loop, [(request.removeprefix("loop "), part) for part in range(FILES)]))

    return run


if __name__ == "__main__":
    if sys.argv[1] == "generate":
        generate(Path(sys.argv[2]), int(sys.argv[3]))
        sys.exit()
    engine = {"classic": classic, "sail": sail, "with-loop": with_loop}[sys.argv[1]](Path(sys.argv[2]))
    for line in sys.stdin:
        start = time.perf_counter()
        answer = engine(line.strip())
        print(json.dumps({"seconds": time.perf_counter() - start, "answer": answer}), flush=True)
