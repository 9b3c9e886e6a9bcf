"""The RDD jobs: beside Spark, beside a hand-written program, and on ten times the data."""

import subprocess
from pathlib import Path

from measuring import Bench, Command, check, print_table

# Each job's title, and its size: bytes of text, or else records, tasks or jobs.
JOBS = {
    "wordcount": ("Word count and sort, 500 MB", 500_000_000),
    "sort": ("Sort, 5M × 100 bytes", 5_000_000),
    "pagerank": ("PageRank, 5M edges, 10 rounds", 5_000_000),
    "kmeans": ("k-means, 2M × 10, 10 rounds", 2_000_000),
    "tasks": ("20,000 empty tasks", 20_000),
    "jobs": ("1,000 jobs of one task", 1_000),
}
# These take their size as it is, and read no file.
COUNTS = ("tasks", "jobs")


def size_of(bench: Bench, job: str, times: int = 1) -> int:
    return JOBS[job][1] * times // (500 if bench.is_tiny else 1)


def input_of(bench: Bench, job: str, times: int = 1) -> Path:
    size = size_of(bench, job, times)
    path = bench.data / f"{job}-{size}"
    if not path.exists():
        subprocess.run([bench.programs / "bench-rdd", "generate", job, str(size), f"{path}.part"], check=True)
        Path(f"{path}.part").rename(path)
    return path


def request(bench: Bench, job: str, times: int = 1) -> list[str]:
    return [f"{job} {size_of(bench, job, times) if job in COUNTS else input_of(bench, job, times)}"]


def spark(bench: Bench, job: str) -> Command:
    # Like Firesteel, it cuts an input into pieces of 128 MiB, or into halves if those are smaller.
    split = 128 << 20 if job in COUNTS else min(128 << 20, input_of(bench, job).stat().st_size // 2)
    return [
        bench.tools / "spark/bin/spark-submit",
        *("--master", "local[2]", "--driver-memory", "4g", "--driver-java-options", "-XX:+UseParallelGC"),
        *("--conf", "spark.ui.enabled=false", "--conf", "spark.log.level=ERROR"),
        *("--conf", "spark.serializer=org.apache.spark.serializer.KryoSerializer"),
        *("--conf", f"spark.hadoop.fs.local.block.size={split}"),
        *("--class", "RddJobs", bench.data / "jobs.jar"),
    ]


def compare(bench: Bench) -> None:
    rows = []
    for job, (title, _) in JOBS.items():
        ours = bench.measure(bench.firesteel("bench-rdd"), request(bench, job))
        peers = {"Spark": spark(bench, job)} if "spark" in bench.peers else {}
        if job == "wordcount":
            peers["By hand"] = [bench.programs / "bench-rdd", "by-hand"]
        for name, command in peers.items():
            theirs = bench.measure(command, request(bench, job))
            check(f"{job} and {name}", ours.answers, theirs.answers)
            rows.append([title, ours, name, theirs, f"{theirs.seconds / ours.seconds:.2f}"])
        if not peers:
            rows.append([title, ours, "", "", ""])
    print_table(["Work", "Firesteel", "Peer", "Its figures", "Its time over ours"], rows)


def growth(bench: Bench) -> None:
    rows = []
    for job in ("wordcount", "sort"):
        small, large = (bench.measure(bench.firesteel("bench-rdd"), request(bench, job, times)) for times in (1, 10))
        check(f"the order after {job}", large.answers[0][1], 0)
        # Records are counted by the sort's first figure, and words by the count's third.
        figure, digits = (0, 9) if job == "sort" else (2, 1)
        check(f"the amount after {job}", round(large.answers[0][figure] / small.answers[0][figure], digits), 10)
        rows.append([JOBS[job][0], small, large, f"{large.seconds / small.seconds:.1f}"])
    print_table(["Work", "Once", "Ten times the data", "Times as long"], rows)

    width = 50 if bench.is_tiny else 2000
    wide = bench.measure(bench.firesteel("bench-rdd"), [f"wide {width}"], answers_vary=True)
    records, files = wide.answers[0]
    check("the wide shuffle", records, width * width)
    title = f"A {width:,} × {width:,} shuffle, one record in each block"
    print_table(["Work", "Firesteel", "Most open files in an executor"], [[title, wide, files]])
