"""The process from which workers are forked. Its standard input is a socket, whose other end is parent.rs.

It runs nothing of the user's, so it can always end its workers, whatever they are doing.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import signal
import socket
import sys
import time
import traceback

_MODULES = {
    "pyspark": ["firesteel_worker.serving"],
    "arrow": ["firesteel_worker.serving", "pandas", "firesteel_worker.batches", "firesteel_worker.table_functions"],
}
_EXIT_WAIT_SECONDS = 2


def _fork(imports: str, descriptor: int, own_socket: socket.socket) -> int:
    gc.disable()
    serving, *_ = map(importlib.import_module, _MODULES[imports])
    # A worker's collector would otherwise write to, and so copy, each page that it shares with this process.
    gc.freeze()
    gc.enable()
    pid = os.fork()
    if pid:
        # Whichever process comes first, the group is there before anything kills it.
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        return pid
    try:
        os.setpgid(0, 0)
        own_socket.close()
        serving.serve(socket.socket(fileno=descriptor), folder=sys.argv[1])
    except (ConnectionError, EOFError):
        pass
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
    os._exit(1)


def _has_ended(pid: int) -> bool:
    """A worker may be between closing its socket and ending, and a signal of ours would hide its own cause."""
    deadline = time.monotonic() + _EXIT_WAIT_SECONDS
    while os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def _kill(pid: int) -> int:
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _answer(request: str, descriptors: list[int], line: socket.socket, workers: set[int]) -> str:
    action, argument = request.split()
    if action == "fork":
        try:
            pid = _fork(argument, descriptors[0], line)
        except (ImportError, OSError) as error:
            return f"{type(error).__name__}: {error}".replace("\n", " ")
        finally:
            os.close(descriptors[0])
        workers.add(pid)
        return str(pid)
    pid = int(argument)
    workers.remove(pid)
    has_ended = action == "await" and _has_ended(pid)
    code = _kill(pid)
    return str(code) if has_ended else "killed"


def main() -> None:
    line = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    workers: set[int] = set()
    try:
        while True:
            request, descriptors, _, _ = socket.recv_fds(line, 64, 1)
            if not request:
                return
            line.sendall(f"{_answer(request.decode(), descriptors, line, workers)}\n".encode(errors="replace"))
    except ConnectionError:
        pass
    finally:
        for pid in workers:
            _kill(pid)
        os._exit(0)
