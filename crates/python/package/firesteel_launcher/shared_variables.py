"""Broadcasts and accumulators. Both are pyspark's own classes."""

from __future__ import annotations

import os
import pathlib
import pickle
import threading
import weakref
from typing import Any

import pyspark.accumulators
from pyspark import Accumulator, SparkContext

from firesteel_launcher.java import JavaObject
from firesteel_launcher.patching import patches
from firesteel_launcher.rdd_requests import Requests
from firesteel_launcher.shipping import Blob, Shipping


class JavaBroadcast(JavaObject):
    """The driver holds the value as long as this lives. Each RDD and UDF that uses it keeps this alive."""

    java_name = "org.apache.spark.broadcast.Broadcast"

    def __init__(self, shipping: Shipping, path: str) -> None:
        self._blob: Blob | None = shipping.share_pickle(path)
        self._key = self._blob.key
        weakref.finalize(self, _remove, path, os.getpid())

    def id(self) -> int:
        return self._key

    def unpersist(self, blocking: bool = False) -> None:
        """A worker drops its copy by itself, once its tasks no longer use it."""

    def destroy(self, blocking: bool = False) -> None:
        self._blob = None


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        pathlib.Path(path).unlink(missing_ok=True)


_adding = threading.RLock()


def add_from_tasks(requests: Requests) -> None:
    """Brings every accumulator up to date. The driver gives each task's additions once, however often it ran."""
    with _adding:
        count, pickles = requests.ask("take_additions", {})
        for _ in range(count):
            for number, value in pickle.load(pickles).items():
                pyspark.accumulators._accumulatorRegistry[number].add(pickle.loads(value))


def _up_to_date(accumulator: Any) -> Any:
    context = SparkContext._active_spark_context
    if context is not None and context._jsc.shipping.is_in_use:
        add_from_tasks(context._jsc.requests)
    return accumulator


@patches(Accumulator)
class _Accumulator:
    @property
    def value(self: Any) -> Any:
        return _up_to_date(self)._value

    @value.setter
    def value(self: Any, value: Any) -> None:
        _up_to_date(self)._value = value

    def __str__(self: Any) -> str:
        return str(self.value)

    def __repr__(self: Any) -> str:
        return f"Accumulator<id={self.aid}, value={self.value}>"
