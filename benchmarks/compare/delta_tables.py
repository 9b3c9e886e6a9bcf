"""A MERGE into a Delta table beside deltalake, and a query of one partition in a table of very many files."""

import json
import os
import shutil
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from measuring import ROOT, Bench, Command, Measurement, check, print_table
from memory import LIMIT_MIB, MASTER

PEER = ROOT / "benchmarks/peers/delta_peer.py"
SOURCES = {"spread": "Spread over all 40 files", "clustered": "Clustered in one file"}
MERGE = (
    "MERGE INTO delta.`{table}` t USING parquet.`{source}` s ON t.id = s.id "
    "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
)
PLANNING_SECONDS = 2
PLANNING_MIB = 256


def peer(bench: Bench, *arguments: str | Path) -> Command:
    return [bench.tools / "spark/bin/python", PEER, *arguments]


def generated(bench: Bench, kind: str, size: int) -> Path:
    folder = bench.data / f"delta-{kind}-{size}"
    if not (folder / "done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run(peer(bench, f"make-{kind}", folder, str(size)), check=True)
        (folder / "done").touch()
    return folder


def in_new_processes(bench: Bench, one_pass: Callable[[Bench], Measurement]) -> Measurement:
    """The median time and the highest peaks, of passes that cannot use what an earlier one has read or changed."""
    once = replace(bench, passes=1, warm_ups=0)
    timed = [one_pass(once) for _ in range(bench.warm_ups + bench.passes)][bench.warm_ups :]
    return Measurement(
        seconds=statistics.median(each.seconds for each in timed),
        mib=max(each.mib for each in timed),
        answers=timed[-1].answers,
        largest_mib=max(each.largest_mib for each in timed),
        driver_mib=max(each.driver_mib for each in timed),
    )


def merge_with(bench: Bench, engine: str, folder: Path, name: str) -> Measurement:
    table, source = bench.data / "delta-merged", folder / f"{name}.parquet"

    def one_pass(once: Bench) -> Measurement:
        shutil.rmtree(table, ignore_errors=True)
        # The log is copied, since a writer may replace `_last_checkpoint` in place. Data files never change.
        shutil.copytree(folder / "table", table, copy_function=os.link, ignore=shutil.ignore_patterns("_delta_log"))
        shutil.copytree(folder / "table/_delta_log", table / "_delta_log")
        if engine == "Firesteel":
            statement = MERGE.format(table=table, source=source)
            result = once.measure(bench.firesteel("bench-sql", MASTER), [statement], "SELECT count(*) FROM range(10)")
        else:
            result = once.measure(peer(bench, "merge", table), [str(source)])
        # These are compared as text, since `check` would round the sum of the hashes.
        digest = json.loads(subprocess.check_output(peer(bench, "digest", table)))
        expected = json.loads((folder / f"{name}.json").read_text())
        if digest != expected:
            raise SystemExit(f"{engine} left the wrong rows after the {name} merge: {digest}, and not {expected}")
        shutil.rmtree(table)
        return result

    return in_new_processes(bench, one_pass)


def merge(bench: Bench) -> None:
    size = 40_000 if bench.is_tiny else 20_000_000
    folder = generated(bench, "merge", size)
    rows = []
    for name, title in SOURCES.items():
        ours, theirs = (merge_with(bench, engine, folder, name) for engine in ("Firesteel", "deltalake"))
        if ours.largest_mib >= LIMIT_MIB:
            raise SystemExit(f"the {name} merge: a process had {ours.largest_mib} MiB")
        rows.append(
            [title, ours, f"{ours.largest_mib} MiB", theirs, f"{ours.seconds / theirs.seconds:.2f}", "1 or less"]
        )
    what = f"{size // 100:,} rows into {size:,}"
    print_table([what, "Firesteel", "Its largest process", "deltalake", "Our time over theirs", "Target"], rows)


def planning(bench: Bench) -> None:
    """The time is that of the whole query, so it includes reading the partition's 100 small files."""
    files = 2000 if bench.is_tiny else 100_000
    query = f"SELECT count(note), sum(id) FROM delta.`{generated(bench, 'log', files)}` WHERE part = 7"
    command = bench.firesteel("bench-sql", MASTER)
    result = in_new_processes(bench, lambda once: once.measure(command, [query], "SELECT count(*) FROM range(10)"))
    ids = range(70_000, 80_000)
    check("the query of one partition", result.answers, [[[len(ids), sum(ids)]]])
    print_table(
        [f"One partition of {files:,} files", "Measured", "Target"],
        [
            ["Time to plan and run a query", f"{result.seconds:.3g} s", f"Under {PLANNING_SECONDS} s"],
            ["The driver's peak memory", f"{result.driver_mib} MiB", f"Under {PLANNING_MIB} MiB"],
        ],
    )
