"""Runs a function of pyspark's RDD class on a partition. The other end is rdd.rs."""

from __future__ import annotations

import io
import os
import pickle
from collections.abc import Callable
from typing import Any

import pyspark.shuffle
from pyspark import Broadcast

from firesteel_worker.call import Call

_BUFFER_BYTES = 1 << 17


class _Input(io.RawIOBase):
    def __init__(self, call: Call) -> None:
        self._chunks = call.inputs()
        self._chunk = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._chunk.readinto(buffer):
            return count
        self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.readinto(buffer)


class _Output(io.RawIOBase):
    def __init__(self, call: Call) -> None:
        self._call = call

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._call.output(data)
        return len(data)


def load(eval_type: int, command: bytes) -> Callable[[Call], None]:
    loaded = pickle.loads(command)
    # pyspark broadcasts a large function.
    function, _, reader, writer = pickle.loads(loaded.value) if isinstance(loaded, Broadcast) else loaded

    def run(call: Call) -> None:
        results = function(call.directions, reader.load_stream(io.BufferedReader(_Input(call), _BUFFER_BYTES)))
        output = io.BufferedWriter(_Output(call), _BUFFER_BYTES)
        try:
            writer.dump_stream(results, output)
            output.flush()
        finally:
            # So that a generator's `finally` runs within its task.
            if hasattr(results, "close"):
                results.close()

    return run


def _resident_mib() -> int:
    with open("/proc/self/statm", "rb") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


def spill_groups_in_pieces() -> None:
    """pyspark spills all of a key's values as one item unless there are few keys, and later holds 100 items at once."""
    spill = pyspark.shuffle.ExternalGroupBy._spill

    def in_pieces(self: Any) -> None:
        if not self.spills:
            self.serializer = self.flattened_serializer()
        spill(self)

    pyspark.shuffle.ExternalGroupBy._spill = in_pieces


def count_memory_from_now() -> None:
    """pyspark spills when a worker has passed its limit. What it shares with its parent is not to count."""
    if os.path.exists("/proc/self/statm"):
        shared = _resident_mib()
        pyspark.shuffle.get_used_memory = lambda: _resident_mib() - shared
