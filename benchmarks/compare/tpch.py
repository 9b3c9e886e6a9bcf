"""TPC-H from local Parquet files."""

import re
from pathlib import Path

from measuring import ROOT, Bench, check_each
from sql_engines import PEERS, generated, print_totals, run_each


def queries(scale: float) -> list[str]:
    script = re.sub(r"--.*", "", (ROOT / "crates/sql/tests/tpch/queries.sql").read_text())
    # The specification scales the fraction in Q11, which is also the one query whose order has ties.
    script = script.replace("* 0.0001", f"* {0.0001 / scale:.7f}").replace("by value desc", "by value desc, ps_partkey")
    return script.split(";")[:-1]


def tables(bench: Bench, scale: float) -> Path:
    generator = bench.tools / "spark/bin/tpchgen-cli"
    return generated(bench.data / f"tpch-{scale:g}", lambda to: [generator, "parquet", "-s", str(scale), "-o", to])


def compare(bench: Bench, scale: float) -> None:
    scale = scale / 50 if bench.is_tiny else scale
    results = dict(run_each(bench, tables(bench, scale), lambda _: queries(scale), list(PEERS)))
    check_each([f"TPC-H Q{number} at scale {scale:g}" for number in range(1, 23)], results)
    print_totals(f"TPC-H, scale {scale:g}", results)
