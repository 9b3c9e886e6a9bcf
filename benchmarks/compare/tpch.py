"""TPC-H from local Parquet files."""

import re
import subprocess
import sys
from pathlib import Path

from measuring import Bench, Failure, Measurement, check, print_table

ROOT = Path(__file__).parents[2]
# Each peer's title, and the folder of the Python that has it.
PEERS = {
    "spark": ("Spark, `local[2]`", "spark"),
    "sail-cluster": ("Sail, local cluster", "sail"),
    "sail": ("Sail, local", "sail"),
    "datafusion": ("DataFusion", "embedded"),
    "duckdb": ("DuckDB", "embedded"),
}


def queries(scale: float) -> list[str]:
    script = re.sub(r"--.*", "", (ROOT / "crates/sql/tests/tpch/queries.sql").read_text())
    # The specification scales the fraction in Q11, which is also the one query whose order has ties.
    script = script.replace("* 0.0001", f"* {0.0001 / scale:.7f}").replace("by value desc", "by value desc, ps_partkey")
    return [" ".join(query.split()) for query in script.split(";")[:-1]]


def tables(bench: Bench, scale: float) -> Path:
    folder = bench.data / f"tpch-{scale:g}"
    if not folder.exists():
        generator = bench.tools / "spark/bin/tpchgen-cli"
        subprocess.run([generator, "parquet", "-s", str(scale), "-o", f"{folder}.part"], check=True)
        Path(f"{folder}.part").rename(folder)
    return folder


def at_scale(bench: Bench, scale: float) -> dict[str, Measurement | None]:
    folder = tables(bench, scale)
    views = "".join(
        f"CREATE TEMP VIEW {table.stem} USING parquet OPTIONS (path '{table}');" for table in folder.glob("*.parquet")
    )
    ours = bench.measure(bench.firesteel("bench-sql"), queries(scale), views)
    results: dict[str, Measurement | None] = {
        "Firesteel, two executor processes": ours,
        "Firesteel, `local[2]`": bench.measure(bench.firesteel("bench-sql", "local[2]"), queries(scale), views),
    }
    for peer in filter(bench.peers.__contains__, PEERS):
        title, python = PEERS[peer]
        try:
            results[title] = bench.measure(
                [bench.tools / python / "bin/python", ROOT / "benchmarks/peers/sql_peer.py", peer, folder],
                queries(scale),
            )
        except Failure as failure:
            if bench.is_tiny:
                raise
            print(failure, file=sys.stderr)
            results[title] = None
    if bench.peers and not any(list(results.values())[2:]):
        raise SystemExit("no peer finished, so the answers are unchecked")
    for title, theirs in results.items():
        for number, answers in enumerate(zip(ours.answers, theirs.answers if theirs else []), 1):
            check(f"Q{number} at scale {scale:g} and {title}", *answers)
    return results


def compare(bench: Bench, scale: float) -> None:
    results = at_scale(bench, scale / 50 if bench.is_tiny else scale)
    apart, together = (ours.seconds for ours in list(results.values())[:2] if ours)
    print_table(
        [f"Scale {scale:g}", "22 queries", "Its time over two processes'", "Over `local[2]`'s"],
        [
            [title, one, f"{one.seconds / apart:.2f}", f"{one.seconds / together:.2f}"]
            if one
            else [title, "Failed", "", ""]
            for title, one in results.items()
        ],
    )
