"""Runs each line of standard input as a query on another engine, and prints its time and its rows.

sql_peer.py spark|sail|sail-cluster|datafusion|duckdb TABLES
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

# A query has run when the call returns. Reading its rows is not timed.
Engine = Callable[[str], Iterable[Any]]


def through_spark(session: Any, tables: list[Path]) -> Engine:
    for table in tables:
        session.read.parquet(str(table)).createTempView(table.stem)
    for listing in tables[0].parent.glob("text_tables.json"):
        for name, text in json.loads(listing.read_text()).items():
            reader = session.read.format(text["format"]).schema(text["columns"]).options(**text["options"])
            reader.load(str(listing.with_name(f"{name}.{text['format']}"))).createTempView(name)

    def run(sql: str) -> list[Any]:
        # The client cannot read Sail's answer to an INSERT.
        if write := re.fullmatch(r"INSERT OVERWRITE DIRECTORY '(.+?)' USING (\w+) (.+)", sql.strip()):
            session.sql(write[3]).write.format(write[2].lower()).mode("overwrite").save(write[1])
            return []
        return list(session.sql(sql).collect())

    return run


def spark(tables: list[Path]) -> Engine:
    from pyspark.sql import SparkSession

    # With its defaults, which are for a large cluster, Spark would be slower here.
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.driver.memory": "4g",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.sql.shuffle.partitions": str(2 * max(2, sum(table.stat().st_size for table in tables) // (128 << 20))),
        "spark.sql.autoBroadcastJoinThreshold": "32m",
        "spark.sql.optimizer.runtime.bloomFilter.applicationSideScanSizeThreshold": "10m",
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    }
    return through_spark(SparkSession.builder.master("local[2]").config(map=dict(settings)).getOrCreate(), tables)


def sail_session(mode: str) -> Any:
    os.environ.update(SAIL_MODE=mode, SAIL_CLUSTER__WORKER_INITIAL_COUNT="2", RUST_LOG="error")
    from pysail.spark import SparkConnectServer
    from pyspark.sql import SparkSession

    server = SparkConnectServer("127.0.0.1")
    server.start()
    session = SparkSession.builder.remote(f"sc://127.0.0.1:{server.listening_address[1]}").getOrCreate()
    # The server stops when nothing refers to it.
    session.server = server
    return session


def datafusion(tables: list[Path]) -> Engine:
    from datafusion import SessionContext

    context = SessionContext()
    for table in tables:
        context.register_parquet(table.stem, str(table))
    return lambda sql: (row for batch in context.sql(sql).collect() for row in zip(*(c.to_pylist() for c in batch)))


def duckdb(tables: list[Path]) -> Engine:
    from duckdb import connect

    database = connect(config={"autoinstall_known_extensions": False, "threads": 2})
    database.execute("SET default_null_order = 'nulls_first_on_asc_last_on_desc'; SET enable_progress_bar = false")
    for table in tables:
        database.read_parquet(str(table)).create_view(table.stem)
    return lambda sql: list(database.execute(sql).fetchall())


ENGINES: dict[str, Callable[[list[Path]], Engine]] = {
    "spark": spark,
    "sail": lambda tables: through_spark(sail_session("local"), tables),
    "sail-cluster": lambda tables: through_spark(sail_session("local-cluster"), tables),
    "datafusion": datafusion,
    "duckdb": duckdb,
}

if __name__ == "__main__":
    run = ENGINES[sys.argv[1]](list(Path(sys.argv[2]).glob("*.parquet")))
    for query in sys.stdin:
        start = time.perf_counter()
        rows = run(query)
        print(json.dumps({"seconds": time.perf_counter() - start, "answer": list(rows)}, default=str), flush=True)
