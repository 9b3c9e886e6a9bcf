"""Runs the same queries on Firesteel and on its peers, over the tables in one folder."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from measuring import ROOT, Bench, Command, Failure, Measurement, print_table

TWO_PROCESSES = "Firesteel, two executor processes"
ONE_PROCESS = "Firesteel, `local[2]`"
# Each peer's title, and the folder of the Python that has it.
PEERS = {
    "spark": ("Spark, `local[2]`", "spark"),
    "sail-cluster": ("Sail, local cluster", "sail"),
    "sail": ("Sail, local", "sail"),
    "datafusion": ("DataFusion", "embedded"),
    "duckdb": ("DuckDB", "embedded"),
}
# By each engine's title. A peer that failed has `None`.
Results = dict[str, Measurement | None]


def generated(folder: Path, command: Callable[[Path], Command]) -> Path:
    """A folder of inputs, which a command fills the first time."""
    if not folder.exists():
        unfinished = Path(f"{folder}.part")
        subprocess.run(command(unfinished), check=True)
        unfinished.rename(folder)
    return folder


def peer_command(bench: Bench, peer: str, folder: Path) -> Command:
    return [bench.python(PEERS[peer][1]), ROOT / "benchmarks/peers/sql_peer.py", peer, folder]


def views(folder: Path) -> str:
    """For each `NAME.parquet`, and for the text tables whose formats and columns are in `text_tables.json`."""
    script = "".join(
        f"CREATE TEMP VIEW {table.stem} USING parquet OPTIONS (path '{table}');" for table in folder.glob("*.parquet")
    )
    for listing in folder.glob("text_tables.json"):
        for name, table in json.loads(listing.read_text()).items():
            options = "".join(f", {key} '{value}'" for key, value in table["options"].items())
            path = folder / f"{name}.{table['format']}"
            script += f"CREATE TEMP VIEW {name} ({table['columns']}) USING {table['format']}"
            script += f" OPTIONS (path '{path}'{options});"
    return script


def run_each(
    bench: Bench, folder: Path, queries: Callable[[str], list[str]], peers: list[str]
) -> Iterator[tuple[str, Measurement | None]]:
    """Each engine's title and figures, ours first. `queries` gives the queries for a peer, or for `firesteel`."""

    def lines(engine: str) -> list[str]:
        return [" ".join(query.split()) for query in queries(engine)]

    yield TWO_PROCESSES, bench.measure(bench.firesteel("bench-sql"), lines("firesteel"), views(folder))
    yield ONE_PROCESS, bench.measure(bench.firesteel("bench-sql", "local[2]"), lines("firesteel"), views(folder))
    chosen = [peer for peer in peers if peer in bench.peers]
    failed = 0
    for peer in chosen:
        try:
            measured = bench.measure(peer_command(bench, peer, folder), lines(peer), answers_vary=True)
        except Failure as failure:
            if bench.is_tiny:
                raise
            print(failure, file=sys.stderr)
            failed += 1
            measured = None
        yield PEERS[peer][0], measured
    if chosen and failed == len(chosen):
        raise SystemExit("no peer finished, so the answers are unchecked")


def print_totals(title: str, results: Results) -> None:
    apart, together = results[TWO_PROCESSES], results[ONE_PROCESS]
    assert apart and together
    print_table(
        [title, f"{len(apart.answers)} queries", "Its time over two processes'", "Over `local[2]`'s"],
        [
            [engine, one, f"{one.seconds / apart.seconds:.2f}", f"{one.seconds / together.seconds:.2f}"]
            if one
            else [engine, "Failed", "", ""]
            for engine, one in results.items()
        ],
    )
