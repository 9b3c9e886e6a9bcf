"""One PySpark program on Firesteel and on classic Spark, and the memory of the Spark Connect server."""

import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
from typing import Any

import tpch
from measuring import ROOT, Bench, Command, Failure, check, print_table, status

PEERS = ROOT / "benchmarks/peers"
# One run of the query is short enough for noise to hide a tenth.
QUERY_RUNS = 3


def small_job(bench: Bench, submit: Command) -> tuple[float, Any]:
    """The median time from the command to its exit, and the job's rows."""
    seconds = []
    for _ in range(bench.warm_ups + bench.passes):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            command = [*submit, PEERS / "dataframe_job.py", "small", f"{folder}/totals"]
            ended = subprocess.run(command, capture_output=True, text=True, check=False)
            seconds.append(time.perf_counter() - start)
        if ended.returncode:
            raise Failure(f"the small job failed:\n{ended.stdout[-3000:]}{ended.stderr[-3000:]}")
    return statistics.median(seconds[bench.warm_ups :]), json.loads(ended.stdout.splitlines()[-1])


def figures(bench: Bench, submit: Command, python: Command, actions: int) -> dict[str, tuple[float, Any]]:
    """Seconds and an answer for each row of the table."""
    tables = tpch.tables(bench, 0.02 if bench.is_tiny else 1)
    # Spark's spark-submit keeps standard input from the program.
    command = [*python, PEERS / "dataframe_job.py", "serve", tables]
    runs = 1 if bench.is_tiny else QUERY_RUNS
    # The two forms take turns in one process, so that a slow minute is slow for both.
    queries = bench.measure(command, ["sql", "dataframe"] * runs)
    check("the query as SQL and as a DataFrame", *queries.answers[:2])
    # A program runs its actions once, so this has no pass to warm up.
    once = Bench(bench.programs, bench.tools, bench.data, 1, 0, bench.is_tiny, [])
    loop = once.measure(command, [str(actions)], setup="4")
    return {
        "A small job, from command to exit": small_job(bench, submit),
        f"{actions} small actions": (loop.seconds, loop.answers),
        "A join and an aggregate in SQL": (statistics.median(queries.each[0::2]), queries.answers[0]),
        "The same as a DataFrame": (statistics.median(queries.each[1::2]), queries.answers[1]),
    }


def wait_for_port(server: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise Failure("firesteel connect did not start")


def sessions(bench: Bench) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    step = 2 if bench.is_tiny else 200
    serve: Command = [bench.programs / "firesteel", "connect", "--port", str(port)]
    ask: Command = [os.environ["PYSPARK_PYTHON"], PEERS / "connect_sessions.py", f"sc://localhost:{port}"]
    mib = []
    with subprocess.Popen(serve, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for_port(server, port)
            with subprocess.Popen(ask, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
                assert client.stdout
                for _ in range(5):
                    print(step, file=client.stdin, flush=True)
                    if client.stdout.readline() != "done\n":
                        raise Failure("a session failed")
                    mib.append(status(server.pid, "VmRSS") // 1024)
        finally:
            server.terminate()
    print_table(["Sessions so far", *(f"{step * n:,}" for n in range(1, 6))], [["The server's MiB", *mib]])


def compare(bench: Bench) -> None:
    os.environ["PYSPARK_PYTHON"] = str(bench.tools / "spark/bin/python")
    actions = 8 if bench.is_tiny else 200
    firesteel, spark = bench.programs / "firesteel", bench.tools / "spark/bin"
    ours = figures(bench, [firesteel, "spark-submit"], [firesteel, "python"], actions)
    theirs = figures(bench, [spark / "spark-submit"], [spark / "python"], actions)
    rows = []
    for title, (seconds, answer) in ours.items():
        their_seconds, their_answer = theirs[title]
        check(title, answer, their_answer)
        rows.append([title, f"{seconds:.3g} s", f"{their_seconds:.3g} s", f"{their_seconds / seconds:.1f}"])
    ratios = [frame[0] / sql[0] for *_, sql, frame in (ours.values(), theirs.values())]
    rows.append(["The DataFrame's time over SQL's", *(f"{ratio:.2f}" for ratio in ratios), ""])
    print_table(["PySpark, `local[2]`", "Firesteel", "Spark", "Spark's time over ours"], rows)
    sessions(bench)
