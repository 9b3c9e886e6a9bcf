"""Times a program that answers requests, and compares answers."""

import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
Command = list[str | Path]


@dataclass
class Measurement:
    seconds: float
    mib: int
    answers: list[Any]
    largest_mib: int = 0
    """The peak of the largest process. `mib` is the sum for all."""
    each: list[float] = field(default_factory=list)
    """The seconds of each request in each timed pass, in order."""
    driver_mib: int = 0
    """The peak of the process that started the others."""

    def median_of(self, request: int) -> float:
        return statistics.median(self.each[request :: len(self.answers)])

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.mib:,} MiB"


@dataclass
class Bench:
    """What all sections share."""

    programs: Path
    tools: Path
    data: Path
    passes: int
    warm_ups: int
    is_tiny: bool
    peers: list[str]

    def measure(
        self, command: Command, requests: list[str], setup: str | None = None, answers_vary: bool = False
    ) -> Measurement:
        """The median time of a pass over all requests, and the peak memory of the processes over all passes."""
        with (
            tempfile.TemporaryFile("w+") as log,
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True) as program,
        ):

            def ask(request: str) -> Any:
                print(request, file=program.stdin, flush=True)
                assert program.stdout
                for line in program.stdout:
                    if line.startswith("{"):
                        return json.loads(line)
                log.seek(0)
                raise Failure(f"{' '.join(map(str, command))} ended at {request[:60]!r}:\n{log.read()[-3000:]}")

            if setup:
                ask(setup)
            passes = [[ask(request) for request in requests] for _ in range(self.warm_ups + self.passes)]
            peaks = peaks_kib(program.pid)
        mib = sum(peaks) // 1024
        seconds = statistics.median(sum(reply["seconds"] for reply in replies) for replies in passes[self.warm_ups :])
        each = " ".join(f"{reply['seconds']:.2f}" for reply in passes[-1])
        print(f"{Path(command[0]).name} {command[-1]}: {seconds:.3f} s, {mib} MiB; last pass {each}", file=sys.stderr)
        *earlier, last = ([reply["answer"] for reply in replies] for replies in passes)
        for answers in [] if answers_vary else earlier:
            check(f"two passes of {command[-1]}", answers, last)
        timed = [reply["seconds"] for replies in passes[self.warm_ups :] for reply in replies]
        return Measurement(seconds, mib, last, max(peaks) // 1024, timed, peaks[0] // 1024)

    def python(self, environment: str) -> Path:
        return self.tools / environment / "bin/python"

    def firesteel(self, program: str, master: str = "local-cluster[2,1,1024]") -> Command:
        return [self.programs / program, "--master", master]


class Failure(Exception):
    pass


def status(pid: int, name: str) -> int:
    """A number from the kernel's account of a process, or 0 if that has gone."""
    try:
        return sum(map(int, re.findall(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)))
    except OSError:
        return 0


def peaks_kib(pid: int) -> list[int]:
    """The peaks of a process and all below it."""
    others = (int(process.name) for process in Path("/proc").glob("[0-9]*"))
    children = (other for other in others if status(other, "PPid") == pid)
    return [status(pid, "VmHWM"), *(peak for child in children for peak in peaks_kib(child))]


def plain(value: Any) -> Any:
    """With numbers as floats, however an engine wrote them."""
    if isinstance(value, list):
        return [plain(part) for part in value]
    return float(value) if re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", str(value)) else value


def agree(ours: Any, theirs: Any) -> bool:
    """Engines keep different numbers of digits in a quotient, and add doubles in different orders."""
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(agree, ours, theirs))
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-13, abs_tol=2e-6)
    return bool(ours == theirs)


def check(what: str, ours: Any, theirs: Any) -> None:
    if not agree(plain(ours), plain(theirs)):
        raise SystemExit(f"the answers differ for {what}:\n{str(ours)[:600]}\n{str(theirs)[:600]}")


def check_each(names: list[str], results: dict[str, Measurement | None]) -> None:
    """Compares each engine's answers with those of the first."""
    (_, ours), *others = results.items()
    assert ours
    for engine, theirs in others:
        for name, *answers in zip(names, ours.answers, theirs.answers, strict=True) if theirs else []:
            check(f"{name} and {engine}", *answers)


def print_table(header: list[str], rows: list[list[Any]]) -> None:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in [header, *rows]]
    print(lines[0], "|---" * len(header) + "|", *lines[1:], "", sep="\n", flush=True)
