"""A model of a large cluster: the real driver, and executors that do no work."""

import os
import resource
import shutil
import statistics
import subprocess
from dataclasses import replace
from pathlib import Path

from measuring import Bench, Command, check, print_table

FILES_PER_FOLDER = 1000
FILES_PER_TASK = 50


def table(bench: Bench, files: int) -> Path:
    """A folder for each day. A folder's files are links to one small Parquet file, so they take almost no room."""
    folder = bench.data / f"files-{files}"
    if not folder.exists():
        unfinished = Path(f"{folder}.part")
        shutil.rmtree(unfinished, ignore_errors=True)
        rows = "SELECT id AS customer, id AS amount FROM range(0, 10, 1, 1)"
        script = f"INSERT OVERWRITE DIRECTORY '{unfinished}/seed' USING parquet {rows}"
        subprocess.run([bench.programs / "firesteel", "sql", "-e", script], check=True, capture_output=True)
        content = next((unfinished / "seed").glob("*.parquet")).read_bytes()
        shutil.rmtree(unfinished / "seed")
        for day in range(files // FILES_PER_FOLDER):
            names = (f"part-{number:05}-{os.urandom(16).hex()}.parquet" for number in range(FILES_PER_FOLDER))
            first, *others = (unfinished / f"day={day}" / name for name in names)
            first.parent.mkdir()
            first.write_bytes(content)
            for other in others:
                other.hardlink_to(first)
        unfinished.rename(folder)
    return folder


def measure(bench: Bench) -> None:
    executors, files, reducers = (10, 2000, 20) if bench.is_tiny else (1000, 1_000_000, 2000)
    maps = files // FILES_PER_TASK
    # Each stand-in is a connection.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    command: Command = [
        bench.programs / "bench-driver",
        str(executors),
        f"spark.sql.files.maxPartitionBytes={4 * FILES_PER_TASK}m",
        "spark.sql.files.openCostInBytes=4m",
        f"spark.default.parallelism={maps // 5}",
        "spark.sql.adaptive.coalescePartitions.enabled=false",
        f"spark.sql.shuffle.partitions={reducers}",
    ]
    # The view is made anew each time, so that no listing of it is kept from the pass before.
    script = (
        "DROP VIEW IF EXISTS sales; CREATE TEMP VIEW sales (customer BIGINT, amount BIGINT, day INT) "
        f"USING parquet OPTIONS (path '{table(bench, files)}'); "
        "SELECT customer, sum(amount), max(day) FROM sales GROUP BY customer"
    )
    # The figures are in the answers, and only those of the last pass are kept.
    one_pass = replace(bench, passes=1, warm_ups=0)
    result = one_pass.measure(command, [script] * (bench.warm_ups + bench.passes), answers_vary=True)
    answers = result.answers[bench.warm_ups :]
    for answer in answers:
        check("the files that are scanned", f"({files} of {files} files)" in "".join(answer["stages"]), True)
        check("the number of tasks", answer["tasks"], maps + reducers)
        check("the blocks that reducers were told of", answer["located_bytes"], answer["written_bytes"])
        check("the tasks' lists of files", answer["list_bytes"] > files, True)

    def median(phase: str, figure: str) -> float:
        return float(statistics.median(answer[phase][figure] for answer in answers))

    print_table(
        [f"{executors:,} stand-ins", "Time", "The driver's CPU", "The stand-ins' CPU"],
        [
            [title, *(f"{median(phase, figure):.2f} s" for figure in ("seconds", "driver_cpu", "stand_ins_cpu"))]
            for phase, title in [
                ("planning", f"Listing and planning {files:,} files"),
                ("placing", f"Running {maps:,} maps and {reducers:,} reducers"),
            ]
        ],
    )
    rate = (maps + reducers) / median("placing", "seconds")
    print_table(
        ["Tasks a second", "The driver's peak", "The stand-ins' peak"],
        [[f"{rate:,.0f}", f"{result.driver_mib:,} MiB", f"{result.mib - result.driver_mib:,} MiB"]],
    )
