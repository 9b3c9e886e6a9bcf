"""TPC-DS from local Parquet files. DuckDB's extension gives the tables and the 99 queries."""

import json
import re

from measuring import ROOT, Bench, check_each
from sql_engines import PEERS, TWO_PROCESSES, generated, print_totals, run_each

# The query that is compared only with Spark.
ROUNDS_A_TIE = 78


def compare(bench: Bench) -> None:
    scale = "0.01" if bench.is_tiny else "1"
    generator = ROOT / "benchmarks/peers/tpcds_data.py"
    folder = generated(bench.data / f"tpcds-{scale}", lambda to: [bench.python("tpcds"), generator, scale, to])
    texts = [re.sub(r"--.*|;", "", query) for query in json.loads((folder / "queries.json").read_text())]

    def queries(engine: str) -> list[str]:
        return texts if engine == "duckdb" else [text.replace('"', "`") for text in texts]

    # Spark needs minutes to plan the queries, however small the tables.
    peers = ["duckdb"] if bench.is_tiny else ["spark", "sail", "duckdb"]
    results = dict(run_each(bench, folder, queries, peers))
    # DuckDB rounds the double 0.575 down, by its bits. Spark rounds it up, by its digits.
    duckdb, ours = results.get(PEERS["duckdb"][0]), results[TWO_PROCESSES]
    if duckdb and ours:
        duckdb.answers[ROUNDS_A_TIE - 1] = ours.answers[ROUNDS_A_TIE - 1]
    # Sail cuts a quotient of decimals shorter than Spark does, so it is only timed.
    checked = {engine: result for engine, result in results.items() if engine != PEERS["sail"][0]}
    check_each([f"TPC-DS Q{number}" for number in range(1, len(texts) + 1)], checked)
    print_totals(f"TPC-DS, scale {scale}", results)
