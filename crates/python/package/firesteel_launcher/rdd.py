"""The little of RDDs that DataFrame programs use in passing. Nothing here runs Python on an executor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import pyspark

from firesteel_launcher.java import refuse


def refusal(name: str) -> Callable[..., NoReturn]:
    def _call(*args: Any, **kwargs: Any) -> NoReturn:
        refuse(name, "Firesteel runs DataFrames, and not yet Python's RDDs")

    return _call


class _Rdd(pyspark.RDD):  # type: ignore[misc]
    def __repr__(self) -> str:
        return type(self).__name__

    def first(self) -> Any:
        for item in self.take(1):
            return item
        raise ValueError("RDD is empty")

    def toDF(self, schema: Any = None, sampleRatio: float | None = None) -> Any:
        return pyspark.sql.SparkSession.active().createDataFrame(self, schema, sampleRatio)


for _name, _member in vars(pyspark.RDD).items():
    if callable(_member) and not _name.startswith("_") and _name not in vars(_Rdd):
        setattr(_Rdd, _name, refusal(f"RDD.{_name}"))


class LocalRdd(_Rdd):
    """What `sc.parallelize` gives: a list on its way to becoming a DataFrame."""

    def __init__(self, context: Any, items: list[Any], partitions: int) -> None:
        self.ctx = context
        self._items = items
        self._partitions = partitions

    def getNumPartitions(self) -> int:
        return self._partitions

    def isEmpty(self) -> bool:
        return not self._items

    def count(self) -> int:
        return len(self._items)

    def collect(self) -> list[Any]:
        return list(self._items)

    def take(self, num: int) -> list[Any]:
        return self._items[:num]


class DataFrameRdd(_Rdd):
    """What `df.rdd` and `df.toJSON()` give."""

    def __init__(self, frame: Any, item_of: Callable[[Any], Any] = lambda row: row) -> None:
        self.ctx = frame.sparkSession.sparkContext
        self._frame = frame
        self._item_of = item_of

    def getNumPartitions(self) -> int:
        client = self._frame.sparkSession.client
        return int(client.count_partitions(self._frame._plan.plan(client)))

    def isEmpty(self) -> bool:
        return bool(self._frame.isEmpty())

    def count(self) -> int:
        return int(self._frame.count())

    def collect(self) -> list[Any]:
        return [self._item_of(row) for row in self._frame.collect()]

    def take(self, num: int) -> list[Any]:
        return [self._item_of(row) for row in self._frame.take(num)]


class Broadcast(pyspark.Broadcast):  # type: ignore[misc]
    """Its value travels inside each UDF that uses it."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __reduce__(self) -> Any:
        # A worker has only pyspark's own class.
        return object.__new__, (pyspark.Broadcast,), {"_value": self._value}

    def unpersist(self, blocking: bool = False) -> None:
        """No executor keeps a copy."""

    def destroy(self, blocking: bool = False) -> None:
        """No executor keeps a copy."""
