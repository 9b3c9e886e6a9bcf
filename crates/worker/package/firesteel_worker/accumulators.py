"""What a task's functions add to accumulators. The launcher's shared_variables.py sums it."""

from __future__ import annotations

import pickle
from typing import Any

import pyspark.accumulators
from pyspark.serializers import CloudPickleSerializer

_registry = pyspark.accumulators._accumulatorRegistry
_stock_deserialize = pyspark.accumulators._deserialize_accumulator
_dumps = CloudPickleSerializer().dumps

# The pickled value with which each accumulator came.
_zeros: dict[int, bytes] = {}


def _deserialize(number: int, zero: Any, param: Any) -> Any:
    _zeros.setdefault(number, _dumps(zero))
    return _stock_deserialize(number, zero, param)


def begin_task() -> None:
    pyspark.accumulators._deserialize_accumulator = _deserialize
    _registry.clear()
    _zeros.clear()


def take_additions() -> bytes:
    """The accumulators that have changed since the last time, which then start afresh. No bytes if none has."""
    changed = {}
    for number, zero in _zeros.items():
        value = _dumps(_registry[number]._value)
        if value != zero:
            changed[number] = value
            _registry[number]._value = pickle.loads(zero)
    return pickle.dumps(changed) if changed else b""
