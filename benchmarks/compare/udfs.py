"""Python functions on Firesteel, on classic Spark and on Sail, and in a bare loop."""

import os
import statistics
import subprocess
from pathlib import Path

import tpch
from measuring import Bench, Command, check, print_table

JOB = tpch.ROOT / "benchmarks/peers/udf_job.py"
TITLES = {"plain": "A plain UDF", "pandas": "A pandas UDF", "words": "Word count with an RDD"}


def strings(bench: Bench, python: Path) -> Path:
    rows = 20_000 if bench.is_tiny else 10_000_000
    folder = bench.data / f"strings-{rows}"
    if not (folder / "done").exists():
        subprocess.run([python, JOB, "generate", folder, str(rows)], check=True)
        (folder / "done").touch()
    return folder


def compare(bench: Bench) -> None:
    python = bench.tools / "spark/bin/python"
    os.environ["PYSPARK_PYTHON"] = str(python)
    folder = strings(bench, python)
    # Neither of the last two has RDDs.
    engines: dict[str, tuple[Command, list[str]]] = {
        "Firesteel": ([bench.programs / "firesteel", "python", JOB, "classic"], list(TITLES)),
        "Spark": ([python, JOB, "classic"], list(TITLES)),
        "Sail": ([bench.tools / "sail/bin/python", JOB, "sail"], ["plain", "pandas"]),
        "A bare loop": ([python, JOB, "bare"], ["plain", "pandas"]),
    }
    seconds: dict[str, dict[str, float]] = {request: {} for request in TITLES}
    answers: dict[str, object] = {}
    for engine, (command, requests) in engines.items():
        measured = bench.measure([*command, folder], requests)
        for at, (request, answer) in enumerate(zip(requests, measured.answers)):
            check(f"{request} on {engine}", answers.setdefault(request, answer), answer)
            seconds[request][engine] = statistics.median(measured.each[at :: len(requests)])

    rows = []
    for request, times in seconds.items():
        ours, loop = times["Firesteel"], times.get("A bare loop")
        cells = [f"{times[engine]:.3g} s" if engine in times else "" for engine in engines]
        rows.append([TITLES[request], *cells, f"{times['Spark'] / ours:.2f}", f"{ours / loop:.2f}" if loop else ""])
    print_table(["`local[2]`", *engines, "Spark's time over ours", "Ours over the loop's"], rows)
