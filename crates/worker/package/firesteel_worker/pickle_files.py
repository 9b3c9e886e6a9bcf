"""The files of `saveAsPickleFile`, which Spark reads and writes too.

Each is one of Hadoop's sequence files. A record has no key, and its value is a serialized Java array of pickles.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

_HEADER = (
    b"SEQ\x06\x21org.apache.hadoop.io.NullWritable\x22org.apache.hadoop.io.BytesWritable"
    # No compression, no blocks and no metadata.
    + bytes(6)
)
_SYNC_BYTES = 16
_SYNC_ESCAPE = b"\xff\xff\xff\xff"
# The start of a Java stream with an array of byte arrays, and that of its first and of each later element.
_OUTER = bytes.fromhex("aced0005757200035b5b424bfd19156767db370200007870")
_FIRST = bytes.fromhex("757200025b42acf317f8060854e00200007870")
_LATER = bytes.fromhex("7571007e0002")
# A larger partition would go on in another file, which would lack the header.
_MAX_FILE_BYTES = (4 << 30) - 1


def _int(number: int) -> bytes:
    return number.to_bytes(4, "big")


def write(pickles: Iterable[bytes]) -> Iterator[bytes]:
    sync = os.urandom(_SYNC_BYTES)
    yield _HEADER + sync
    total = len(_HEADER + sync)
    for number, pickled in enumerate(pickles, 1):
        value = _OUTER + _int(1) + _FIRST + _int(len(pickled)) + pickled
        record = _int(4 + len(value)) + _int(0) + _int(len(value)) + value
        if number % 100 == 0:
            record += _SYNC_ESCAPE + sync
        total += len(record)
        if total > _MAX_FILE_BYTES:
            raise ValueError("a pickle file can hold 4 GiB; use more partitions")
        yield record


class _File:
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._name = next(pieces).decode()
        self._pieces = pieces
        self._unread = bytearray()

    def has(self, count: int) -> bool:
        while len(self._unread) < count and (piece := next(self._pieces, None)):
            self._unread += piece
        return len(self._unread) >= count

    def take(self, count: int) -> bytes:
        if not self.has(count):
            raise ValueError(f"{self._name} is cut short, or is not a pickle file")
        taken = bytes(self._unread[:count])
        del self._unread[:count]
        return taken

    def take_int(self) -> int:
        return int.from_bytes(self.take(4), "big")

    def expect(self, wanted: bytes) -> None:
        if self.take(len(wanted)) != wanted:
            raise ValueError(f"{self._name} is not a file of saveAsPickleFile, or it is compressed")


def read(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The pickles in a file, whose name is the first piece."""
    file = _File(iter(pieces))
    file.expect(_HEADER)
    sync = file.take(_SYNC_BYTES)
    while file.has(1):
        if file.take(4) == _SYNC_ESCAPE:
            file.expect(sync)
            continue
        file.expect(_int(0))
        file.take_int()
        file.expect(_OUTER)
        for number in range(file.take_int()):
            file.expect(_LATER if number else _FIRST)
            yield file.take(file.take_int())
