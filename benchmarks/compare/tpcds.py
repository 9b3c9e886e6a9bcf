"""TPC-DS from local Parquet files. DuckDB's extension gives the tables and the 99 queries."""

import json
import re

from measuring import ROOT, Bench, check_each
from sql_engines import generated, print_totals, run_each


def compare(bench: Bench) -> None:
    scale = "0.01" if bench.is_tiny else "1"
    generator = ROOT / "benchmarks/peers/tpcds_data.py"
    folder = generated(bench.data / f"tpcds-{scale}", lambda to: [bench.python("tpcds"), generator, scale, to])
    texts = [re.sub(r"--.*|;", "", query) for query in json.loads((folder / "queries.json").read_text())]

    def queries(engine: str) -> list[str]:
        return texts if engine == "duckdb" else [text.replace('"', "`") for text in texts]

    results = dict(run_each(bench, folder, queries, ["spark", "sail", "duckdb"]))
    check_each([f"TPC-DS Q{number}" for number in range(1, len(texts) + 1)], results)
    print_totals(f"TPC-DS, scale {scale}", results)
