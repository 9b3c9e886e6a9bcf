"""Eight Firesteel processes change one table at once, and many of them are killed. deltalake checks what is left.

python killed_writers.py FIRESTEEL STATEMENTS_FOR_EACH_WRITER
"""

from __future__ import annotations

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import deltalake
import pyarrow as pa

WRITERS = 8
COUNTERS = ["counter 0", "counter 1"]
ROWS_OF_APPEND = 4
TIMEOUT_SECONDS = 120
PATH = os.path.abspath("table")
TABLE = f"delta.`{PATH}`"


@dataclass
class Statement:
    """The rows that it adds have its number, which is above 0, in the column `statement`."""

    number: int
    sql: str
    rows: int
    # What became of each attempt at it.
    outcomes: list[str] = field(default_factory=list)


def append(number: int) -> Statement:
    sql = f"INSERT INTO {TABLE} SELECT 'events', {number}, id FROM range(0, {ROWS_OF_APPEND}, 1, 2)"
    return Statement(number, sql, ROWS_OF_APPEND)


def increment(number: int, counter: str) -> Statement:
    """Adds 1 to the partition's row 0, and leaves a receipt beside it. A lost update leaves too many receipts."""
    sql = f"""MERGE INTO {TABLE} t USING (VALUES (0), ({number})) s(statement)
        ON t.part = '{counter}' AND t.statement = 0 AND s.statement = 0
        WHEN MATCHED THEN UPDATE SET n = t.n + 1
        WHEN NOT MATCHED THEN INSERT (part, statement, n) VALUES ('{counter}', s.statement, 0)"""
    return Statement(number, sql, 1)


def start(sql: str, run: int) -> subprocess.Popen[str]:
    command = [sys.argv[1], "sql", f"--conf=spark.firesteel.runId=run-{run}", "-e", sql]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def has_log_open(process: subprocess.Popen[str]) -> bool:
    """Whether it has a file of the log open for writing: a commit or a checkpoint."""
    try:
        for entry in os.scandir(f"/proc/{process.pid}/fd"):
            if entry.stat(follow_symlinks=False).st_mode & 0o200 and "_delta_log" in os.readlink(entry):
                return True
    except OSError:
        pass
    return False


def kill_at_some_moment(process: subprocess.Popen[str], chance: random.Random) -> None:
    """Most of a process's life is before its commit, so most kills are aimed at that."""
    if chance.random() < 0.3:
        time.sleep(chance.uniform(0, 1))
    else:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while process.poll() is None and not has_log_open(process) and time.monotonic() < deadline:
            time.sleep(0.001)
        time.sleep(chance.choice([0, 0.002, 0.01]))
    process.kill()


def attempt(statement: Statement, chance: random.Random) -> str:
    with start(statement.sql, statement.number) as process:
        try:
            if not statement.outcomes and chance.random() < 0.6:
                kill_at_some_moment(process, chance)
            _, errors = process.communicate(timeout=TIMEOUT_SECONDS)
        finally:
            process.kill()
    if process.returncode == 0:
        return "acknowledged"
    if process.returncode == -signal.SIGKILL:
        return "killed"
    assert "DELTA_CONCURRENT_" in errors and not statement.sql.startswith("INSERT"), f"{statement}\n{errors}"
    return "conflict"


def write(writer: int, count: int) -> list[Statement]:
    chance = random.Random(writer)
    statements = []
    for number in range(1 + writer * count, 1 + (writer + 1) * count):
        compaction = Statement(number, f"OPTIMIZE {TABLE}", 0)
        kinds = [append(number), increment(number, chance.choice(COUNTERS)), compaction]
        [statement] = chance.choices(kinds, weights=[5, 5, 1])
        statements.append(statement)
        # A retry has the same run id, so it must skip what the killed attempt has committed.
        retried = ["conflict", "killed"] if chance.random() < 0.5 else ["conflict"]
        while not statement.outcomes or statement.outcomes[-1] in retried:
            statement.outcomes.append(attempt(statement, chance))
    return statements


def read(version: int | None = None) -> list[dict[str, Any]]:
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(PATH, version))
    return list(pa.table(query.execute("SELECT * FROM t").read_all()).to_pylist())


def check_version(version: int, statements: list[Statement]) -> Counter[int]:
    """Each statement is there wholly or not at all. Gives the number of rows of each."""
    rows = read(version)
    found = Counter(row["statement"] for row in rows)
    for statement in statements:
        assert found[statement.number] in (0, statement.rows), f"version {version}: {statement}, {found}"
    for counter in COUNTERS:
        counts = [row["n"] for row in rows if row["part"] == counter and row["statement"] == 0]
        receipts = [row for row in rows if row["part"] == counter and row["statement"] != 0]
        assert counts == [len(receipts)], f"version {version}: {counter} is {counts}, with {receipts}"
    return found


def main() -> None:
    count = int(sys.argv[2])
    first_rows = pa.table({"part": COUNTERS, "statement": [0] * len(COUNTERS), "n": [0] * len(COUNTERS)})
    deltalake.write_deltalake(PATH, first_rows, partition_by=["part"], configuration={"delta.checkpointInterval": "3"})

    with ThreadPoolExecutor(WRITERS) as pool:
        statements = [each for some in pool.map(write, range(WRITERS), [count] * WRITERS) for each in some]

    latest = deltalake.DeltaTable(PATH).version()
    found: Counter[int] = Counter()
    for version in range(latest + 1):
        before, found = found, check_version(version, statements)
        assert not before - found, f"version {version} has lost the rows of {before - found}"
    for statement in statements:
        if statement.outcomes[-1] == "acknowledged":
            assert found[statement.number] == statement.rows, f"{statement} is lost"
    same = f"SELECT assert_true(count(*) = {found.total()} AND count(DISTINCT statement) = {len(found)}) FROM {TABLE}"
    subprocess.run([sys.argv[1], "sql", "-e", same], check=True, stdout=subprocess.DEVNULL, timeout=TIMEOUT_SECONDS)

    outcomes = Counter(outcome for statement in statements for outcome in statement.outcomes)
    unacknowledged = sum(each.outcomes[-1] == "killed" and each.number in found for each in statements)
    print(f"{latest} commits, {unacknowledged} of them never acknowledged; attempts: {dict(outcomes)}")
    assert all(outcomes[outcome] for outcome in ["acknowledged", "killed", "conflict"]), "a kind of fault never came"


if __name__ == "__main__":
    main()
