"""A SparkContext's line to its driver, for all that Spark Connect does not carry. The other end is control.rs."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import shlex
import socket
import subprocess
import sys
import threading
from typing import Any

from firesteel_launcher import launch

DRIVER_GONE = "the Firesteel driver has ended; its last words are on standard error"


class DriverError(RuntimeError):
    """The driver refused a request, or has ended."""


# Whether this process is a fork of one that had made a SparkContext, and so has gRPC's state without its threads.
_is_fork = False


def check_not_forked() -> None:
    if _is_fork:
        raise DriverError(
            "Spark cannot be used in a process that was forked after a SparkContext was made; "
            'use threads, or multiprocessing.get_context("spawn")'
        )


def _driver_environment() -> dict[str, str]:
    """The workers of UDFs inherit it. They run on this interpreter, with a pyspark that is not patched."""
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path != launch.PACKAGE]
    inherited = {name: value for name, value in os.environ.items() if name != "SPARK_CONNECT_MODE_ENABLED"}
    return inherited | {"PYTHONPATH": os.pathsep.join(paths), "PYSPARK_PYTHON": sys.executable}


class Control:
    def __init__(self) -> None:
        check_not_forked()
        self._process: subprocess.Popen[bytes] | None = None
        if launch.SOCKET:
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.connect(launch.SOCKET)
        else:
            self._socket, theirs = socket.socketpair()
            with theirs:
                self._process = subprocess.Popen(
                    ["firesteel", "python-driver", *shlex.split(os.environ.get("PYSPARK_SUBMIT_ARGS", ""))],
                    executable=launch.EXECUTABLE,
                    cwd=launch.WORKING_FOLDER,
                    env=_driver_environment(),
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=launch.log_fd(),
                    # Ctrl-C is for Python, which cancels the query and may go on.
                    start_new_session=True,
                )
        self._answers = self._socket.makefile("rb")
        self._ids = itertools.count()
        # A signal's handler may stop the context in the middle of a request.
        self._lock = threading.RLock()
        self.is_closed = False
        launch.exit_hooks.append(self.close)
        os.register_at_fork(after_in_child=self._abandon)

    def ask(self, name: str, /, **arguments: Any) -> Any:
        check_not_forked()
        if self.is_closed:
            raise DriverError("the SparkContext has been stopped")
        with self._lock:
            request_id = next(self._ids)
            with contextlib.suppress(ConnectionError):
                self._socket.sendall(json.dumps({"id": request_id, "request": {name: arguments}}).encode() + b"\n")
                for line in self._answers:
                    answer = json.loads(line)
                    if answer.get("id", request_id) != request_id:
                        continue
                    if "error" in answer:
                        raise DriverError(answer["error"])
                    return answer["value"]
            raise DriverError(DRIVER_GONE)

    def files(self, operation: str, **arguments: str) -> Any:
        return self.ask("files", **{operation: arguments})

    def close(self, failure: str | None = None) -> None:
        if self.is_closed:
            return
        with contextlib.suppress(RuntimeError):
            self.ask("stop", failure=failure)
        self.is_closed = True
        launch.exit_hooks.remove(self.close)
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        if self._process is not None:
            self._process.wait()

    def _abandon(self) -> None:
        """A forked child must neither stop its parent's driver nor keep it alive."""
        global _is_fork
        _is_fork = True
        if not self.is_closed:
            self.is_closed = True
            os.close(self._socket.detach())
