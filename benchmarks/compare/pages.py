"""The web UI over a stage of very many tasks, on the driver and from its event log."""

import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measuring import Bench, Command, print_table, status


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def page_seconds(address: str) -> float:
    start = time.perf_counter()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as page:
        page.read()
    return time.perf_counter() - start


@contextmanager
def started(command: Command, request: str) -> Iterator[subprocess.Popen[str]]:
    """A program that has been sent `request`, once it has printed a line."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        print(request, file=program.stdin, flush=True)
        assert program.stdout
        program.stdout.readline()
        yield program


def measure(bench: Bench) -> None:
    tasks, port, page = 200 if bench.is_tiny else 100_000, free_port(), "stage?id=0&sort=duration"
    with tempfile.TemporaryDirectory() as logs:
        settings = [f"spark.ui.port={port}", "spark.eventLog.enabled=true", f"spark.eventLog.dir={logs}"]
        command = bench.firesteel("bench-rdd") + [word for setting in settings for word in ("--conf", setting)]
        with started(command, f"tasks {tasks}") as driver:
            live = statistics.median(page_seconds(f"http://127.0.0.1:{port}/{page}") for _ in range(3))
            mib = status(driver.pid, "VmHWM") // 1024
        port = free_port()
        with started([bench.programs / "firesteel", "history", logs, "--port", str(port)], "") as server:
            try:
                address = f"http://127.0.0.1:{port}/{next(Path(logs).iterdir()).name}/{page}"
                first, again = page_seconds(address), page_seconds(address)
            finally:
                server.terminate()
    print_table(
        ["Tasks", "On the driver", "The driver's peak", "From a log, at first", "After that"],
        [[f"{tasks:,}", f"{live:.2g} s", f"{mib} MiB", f"{first:.2g} s", f"{again:.2g} s"]],
    )
