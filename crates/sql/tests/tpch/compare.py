"""Has Apache Spark run TPC-H, and read and check the results that Firesteel wrote as Parquet.

compare.py DATA RESULTS
"""

import sys
from pathlib import Path

from pyspark.sql import SparkSession


def main(data: Path, results: Path) -> int:
    settings = {"spark.log.level": "OFF", "spark.ui.enabled": "false", "spark.driver.memory": "4g"}
    settings |= {"spark.ui.showConsoleProgress": "false", "spark.sql.shuffle.partitions": "8"}
    spark = SparkSession.builder.master("local[2]").config(map=dict(settings)).getOrCreate()
    for table in data.iterdir():
        spark.read.parquet(str(table)).createTempView(table.stem)
    queries = (Path(__file__).parent / "queries.sql").read_text().split("\n-- Q")[1:]
    different = 0
    for number, query in enumerate(queries, 1):
        expected = spark.sql(query.split("\n", 1)[1])
        parts = [spark.read.parquet(str(part)) for part in sorted((results / f"q{number}").glob("part-*"))]
        rows = [row for part in parts for row in part.collect()]
        is_same = parts[0].dtypes == expected.dtypes and rows == expected.collect()
        print(f"Q{number}: {len(rows)} rows, {'the same as' if is_same else 'DIFFERENT from'} Spark's", flush=True)
        different += not is_same
    return different


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
