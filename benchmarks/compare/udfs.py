"""Python functions on Firesteel, on classic Spark and on Sail, and in a bare loop."""

import os
import statistics
import subprocess
from pathlib import Path

from measuring import ROOT, Bench, Command, check, print_table

JOB = ROOT / "benchmarks/peers/udf_job.py"
LOOP = "A bare loop"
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
    # The loop takes turns with Firesteel, since the machine's speed drifts by more than the two differ.
    in_turns = ["plain", "loop plain", "pandas", "loop pandas", "words"]
    engines: dict[str, tuple[Command, list[str]]] = {
        "Firesteel": ([bench.programs / "firesteel", "python", JOB, "with-loop"], in_turns),
        "Spark": ([python, JOB, "classic"], list(TITLES)),
        "Sail": ([bench.tools / "sail/bin/python", JOB, "sail"], ["plain", "pandas"]),
    }
    seconds: dict[str, dict[str, float]] = {function: {} for function in TITLES}
    answers: dict[str, object] = {}
    for engine, (command, requests) in engines.items():
        measured = bench.measure([*command, folder], requests)
        for at, (request, answer) in enumerate(zip(requests, measured.answers)):
            function = request.removeprefix("loop ")
            check(f"{request} on {engine}", answers.setdefault(function, answer), answer)
            column = engine if request == function else LOOP
            seconds[function][column] = statistics.median(measured.each[at :: len(requests)])

    columns = [*engines, LOOP]
    rows = []
    for request, times in seconds.items():
        ours, loop = times["Firesteel"], times.get(LOOP)
        cells = [f"{times[engine]:.3g} s" if engine in times else "" for engine in columns]
        rows.append([TITLES[request], *cells, f"{times['Spark'] / ours:.2f}", f"{ours / loop:.2f}" if loop else ""])
    print_table(["`local[2]`", *columns, "Spark's time over ours", "Ours over the loop's"], rows)
