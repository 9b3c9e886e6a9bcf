"""One call of a function, and the socket on which it talks. The other end is worker.rs."""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Iterator
from typing import Any

from firesteel_worker import accumulators

# Larger parts are sent as they are, and not copied behind their length.
_SMALL_BYTES = 1 << 14


class Line:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._reader = connection.makefile("rb")

    def receive(self) -> bytes:
        length = int.from_bytes(self._read(8), "little")
        return self._read(length)

    def _read(self, length: int) -> bytes:
        part = self._reader.read(length)
        if len(part) < length:
            raise ConnectionError("the executor has gone")
        return part

    def send(self, letter: bytes, part: Any = b"") -> None:
        head = letter + len(part).to_bytes(8, "little")
        if len(part) <= _SMALL_BYTES:
            self._socket.sendall(head + bytes(part))
        else:
            self._socket.sendall(head)
            self._socket.sendall(part)


class Call:
    """Any of a function's threads may use it, as `RDD.pipe` does, but none after the call has ended."""

    def __init__(self, line: Line, directions: Any, first_input: bytes) -> None:
        self.directions = directions
        self.first_input = first_input
        self._line = line
        self._lock = threading.RLock()
        self._has_ended = False

    def _ask(self, letter: bytes, question: bytes = b"") -> bytes:
        with self._lock:
            if self._has_ended:
                return b""
            self._line.send(letter, question)
            return self._line.receive()

    def inputs(self) -> Iterator[bytes]:
        return iter(lambda: self._ask(b"I"), b"")

    def fetch(self, blob: int) -> bytes:
        """Bytes that the driver holds."""
        return self._ask(b"B", json.dumps(blob).encode())

    def output(self, part: Any) -> None:
        with self._lock:
            if not self._has_ended:
                self._line.send(b"O", part)

    def succeed(self) -> None:
        with self._lock:
            if additions := accumulators.take_additions():
                self._line.send(b"A", additions)
            self._end(b"D")

    def fail(self, message: str, is_fatal: bool) -> None:
        self._end(b"F" if is_fatal else b"R", message.encode(errors="replace"))

    def _end(self, letter: bytes, part: bytes = b"") -> None:
        with self._lock:
            self._has_ended = True
            self._line.send(letter, part)
