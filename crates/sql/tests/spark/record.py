"""Records Apache Spark's answers to the cases beside this file. README.md describes the formats."""

import json
import logging
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

HERE = Path(__file__).resolve().parent
# A quoted text, a comment, or any other character but a semicolon.
STATEMENT = re.compile(r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|--[^\n]*|/\*.*?\*/|[^;])+""", re.DOTALL)
COMMENT = re.compile(r"^(?:\s|--[^\n]*|/\*.*?\*/)*", re.DOTALL)
Answer = dict[str, Any]


def error_class(error: Exception) -> str:
    found = re.findall(r"\[([A-Z][A-Z_0-9.]{4,})\]", str(error))
    return found[0] if found else type(error).__name__


def answer(spark: SparkSession, script: str) -> Answer:
    """The last statement's columns and rows, with each value cast to a string."""
    try:
        for statement in STATEMENT.findall(script):
            if text := COMMENT.sub("", statement).strip():
                result = spark.sql(text)
        numbered = result.toDF(*(f"c{at}" for at in range(len(result.columns))))
        rows = numbered.selectExpr(*(f"CAST({name} AS STRING)" for name in numbered.columns)).collect()
        return {"columns": [list(column) for column in result.dtypes], "rows": [list(row) for row in rows]}
    except Exception as error:  # noqa: BLE001 - whatever Spark raises is its answer
        return {"error": error_class(error)}


def expressions(spark: SparkSession, text: str) -> Iterator[Answer]:
    session, source = spark.newSession(), ""
    for line in text.splitlines():
        if line.startswith("SET "):
            session.sql(line)
        elif line.startswith("FROM "):
            source = line
        elif line and not line.startswith("--"):
            expression = line.split(" -- ")[0]
            whole = answer(session, f"SELECT {expression} {source}")
            parts = [whole]
            if "error" in whole:
                numbers = session.sql(f"SELECT n {source}").collect()
                parts = [answer(session, f"SELECT {expression} {source} WHERE n = {row.n}") for row in numbers]
            types = [part["columns"][0][1] for part in parts if "columns" in part]
            values = [cell for part in parts for (cell,) in part.get("rows", [[part]])]
            yield {"case": expression, "type": types[0] if types else None, "values": values}


def scripts(spark: SparkSession, text: str) -> Iterator[Answer]:
    for case in text.split("-- case: ")[1:]:
        name, script = case.split("\n", 1)
        with tempfile.TemporaryDirectory() as out:
            script = script.replace("${data}", str(HERE / "data")).replace("${out}", out)
            yield {"case": name, **answer(spark.newSession(), script)}
            for database in spark.sql("SHOW DATABASES").collect():
                if database.namespace != "default":
                    spark.sql(f"DROP DATABASE {database.namespace} CASCADE")
            for table in spark.sql("SHOW TABLES").collect():
                answer(spark, f"DROP TABLE {table.tableName}")


def main() -> None:
    logging.disable()
    with tempfile.TemporaryDirectory() as warehouse:
        settings = {
            "spark.log.level": "OFF",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": warehouse,
        }
        spark = SparkSession.builder.master("local[1]").config(map=dict(settings)).getOrCreate()
        for path in [Path(name).resolve() for name in sys.argv[1:]] or sorted(HERE.glob("*/*.sql")):
            record = expressions if path.parent.name == "expressions" else scripts
            lines = [json.dumps(found, ensure_ascii=False) + "\n" for found in record(spark, path.read_text())]
            path.with_suffix(".jsonl").write_text("".join(lines))
            print(f"{path.name}: {len(lines)} answers")


if __name__ == "__main__":
    main()
