"""What the firesteel command told this process, and what the process owes it at exit."""

from __future__ import annotations

import atexit
import json
import os
import sys
from collections.abc import Callable

_told = json.loads(os.environ["FIRESTEEL_LAUNCHER"])

FOLDER: str = _told["folder"]
FILES = os.path.join(FOLDER, "files")
PACKAGE = os.path.join(FOLDER, "package")
SETTINGS: dict[str, str] = _told["settings"]
# In a driver pod there is a socket to connect to. Elsewhere there is a program to start.
SOCKET: str | None = _told.get("socket")
EXECUTABLE: str = _told.get("executable", "")
WORKING_FOLDER: str | None = _told.get("working_folder")

# A SparkJob's status has room for about 4,000 bytes.
_FAILURE_BYTES = 2500

# Each is called at exit with the failure, if there is one.
exit_hooks: list[Callable[[str | None], None]] = []


def _is_main_process() -> bool:
    return bool(_told["pid"] == (os.getppid() if SOCKET else os.getpid()))


def log_fd() -> int:
    """The command's standard error. Under spark-submit, Python's own goes to standard output."""
    return int(_told.get("log_fd") or 2) if _is_main_process() else 2


def log(line: str) -> None:
    os.write(log_fd(), f"{line}\n".encode(errors="replace"))


def _uncaught_exception() -> str | None:
    """Its last frames in the program's own code, and then its message."""
    error = getattr(sys, "last_value", None)
    if error is None or hasattr(sys, "ps1") or "pytest" in sys.modules:
        return None
    import traceback

    message = "".join(traceback.format_exception_only(error)).encode(errors="replace")[:_FAILURE_BYTES]
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        frame for frame in frames if not any(part in frame.filename for part in ("/pyspark/", "/firesteel_launcher/"))
    ]
    places = "".join(traceback.format_list(own[-3:])).replace(os.path.join(FOLDER, "app", ""), "")
    room = _FAILURE_BYTES + 500 - len(message)
    return (places.encode(errors="replace")[-room:] + message).decode(errors="ignore").rstrip()


# Being the first to be registered, it runs after the program's own handlers.
@atexit.register
def _finish() -> None:
    failure = _uncaught_exception()
    for hook in exit_hooks.copy():
        hook(failure)
    if not _is_main_process():
        return
    if not SOCKET:
        _dismiss_janitor()
    elif failure:
        with open(os.path.join(FOLDER, "failure"), "w", encoding="utf-8") as file:
            file.write(failure)


def _dismiss_janitor() -> None:
    """It would remove the folder only after this process has ended, when a caller may be looking already."""
    import contextlib
    import shutil
    import signal

    shutil.rmtree(FOLDER, ignore_errors=True)
    with contextlib.suppress(ChildProcessError):
        if os.waitpid(_told["janitor"], os.WNOHANG) == (0, 0):
            os.kill(_told["janitor"], signal.SIGKILL)
            os.waitpid(_told["janitor"], 0)
