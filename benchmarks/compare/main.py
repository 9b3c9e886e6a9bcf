"""Runs Firesteel beside its peers, checks that the answers agree, and prints the tables of docs/benchmarks.md."""

import argparse
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import delta_tables
import driver
import etl
import memory
import pages
import python_jobs
import rdd
import s3
import sql_growth
import tpcds
import tpch
import udfs
from measuring import ROOT, Bench
from sql_engines import PEERS

SECTIONS: dict[str, Callable[[Bench], object]] = {
    "rdd": rdd.compare,
    "growth": rdd.growth,
    "tpch-1": lambda bench: tpch.compare(bench, 1),
    "tpch-10": lambda bench: tpch.compare(bench, 10),
    "tpcds": tpcds.compare,
    "etl": etl.compare,
    "s3": s3.compare,
    "pyspark": python_jobs.compare,
    "udfs": udfs.compare,
    "memory": memory.measure,
    "delta-merge": delta_tables.merge,
    "delta-planning": delta_tables.planning,
    "pages": pages.measure,
    "driver": driver.measure,
    "sql-growth": sql_growth.measure,
    "start": lambda bench: subprocess.run([ROOT / "scripts/bench-start", bench.data / "jobs.jar"], check=True),
}
TINY_SECTIONS = ["rdd", "growth", "tpch-1", "pyspark", "udfs", "memory", "delta-merge", "delta-planning", "pages"]
TINY_SECTIONS += ["tpcds", "etl", "s3", "driver", "sql-growth"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default all")
    parser.add_argument("--tiny", action="store_true", help="one pass of the debug build over little data")
    parser.add_argument("--passes", type=int, default=3, help="how many passes the median is taken of")
    parser.add_argument("--warm-ups", type=int, default=1, help="how many passes come before those")
    parser.add_argument("--peers", default=",".join(PEERS), help="which to run, as in the default: %(default)s")
    for folder in ("programs", "tools", "data"):
        parser.add_argument(f"--{folder}", type=Path, required=True, help=argparse.SUPPRESS)
    given = parser.parse_args()
    peers = given.peers.replace(",", " ").split()
    for unknown in (set(given.sections) - set(SECTIONS)) | (set(peers) - set(PEERS)):
        parser.error(f"there is no section or peer called {unknown}")
    # Some peers take every core that they see.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    passes, warm_ups = (1, 0) if given.tiny else (given.passes, given.warm_ups)
    bench = Bench(given.programs, given.tools, given.data, passes, warm_ups, given.tiny, peers)
    for section in given.sections or (TINY_SECTIONS if given.tiny else SECTIONS):
        SECTIONS[section](bench)


if __name__ == "__main__":
    main()
