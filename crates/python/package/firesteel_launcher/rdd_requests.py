"""A SparkContext's requests about RDDs and shared variables. The other end is rdds.rs."""

from __future__ import annotations

import collections
import json
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

from pyspark.errors.exceptions import connect as errors

from firesteel_launcher.client import Client, call_site, take_all
from firesteel_launcher.java import Py4JJavaError, Throwable

TYPE_URL = "firesteel.dev/rdd"


class PythonException(errors.PythonException, Py4JJavaError):  # type: ignore[misc]
    """An RDD's function has raised. Programs for classic Spark catch that as a Py4JJavaError."""

    __module__ = "pyspark.errors.exceptions.captured"

    def __init__(self, message: str) -> None:
        Exception.__init__(self, message)
        self.errmsg = message
        self.java_exception = Throwable("org.apache.spark.api.python.PythonException", message)

    def __str__(self) -> str:
        return self.errmsg


class Answer(NamedTuple):
    value: Any
    # Any frames or pickles that follow it.
    rest: BinaryIO


class Requests:
    def __init__(self, new_client: Callable[[], Client]) -> None:
        self._new_client = new_client
        self._client: Client | None = None
        # What the program has let go of. The next request takes these along.
        self.released_rdds: collections.deque[int] = collections.deque()
        self.released_blobs: collections.deque[int] = collections.deque()

    def ask(
        self, name: str, arguments: dict[str, Any], site: str = "", attached: bytes = b"", client: Client | None = None
    ) -> Answer:
        """`client` is that of a DataFrame's session, if the request names one."""
        if client is None:
            client = self._client = self._client or self._new_client()
        envelope = {
            "request": {name: arguments},
            "site": site or call_site(),
            "released_rdds": take_all(self.released_rdds),
            "released_blobs": take_all(self.released_blobs),
        }
        try:
            answer = client.run_extension(TYPE_URL, json.dumps(envelope).encode() + b"\n" + attached)
        except errors.PythonException as error:
            raised = PythonException(error.getMessage())
            raised.__dict__.update(vars(error))
            raise raised from None
        return Answer(json.loads(answer.readline()), answer)
